"""Which conversations a rate limit has stopped, and what is to be said of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from daemon.base.text import span
from daemon.plugin import Button, Event, Finding
from daemon.plugin import events as kinds
from sentinels.limit.settings import Settings

RUN_PREFIX = "limit-"  # of the runs that Continue starts
OWN_RESTART = 600  # how long after the reset an agent is given to continue by itself
STALE = 12 * 3600  # after the reset, nothing more is said
LONGEST_INTERVAL = 60.0

_LEFT_ON_PURPOSE = ("clear", "prompt_input_exit", "logout")


@dataclass(frozen=True, kw_only=True)
class Stop:
    """A turn that a rate limit has ended."""

    label: str
    turn: int
    at: float
    resets_at: float | None
    continues_itself: bool


class Limit:
    """Gives two findings for each stop: when the limit resets, and after that the offer to go on.

    `obstacle` says why a conversation cannot be continued from here, and is empty if it can.
    """

    events = (
        kinds.TurnStarted,
        kinds.TurnEnded,
        kinds.ConversationHalted,
        kinds.ConversationEnded,
        kinds.QuotaRead,
    )
    lookback = 8 * 86400.0

    def __init__(
        self,
        settings: Settings,
        obstacle: Callable[[str], str] = lambda _: "",
        zone: Callable[[], tzinfo | None] = lambda: None,
    ) -> None:
        self._retry_after = settings.retry_after
        self._obstacle = obstacle
        self._zone = zone
        self._stops: dict[str, Stop] = {}  # by conversation
        self._agents: dict[str, str] = {}  # of the conversations that are in a turn
        self._full_until: dict[str | None, float] = {}  # by agent: when its spent quota resets
        self.interval = LONGEST_INTERVAL

    def see(self, event: Event) -> bool:
        if quota := event.of(kinds.QuotaRead):
            if quota.percent >= 100:
                known = self._full_until.get(event.subject, 0)
                self._full_until[event.subject] = max(known, quota.resets_at or 0)
            return False
        who = event.conversation or ""
        earlier_stop = self._stops.pop(who, None)
        agent = self._agents.pop(who, "")
        if started := event.of(kinds.TurnStarted):
            self._agents[who] = started.agent
        elif left := event.of(kinds.ConversationEnded):
            if earlier_stop and left.reason not in _LEFT_ON_PURPOSE:
                self._stops[who] = replace(earlier_stop, continues_itself=False)
        elif (ended := event.of(kinds.TurnEnded)) and _is_ours_to_report(ended):
            full_until = self._full_until.get(agent, 0)
            self._stops[who] = Stop(
                label=ended.name or ended.label,
                turn=ended.turn,
                at=event.ts,
                resets_at=ended.resets_at or (full_until if full_until > event.ts else None),
                continues_itself=ended.continues_itself,
            )
        return earlier_stop is not None or who in self._stops

    def findings(self, now: float) -> Iterator[Finding]:
        self._stops = {who: s for who, s in self._stops.items() if now < self._due(s) + STALE}
        # Look again just when the next offer is due.
        waits = [due - now for due in map(self._due, self._stops.values()) if due > now]
        self.interval = max(min([LONGEST_INTERVAL, *waits]), 0.1)
        for who, stop in self._stops.items():
            yield self._stopped(who, stop, now) if now < self._due(stop) else self._offer(who, stop)

    def _due(self, stop: Stop) -> float:
        """When Continue is offered."""
        reset = stop.resets_at or stop.at + self._retry_after
        return reset + OWN_RESTART if stop.continues_itself else reset

    def _stopped(self, who: str, stop: Stop, now: float) -> Finding:
        when = "The agent does not say when it resets."
        if stop.resets_at:
            clock = f"{datetime.fromtimestamp(stop.resets_at, self._zone()):%a %H:%M}"
            when = f"It resets at {clock}, in {span(max(stop.resets_at - now, 0))}."
        then = "The agent then continues by itself."
        if not stop.continues_itself:
            then = f"You will hear again in {span(self._due(stop) - now)}."
        return Finding(
            key=f"{who}:{stop.turn}:stopped",
            subject=who,
            conversation=who,
            title=f"{stop.label} was stopped by a rate limit",
            text=f"{when} {then}",
            priority="routine",
            detail={"stage": "stopped", "resetsAt": stop.resets_at},
        )

    def _offer(self, who: str, stop: Stop) -> Finding:
        obstacle = self._obstacle(who)
        state = "has reset" if stop.resets_at else "may have passed"
        return Finding(
            key=f"{who}:{stop.turn}:reset",
            subject=who,
            conversation=who,
            title=f"The rate limit {state}, and {stop.label} has not continued",
            text=f"Continue it at its terminal: {obstacle}" if obstacle else "",
            buttons=() if obstacle else (Button("Continue", "continue", f"{who}:{stop.turn}"),),
            detail={"stage": "reset", "resetsAt": stop.resets_at},
        )


def _is_ours_to_report(ended: kinds.TurnEnded) -> bool:
    """Whoever else drives a run waits for the reset itself."""
    driven_by_another = bool(ended.run) and not ended.run.startswith(RUN_PREFIX)
    return ended.failure == "rate-limit" and not driven_by_another
