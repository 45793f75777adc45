"""Has workers scan checkouts, and gives a scan its name as a checkpoint."""

import asyncio
import contextlib
import os
import sqlite3
import stat
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from daemon.base.calls import within
from daemon.base.clock import Clock
from daemon.base.errors import Disabled, Refusal
from daemon.base.home import Home
from daemon.base.tasks import TaskSet
from daemon.base.text import fingerprint, new_id, visible
from daemon.checkpoints.archive import orders
from daemon.checkpoints.archive.terms import Needed, Place, Scanned
from daemon.checkpoints.model import MICROSECONDS, Checkpoint, Why
from daemon.checkpoints.records import Records
from daemon.checkpoints.spans import Spans
from daemon.config.model import Live
from daemon.conversations.model import Conversation
from daemon.events.kinds import CheckpointTaken
from daemon.events.log import Events
from daemon.execution.workers import Workers, WorkFailed
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.policy.model import Stake
from daemon.store.database import Store

T = TypeVar("T")

PATIENCE = 1800.0
MOST_WORKERS = 16  # a checkout uses one at a time, so a slow one keeps no other waiting
IDLE = 900.0
NEARLY_FULL = 0.8  # of `max_size`


def needed_for(stakes: Iterable[Stake]) -> tuple[Needed, ...]:
    """In terms that a worker can read without loading the policy."""
    return tuple(Needed(**vars(stake)) for stake in stakes)


