"""Diff, Undo, /changes and /undo, from the phone to the files and back."""

import pytest

from tests.bridges.telegram.phone import WAIT, from_bot, shown
from tests.checkouts import Worker, make_project, shell, tree


@pytest.fixture
def agent(desk, phone):
    """Each of its turns counts as a long one."""
    make_project(desk.project)
    desk.use_telegram(phone).configure(notices={"long_turn": 0}).start()
    phone.wait_polling(WAIT)
    return Worker(desk)


def answer_to(phone, label, text, **options):
    """Tap, and wait for a new message."""
    last = phone.messages()[-1].message_id
    phone.tap(label, **options)
    return shown(phone, text, after_id=last)


def typed(phone, command, text):
    return shown(phone, text, after_id=phone.send_text(command).message_id)


def test_a_finished_turn_is_shown_undone_and_redone(agent, desk, phone):
    before = tree(desk.project)
    agent.turn("rm NOTES.md", "echo more >> src/app.py", "mkdir new; echo x > new/file")
    after = tree(desk.project)
    finished = shown(phone, "finished after")
    assert "Turn 1: 3 files changed, +2 -1" in finished.text
    assert finished.labels == ["Diff", "Undo"] and finished.silent
    assert not phone.calls("editMessageText")

    assert "-my notes" in answer_to(phone, "Diff", "Diff of turn 1").text
    plan = answer_to(phone, "Undo", "Undo turn 1")
    assert "bring back NOTES.md" in plan.text and "remove new/file" in plan.text
    assert tree(desk.project) == after
    phone.tap("Confirm undo")
    result = shown(phone, "Undone: turn 1")
    assert result.message_id == plan.message_id and result.labels == ["Undo the undo"]
    assert tree(desk.project) == before
    assert desk.wait_event("checkpoint.undone")["detail"]["by"] == "telegram:1001"

    shell(desk.project, "echo mine > later.txt")
    assert "later.txt" not in answer_to(phone, "Undo the undo", "remove NOTES.md").text
    phone.tap("Confirm undo")
    shown(phone, "Undone: the undo")
    assert tree(desk.project, skip=(".git", "later.txt")) == after
    assert (desk.project / "later.txt").exists()
    assert all(message.silent for message in from_bot(phone))
