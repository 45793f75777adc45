"""Diff, Undo, /changes and /undo, from the phone to the files and back."""

import contextlib
import os
import signal

import psutil
import pytest

from tests.bridges.telegram.phone import WAIT, drained, from_bot, shown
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


def undos(desk):
    return desk.query("SELECT count(*) FROM events WHERE event = 'checkpoint.undone'")[0][0]


def test_a_turn_without_changes_or_without_checkpoints_has_no_buttons(agent, desk, phone):
    agent.turn("ls")
    idle = shown(phone, "finished after")
    assert "no files changed" in idle.text and not idle.labels

    desk.reconfigure(checkpoints={"enabled": False})
    agent.turn("echo x > new.txt")
    unknown = shown(phone, "finished after", after_id=idle.message_id)
    assert "changed" not in unknown.text and not unknown.labels
    typed(phone, "/undo", "checkpoints are off")


def test_a_turn_whose_last_checkpoint_fails_is_not_said_to_have_changed_nothing(agent, desk, phone):
    agent.prompt()
    agent.begin("make")
    (desk.project / "made").write_text("x")
    (archive,) = (desk.home / "checkpoints").iterdir()
    archive.rename(desk.home / "elsewhere")
    archive.write_text("not a folder")
    agent.stop()
    finished = shown(phone, "finished after")
    assert "changed" not in finished.text and not finished.labels


def freeze_workers(desk):
    """No scan ends until the daemon is killed with what this returns."""
    workers = psutil.Process(desk.process.pid).children(recursive=True)

    def tell_all(number):
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):  # a git call may have ended
                worker.send_signal(number)

    def kill():
        desk.kill()
        tell_all(signal.SIGKILL)

    tell_all(signal.SIGSTOP)
    return kill


def test_a_kill_loses_neither_the_message_nor_a_tap(agent, desk, phone):
    before = tree(desk.project)
    agent.prompt()
    agent.run("rm NOTES.md")
    kill = freeze_workers(desk)
    agent.stop()
    kill()
    desk.start()
    finished = shown(phone, "finished after")
    assert "changed" not in finished.text

    answer_to(phone, "Undo", "bring back NOTES.md")
    kill = freeze_workers(desk)
    phone.wait_answer(phone.tap("Confirm undo").id, WAIT)
    phone.wait_answer(phone.tap("Confirm undo").id, WAIT)
    kill()
    assert tree(desk.project) != before
    desk.start()
    shown(phone, "Undone: turn 1")
    late = phone.wait_answer(phone.tap("Confirm undo", stale=True).id, WAIT)
    drained(desk, phone)
    assert late.answer == "That has been answered already."
    assert tree(desk.project) == before and undos(desk) == 1
    assert len(from_bot(phone, "finished after")) == 1


def test_a_double_tap_gets_one_plan_and_a_stranger_none(agent, desk, phone):
    agent.turn("rm NOTES.md")
    shown(phone, "finished after")
    phone.tap("Undo")
    phone.tap("Undo")
    shown(phone, "Undo turn 1")
    refused = phone.wait_answer(phone.tap("Confirm undo", user_id=666).id, WAIT)
    assert "not among" in refused.answer
    (token,) = desk.query("SELECT token FROM buttons WHERE action = 'confirm' LIMIT 1")[0]
    assert desk.http("POST", f"/buttons/{token}", token="agent")[0] == 403
    typed(phone, "/changes", "deleted NOTES.md")
    assert len(from_bot(phone, "Undo turn 1")) == 1 and undos(desk) == 0


def test_an_outdated_plan_is_not_carried_out_and_a_conflict_is_named(agent, desk, phone):
    agent.turn("rm NOTES.md", "sed -i 's/line 2/agent/' src/app.py")
    shown(phone, "finished after")
    old = answer_to(phone, "Undo", "change back src/app.py")
    shell(desk.project, "sed -i 's/agent/owner/' src/app.py")
    new = answer_to(phone, "Confirm undo", "Conflicts, left unchanged:\nsrc/app.py")
    outdated = shown(phone, "Outdated")
    assert outdated.message_id == old.message_id and not outdated.labels
    assert undos(desk) == 0
    phone.tap("Confirm undo", message_id=new.message_id)
    result = shown(phone, "Partly undone")
    assert "brought back NOTES.md" in result.text and "src/app.py" in result.text
    assert "owner" in (desk.project / "src/app.py").read_text()


def test_an_agent_in_mid_call_is_named_and_the_owner_tries_again(agent, desk, phone):
    agent.turn("rm NOTES.md")
    shown(phone, "finished after")
    plan = answer_to(phone, "Undo", "Undo turn 1")
    agent.prompt()
    _, finish = agent.begin("make")
    busy = answer_to(phone, "Confirm undo", "in the middle of a call")
    assert busy.labels == ["Try again", "Stop"] and undos(desk) == 0
    finish()
    answer_to(phone, "Try again", "bring back NOTES.md")
    phone.tap("Confirm undo", message_id=plan.message_id)
    shown(phone, "Undone: turn 1")
    assert (desk.project / "NOTES.md").exists()


