"""Photos and files, from the phone and from `tell` to an agent's hook."""

import json
import re
from pathlib import Path

import pytest

from daemon.base.attachments import LARGEST
from tests.bridges.telegram.phone import card_of, from_bot, settled, shown
from tests.checkouts import Worker
from tests.harness import answer, until


@pytest.fixture
def agent(paired):
    agent = Worker(paired)
    agent.prompt()
    return agent


def about(agent, phone):
    """The id of a message about its conversation."""
    agent.desk.post(f"/conversations/{agent.session}/messages", {"text": "Hello"})
    agent.prompt()
    return shown(phone, "Delivered to").message_id


def contents(reply):
    paths = re.findall(r"for you to read: (\S+)", json.dumps(reply))
    return [Path(path).read_bytes() for path in paths]


def heard(agent):
    until(lambda: agent.desk.query("SELECT 1 FROM inbox WHERE delivered IS NULL"), 60, "words")
    return agent.prompt()


def test_a_reply_that_overtakes_the_answer_to_a_send_finds_its_agent(agent, desk, phone):
    Worker(desk, "another").prompt()
    phone.fail_next("late", method="sendMessage", seconds=0.5)
    desk.post(f"/conversations/{agent.session}/messages", {"text": "Hello"})
    receipt = shown(phone, "Queued for")
    sent = phone.send_file("a.txt", b"x", reply_to=receipt.message_id)
    shown(phone, "Queued for", after_id=sent.message_id)
    assert contents(agent.prompt()) == [b"x"]


def test_an_album_is_one_message_and_what_cannot_go_is_refused(agent, desk, phone):
    to = {"reply_to": about(agent, phone)}

    def refused(words, *file, **options):
        shown(phone, words, after_id=phone.send_file(*file, **to, **options).message_id)

    refused("20 MB", "big.log", bytes(LARGEST + 1))
    refused("cannot listen", "", b"ogg", kind="voice")
    refused("Only text, photos and files", "", b"webp", kind="sticker")
    refused("never run as a command", "a.txt", b"x", "/pause")
    phone.send_file("a.txt", b"a stranger's", user_id=666)
    assert not phone.calls("getFile") and not desk.get("/status")["paused"]
    refused("20 MB", "big.log", bytes(LARGEST + 1), tells_size=False)
    phone.refuse_next("getFile", "Bad Request: invalid file_id")
    refused("has reached no agent", "a.txt", b"x")

    phone.set_outage(True)  # so that each album is there whole when the daemon looks
    phone.send_file("small", b"x", "Half of it", album="one", **to)
    phone.send_file("big", bytes(LARGEST), album="one", **to)
    phone.send_file("", b"the first photo", "It is full", kind="photo", album="two", **to)
    phone.send_file("clip.mp4", b"and a video", kind="video", album="two", **to)
    phone.set_outage(False)
    reply = heard(agent)
    assert contents(reply) == [b"the first photo", b"and a video"]
    assert json.dumps(reply).count("Your owner sent") == 1 and "It is full" in json.dumps(reply)
    assert len(from_bot(phone, "20 MB")) == 3


def test_a_download_holds_up_no_tap_outlasts_a_crash_and_arrives_once(agent, desk, phone):
    to = about(agent, phone)
    phone.fail_next("stall", count=100, method="download", seconds=600)
    phone.send_file("log.txt", b"a log", "See this", reply_to=to)
    until(lambda: phone.calls("getFile"), 60, "the download to begin")
    approval = desk.ask("git push")
    phone.tap("Deny", message_id=card_of(phone, approval).message_id)
    assert settled(desk, approval)["status"] == "denied"

    desk.kill()
    phone.clear_faults()
    phone.refuse_next(
        "getFile", "Bad Request: wrong file_id or the file is temporarily unavailable"
    )
    phone.refuse_next("download", f"Not Found: /file/bot{phone.token}/x", status=404)
    desk.start()
    assert contents(heard(agent)) == [b"a log"]
    assert (
        not desk.query("SELECT * FROM telegram_downloads") and len(desk.events("inbox.queued")) == 2
    )

    phone.refuse_next("download", f"Bad Request: /file/bot{phone.token}/x")
    phone.send_file("log.txt", b"a log", reply_to=to)
    told = shown(phone, "has reached no agent")
    assert not told.silent and phone.token not in told.text + desk.output.read_text()


def test_a_file_never_approves_and_stays_on_this_machine(agent, desk, phone, tmp_path):
    desk.cli("away")
    waiting = agent.open("PermissionRequest", "git push")
    card = card_of(phone, desk.wait_pending())
    phone.send_file("plan.md", b"# Instead", "Go on as this says", reply_to=card.message_id)
    decision = answer(waiting)[1]["hookSpecificOutput"]["decision"]
    assert decision["behavior"] == "deny" and contents(decision) == [b"# Instead"]

    script = desk.ask("git push origin other")
    phone.send_file("a.txt", b"x", reply_to=card_of(phone, script).message_id)
    shown(phone, "No agent stands behind that card")
    assert len(desk.pending()) == 1

    small, full = tmp_path / "small", tmp_path / "full"
    small.write_bytes(b"x")
    full.write_bytes(bytes(LARGEST - 1))
    desk.cli("tell", agent.session, "--file", str(small), "--file", str(full))
    assert contents(heard(agent)) == [b"x", bytes(LARGEST - 1)]
    too_much = desk.cli("tell", agent.session, "Look", *["--file", str(full)] * 2, status=2)
    assert "20 MB" in too_much.stderr

    far = agent.payload("UserPromptSubmit", prompt="Go", session_id="far")
    desk.post("/hooks/claude-code", far, token="agent", headers={"X-Nightdesk-Host": "laptop"})
    assert "works on laptop" in desk.cli("tell", "far", "--file", str(full), status=1).stderr
    body = {"files": [{"name": "a", "content": "eA=="}]}
    assert desk.http("POST", "/conversations/s1/attachments", body, token="agent")[0] == 403