class Scanner:
    """Whoever uses a checkout's archive holds its `lock`, which is given in the order of asking."""

    def __init__(
        self,
        *,
        home: Home,
        store: Store,
        events: Events,
        notices: Notices,
        owner_is_away: Callable[[], bool],
        live: Live,
        clock: Clock,
    ) -> None:
        self.records = Records(store)
        self.spans = Spans(store)
        self.tasks = TaskSet()  # the work that must go on when whoever waits for it has left
        self.short_of_room = asyncio.Event()
        self.on_scan: Callable[[str, Scanned], object] = lambda checkout, scanned: None
        self._home = home
        self._own_folders = (os.path.realpath(home.root), os.path.realpath(home.workspace))
        self._store = store
        self._events = events
        self._notices = notices
        self._owner_is_away = owner_is_away
        self._live = live
        self._clock = clock
        self._workers = Workers(MOST_WORKERS, idle=IDLE)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def now(self) -> int:
        return int(self._clock() * MICROSECONDS)

    def why_not_covered(self, project: str, host: str = "") -> str:
        """Empty if checkpoints are taken of it."""
        if not self._live.core.checkpoints.enabled:
            return "checkpoints are off: see `enabled` in [checkpoints]"
        if host:
            return f"no checkpoints are taken on {host}, which is another machine"
        if not project or within(project, self._own_folders[0]):
            return "no checkpoints are taken outside a project, such as in your home folder"
        try:
            mode = os.stat(project).st_mode
        except OSError:
            return "" if self.records.last_scan(project) else f"{project} does not exist"
        if mode & stat.S_ISVTX and mode & stat.S_IWOTH:
            return f"no checkpoints are taken of {project}, which all users share"
        return ""

    def covers(self, who: Conversation) -> bool:
        """Whether its turns and calls are followed."""
        return not (self.has_own_branch(who) or self.why_not_covered(who.project, who.host))

    def has_own_branch(self, who: Conversation) -> bool:
        """A run in a worktree commits each turn. It needs a checkpoint only to destroy files."""
        return bool(who.run) and self.is_a_runs_worktree(who.project)

    def is_a_runs_worktree(self, checkout: str) -> bool:
        return within(checkout, str(self._home.worktrees))

    def require(self, project: str, host: str = "") -> None:
        if why := self.why_not_covered(project, host):
            raise Disabled(why)

    def is_unattended(self, checkout: str) -> bool:
        """Whether the owner is known not to be at work in it."""
        return self._owner_is_away() or within(checkout, self._own_folders[1])

    def lock(self, checkout: str) -> asyncio.Lock:
        return self._locks.setdefault(checkout, asyncio.Lock())

    def place(self, checkout: str) -> Place:
        settings = self._live.core.checkpoints
        return Place(
            checkout=checkout,
            folder=str(self._home.checkpoints / fingerprint(checkout)),
            private=self._own_folders,
            max_file_size=int(settings.max_file_size),
            max_size=int(settings.max_size),
        )

    async def order(self, function: Callable[..., T], *arguments: object, spare: int = 0) -> T:
        """One of `orders`. Raises Refusal."""
        try:
            return await self._workers.run(function, *arguments, patience=PATIENCE, spare=spare)
        except WorkFailed as failure:
            raise Refusal(str(failure), code="INTERNAL_ERROR", status=500) from None

    async def scan(
        self, checkout: str, needed: tuple[Needed, ...] = (), *, may_overfill: bool = False
    ) -> Scanned:
        """The checkout's state is on disk when this returns. Raises Refusal."""
        moment = self.now()
        since = self.records.last_scan(checkout)
        place = replace(self.place(checkout), may_overfill=may_overfill)
        # A first scan may take long. It must not take the worker of those who are at work.
        spare = 0 if since else len({span.checkout for span in self.spans.still_open()})
        try:
            scanned = await self.order(orders.scan, place, moment, since, needed, spare=spare)
        except Refusal as refusal:
            self.short_of_room.set()
            self._report_failure(checkout, str(refusal))
            raise
        with self._store.transaction():
            self.records.note_scan(checkout, scanned.moment, oldest=scanned.oldest)
            if not self.is_unattended(checkout):
                self.spans.mark_attended(checkout)
            if not may_overfill:
                self._notices.recovered("checkpoints", checkout)
            if scanned.crowded:
                self._report_crowding(checkout)
        if scanned.stored > NEARLY_FULL * self._live.core.checkpoints.max_size:
            self.short_of_room.set()
        self.on_scan(checkout, scanned)
        return scanned

    def name(
        self,
        checkout: str,
        scanned: Scanned,
        why: Why,
        who: Conversation | None = None,
        about: str = "",
    ) -> Checkpoint:
        """Make a scan a checkpoint, which the owner can list and go back to."""
        checkpoint = Checkpoint(
            id=new_id(8),
            checkout=checkout,
            moment=scanned.moment,
            at=self._clock(),
            conversation=who.id if who else None,
            turn=who.turn if who and why != "undo" else None,
            why=why,
            about=about,
            left_out=scanned.left_out,
        )
        taken = CheckpointTaken(
            why=why,
            checkout=checkout,
            turn=checkpoint.turn,
            files=scanned.files,
            left_out=scanned.left_out,
            added=scanned.added,
            modified=scanned.modified,
            deleted=scanned.deleted,
        )
        # A sync holds up the event loop. That of a call's checkpoint covers all earlier ones.
        is_relied_on = why in ("before-call", "bedtime", "undo")
        with self._store.transaction(durable=is_relied_on):
            self.records.add(checkpoint)
            if scanned.changed or why in ("turn-end", "bedtime", "undo"):
                self._events.emit(
                    "checkpoints", taken, checkpoint.id, conversation=checkpoint.conversation
                )
        return checkpoint

    async def take(self, checkout: str, why: Why) -> Checkpoint:
        """One that belongs to no conversation. Raises Refusal."""
        self.require(checkout)

        async def take() -> Checkpoint:
            async with self.lock(checkout):
                return self.name(checkout, await self.scan(checkout), why)

        return await asyncio.shield(self.tasks.start(take()))

    async def close(self) -> None:
        if not await self.tasks.wait(2.0):
            await self.tasks.close()
        await self._workers.close()

    def _report_failure(self, checkout: str, cause: str) -> None:
        title = f"No checkpoint can be taken of {os.path.basename(checkout)}"
        text = f"{visible(cause)}. Until one can, each call that may change a file there needs you."
        with contextlib.suppress(sqlite3.Error):
            self._notices.incident("checkpoints", checkout, title, text)

    def _report_crowding(self, checkout: str) -> None:
        notice = Notice(
            key=f"crowded:{checkout}",
            title=f"The checkpoints of {os.path.basename(checkout)} do not hold all of it",
            text="It has too many files, or they take over a quarter of `max_size` in "
            "[checkpoints]. Changes to those that are left out cannot be undone.",
        )
        self._notices.post("checkpoints", notice)
