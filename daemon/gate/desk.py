"""The two switches that the owner holds: away, and pause.

Away is also a file in the home, which tells hooks to refuse calls while the daemon is down.
A prompt typed at a terminal ends it. After `bedtime` that is only a break: away returns once the
terminals have been idle for a while, until the morning or until the owner says `back`.
"""

from daemon.base.clock import Bell, Clock
from daemon.base.home import Home
from daemon.base.text import span
from daemon.config.model import Live
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.notices.timing import quiet_until
from daemon.store.database import Store

LOOK_AGAIN = 2.0  # for a `back` that could not reach the daemon

_NOT_AWAY = "Risky calls and ceilings no longer hold agents that ask nothing."


class Desk:
    def __init__(
        self, home: Home, store: Store, events: Events, notices: Notices, live: Live, clock: Clock
    ) -> None:
        self._home = home
        self._store = store
        self._events = events
        self._notices = notices
        self._live = live
        self._clock = clock
        self.away_since: float | None = store.get("away")
        self.paused_since: float | None = store.get("paused")
        self.changed = Bell(clock)

    @property
    def away(self) -> bool:
        return self.away_since is not None

    @property
    def paused(self) -> bool:
        return self.paused_since is not None

    @property
    def returns_at(self) -> float | None:
        """When away will return by itself, if nothing more is typed."""
        typed, morning = self._store.get("typed"), self._store.get("morning")
        if self.away or typed is None or morning is None:
            return None
        due: float = typed + self._live.core.approvals.away_again
        return due if due < morning else None

    def set_away(self, away: bool, *, by: str, tell: bool = True) -> None:
        """Leave out `tell` where the answer to the command reaches the phone anyway."""
        with self._store.transaction(durable=True):
            if not away:
                self._store.put("morning", None)
                if self.away and tell:
                    self._tell(f"Away was ended by {by}")
            self._move(away, by)

    def go_to_bed(self, morning: float, *, by: str) -> None:
        with self._store.transaction(durable=True):
            self._store.put("morning", morning)
            self._move(True, by)

    def words_for_typist(self) -> str:
        """What to show at a terminal whose prompt is about to end away; empty if not away."""
        return f"nightdesk: this prompt has ended away. {self._outlook()}" if self.away else ""

    def someone_typed(self, where: str) -> None:
        with self._store.transaction(durable=self.away):
            self._store.put("typed", self._clock())
            if self.away:
                self._tell(f"Away has ended: a prompt was typed in {where}", self._outlook())
                self._move(False, "terminal")

    def _outlook(self) -> str:
        idle = self._live.core.approvals.away_again
        if self._clock() + idle < (self._store.get("morning") or 0):
            return (
                f"{_NOT_AWAY} Away returns once nothing has been typed for {span(idle)}, "
                "unless you run `nightdesk back`."
            )
        return f"{_NOT_AWAY} Run `nightdesk away` before you leave again."

    def catch_up(self) -> None:
        """Take a `back` that was said while the daemon could not hear it."""
        if self._home.back.exists():
            self.set_away(False, by="cli")
            self._home.back.unlink(missing_ok=True)

    def restore_marker(self) -> None:
        """The database may have come from a backup, or the daemon have died between the two."""
        self._mark(self.away)

    async def keep_time(self) -> None:
        while True:
            self.catch_up()
            if (due := self.returns_at) is not None and self._clock() >= due:
                idle = span(self._live.core.approvals.away_again)
                with self._store.transaction(durable=True):
                    self._move(True, "bedtime")
                    self._tell("Away again", f"Nothing has been typed for {idle} since bedtime.")
            settled = due is None and not self.away
            await self.changed.wait(None if settled else self._clock() + LOOK_AGAIN)

    def set_paused(self, paused: bool, *, by: str) -> None:
        if paused != self.paused:
            with self._store.transaction(durable=True):
                states = ("running", "paused") if paused else ("paused", "running")
                self._switch(
                    "paused", paused, f"desk.{'paused' if paused else 'resumed'}", states, by
                )

    def _move(self, away: bool, by: str) -> None:
        # The marker comes before the commit and goes after it, so a crash errs towards away.
        if away:
            self._mark(True)
            self._home.back.unlink(missing_ok=True)
        else:
            self._store.after_commit(lambda: self._mark(False))
        if away and not self.away:
            self._switch("away", True, "desk.away", ("present", "away"), by)
            self._notices.hurry_approvals()
        elif self.away and not away:
            self._switch("away", False, "desk.back", ("away", "present"), by)

    def _mark(self, away: bool) -> None:
        if away:
            self._home.away.touch(mode=0o600)
        else:
            self._home.away.unlink(missing_ok=True)

    def _tell(self, title: str, text: str = "") -> None:
        """At once and with no sound. In quiet hours a routine notice would wait for their end."""
        core = self._live.core
        quiet = quiet_until(self._clock(), core.notices.quiet_hours, core.zone)
        notice = Notice(title=title, text=text, priority="important" if quiet else "routine")
        self._notices.post("desk", notice)

    def _switch(self, name: str, on: bool, event: str, states: tuple[str, str], by: str) -> None:
        since = self._clock() if on else None
        self._store.put(name, since)
        self._store.after_commit(lambda: setattr(self, f"{name}_since", since))
        self._store.after_commit(self.changed.ring)
        self._events.emit("desk", event, "desk", states[0], states[1], by=by)
