"""`nightdesk init --chat matrix`, on a real Synapse."""

import contextlib
import re
import subprocess
import tomllib

from tests.bridges.chats.drivers import WAIT, settled
from tests.harness import NIGHTDESK
from tests.matrix.synapse import PASSWORD

USUAL = ("init", "--profile", "read", "--daily-usd", "5")
INIT = (*USUAL, "--chat", "matrix")


@contextlib.contextmanager
def pairing(desk, *answers):
    """Runs `init`, gives what it has said up to its code, and checks that it ends well."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([NIGHTDESK, *INIT], env=desk.env, text=True, **pipes) as process:
        try:
            process.stdin.write("".join(f"{answer}\r\n" for answer in answers))
            process.stdin.close()
            output = ""
            while not (code := re.search(r"!start \d+", output)):
                line = process.stdout.readline()
                assert line, output
                output += line
            yield code[0]
            output += process.stdout.read()
            assert process.wait(WAIT) == 0, output
        finally:
            process.kill()
    assert "Your tap arrived" in output and "syt_" not in output and PASSWORD not in output


def saved(desk):
    return tomllib.loads((desk.home / "config.toml").read_text()).get("matrix", {})


def test_pairing_makes_a_room_and_then_adds_a_second_person(desk, chat, matrix, synapse):
    owner, second = matrix.owner, synapse.register("second")
    desk.start()
    with pairing(desk, synapse.url, matrix.bot.id, PASSWORD, f" {owner.id} ") as code:
        (room,) = owner.request("GET", "sync")["rooms"]["invite"]
        matrix.enter(room)
        chat.say("!start 00000000")
        chat.say(code)
        chat.tap(chat.shown("test card", "Deny"), "Deny")
    assert saved(desk) == {"homeserver": synapse.url, "room": room, "users": [owner.id]}
    assert "NIGHTDESK_MATRIX__TOKEN=syt_" in (desk.home / ".env").read_text()
    chat.in_state(desk, "ok")
    assert "matrix.users" in chat.shown("settings").text

    with pairing(desk, "", "", "", second.id) as code:
        second.join(room)
        chat.say(code, who=second)
        chat.tap(chat.shown("Tap either", "Deny"), "Allow", who=second)
    assert saved(desk)["users"] == [owner.id, second.id]
    chat.shown(second.id)
    approval = desk.ask("make deploy")
    chat.tap(chat.card(approval), "Allow", who=second)
    assert settled(desk, approval)["by"] == f"matrix:{second.id}"
    assert not chat.messages("Your words")
    assert "must not reach another" in desk.cli(*INIT, stdin="other.test\n", status=1).stderr


def test_what_stops_pairing_is_named_and_saves_nothing(desk, matrix, synapse):
    owner, bot = matrix.owner, matrix.bot

    def refusal(*answers):
        return desk.cli(*INIT, stdin="\n".join(answers), status=1).stderr

    assert "init --chat matrix" in desk.cli(*USUAL).stdout
    assert "matrix or telegram" in desk.cli(*USUAL, "--chat", "irc", status=2).stderr
    assert "left as it is" in desk.cli(*INIT).stdout
    assert "whole Matrix id" in desk.cli(*INIT, stdin=f"{synapse.url}\n\n{bot.token}\nann").stdout
    assert "could not log in" in refusal(synapse.url, bot.id, "wrong", owner.id)
    assert "rejects the bot's token" in refusal(synapse.url, "", "syt_wrong", owner.id)
    assert "account of its own" in refusal(synapse.url, "", owner.token, owner.id)
    bot.set_state(matrix.room, "m.room.encryption", {"algorithm": "m.megolm.v1.aes-sha2"})
    desk.configure(matrix={"room": matrix.room})
    assert "is encrypted" in refusal(synapse.url, bot.id, PASSWORD, owner.id)
    assert len(bot.request("GET", "devices")["devices"]) == 1
    assert saved(desk) == {"room": matrix.room} and not (desk.home / ".env").exists()
