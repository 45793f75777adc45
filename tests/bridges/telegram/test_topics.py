import pytest

from tests.bridges.telegram.phone import WAIT, card_of, drained, from_bot, in_state, shown
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import until


@pytest.fixture
def forum(desk):
    with FakeTelegram(private_topics=True) as telegram:
        desk.use_telegram(telegram).configure(telegram={"topics": True})
        yield telegram


def hook(desk, event, session="s1", **fields):
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(desk.project)}
    return desk.post("/hooks/claude-code", payload | fields, token="agent")


def test_a_conversation_has_a_topic_with_one_status_message(desk, forum):
    hook(desk.start(), "UserPromptSubmit", prompt="fix the <cart>")
    status = shown(forum, "Working")
    assert "fix the <cart>" in status.text and status.silent
    assert "shop" in forum.topics()[status.thread_id]

    forum.send_text("use the new API", thread_id=status.thread_id)
    assert shown(forum, "Queued for").thread_id == status.thread_id
    reply = hook(desk, "PreToolUse", tool_name="Read", tool_input={"file_path": "a"})
    assert "use the new API" in str(reply)
    shown(forum, "Delivered to")
    forum.send_text("/help", thread_id=status.thread_id)
    assert shown(forum, "/pause").thread_id == status.thread_id
    hook(desk, "SessionEnd", reason="other")
    assert shown(forum, "Ended").message_id == status.message_id

    first = card_of(forum, desk.ask("make one", conversation="other"))
    assert first.thread_id not in (None, status.thread_id)
    drained(desk, forum)
    forum.delete_topic(first.thread_id)
    card_of(forum, desk.ask("make two", conversation="other"))


def test_a_restart_renames_nothing_and_a_429_on_topics_holds_no_approval(desk, forum):
    desk.start()
    for number in range(25):
        desk.ask(f"make target-{number}", conversation=f"c{number}")
    until(lambda: len(forum.topics()) == 25, WAIT)
    drained(desk, forum)
    desk.stop()
    before = len(forum.calls())
    for method in ("editForumTopic", "createForumTopic"):
        forum.fail_next("429", count=100, method=method, seconds=300)
    in_state(desk.start(), "ok")
    for name in ("new", "newer"):
        assert card_of(forum, desk.ask(f"make {name}", conversation=name)).thread_id is None
    assert card_of(forum, desk.ask("make known", conversation="c3")).thread_id
    methods = [call.method for call in forum.calls()[before:]]
    assert [m for m in methods if "Topic" in m or "edit" in m] == ["createForumTopic"]
    assert "429" in desk.output.read_text()


def test_without_threaded_mode_all_goes_to_the_main_chat(desk, phone):
    desk.use_telegram(phone).configure(telegram={"topics": True}).start()
    for name in ("a", "b"):
        card_of(phone, desk.ask(f"make {name}", conversation=name))
    drained(desk, phone)
    assert len(from_bot(phone, "Threaded Mode")) == 1


def test_status_edits_are_merged_and_their_429_holds_no_approval(desk, forum):
    hook(desk.start(), "UserPromptSubmit", prompt="first")
    status = shown(forum, "Working")
    forum.fail_next("429", method="editMessageText", seconds=5)
    hook(desk, "UserPromptSubmit", prompt="second")
    until(lambda: forum.calls("editMessageText"), WAIT)
    for prompt in ("third", "fourth", "last"):
        hook(desk, "UserPromptSubmit", prompt=prompt)
    card = card_of(forum, desk.ask("make deploy"))
    assert shown(forum, "last").message_id == status.message_id
    refused, merged = forum.calls("editMessageText")
    assert card.at < merged.at and merged.at - refused.at >= 5
