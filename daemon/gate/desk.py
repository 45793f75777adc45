"""The two switches that the owner holds: away, and pause.

Away is also a file in the home, which tells hooks to refuse calls while the daemon is down.
A prompt typed at a terminal ends it. After `bedtime` that is only a break, in which risky calls are
still held. Away returns once the terminals have been idle for a while, until the morning or until
the owner says `back`.
"""

from daemon.base import plain
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Refusal
from daemon.base.home import Home
from daemon.base.text import span
from daemon.config.model import Live
from daemon.events.kinds import DeskAway, DeskBack, DeskPaused, DeskResumed
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.notices.timing import quiet_until
from daemon.store.database import Store

LOOK_AGAIN = 2.0  # for a `back` that could not reach the daemon
STALE_COMMAND = 3600  # a chat may deliver a command a day after it was typed


class Desk:
    """Whether the owner is away, and whether all work is paused. Both outlast a restart.

    Every call reads them, so they are also kept in memory, where they change after the commit.
    """

    def __init__(
        self,
        *,
        home: Home,
        store: Store,
        events: Events,
        notices: Notices,
        live: Live,
        clock: Clock,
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
        typed = self._store.get("typed")
        morning = self._store.get("morning")
        if self.away or typed is None or morning is None:
            return None
        due: float = typed + self._live.core.approvals.away_again
        return due if due < morning else None

    def set_away(self, away: bool, *, by: str, tell: bool = True) -> None:
        """Pass `tell=False` where the answer to the command reaches the phone anyway."""
        with self._store.transaction(durable=True):
            if away:
                self._begin_away(by)
                return
            self._store.put("morning", None)
            if self.away and tell:
                self._tell(f"Away was ended {plain.how(by)}")
            self._end_away(by)

    def go_to_bed(self, morning: float, *, by: str) -> None:
        with self._store.transaction(durable=True):
            self._store.put("morning", morning)
            self._begin_away(by)

    def words_for_typist(self) -> str:
        """What to show at a terminal whose prompt is about to end away; empty if not away."""
        return f"nightdesk: this prompt has ended away. {self._outlook()}" if self.away else ""

    def someone_typed(self, where: str) -> None:
        with self._store.transaction(durable=self.away):
            self._store.put("typed", self._clock())
            if self.away:
                self._tell(f"Away has ended: a prompt was typed in {where}", self._outlook())
                self._end_away("terminal")

    def _outlook(self) -> str:
        idle = self._live.core.approvals.away_again
        if self._clock() + idle < (self._store.get("morning") or 0):
            return (
                f"Away returns once nothing has been typed for {span(idle)}, "
                "and risky calls are still held meanwhile. `nightdesk back` ends both."
            )
        return (
            "Risky calls and ceilings no longer hold agents that ask nothing. "
            "Run `nightdesk away` before you leave again."
        )

    def catch_up(self) -> None:
        """Take a `back` that was said while the daemon could not hear it."""
        if self._home.back.exists():
            self.set_away(False, by="cli")
            self._home.back.unlink(missing_ok=True)

    def restore_marker(self) -> None:
        """The database may have come from a backup, or the daemon have died between the two."""
        self._set_marker(self.away)

    async def keep_time(self) -> None:
        """Bring away back after a break, and notice a `back` that was left as a file."""
        while True:
            self.catch_up()
            if (due := self.returns_at) is not None and self._clock() >= due:
                idle = span(self._live.core.approvals.away_again)
                with self._store.transaction(durable=True):
                    self._begin_away("bedtime")
                    self._tell("Away again", f"Nothing has been typed for {idle} since bedtime.")
            nothing_can_come = due is None and not self.away
            await self.changed.wait(None if nothing_can_come else self._clock() + LOOK_AGAIN)

    def set_paused(self, paused: bool, *, by: str) -> None:
        if paused == self.paused:
            return
        with self._store.transaction(durable=True):
            self._store_paused_since(self._clock() if paused else None)
            if paused:
                self._events.emit("desk", DeskPaused(by=by), "desk", "running", "paused")
            else:
                self._events.emit("desk", DeskResumed(by=by), "desk", "paused", "running")

    def refuse_if_stale(self, sent: float) -> None:
        """For a `back` or `resume` from a chat: the owner may no longer mean an old one."""
        age = self._clock() - sent
        if age > STALE_COMMAND:
            raise Refusal(f"That was sent {span(age)} ago, so it was ignored. Send it again.")

    # The marker is made before the commit and removed after it, so a crash errs towards away.

    def _begin_away(self, by: str) -> None:
        self._set_marker(True)
        self._home.back.unlink(missing_ok=True)
        if not self.away:
            self._store_away_since(self._clock())
            self._events.emit("desk", DeskAway(by=by), "desk", "present", "away")
            self._notices.hurry_approvals()

    def _end_away(self, by: str) -> None:
        self._store.after_commit(lambda: self._set_marker(False))
        if self.away:
            self._store_away_since(None)
            self._events.emit("desk", DeskBack(by=by), "desk", "away", "present")

    def _store_away_since(self, since: float | None) -> None:
        def apply() -> None:
            self.away_since = since
            self.changed.ring()

        self._store.put("away", since)
        self._store.after_commit(apply)

    def _store_paused_since(self, since: float | None) -> None:
        def apply() -> None:
            self.paused_since = since
            self.changed.ring()

        self._store.put("paused", since)
        self._store.after_commit(apply)

    def _set_marker(self, away: bool) -> None:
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
