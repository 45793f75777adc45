"""The queue and the review, from the phone."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from sentinels.loop.phone.new_task import confinement_lines
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository
from tests.sentinels.loop.steps import DONE, EDIT
from tests.sentinels.loop.test_handover import converse
from tests.sentinels.loop.test_outward import acts, commit
from tests.sentinels.loop.thumb import Thumb

WAIT = 90


def quiet_now():
    now = datetime.now(UTC)
    hours = f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=2):%H:%M}"
    return {"timezone": "UTC", "notices": {"quiet_hours": hours}}


@pytest.fixture
def thumb(desk, stage, phone):
    repository(desk.project)
    git(desk.project, "config", "user.name", "Owner")
    git(desk.project, "config", "user.email", "owner@example.invalid")
    desk.use_telegram(phone).configure(loop={"projects": {str(desk.project): {}}})
    return Thumb(phone, WAIT)


def test_the_queue_is_kept_with_buttons_and_a_failure_makes_no_sound(desk, stage, phone, thumb):
    desk.start().cli("pause")
    added = thumb.write("/loop add Shop\n- Paint it\n- [x] Lock up\n- Sweep\nturns: 1", "Queued 2")
    assert "to merge into main" in added.text
    assert "Skipped (ticked): Lock up" in added.text
    paint = desk.get("/loop/runs")["runs"][-1]["runId"]
    thumb.write(f"/loop add Dry it\nafter: {paint}", "Dry it")

    listing = thumb.tap(added, "Show the queue", "Queue (3)")
    assert listing.labels == ["Paint it", "Sweep", "Dry it", "New task"]
    task = thumb.tap(listing, "Sweep", "Number 2")
    phone.tap("Move first", message_id=task.message_id)
    assert thumb.edited(task, "Number 1").labels == ["Cancel"]
    phone.tap("Cancel", message_id=task.message_id)
    thumb.edited(task, "ended: cancelled")

    stage.script(EDIT, EDIT | DONE)
    desk.cli("resume")
    failed = phone.wait_message("Paint it · ended: out of turns", timeout=WAIT)
    assert "Waits for this run: Dry it" in failed.text and "Merge anyway" in failed.labels
    task = thumb.tap(failed, "Waiting: Dry it", "which did not succeed (out of turns)")
    phone.tap("Release", message_id=task.message_id)
    phone.wait_message("Dry it · ended: done", timeout=WAIT)
    until(
        lambda: "Waits for this" not in thumb.edited(failed, "out of turns").text, WAIT, "the edit"
    )
    assert all(message.silent for message in phone.messages() if message.from_bot)


def test_a_task_is_started_with_buttons_and_only_the_last_tap_queues_it(desk, stage, phone, thumb):
    other = desk.project.with_name("blog")
    other.mkdir()
    projects = {str(desk.project): {"agent": "puppet"}, str(other): {}}
    desk.configure(loop={"projects": projects}).start().cli("pause")

    which = thumb.write("/new", "in which project?")
    assert which.labels == ["shop", "blog", "Cancel"]
    what = thumb.tap(which, "shop", "What is to be done in shop?")
    first = thumb.write("Piant it", "Queue this task in shop?")
    too_late = phone.tap("Cancel", message_id=what.message_id)
    assert "answered already" in phone.wait_answer(too_late.id, WAIT).answer
    phone.tap("Cancel", message_id=first.message_id)
    thumb.edited(first, "cancelled")
    summary = thumb.tap(
        thumb.write("/new /etc is read twice\nusd: 2", "which"), "shop", "Queue this"
    )
    assert "$2.00" in summary.text and summary.labels[0] == "Queue for puppet"
    assert desk.get("/loop/runs")["runs"] == []

    desk.kill()
    desk.start()
    thumb.tap(summary, "Queue for puppet", "Queued")
    phone.tap("Queue for puppet", message_id=summary.message_id, stale=True)
    phone.tap("Queue for puppet", message_id=first.message_id, stale=True)
    thumb.write("/loop", "Queue (1)", button="New task")
    [task] = desk.get("/loop/runs")["runs"]
    assert (task["goal"], task["cwd"], task["maxUsd"]) == (
        "/etc is read twice",
        str(desk.project),
        2,
    )


def test_a_new_task_says_for_each_agent_whether_it_would_be_confined():
    walled = SimpleNamespace(agent="codex", confined=True, unconfined_because="")
    free = SimpleNamespace(agent="mine", confined=False, unconfined_because="it cannot be")
    assert confinement_lines([walled]) == ["Confined"]
    assert confinement_lines([walled, free]) == [
        "codex · Confined",
        "mine · Not confined: it cannot be",
    ]


def test_only_the_work_that_a_card_has_shown_is_merged(desk, stage, phone, thumb):
    desk.configure(**quiet_now()).start()
    stage.script(EDIT | {"reply": "<b>Painted</b>\nMARKER", "tokens": [1]})
    run = stage.wait(stage.add("Paint it", maxUsd=1.5))["runId"]
    first = thumb.tap(thumb.write("/loop", "To review (1)"), "Paint it", "ended: done")
    assert first.labels == ["Merge", "Diff", "Continue", "Publish", "Drop"]
    assert "The agent's own account:\n\n<b>Painted</b>" in first.text
    assert "work.txt +1 -0" in thumb.tap(first, "Diff", "+more").text

    stage.script({"run": "touch unseen", "tokens": [1]} | DONE)
    question = thumb.tap(first, "Continue", "Reply to this")
    second = thumb.write("And the door\nusd: 5", "ended: done", button="Merge", reply_to=question)
    assert "2 turns · $2.00" in second.text and "usd" not in stage.heard()[0]["prompt"]
    assert thumb.edited(first, "continued").labels == []
    thumb.tap(first, "Merge", "Nothing was done", stale=True)
    assert git(desk.project, "ls-files") == "README"

    dropped = thumb.tap(second, "Drop", "Paint it · dropped")
    restored = thumb.tap(dropped, "Restore", "ended: done")
    thumb.tap(restored, "Merge", "Paint it · merged")
    assert thumb.edited(second, "· merged").labels == []
    assert stage.run(run)["landed"] == "merged" and (desk.project / "unseen").exists()


@pytest.mark.needs("bwrap")
def test_a_refused_merge_is_answered_after_a_kill_and_in_quiet_hours(desk, stage, phone, thumb):
    desk.configure(**quiet_now()).start()
    stage.script(EDIT)
    check = "if test -e late; then sleep 3; echo too late; false; fi"
    run = stage.wait(stage.add("Paint it", check=check))["runId"]
    card = thumb.tap(thumb.write("/loop", "To review"), "Paint it", "The check passes.")
    (desk.project / "late").touch()
    git(desk.project, "add", "late")
    git(desk.project, "commit", "-qm", "Late")

    phone.tap("Merge", message_id=card.message_id)
    until(lambda: desk.events("loop.landing"), WAIT, "the tap")
    desk.kill()
    desk.start()
    answer = phone.wait_message("merge refused", after_id=card.message_id, timeout=WAIT)
    assert "too late" in answer.text and "Continue" in answer.labels
    assert stage.run(run)["landed"] is None


def test_a_conversation_is_handed_over_once_however_often_it_is_tapped(desk, phone):
    Stage(desk, "claude-code")
    repository(desk.project)
    desk.use_telegram(phone).start().cli("pause")
    converse(desk, desk.project, "Teach the shop to sell herons")
    thumb = Thumb(phone, WAIT)
    offer = thumb.write("/bedtime", "would stop and wait", button="Hand over")

    for _ in range(2):
        tap = phone.tap("Hand over", message_id=offer.message_id)
    phone.wait_answer(tap.id, WAIT)
    desk.kill()
    desk.start()
    phone.wait_for(lambda m: "Queued" in m.text or "already" in m.text, timeout=WAIT)
    thumb.tap(offer, "Hand over", "handed over already")
    (task,) = desk.get("/loop/runs")["runs"]
    assert task["from"] and task["status"] == "queued"


def test_a_task_from_the_phone_is_queued_once_although_a_kill_cuts_its_planning(desk, phone, thumb):
    hang = "from sentinels.loop import planning; import time; planning._with_base = lambda *_: "
    slow = desk.user_home / "site/sitecustomize.py"
    slow.write_text(f"{hang} open({str(desk.user_home / 'planning')!r}, 'w') and time.sleep(600)")
    desk.start().cli("pause")
    phone.send_text("/loop add shop Paint it")
    until((desk.user_home / "planning").exists, WAIT, "the planning")
    desk.kill()
    slow.unlink()
    desk.start()
    phone.wait_message("Queued", timeout=WAIT)
    thumb.write("/loop add shop Sweep\nbase: mian", "no local branch")
    assert [task["goal"] for task in desk.get("/loop/runs")["runs"]] == ["Paint it"]


def test_the_terminals_commands_act_on_a_run_and_start_none(desk, stage, phone, thumb):
    desk.configure(loop={"cwd": str(desk.project)}).start()
    stage.script(EDIT | DONE)
    run = stage.wait(stage.add("Paint it"))["runId"]
    thumb.write("/loop drop 4r7xts", "There is no run")
    thumb.write("/loop merge", "To review (1)")
    thumb.write(f"/loop merge {run} into stable", "Nothing was done")
    thumb.write(f"/loop drop {run}", "Paint it · dropped")
    thumb.write(f"/loop restore {run}", "ended: done", button="Merge")
    thumb.write(f"/loop continue {run} In blue", "2 turns", button="Merge")

    question = thumb.write(f"/loop continue {run}", "Reply to this")
    sent = f"SELECT 1 FROM telegram_copies WHERE message = {question.message_id}"
    until(lambda: desk.query(sent), WAIT, "the question's record")
    thumb.write("No, in red", "3 turns", button="Merge")
    assert "No, in red" in stage.heard()[2]["prompt"]
    thumb.write("Good night", "To reach an agent")

    thumb.write(f"/loop Merge {run.upper()}", "Paint it · merged")
    assert [each["runId"] for each in desk.get("/loop/runs")["runs"]] == [run]


def test_a_long_queue_is_paged_and_released_at_once(desk, stage, phone, thumb):
    desk.start().cli("pause")
    goals = "".join(f"\n- Task {number}" for number in (*range(7), 0))
    added = thumb.write(f"/loop add shop{goals}", "Queued 8")
    assert added.text.count("has the same goal") == 1
    desk.cli("stop", "all")
    first = thumb.write("/loop", "Waiting for you (8)")
    second = thumb.tap(first, "More", "Task 6")
    assert second.labels == ["Task 6", "Task 0", "Release all that are held", "New task"]
    phone.tap("Release all", message_id=second.message_id)
    assert "Waiting for you" not in thumb.edited(second, "Queue (8)").text
    last = desk.get("/loop/runs")["runs"][0]["runId"]
    thumb.write(f"/loop move {last} 2", "Number 2")
    thumb.write(f"/loop drop {last}", "is cancelled")


@pytest.mark.needs("bwrap")
def test_a_card_follows_its_put_off_push_and_publishes(desk, stage, phone, thumb):
    git(desk.project, "init", "-q", "--bare", "../remote.git")
    git(desk.project, "remote", "add", "origin", "../remote.git")
    git(desk.project, "push", "-q", "origin", "main")
    desk.start()
    stage.script(acts(commit("one"), "?git push origin HEAD:fix"))
    run = stage.wait(stage.add("Paint it"))
    card = phone.wait_message("[waits for your answer]", timeout=WAIT)
    (push,) = desk.pending()
    report = thumb.write("/report", "Waits for you")
    again = thumb.tap(report, push["id"], "git push", button="Allow")
    phone.tap("Allow", message_id=again.message_id)
    thumb.edited(card, "[allowed, and done]")

    thumb.write("/loop add Sweep", "Known by name: shop.")
    thumb.tap(card, "Publish", "Paint it · published")
    assert run["branch"] in git(desk.project, "ls-remote", "origin")
