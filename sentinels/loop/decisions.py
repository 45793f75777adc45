"""Whether a run goes on, waits or ends. What a file or a reply says of limits decides nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from daemon.plugin import Event, TurnResult
from sentinels.loop.model import Ending, Run, Turn

STEP_BACK_AT = 3  # turns in a row that changed nothing
STALLED_AT = 5
MOST_ERRORS = 3  # turns in a row
MOST_RETRIES = 10
LONGEST_RETRY_WAIT = 300.0
LONGEST_LIMIT_WAIT = 3600.0
MOST_DENIED = 100


@dataclass(frozen=True)
class Wait:
    until: float
    why: str


def claims_done(reply: str, marker: str) -> bool:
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
    result: TurnResult, retries: int, first_wait: float, now: float
) -> Ending | Wait | None:
    """What follows an attempt that does not count as a turn. None if it does count."""
    backoff = first_wait * 2 ** min(retries, 20)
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


def after_turn(run: Run, turns: Sequence[Turn]) -> Ending | None:
    """`turns` ends with the one just judged, and holds the last STALLED_AT at least."""
    order, turn = run.order, turns[-1]
    last = turn.number >= order.max_turns
    met = turn.check.passed if turn.check else turn.claims_done or order.once
    # A word from the owner that the agent has not heard yet is worth one more turn.
    owed = run.steering and run.handle and not last
    if turn.outcome == "finished" and met and not owed:
        return Ending("done")
    if turn.outcome == "budget":
        return Ending("budget-halt", turn.error)
    if turn.outcome == "timeout" and (last or not turn.changed or not run.handle):
        return Ending("turn-timeout", turn.error)
    errors = _streak(turns, lambda earlier: earlier.outcome == "error")
    if errors and (errors >= min(MOST_ERRORS, order.max_turns) or not run.handle):
        return Ending("spawn-failure", turn.error)
    if last:
        return Ending("max-turns", turn.error or ("The check still fails." if turn.check else ""))
    if not run.handle:
        return Ending("handle-capture-failure", f"{order.agent} named no conversation to resume.")
    if idle_turns(turns) >= STALLED_AT and not run.steering:
        return Ending("stalled", f"The last {STALLED_AT} turns changed no file.")
    return None


def with_refusal(known: Mapping[str, str], call: str, why: str = "") -> Mapping[str, str]:
    """The gate and the agent both report a refusal, each in its own words. List it once."""
    call = " ".join(call.split())
    if len(known) >= MOST_DENIED or (not why and any(other[:60] in call for other in known)):
        return known
    return {**known, call: why or "reported by the agent"}


def was_switched_off(events: Iterable[Event], plugin: str) -> bool:
    """Whether a daemon has run without the driver, which then could not stop its runs itself."""
    absent = False
    for event in events:
        if event.event == "daemon.started":
            absent = True
        elif event.event.startswith("plugin."):
            absent &= event.subject != plugin or event.shadow
        elif absent:
            return True
    return False
