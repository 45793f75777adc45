"""What every chat does. Matrix runs on a real Synapse, and Telegram on a fake of its servers."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.bridges.chats.drivers import WAIT, Matrix, Telegram, ask_questions, settled
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import answer, until
from tests.hooks import Agent


@pytest.fixture(params=["telegram", "matrix"])
def chat(request):
    if request.param == "matrix":
        yield Matrix(request.getfixturevalue("matrix"))
    else:
        with FakeTelegram(private_topics=True) as phone:
            yield Telegram(phone)


@pytest.fixture
def paired(desk, chat):
    chat.in_state(chat.set_up(desk).start(), "ok")
    return desk


def test_a_card_is_decided_once_by_tap_reply_command_or_terminal(paired, chat):
    command = "make deploy && echo '<b>done</b>' > out"
    tapped = paired.ask(command)
    card = chat.card(tapped)
    assert command in card.text and card.labels[:2] == ["Allow", "Deny"] and not card.silent
    chat.tap(card, "Allow")
    assert [settled(paired, tapped)[key] for key in ("status", "by")] == ["allowed", chat.by]
    chat.closed(card, f"Allowed on {chat.name.title()}")
    chat.tap(card, "Deny")

    replied = paired.ask("make clean-all")
    chat.say("/tmp is the place for that", reply_to=chat.card(replied))
    refusal = settled(paired, replied)
    assert (refusal["status"], refusal["reason"]) == ("denied", "/tmp is the place for that")
    assert settled(paired, tapped)["status"] == "allowed"

    typed = paired.ask("make release")
    chat.say(f"/Allow {typed['id']}")
    assert settled(paired, typed)["status"] == "allowed"

    local = paired.ask("make publish")
    card = chat.card(local)
    paired.decide(local, allow=False)
    chat.closed(card, "Denied by you")

    chat.say("/start")
    assert chat.shown("/pause").silent
    chat.say("hello?")
    chat.shown("reply to a message")
    assert f"{chat.name.title()}: connected as @" in paired.cli("status").stdout


def test_only_listed_users_decide(paired, chat):
    stranger, name = chat.stranger()
    approval = paired.ask("make deploy")
    card = chat.card(approval)
    chat.tap(card, "Allow", who=stranger)
    chat.say(f"/allow {approval['id']}", who=stranger)
    chat.say("/pause", who=stranger)
    chat.tap(card, "Deny")
    assert [settled(paired, approval)[key] for key in ("status", "by")] == ["denied", chat.by]
    assert not paired.get("/status")["paused"]
    paired.wait_event(f"{chat.name}.ignored", subject=name)


def test_ten_approvals_are_ten_cards_and_one_buzz_and_every_copy_is_closed(paired, chat):
    approvals = [paired.ask(f"make target-{number}") for number in range(10)]
    cards = [chat.card(approval) for approval in approvals]
    assert [card.silent for card in cards] == [False] + [True] * 9
    for approval in approvals[1:]:
        paired.decide(approval)
    chat.say("/pending")
    until(lambda: len(chat.messages("make target-0")) == 2, WAIT)
    first, second = chat.messages("make target-0")
    assert second.silent
    chat.tap(first, "Deny")
    chat.closed(first, "Denied")
    chat.closed(second, "Denied")
    assert not chat.card(paired.ask("make more")).silent


def test_a_long_command_is_attached_whole_and_masked_before_its_card(paired, chat):
    secret = "ghp_" + "a1B2" * 9
    command = f"make KEY={secret} " + "😀<&> " * 3000 + "; make the-end"
    approval = paired.ask(command)
    card = chat.card(approval)
    ((file, content),) = chat.files()
    assert content.decode() == command.replace(secret, "[masked]")
    assert "attached" in card.text and secret not in card.text
    assert [message.id for message in chat.messages()] == [file.id, card.id]
    chat.say("too long", reply_to=file)
    assert settled(paired, approval)["reason"] == "too long"
    chat.closed(card, "Denied")
    assert len(chat.files()) == 1


def test_a_question_is_answered_with_several_picks_and_in_words(paired, chat):
    stores = ("Redis", "SQLite", "Files")
    hook = ask_questions(paired, ("Which stores?", stores, True), ("Why?", ["No reason"], False))
    card = chat.shown("Which stores?", "Done")
    for label, result in (("☐ Redis", "☑"), ("☐ SQLite", "☑"), ("☑ SQLite", "☐"), ("☐ Files", "☑")):
        chat.tap(card, label)
        card = chat.shown("Which stores?", result + label[1:])
    chat.tap(card, "Done")
    card = chat.shown("Why?", "No reason")
    chat.say("they are there already", reply_to=card)
    reply = str(answer(hook)[1])
    assert "Redis, Files" in reply and "they are there already" in reply
    chat.closed(card, "Answered")


def test_a_conversation_has_a_thread_for_its_cards_words_and_files(desk, chat):
    chat.set_up(desk, threads=True).start()
    agent, other = Agent(desk), Agent(desk, "s2")
    agent.send("UserPromptSubmit", prompt="fix the <cart>")
    other.send("UserPromptSubmit", prompt="write the docs")
    status = chat.shown("fix the <cart>")
    thread = chat.thread_of(status)
    assert "Working" in status.text and status.silent
    assert chat.thread_of(chat.shown("write the docs")) != thread

    chat.say("use the new API", thread=thread)
    receipt = chat.shown("Queued for")
    assert receipt.thread == thread
    chat.send_file("notes.txt", b"the new API", "See this", reply_to=receipt)
    until(lambda: len(desk.events("inbox.queued")) == 2, WAIT)
    heard = json.dumps(agent.send("PreToolUse", "ls"))
    assert "use the new API" in heard and "See this" in heard
    assert Path(re.search(r"for you to read: ([^\s\\]+)", heard)[1]).read_bytes() == b"the new API"
    assert "new API" not in json.dumps(other.send("PreToolUse", "ls"))

    chat.say("/help", thread=thread)
    assert chat.shown("/pause").thread == thread
    hook = agent.open("PermissionRequest", "make deploy")
    card = chat.shown("make deploy", "Deny")
    assert card.thread == thread
    chat.say("not tonight", reply_to=card, thread=thread)
    assert "not tonight" in str(answer(hook))
    agent.send("SessionEnd", reason="other")
    assert chat.shown("Ended").id == status.id


def test_what_is_done_while_the_daemon_is_down_takes_effect_once(paired, chat):
    approval = paired.ask("make deploy")
    card = chat.card(approval)
    chat.drained(paired)
    paired.kill()
    chat.say("/pause")
    chat.say("/resume")
    chat.tap(card, "Allow")
    assert settled(paired.start(), approval)["status"] == "allowed"
    chat.closed(card, "Allowed")
    paired.kill()
    chat.say("/away")
    paired.start().wait_event("desk.away", by=chat.by)
    assert len(paired.events("desk.paused")) == len(paired.events("desk.resumed")) == 1


def test_an_outage_and_a_rate_limit_are_waited_out_with_approvals_first(desk, chat):
    chat.outage(True)
    chat.set_up(desk).configure(logs={"level": "debug"}).start()
    for number in range(3):
        desk.post("/notices", {"text": f"note {number}"})
    approval = desk.ask("make deploy")
    assert chat.in_state(desk, "unreachable")["queued"] == 4
    bedtime = {check["name"]: check for check in desk.get("/bedtime")["checks"]}
    assert "unreachable" in bedtime[chat.name.title()]["detail"]
    chat.limit_next_send(seconds=2)
    chat.outage(False)
    chat.shown("note 2")
    card, *notes = chat.messages()
    assert approval["id"] in card.text
    assert [(note.text, note.silent) for note in notes] == [(f"note {n}", True) for n in range(3)]
    (refused_at, status), (retried_at, _), *_ = (s for s in chat.sends() if s[1] in (200, 429))
    assert status == 429 and retried_at - refused_at >= 2
    chat.in_state(desk, "ok")
    assert chat.token not in desk.output.read_text() + str(desk.events())


def test_a_refused_message_neither_blocks_the_queue_nor_vanishes(paired, chat):
    chat.refuse_next_sends(1)
    approval = paired.ask("make deploy")
    card = chat.shown("attached file", "Deny")
    assert b"make deploy" in chat.files()[0][1]
    chat.tap(card, "Allow")
    assert settled(paired, approval)["status"] == "allowed"
    chat.closed(card, "Allowed")
    chat.drained(paired)

    chat.refuse_next_sends(2)
    hopeless = paired.ask("make hopeless")
    assert "nightdesk pending" in chat.shown("refused a message").text
    paired.wait_event(f"{chat.name}.refused")
    chat.card(paired.ask("make next"))
    chat.card(hopeless)


def test_a_locked_database_loses_no_tap(paired, chat):
    approval = paired.ask("make deploy")
    card = chat.card(approval)
    chat.drained(paired)
    with closing(sqlite3.connect(paired.home / "state.db", timeout=WAIT)) as other:
        other.execute("BEGIN IMMEDIATE")
        chat.tap(card, "Allow")
        until(lambda: paired.get("/status")["storeError"], WAIT)
        assert paired.pending()
    assert settled(paired, approval)["status"] == "allowed"
    assert not paired.events("plugin.failed")