def test_a_long_diff_is_a_masked_file_and_odd_names_stay_text(agent, desk, phone):
    secret = "ghp_" + "a1B2" * 9
    agent.prompt()
    _, finish = agent.begin("make")
    (desk.project / "long.txt").write_text(f"token = {secret}\n" + "a line\n" * 2000)
    (desk.project / "<b>x\nbring back all").write_text("x")
    (desk.project / os.fsdecode(b"caf\xe9")).write_text("x")
    finish()
    agent.stop()
    shown(phone, "3 files changed")
    answer_to(phone, "Diff", "attached file")
    (file,) = [message.file.content.decode() for message in phone.messages() if message.file]
    assert file.count("+a line\n") == 2000 and secret not in file
    plan = answer_to(phone, "Undo", "Undo turn 1")
    assert r"remove '<b>x\nbring back all'" in plan.text
    phone.tap("Confirm undo")
    shown(phone, "removed 3 files")
    answer_to(phone, "Undo the undo", "bring back 3 files")


def test_commits_and_what_is_not_held_or_not_attributed_are_named(agent, desk, phone):
    start = shell(desk.project, "git rev-parse HEAD")[:10]
    agent.prompt()
    agent.run("echo x > new.txt; git add new.txt; git commit -qm 'Add a file'")
    _, finish = agent.begin("make clean")
    shell(desk.project, "rm .env")
    finish()
    shell(desk.project, "echo mine > owner.txt")
    agent.stop()
    text = shown(phone, "finished after").text
    assert "It made 1 commit." in text and "someone else: 1 file" in text
    assert "in no checkpoint: .env" in text
    text = answer_to(phone, "Undo", "Undo turn 1").text
    assert f"git reset {start}" in text and "Add a file" in text and ".env" in text
    assert "remove owner.txt" not in text
    answer_to(phone, "Include unattributed", "remove owner.txt")


def test_commands_reach_short_turns(agent, desk, phone):
    desk.reconfigure(notices={"long_turn": None})
    typed(phone, "/undo", "No conversation has had a turn")
    agent.turn("echo 1 > one")
    agent.turn("echo 2 > two")
    listed = typed(phone, "/changes", "Changes of turn 2")
    assert "added two" in listed.text and listed.labels == ["Diff", "Undo", "Turn 1", "All turns"]
    answer_to(phone, "All turns", "added one\nadded two")
    typed(phone, "/changes 9", "has no turn 9")
    typed(phone, "/undo nobody", "there is no conversation nobody")
    typed(phone, "/undo s1 0", "Turns are counted from 1")

    Worker(desk, "s2").turn("echo 3 > three")
    first = desk.query("SELECT id FROM conversations WHERE session = 's1'")[0][0]
    assert len(typed(phone, "/undo", "Which one?").labels) == 2
    answer_to(phone, first, "remove two")
    typed(phone, f"/undo {first} 1", "remove one")
    phone.tap("Confirm undo")
    shown(phone, "Undone: turn 1")
    assert [(desk.project / name).exists() for name in ("one", "two")] == [False, True]
    assert not from_bot(phone, "finished after")


def test_a_large_removal_rings_in_mid_turn_and_is_stopped_and_undone(agent, desk, phone):
    before = tree(desk.project)
    agent.prompt()
    agent.run("rm -r src NOTES.md README.md")
    alarm = shown(phone, "has removed 3 of 4 files")
    assert alarm.labels == ["Undo", "Diff", "Stop"] and not alarm.silent
    phone.wait_answer(phone.tap("Stop").id, WAIT)
    assert agent.begin("rm .gitignore")[0] == "deny"
    answer_to(phone, "Undo", "bring back 3 files")
    phone.tap("Confirm undo")
    shown(phone, "Undone: turn 1")
    assert tree(desk.project) == before


def test_a_long_diff_is_read_file_by_file_in_one_message(agent, phone):
    agent.turn("for n in 0 1 2 3 4 5 6 7 8 9; do seq 100 > src/part$n.txt; done")
    shown(phone, "10 files changed")
    listed = answer_to(phone, "Diff", "Files 1 to 8 of 10")
    assert listed.labels[0] == "src/part0.txt +100 -0" and "part8" not in listed.text

    def turn(label, text):
        phone.tap(label, message_id=listed.message_id)
        return shown(phone, text, after_id=listed.message_id - 1)

    assert len(turn("More files", "Files 9 to 10 of 10").labels) == 3
    agent.run("rm src/part9.txt")
    assert "(new)\n\n+1\n+2\n" in turn("part9", "File 10 of 10, part 1 of 2").text
    assert "+61\n" in turn("Next part", "part 2 of 2").text
    assert turn("All files", "Files 9 to 10").message_id == listed.message_id
    (file,) = [message.file for message in phone.messages() if message.file]
    assert file.name == "changes.diff.txt" and file.content.count(b"\n+100\n") == 10
