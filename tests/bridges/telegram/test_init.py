import contextlib
import re
import subprocess
import tomllib

import pytest

from tests.bridges.telegram.phone import CONFLICT, WAIT, card_of, from_bot, in_state, settled, shown
from tests.harness import NIGHTDESK

INIT = ("init", "--profile", "read", "--daily-usd", "5")


@pytest.fixture(autouse=True)
def only_the_fake(desk, phone):
    desk.configure(telegram={"api_url": phone.url})


@contextlib.contextmanager
def pairing(desk, phone):
    """Runs `init`, gives its code, and checks that it ends well."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([NIGHTDESK, *INIT], env=desk.env, text=True, **pipes) as process:
        try:
            process.stdin.write(f"  {phone.token} \r\n")
            process.stdin.close()
            output = ""
            while not (found := re.search(r"/start (\d+)", output)):
                line = process.stdout.readline()
                assert line, output
                output += line
            yield found[1]
            output += process.stdout.read()
            assert process.wait(WAIT) == 0, output
        finally:
            process.kill()
    assert "Your tap arrived" in output and phone.token not in output


def finish(phone, text, user):
    phone.send_text(text, user_id=user)
    shown(phone, "test card", button="Allow", chat_id=user)
    phone.tap("Allow", user_id=user, chat_id=user)


def users(desk):
    return tomllib.loads((desk.home / "config.toml").read_text())["telegram"].get("users")


def test_pairing_beside_a_running_daemon_and_then_through_it(desk, phone):
    desk.start()
    with pairing(desk, phone) as code:
        phone.send_text("/start 00000000", user_id=666)
        finish(phone, f"/start {code}", 1001)
    assert users(desk) == [1001] and not from_bot(phone, chat_id=666)
    assert phone.token in (desk.home / ".env").read_text()
    assert phone.token not in (desk.home / "config.toml").read_text()
    in_state(desk, "ok")

    approval = desk.ask("make deploy")
    card = card_of(phone, approval)
    with pairing(desk, phone) as code:
        phone.tap("Allow", message_id=card.message_id)
        assert settled(desk, approval)["status"] == "allowed"
        finish(phone, code, 1002)
    assert users(desk) == [1001, 1002]
    assert not [call for call in phone.calls("getUpdates") if call.status == 409]
    assert desk.http("POST", "/telegram/pairing", {"code": code}, token="agent")[0] == 403


def test_pairing_with_no_daemon_leaves_it_the_commands_that_wait(desk, phone):
    desk.use_telegram(phone)
    phone.send_text("/pause")
    with pairing(desk, phone) as code:
        finish(phone, f"/start {code}", 1002)
    desk.start().wait_event("desk.paused", by="telegram:1001")


def test_what_stops_pairing_is_named_and_saves_nothing(desk, phone):
    assert "left as it is" in desk.cli(*INIT, stdin="\n").stdout
    assert "BotFather" in desk.cli(*INIT, stdin="my bot\n", status=2).stderr
    assert "rejects the bot token" in desk.cli(*INIT, stdin="1:wrong\n", status=1).stderr
    phone.refuse_next("getUpdates", CONFLICT, status=409)
    assert "another machine" in desk.cli(*INIT, stdin=phone.token, status=1).stderr
    phone.set_webhook("https://example.org/hook")
    assert "webhook" in desk.cli(*INIT, stdin=phone.token, status=1).stderr
    assert not users(desk) and not (desk.home / ".env").exists()
