"""Rooms, accounts and messages as they come, on a real Synapse."""

import json
from urllib.parse import quote

from daemon.base.attachments import LARGEST
from tests.bridges.chats.drivers import WAIT, settled
from tests.fakes.socks_proxy import PASSWORD, USER, SocksProxy
from tests.harness import until
from tests.hooks import Agent

ENCRYPTION = {"algorithm": "m.megolm.v1.aes-sha2"}


def doctor(desk):
    checks = json.loads(desk.cli("doctor", "--json", status=None).stdout)["checks"]
    chats = [check for check in checks if check["name"] in ("matrix", "telegram")]
    return " ".join(f"{check['detail']} {check['fix']}" for check in chats)


def test_an_encrypted_room_gets_nothing_and_the_open_cards_move_to_a_new_one(paired, chat, matrix):
    earlier = paired.ask("make earlier")
    chat.shown("make earlier", "Later")
    assert "not encrypted" in doctor(paired) and "no bot" not in doctor(paired)
    chat.outage(True)
    chat.say("anyone?")
    chat.in_state(paired, "unreachable")
    later = paired.ask("make later")
    matrix.bot.set_state(matrix.room, "m.room.encryption", ENCRYPTION)
    chat.outage(False)
    assert "cannot read what you write" in chat.in_state(paired, "encrypted")["problem"]
    paired.stop()
    assert "is encrypted" in doctor(paired)
    assert chat.in_state(paired.start(), "encrypted")["queued"] == 2
    assert len(chat.messages()) == 1
    assert [event["subject"] for event in paired.events("matrix.problem")] == ["encrypted"]

    # The owner makes this one, with an address. The bot is only invited, and has no powers.
    name = matrix.owner.id[1:].partition(":")[0]
    matrix.enter(matrix.owner.create_room(matrix.bot, room_alias_name=name))
    paired.reconfigure(matrix={"room": f"#{name}:localhost"})
    for approval in (earlier, later):
        chat.tap(chat.card(approval), "Allow")
        assert settled(paired, approval)["status"] == "allowed"
    chat.shown("Matrix works again")


def test_each_fault_of_the_room_or_the_account_is_named_and_ends_by_itself(desk, chat, matrix):
    owner, bot = matrix.owner, matrix.bot
    room = owner.create_room()
    matrix.enter(room)
    chat.say("/pause")  # before nightdesk was there
    chat.set_up(desk).start()
    assert f"invite {bot.id}" in chat.in_state(desk, "outside")["fix"]
    owner.request("POST", f"rooms/{room}/invite", {"user_id": bot.id})
    chat.in_state(desk, "ok")

    levels = owner.request("GET", f"rooms/{room}/state/m.room.power_levels")
    owner.set_state(room, "m.room.power_levels", levels | {"events_default": 50})
    assert "the bot may not" in chat.in_state(desk, "muted")["problem"]
    approval = desk.ask("make deploy")
    chat.in_state(desk, "blocked")
    owner.set_state(room, "m.room.power_levels", levels)
    card = chat.card(approval)
    assert not desk.get("/status")["paused"]

    owner.redact(room, card.id)  # the next edit brings a new one
    chat.say(f"/later {approval['id']}")
    assert chat.card(approval).id != card.id

    owner.set_state(room, "m.room.join_rules", {"join_rule": "public"})
    assert "anyone can read" in doctor(desk)
    owner.request("POST", f"rooms/{room}/leave", {})
    chat.in_state(desk, "deserted")
    bot.request("POST", "logout", {})
    desk.post("/notices", {"text": "anyone?"})
    assert "init --chat matrix" in chat.in_state(desk, "unauthorized")["fix"]
    assert not desk.events("plugin.failed")


def test_messages_are_read_as_apps_send_them(desk, chat, matrix):
    chat.in_state(chat.set_up(desk, threads=False).start(), "ok")
    approval = desk.ask("make deploy")
    card = chat.card(approval)
    for odd in ({"m.relates_to": 5}, {"m.relates_to": {"m.in_reply_to": 1}}, {"msgtype": "x"}):
        chat.say("/status", **odd)
    matrix.owner.send(matrix.room, {"m.relates_to": {"key": 1}}, "m.reaction")
    allow = {"msgtype": "m.text", "body": f"/allow {approval['id']}"}
    replace = {"rel_type": "m.replace", "event_id": chat.say("/help")}
    matrix.owner.send(matrix.room, {**allow, "m.new_content": allow, "m.relates_to": replace})
    chat.say(f"> <{matrix.bot.id}> a card\n> /allow {approval['id']}\n\nnot now", reply_to=card)
    assert settled(desk, approval)["reason"] == "not now"

    threaded = desk.ask("make more")
    chat.say("nor this", thread=chat.card(threaded).id)
    assert settled(desk, threaded)["reason"] == "nor this"

    agent = Agent(desk)
    agent.send("UserPromptSubmit", prompt="fix the cart")
    chat.send_file("voice.ogg", b"ogg", msgtype="m.audio", **{"org.matrix.msc3245.voice": {}})
    chat.shown("cannot listen")
    chat.send_file("big.log", bytes(LARGEST + 1), info={})
    chat.shown("20 MB")
    chat.send_file("gone.txt", b"x", url="mxc://localhost/gone")
    chat.shown("has reached no agent")
    chat.say("!important: keep the tests")
    chat.shown("Queued for")
    matrix.guest()
    chat.say("good morning, all")
    chat.say("!pause")
    desk.wait_event("desk.paused")
    assert len(desk.events("inbox.queued")) == 1
    assert not any(message.thread for message in chat.messages("Queued for"))
    assert not desk.events("plugin.failed") and not desk.events("matrix.skipped")


def test_it_goes_through_a_socks_proxy_with_its_settings_in_dot_env(desk, chat, matrix):
    with SocksProxy() as proxy:
        desk.env["ALL_PROXY"] = f"socks5h://{USER}:{quote(PASSWORD, '')}@127.0.0.1:{proxy.port}"
        (desk.home / ".env").write_text(
            f"NIGHTDESK_MATRIX__HOMESERVER=http://matrix.test:{matrix.synapse.port}/\n"
            f"NIGHTDESK_MATRIX__TOKEN={matrix.bot.token}\n"
            f"NIGHTDESK_MATRIX__ROOM={matrix.room}\n"
            f"NIGHTDESK_MATRIX__USERS={matrix.owner.id}, @ann:example.org\n"
        )
        approval = desk.start().ask("make deploy")
        chat.tap(chat.card(approval), "Allow")
        assert settled(desk, approval)["status"] == "allowed"
        assert "in the clear" in doctor(desk)
    desk.stop()
    until(lambda: "unreachable" in doctor(desk), WAIT)
