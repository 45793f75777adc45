"""What keeps a task in the queue, and which agent could take it now."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from daemon.base import plain
from daemon.budget.model import Urgency
from sentinels.loop.model import Run

# after and failed: the run before it. limit: a ceiling, a quota or a login. agent: any other fault.
Cause = Literal["held", "failed", "after", "checkout", "pause", "limit", "agent"]


@dataclass(frozen=True)
class Wait:
    cause: Cause
    text: str
    until: float | None = None

    @property
    def needs_owner(self) -> bool:
        return self.cause in ("held", "failed")


@dataclass(frozen=True, kw_only=True)
class Situation:
    """All outside a task that decides whether it can start."""

    paused: bool
    checkouts: Collection[str]  # the owner's own, in which a run is under way
    run: Callable[[str], Run | None]
    obstacle: Callable[[str, Urgency], Wait | None]  # to any work of that agent
    can_start: Callable[[str], bool]  # the agent's program is there
    can_confine: Callable[[str], bool]


@dataclass(frozen=True)
class Entry:
    """A task in the queue. With no `wait` it lacks only a place."""

    run: Run
    position: int  # from 1
    wait: Wait | None

    @property
    def doing(self) -> str:
        return f"queued: {self.wait.text}" if self.wait else f"queued, number {self.position}"


def entries(queue: Sequence[Run], now: Situation) -> list[Entry]:
    return [Entry(run, number, wait_of(run, now)) for number, run in enumerate(queue, 1)]


def wait_of(run: Run, now: Situation) -> Wait | None:
    order = run.order
    if run.held:
        return Wait("held", f"held, since {run.held}")
    earlier = None if run.baseline else earlier_of(run, now.run)
    if earlier and (wait := _for_earlier(run, earlier)):
        return wait
    if not order.worktree and run.project in now.checkouts:
        return Wait("checkout", "another run works in that checkout")
    if now.paused:
        return Wait("pause", "the desk is paused")
    obstacle = now.obstacle(order.agent, order.urgency)
    return None if obstacle and stand_in(run, now) else obstacle


def stand_in(run: Run, now: Situation) -> str | None:
    """The first listed agent that is free, if the task's own is at a limit and it has not begun."""
    order = run.order
    if run.turns or run.handover or not order.stand_ins:
        return None
    own = now.obstacle(order.agent, order.urgency)
    if not own or own.cause != "limit":
        return None
    free = (name for name in order.stand_ins if not now.obstacle(name, order.urgency))
    able = filter(now.can_start, free)
    return next((name for name in able if not order.confined or now.can_confine(name)), None)


def earlier_of(run: Run, find: Callable[[str], Run | None]) -> Run | None:
    """The run from whose result it starts. Once released, it looks past those that never began."""
    earlier = find(run.order.after) if run.order.after else None
    while run.released and earlier and earlier.ended and not earlier.baseline:
        if not (earlier.order.after and (before := find(earlier.order.after))):
            break
        earlier = before
    return earlier


def _for_earlier(run: Run, earlier: Run) -> Wait | None:
    name = f"{earlier.id} ({earlier.order.title})"
    if earlier.status != "ended" or earlier.landing:
        return Wait("after", f"waits for {name}")
    if run.released or earlier.landed in ("merged", "published"):
        return None
    if earlier.landed == "dropped":
        return Wait("failed", f"waits for {name}, which was dropped")
    if earlier.succeeded:
        return None
    assert earlier.ending
    how = f"did not succeed ({plain.failure(earlier.ending.reason, earlier.ending.detail)})"
    if earlier.is_done:
        how = "weakened tests" if earlier.weakened_tests else "changed nothing"
    return Wait("failed", f"waits for {name}, which {how}")
