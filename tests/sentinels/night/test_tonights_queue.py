import os

import pytest

from daemon.base.backlog import Task
from daemon.budget.model import Ceiling
from daemon.plugin import Quota
from sentinels.night.bedtime import coverage, forecast, queue
from sentinels.night.bedtime.coverage import Need, Room
from sentinels.night.bedtime.forecast import Schedule, Usual
from sentinels.night.passages import as_lines
from sentinels.night.views import CheckResult
from tests.harness import until
from tests.sentinels.loop.stage import Stage, repository
from tests.sentinels.loop.test_handover import converse
from tests.sentinels.night.test_bedtime import checks

HOUR = 3600
MORNING = 9 * HOUR


def task(name, **fields):
    return Task(id=name, goal=f"Goal {name}", project="/shop", agent="codex", **fields)


def needs(*costs, **fields):
    return [Need(agent="codex", usd=usd, tokens=None, **fields) for usd in costs]


def test_what_waits_past_the_night_or_for_such_a_task_cannot_move():
    tasks = [
        task("grandchild", wait="waits", after="child"),
        task("child", wait="waits", after="late"),
        task("late", wait="weekly_usd is reached.", until=30 * HOUR),
        task("soon", wait="a quota", until=2 * HOUR),
        task("next", wait="waits", after="soon"),
    ]
    blocked = queue.blocked(tasks, MORNING)
    assert blocked == {"late", "child", "grandchild"}
    (result,) = queue.check(tasks, blocked)
    assert result.state == "problem"
    assert result.detail == "3 of 5 tasks cannot move tonight. Goal late — weekly_usd is reached"
    assert queue.check(tasks[3:], queue.blocked(tasks[3:], MORNING))[0].state == "ok"


def test_a_long_queue_is_cut_but_keeps_what_needs_the_owner():
    tasks = [task(str(n), position=n) for n in range(1, 1000)]
    tasks.append(task("x", position=1000, wait="held", stuck=True, release="release x"))
    lines = as_lines(list(queue.passages(tasks, queue.blocked(tasks, MORNING))))
    assert lines[-5:] == [
        "12. Goal 12 (shop · codex)",
        "1000. Goal x (shop · codex)",
        "  ✗ held",
        "  release x",
        "987 more: nightdesk loop list",
    ]


@pytest.mark.parametrize(
    ("costs", "jobs", "reset", "state", "words"),
    [
        ((3, 3), 0, 20, "ok", "likely to cover tonight's 2 tasks (about $6.00 in all)"),
        ((3, 3), 1, 20, "problem", "likely to cover only 1 of tonight's 2 tasks"),
        ((3, 9, 1), 0, 20, "problem", "only 1 of tonight's 3 tasks"),
        ((3, 9, 1), 0, 2, "ok", "3 tasks (about $13.00 in all), 2 of them after it resets in 2h"),
        ((3, 9, 1), 1, 2, "problem", "may leave nothing for the jobs"),
        ((3, 9, 1), 0, 8.5, "problem", "only 1 of tonight's 3 tasks"),
        ((3, None), 0, 20, "unknown", "too early to say whether it covers"),
    ],
)
def test_tasks_get_in_their_order_what_the_jobs_leave(costs, jobs, reset, state, words):
    ceiling = Ceiling(name="daily_usd", unit="usd", used=4, limit=10, resets_at=reset * HOUR)
    schedule = Schedule(None, 0, MORNING, {}, needs(*costs))
    result = forecast.against_ceiling(ceiling, [(Usual("a", 2, 9), jobs)], [], schedule)
    assert (result.state, words in result.detail) == (state, True), result.detail


@pytest.mark.parametrize(("reset", "state"), [(24, "ok"), (MORNING, "problem")])
def test_a_limit_that_the_queue_waits_out_is_no_problem(reset, state):
    ceiling = Ceiling(name="daily_usd", unit="usd", used=10, limit=10, resets_at=reset)
    schedule = Schedule(None, 0, MORNING, {}, needs(3))
    assert forecast.against_ceiling(ceiling, [], [], schedule).state == state
    quota = Quota(window="five_hour", percent=100, resets_at=reset)
    assert forecast.tasks_against_quota(schedule, "codex", quota, 100, 6).state == state


