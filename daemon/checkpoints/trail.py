"""Takes the checkpoints of turns and calls, and keeps the spans that go with them.

Reports come inside a transaction, and a scan has to be awaited. So each starts a task once its
transaction is stored, and a checkout's lock keeps those tasks in the order of the reports.
"""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from dataclasses import dataclass

import psutil

from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.checkpoints.archive.terms import Needed, Scanned
from daemon.checkpoints.model import MICROSECONDS
from daemon.checkpoints.scanner import Scanner
from daemon.checkpoints.spans import Claim
from daemon.conversations.model import Conversation
from daemon.store.database import Store

# A hook that reports is kept waiting for its checkpoint, so that what the owner does next is not
# in it. The hook client gives up on such a hook after ten seconds.
REPORT_PATIENCE = 5.0

# No agent tells when its dialog was answered, so a call's start is counted back from its result.
RESULT_DELAY = 2.0  # from the end of a call to its report, at most
USUAL_DURATION = 5.0  # of a call whose agent does not say how long it ran

# Given the outcome of a scan, or None if it failed, and the moment at which spans end.
Recorder = Callable[[Scanned | None, int], None]

log = logger("checkpoints")
_awaited: ContextVar[list[asyncio.Task[None]] | None] = ContextVar("awaited", default=None)


@dataclass(frozen=True, kw_only=True)
class Cover:
    """How the checkpoint before a call has turned out."""

    failure: str = ""  # why there is none
    needed: frozenset[Needed] = frozenset()  # what it was asked to hold
    unheld: str = ""  # why it does not hold all of that
    lacking: Needed | None = None  # the one that `unheld` is about


