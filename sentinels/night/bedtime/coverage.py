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
    state: State = "unknown" if unknown else "ok"
    facts = []
    if totals:
        facts.append(f"likely covers {covered:,} of {count(len(needs), 'task')}")
        if covered > at_once:
            facts[0] += f", {covered - at_once:,} of them after it resets in {span(room.resets_in)}"
    facts += estimate(needs, unit)
    if left_over := [need for need in needs if need.amount(unit) is not None][covered:]:
        state = "problem"
        if others_may_step_in and all(need.has_stand_in for need in left_over):
            state = "unknown"
            facts.append("another agent may take the rest")
    if room.is_shared and at_once < len(totals):
        state = "problem"
        facts.append("the tasks may leave nothing for the jobs")
    return extended(result, state, facts)


def estimate(needs: Sequence[Need], unit: str) -> list[str]:
    amounts = [amount for need in needs if (amount := need.amount(unit)) is not None]
    facts = []
    if amounts:
        facts.append(f"tasks need about {in_unit(sum(amounts), unit)}")
        if capped := sum(need.by_cap and need.amount(unit) is not None for need in needs):
            facts[0] += f", counting {capped:,} at the cap for want of a past run"
    if unknown := len(needs) - len(amounts):
        facts.append(f"the cost of {count(unknown, 'task')} is unknown")
    return facts


def without_ceiling(needs: Sequence[Need]) -> list[str]:
    facts = [] if all(need.by_cap for need in needs) else estimate(needs, "usd")
    caps = [need.most_usd for need in needs if need.most_usd is not None]
    if caps:
        facts.append(f"{count(len(caps), 'task')} could cost up to {in_unit(sum(caps), 'usd')}")
    if uncapped := len(needs) - len(caps):
        facts.append(f"nothing caps the cost of {count(uncapped, 'task')}")
    return facts


def extended(result: CheckResult, state: State, facts: Sequence[str]) -> CheckResult:
    return CheckResult(
        name=result.name,
        state=max(result.state, state, key=_WORST_LAST.index),
        detail="; ".join((result.detail, *facts)),
    )


def in_unit(amount: float, unit: str) -> str:
    return f"${amount:,.2f}" if unit == "usd" else f"{amount:,.0f} tokens"
