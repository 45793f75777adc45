"""Whether a run goes on, waits or ends. What a file or a reply says of limits decides nothing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from daemon.budget.model import Ceiling
from daemon.plugin import Event, TurnResult, events
from sentinels.loop.model import STILL_FAILS, Ending, Run, Turn

STEP_BACK_AT = 3  # turns in a row that changed nothing
STALLED_AT = 5
MOST_ERRORS = 3  # turns in a row
MOST_RETRIES = 10
LONGEST_RETRY_WAIT = 300.0
LONGEST_LIMIT_WAIT = 3600.0

# What `was_switched_off` reads. The last three show that a daemon has got past its start-up.
LIFECYCLE = (
    events.DaemonStarted,
    events.PluginStarted,
    events.PluginFailed,
    events.DaemonStopped,
    events.ConfigReloaded,
    events.FlagSet,
)


@dataclass(frozen=True)
class Wait:
    """A pause, after which the same turn is taken again."""

    until: float
    why: str


def ends_with(reply: str, marker: str) -> bool:
    """The marker is alone on the last line: not quoted, indented as code or in an open fence."""
    *earlier, last = reply.rstrip().split("\n")
    fences = sum(line.lstrip().startswith(("```", "~~~")) for line in earlier)
    return last.lstrip(" ") == marker and not last.startswith("    ") and fences % 2 == 0


def idle_turns(turns: Sequence[Turn]) -> int:
    """How many of the last turns changed nothing. The owner's word starts the count anew."""
    return _streak(turns, lambda turn: not turn.changed and not turn.steered)


def _streak(turns: Sequence[Turn], test: Callable[[Turn], bool]) -> int:
    return len(list(takewhile(test, reversed(turns))))


def setback(
    result: TurnResult, retries: int, first_wait: float, now: float, *, awaits_login: bool = False
) -> Ending | Wait | None:
    """What follows an attempt that does not count as a turn. None if it does count.

    `awaits_login` is for a task whose owner knows of the login already. If it ended too, so would
    the whole queue, one task after another.
    """
    backoff = first_wait * 2 ** min(retries, 20)
    if result.failure == "login" and awaits_login:
        return Wait(now + min(backoff, LONGEST_RETRY_WAIT), "login")
    if result.failure == "login":
        return Ending("login-expired", result.error)
    if result.failure == "spawn":
        return Ending("spawn-failure", result.error)
    if result.failure == "rate-limit":
        # The agent's clock and ours differ, so a reset that lies in the past says nothing.
        if result.resets_at and result.resets_at > now:
            return Wait(result.resets_at + first_wait, "rate-limit")
        return Wait(now + min(backoff, LONGEST_LIMIT_WAIT), "rate-limit")
    if result.failure == "transient":
        if retries >= MOST_RETRIES:
            return Ending("spawn-failure", f"No success in {retries + 1} tries: {result.error}")
        return Wait(now + min(backoff, LONGEST_RETRY_WAIT), "retry")
    return None


def sits_out(run: Run, ceiling: Ceiling | None) -> bool:
    """A task waits for a quota's window to reset. A ceiling on spend ends it, if it has begun."""
    if not (run.order.queued and ceiling and ceiling.resets_at):
        return False
    return ceiling.unit == "percent" or run.turns == run.turns_before


def after_turn(run: Run, turns: Sequence[Turn], ceiling: Ceiling | None = None) -> Ending | None:
    """`turns` ends with the one just judged, and holds the last STALLED_AT at least.

    `ceiling` is the one that stands in the way of another turn.
    """
    turns = [turn for turn in turns if turn.number > run.turns_before]
    order = run.order
    turn = turns[-1]
    last = turn.number >= run.last_turn
    met = turn.check.passed if turn.check else (turn.claims_done or order.once)
    met = met and not turn.wants_more
    # A word from the owner that the agent has not heard yet is worth one more turn.
    turn_owed = run.steering and run.handle and not last
    if turn.outcome == "finished" and met and not turn_owed and not run.merging:
        return Ending("done")
    if turn.outcome == "budget" and (last or not run.handle or not sits_out(run, ceiling)):
        return Ending("budget-halt", turn.error)
    if turn.outcome == "timeout" and (last or not turn.changed or not run.handle):
        return Ending("turn-timeout", turn.error)
    errors = _streak(turns, lambda earlier: earlier.outcome == "error")
    if errors and (errors >= min(MOST_ERRORS, order.max_turns) or not run.handle):
        return Ending("spawn-failure", turn.error)
    if last and run.merging:
        return Ending("max-turns", f"The conflict with {run.base} is not resolved.")
    if last and turn.wants_more:
        return Ending("max-turns", "The agent says that the task is not finished.")
    if last:
        return Ending("max-turns", turn.error or (STILL_FAILS if turn.check else ""))
    if not run.handle:
        return Ending("handle-capture-failure", f"{order.agent} named no conversation to resume.")
    if idle_turns(turns) >= STALLED_AT and not run.steering:
        return Ending("stalled", f"The last {STALLED_AT} turns changed no file.")
    return None


def was_switched_off(lifecycle: Iterable[Event], plugin: str) -> bool:
    """Whether a daemon has run without the driver, which then could not stop its runs itself."""
    driver_missing = False
    for event in lifecycle:
        if event.is_a(events.DaemonStarted):
            driver_missing = True
        elif event.is_a(events.PluginStarted, events.PluginFailed):
            if event.subject == plugin and not event.shadow:
                driver_missing = False
        elif driver_missing:
            return True
    return False