class Trail:
    def __init__(self, store: Store, scanner: Scanner) -> None:
        self._store = store
        self._scanner = scanner
        self._spans = scanner.spans
        self.why_not_covered = scanner.why_not_covered
        self.covers = scanner.covers

    @contextlib.asynccontextmanager
    async def awaited(self) -> AsyncIterator[None]:
        """On leaving, wait a while for the checkpoints that reports in the block have asked for."""
        tasks: list[asyncio.Task[None]] = []
        token = _awaited.set(tasks)
        try:
            yield
        finally:
            _awaited.reset(token)
        if tasks:
            await asyncio.wait(tasks, timeout=REPORT_PATIENCE)

    # Turns

    def turn_began(self, who: Conversation, pid: int | None, *, is_awaited: bool) -> None:
        """A turn that is first seen in a call is not awaited: that call may only read."""

        def record(scanned: Scanned | None, moment: int) -> None:
            for span in self._spans.still_open(who.project):
                if span.conversation == who.id and span.turn < who.turn and not span.actor:
                    self._spans.close(span.id, moment, doubtful=True)
            if scanned:
                self._scanner.name(who.project, scanned, "turn-start", who)
                self._spans.open_turn(
                    who,
                    moment,
                    pid=pid if pid and psutil.pid_exists(pid) else None,
                    unattended=self._scanner.is_unattended(who.project),
                )

        self._scan_soon(who, record, is_awaited=is_awaited)

    def turn_ended(self, who: Conversation) -> None:
        """Subagents may outlast the turn, and their calls stay open."""

        def record(scanned: Scanned | None, moment: int) -> None:
            self._close(who, "", moment, doubtful=scanned is None)
            if scanned:
                self._scanner.name(who.project, scanned, "turn-end", who)

        self._scan_soon(who, record)

    def left(self, who: Conversation, actor: str | None) -> None:
        """A subagent has stopped or, with None, the whole session has ended."""

        def record(scanned: Scanned | None, moment: int) -> None:
            # A session that ends in mid-turn may have been interrupted long ago.
            is_doubtful = scanned is None or (actor is None and not who.run)
            self._close(who, actor, moment, doubtful=is_doubtful)
            if scanned and actor is None:
                self._scanner.name(who.project, scanned, "turn-end", who)

        if any(
            span.conversation == who.id and actor in (None, span.actor)
            for span in self._spans.still_open(who.project)
        ):
            self._scan_soon(who, record)

    def _close(self, who: Conversation, actor: str | None, moment: int, *, doubtful: bool) -> None:
        for span in self._spans.still_open(who.project):
            if (
                span.conversation == who.id
                and span.turn <= who.turn
                and actor in (None, span.actor)
            ):
                self._spans.close(span.id, moment, doubtful=doubtful)

    # Calls

    def before_call(
        self, who: Conversation, about: str, needed: tuple[Needed, ...] = ()
    ) -> asyncio.Task[Cover]:
        async def take() -> Cover:
            async with self._scanner.lock(who.project):
                try:
                    scanned = await self._scanner.scan(who.project, needed)
                    self._scanner.name(who.project, scanned, "before-call", who, about)
                except (Refusal, sqlite3.Error, OSError) as error:
                    return Cover(failure=str(error))
                return Cover(
                    needed=frozenset(needed), unheld=scanned.unheld, lacking=scanned.lacking
                )

        return self._scanner.tasks.start(take())

    def claim(self, who: Conversation, claim: Claim, *, is_held: bool) -> None:
        """What changes from the last scan on may be this call's. A held one's waits for `go_on`."""
        began = self._scanner.records.last_scan(who.project)
        if began and self.covers(who):
            self._spans.open_call(who, claim, began, is_held=is_held)

    def has_claim(self, call: int) -> bool:
        return self._spans.of_call(call) is not None

    def go_on(self, who: Conversation, call: int, *, asked: bool) -> None:
        """A call that has waited starts only now."""
        if span := self._spans.of_call(call):
            self._spans.resume(span, self._scanner.records.last_scan(who.project), asked=asked)

    def call_refused(self, call: int) -> None:
        self._spans.drop_call(call)

    def dialog_opened(self, who: Conversation, actor: str) -> None:
        self._spans.mark_asked(who.id, actor)

    def call_finished(
        self,
        who: Conversation,
        call: int,
        about: Callable[[], str],
        *,
        lingers: bool,
        duration: float | None,
    ) -> None:
        """A call that only reads has no claim, and needs no scan."""
        if span := self._spans.of_call(call):
            if lingers:
                self._spans.mark_lingering(span)
            self._finish(who, span, about(), duration)

    def written_unannounced(
        self, who: Conversation, actor: str, files: tuple[str, ...], about: str
    ) -> None:
        """The first word of a call is its result, which names the files that it wrote."""
        began = self._scanner.records.last_scan(who.project)
        if began and self.covers(who):
            paths = tuple(os.path.realpath(file) for file in files if "\0" not in file)
            # Nobody knows when it began, which is as good as a dialog: only those files count.
            claim = Claim(call=0, actor=actor, paths=paths, anywhere=False, asked=True)
            self._finish(who, self._spans.open_call(who, claim, began, is_held=False), about)

    def _finish(
        self, who: Conversation, span: int, about: str, duration: float | None = None
    ) -> None:
        ago = RESULT_DELAY + (USUAL_DURATION if duration is None else duration)
        ran_from = int(max(self._scanner.now() - ago * MICROSECONDS, 0))

        def record(scanned: Scanned | None, moment: int) -> None:
            self._spans.finish(span, moment, ran_from=ran_from, doubtful=scanned is None)
            if scanned and scanned.changed:
                self._scanner.name(who.project, scanned, "after-call", who, about)

        self._scan_soon(who, record)

    # Scanning

    def _scan_soon(self, who: Conversation, record: Recorder, *, is_awaited: bool = True) -> None:
        def start() -> None:
            task = self._scanner.tasks.start(self.scan_and_record(who.project, record))
            if is_awaited and (tasks := _awaited.get()) is not None:
                tasks.append(task)

        if self.covers(who):
            self._store.after_commit(start)

    async def scan_and_record(self, checkout: str, record: Recorder) -> None:
        scanned = None
        try:
            async with self._scanner.lock(checkout):
                with contextlib.suppress(Refusal):  # the owner has been told
                    scanned = await self._scanner.scan(checkout)
                # With no scan, a span ends just after the last one, and so reaches into the next.
                moment = (
                    scanned.moment if scanned else self._scanner.records.last_scan(checkout) + 1
                )
                with self._store.transaction():
                    record(scanned, moment)
        except (sqlite3.Error, OSError) as error:
            log.warning("a checkpoint could not be recorded", cause=str(error))
