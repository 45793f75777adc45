"""How far down tonight's tasks a ceiling or a quota reaches. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from daemon.base.text import count, span
from sentinels.night.views import CheckResult, State

_WORST_LAST: tuple[State, ...] = ("ok", "unknown", "problem")


@dataclass(frozen=True, kw_only=True)
class Need:
    """What a task is expected to take from now on; None where nothing says."""

    agent: str
    usd: float | None
    tokens: float | None
    by_cap: bool = False  # no run like it is known, so these are its caps
    most_usd: float | None = None
    has_stand_in: bool = False

    def amount(self, unit: str) -> float | None:
        return self.usd if unit == "usd" else self.tokens


@dataclass(frozen=True, kw_only=True)
class Room:
    """What a limit leaves for tasks once the jobs have had theirs."""

    now: float
    later: float = 0  # from the resets that come early enough to be of use tonight
    resets_in: float = 0
    is_shared: bool = False  # jobs are due before the reset, and may find nothing left


def with_tasks(
    result: CheckResult,
    needs: Sequence[Need],
    unit: str,
    room: Room,
    *,
    others_may_step_in: bool = False,
) -> CheckResult:
    """Tasks take their turns in order, and one that meets the limit goes on after the reset."""
    totals = list(accumulate(n for need in needs if (n := need.amount(unit)) is not None))
    unknown = len(needs) - len(totals)
    # A task needs some room, even if it is past what was expected of it.
    at_once = sum(total <= room.now for total in totals) if room.now > 0 else 0
    all_room = max(room.now, 0) + max(room.later, 0)
    covered = sum(total <= all_room for total in totals) if all_room else 0
    left_over = [need for need in needs if need.amount(unit) is not None][covered:]
    tasks = f"tonight's {count(len(needs), 'task')}"
    state: State
    if left_over:
        state = "problem"
        verdict = f"likely to cover only {covered:,} of {tasks} ({_estimate(needs, unit)})"
    elif unknown:
        state = "unknown"
        verdict = f"too early to say whether it covers {tasks}, with no past run for {unknown:,}"
    else:
        state = "ok"
        verdict = f"likely to cover {tasks} ({_estimate(needs, unit)})"
    if covered > at_once and (left_over or not unknown):
        verdict += f", {covered - at_once:,} of them after it resets in {span(room.resets_in)}"
    if left_over and others_may_step_in and all(need.has_stand_in for need in left_over):
        state = "unknown"
        verdict += ", and another agent may take the rest"
    if room.is_shared and at_once < len(totals):
        state = "problem"
        verdict += ", but they may leave nothing for the jobs"
    return extended(result, state, [verdict])


def _estimate(needs: Sequence[Need], unit: str) -> str:
    amounts = [amount for need in needs if (amount := need.amount(unit)) is not None]
    about = "about" if len(amounts) == len(needs) else "over"
    capped = sum(need.by_cap and need.amount(unit) is not None for need in needs)
    guess = f", counting {capped:,} at the cap" if capped else ""
    return f"{about} {in_unit(sum(amounts), unit)} in all{guess}"


def without_ceiling(needs: Sequence[Need]) -> str:
    """The one figure that says most: what past runs suggest, or else what the caps allow."""
    caps = [need.most_usd for need in needs if need.most_usd is not None]
    if not any(need.by_cap for need in needs):
        cost = f"which should cost {_estimate(needs, 'usd')}"
    elif len(caps) == len(needs):
        cost = f"which could cost up to {in_unit(sum(caps), 'usd')}"
    else:
        cost = "whose cost is not known yet"
    return f"so none will stop tonight's {count(len(needs), 'task')}, {cost}"


def extended(result: CheckResult, state: State, facts: Sequence[str]) -> CheckResult:
    return CheckResult(
        name=result.name,
        state=max(result.state, state, key=_WORST_LAST.index),
        detail="; ".join((result.detail, *facts)),
    )


def in_unit(amount: float, unit: str) -> str:
    return f"${amount:,.2f}" if unit == "usd" else f"{amount:,.0f} tokens"
