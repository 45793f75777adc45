"""What keeps a task in the queue."""

from dataclasses import replace

import pytest

from daemon.base.backlog import WEAKENED
from sentinels.loop.backlog.waits import Situation, Wait, stand_in, wait_of
from sentinels.loop.model import Ending, Handover, Landing, Order, Run, RunWarning

LIMIT = Wait("limit", "spent", until=9)


def task(**order):
    terms = {"goal": "Tidy", "agent": "a", "profile": "edit", "cwd": "/shop", "max_turns": 3}
    order = Order(**{**terms, "worktree": True, **order})
    return Run(id="t", order=order, project="/shop", workdir="/w", marker="M", started=0)


def situation(earlier=None, obstacles=(), unconfined=(), missing=(), **facts):
    return Situation(
        **{"paused": False, "checkouts": (), **facts},
        run=lambda _: earlier,
        obstacle=lambda agent, _: dict(obstacles).get(agent),
        can_start=lambda agent: agent not in missing,
        can_confine=lambda agent: agent not in unconfined,
    )


def ended(reason, **fields):
    return replace(task(), status="ended", ending=Ending(reason), **fields)


CHEATED = {"review": (RunWarning(kind=WEAKENED, paths=(), text=""),)}


@pytest.mark.parametrize(
    ("earlier", "cause", "once_released"),
    [
        (task(), "after", "after"),
        (ended("done"), None, None),
        (ended("done", landing=Landing(action="drop", by="api")), "after", "after"),
        (ended("done", landed="dropped"), "failed", None),
        (ended("done", findings=CHEATED), "failed", None),
        (ended("max-turns"), "failed", None),
        (ended("max-turns", landed="merged"), None, None),
    ],
)
def test_a_task_starts_only_from_a_result_that_is_sound_or_accepted(earlier, cause, once_released):
    later, now = task(after="e"), situation(earlier)
    waits = [wait_of(run, now) for run in (later, replace(later, released=True))]
    assert [wait and wait.cause for wait in waits] == [cause, once_released]


def test_two_runs_never_share_the_owners_checkout():
    now = situation(checkouts={"/shop"})
    assert wait_of(task(worktree=False), now).cause == "checkout"
    assert wait_of(task(), now) is None


def test_only_a_task_that_has_not_begun_goes_to_a_stand_in_and_it_keeps_its_walls():
    fresh = task(stand_ins=("b", "c", "d"), confined=True)
    now = situation(obstacles={"a": LIMIT, "b": LIMIT}, unconfined={"c"})
    assert (stand_in(fresh, now), wait_of(fresh, now)) == ("d", None)
    handed = replace(fresh, handover=Handover(conversation="c", session="s", commit="1"))
    for run in (replace(fresh, turns=1), handed, task()):
        assert (stand_in(run, now), wait_of(run, now)) == (None, LIMIT)
    assert stand_in(fresh, situation()) is None
    assert stand_in(fresh, situation(obstacles={"a": Wait("agent", "not on yet")})) is None