@pytest.mark.parametrize(("window", "later"), [("five_hour", 20), ("weekly", 10)])
def test_each_reset_of_a_quota_in_the_night_makes_room(window, later):
    quota = Quota(window=window, percent=60, resets_at=HOUR)
    schedule = Schedule(None, 0, MORNING, {}, [])
    room = forecast.room_in_quota(schedule, "codex", quota, limit=100, spent=6)
    assert (room.now, room.later) == pytest.approx((4, later))
    assert forecast.room_in_quota(schedule, "codex", quota, limit=100, spent=0) is None


@pytest.mark.parametrize(("stand_in", "state"), [(False, "problem"), (True, "unknown")])
def test_a_quota_that_falls_short_is_no_problem_where_another_agent_may_step_in(stand_in, state):
    fine = CheckResult(name="Quota", state="ok", detail="60% used")
    tasks = needs(3, 3, has_stand_in=stand_in)
    result = coverage.with_tasks(fine, tasks, "usd", Room(now=4), others_may_step_in=True)
    assert result.state == state


def test_bedtime_lists_the_queue_and_prices_it_by_caps_and_then_by_past_runs(desk):
    stage = Stage(desk)
    repository(desk.project)
    desk.env["PATH"] = os.defpath
    desk.start().cli("pause")
    first = stage.add("Add the basket", maxUsd=5)
    reply = desk.get("/bedtime")
    assert [(one["id"], one["needsOwner"]) for one in reply["tasks"]] == [(first, True)]
    at = reply["summary"].index("1. Add the basket (shop · puppet)")
    assert reply["summary"][at + 1] == "  ✗ the desk is paused"
    assert checks(desk)["Queue"][0] == "problem"

    gate = desk.user_home / "go"
    hold = f"until test -e {gate}; do sleep 0.1; done; rm {gate}; date >>a"
    stage.script(
        {"run": hold, "reply": "MARKER"}, {"tokens": [3], "reply": "MARKER"}, {"run": hold}
    )
    desk.cli("resume")
    second = stage.add("Add the till")
    stage.wait(first, "running")
    found = checks(desk)
    assert found["Queue"] == ("ok", "2 tasks for tonight")
    words = "no ceiling is set, so none will stop tonight's 2 tasks, which could cost up to $25.00"
    assert found["Budget"] == ("unknown", words)

    gate.touch()
    stage.wait(second)
    desk.reconfigure(budget={"weekly_usd": 7}, night={"report_at": "off"})
    for goal in "ABC":
        stage.add(goal)
    state, detail = checks(desk)["Budget weekly_usd"]
    assert "about $4.50 in all" in detail
    # On the week's last night the reset covers the third.
    assert (state == "problem" and "only 2 of" in detail) or "1 of them after" in detail


def test_each_conversation_is_offered_until_it_is_handed_over_or_says_why_not(desk, phone):
    Stage(desk, "claude-code")
    repository(desk.project)
    desk.env["PATH"] = os.defpath
    desk.use_telegram(phone).start().cli("pause")
    converse(desk, desk.project, "Retry the uploads")
    converse(desk, desk.project)
    reply = desk.get("/bedtime")
    can, cannot = reply["handovers"]
    assert can["command"] == f"nightdesk loop add --from {can['conversation']}"
    assert (cannot["command"], "no history" in cannot["whyNot"]) == (None, True)
    assert {f"  {can['command']}", f"  No hand-over: {cannot['whyNot']}"} <= {*reply["summary"]}

    phone.send_text("/bedtime")
    message = phone.wait_message("would stop and wait", timeout=90)
    phone.tap("Hand over: Retry the uploads", message_id=message.message_id)
    desk.wait_event("loop.queued", timeout=60, handedOver=can["conversation"])
    assert desk.get("/bedtime")["handovers"] == [cannot]

    desk.reconfigure(flags={"loop": "off"})
    until(lambda: desk.get("/status")["flags"]["loop"]["state"] == "off")
    reply = desk.get("/bedtime")
    assert (reply["handovers"], reply["tasks"]) == ([], [])
