"""Which conversations a rate limit has stopped, and what is to be said of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from pydantic import Field

from daemon.base.text import span
from daemon.config.model import Profile
from daemon.plugin import Button, Event, Finding, PositiveDuration, Table

RUN_PREFIX = "limit-"  # of the runs that Continue starts
OWN_RESTART = 600  # how long after the reset an agent is given to continue by itself
STALE = 12 * 3600  # after the reset, nothing more is said

_LEFT_ON_PURPOSE = ("clear", "prompt_input_exit", "logout")


class Settings(Table):
    retry_after: PositiveDuration = 300  # where the agent names no reset time
    profile: Profile = "read"
    turn_timeout: PositiveDuration = 3600
    ask_timeout: PositiveDuration = 1800
    metered_usd: float | None = Field(default=None, gt=0)  # default: as under [loop]


@dataclass(frozen=True, kw_only=True)
class Stop:
    label: str
    turn: int
    at: float
    resets_at: float | None
    continues_itself: bool


class Limit:
    events = ("turn.started", "turn.ended", "conversation.ended", "quota.read")
    lookback = 8 * 86400.0

    def __init__(
        self,
        settings: Settings,
        obstacle: Callable[[str], str] = lambda _: "",
        zone: Callable[[], tzinfo | None] = lambda: None,
    ) -> None:
        self._retry_after, self._obstacle, self._zone = settings.retry_after, obstacle, zone
        self._stops: dict[str, Stop] = {}
        self._agents: dict[str, str] = {}  # of the conversations that are in a turn
        self._full_until: dict[str | None, float] = {}  # by agent
        self.interval = 60.0

    def see(self, event: Event) -> bool:
        who, detail = event.conversation or "", event.detail
        if event.event == "quota.read":
            if detail["percent"] >= 100:
                known = self._full_until.get(event.subject, 0)
                self._full_until[event.subject] = max(known, detail["resetsAt"])
            return False
        stop = self._stops.pop(who, None)
        agent = self._agents.pop(who, "")
        if event.event == "turn.started":
            self._agents[who] = detail["agent"]
        elif event.event == "conversation.ended":
            if stop and detail["reason"] not in _LEFT_ON_PURPOSE:
                self._stops[who] = replace(stop, continues_itself=False)
        # Whoever else drives a run waits for the reset itself.
        elif detail["failure"] == "rate-limit" and (detail["run"] or RUN_PREFIX).startswith(
            RUN_PREFIX
        ):
            full_until = self._full_until.get(agent, 0)
            self._stops[who] = Stop(
                label=detail["label"],
                turn=detail["turn"],
                at=event.ts,
                resets_at=detail["resetsAt"] or (full_until if full_until > event.ts else None),
                continues_itself=detail["continuesItself"],
            )
        return bool(stop) or who in self._stops

    def findings(self, now: float) -> Iterator[Finding]:
        self._stops = {who: s for who, s in self._stops.items() if now < self._due(s) + STALE}
        waits = [due - now for due in map(self._due, self._stops.values()) if due > now]
        self.interval = max(min([60.0, *waits]), 0.1)
        for who, stop in self._stops.items():
            yield self._stopped(who, stop, now) if now < self._due(stop) else self._offer(who, stop)

    def _due(self, stop: Stop) -> float:
        reset = stop.resets_at or stop.at + self._retry_after
        return reset + OWN_RESTART * stop.continues_itself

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
