"""The daemon's background chores, and what happens when the disk fails under them."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from daemon.api.sections import Status
from daemon.base.clock import Clock
from daemon.base.log import logger
from daemon.base.text import span
from daemon.config.model import Live
from daemon.events.kinds import StoreRecovered
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.held import HELD
from daemon.notices.model import Notice
from daemon.remote.turn_ends import AWAITED
from daemon.store.database import Store

RETRY = 2.0
STEADY = 5.0  # a chore that has run this long without a fault works again
FIRST_SWEEP = 30.0  # not while the daemon starts
SWEEP_EVERY = 6 * 3600.0

# Each deletes a batch of what has expired, or is older than the retention with nothing waiting.
_SWEEPS = (
    # The newest event always stays, since the next number is counted from it.
    "DELETE FROM events WHERE seq IN (SELECT seq FROM events WHERE ts < :old "
    "AND seq < (SELECT max(seq) FROM events) LIMIT 500)",
    "DELETE FROM texts WHERE seq IN "
    "(SELECT seq FROM texts WHERE seq NOT IN (SELECT seq FROM events) LIMIT 100)",
    "DELETE FROM approvals WHERE id IN (SELECT id FROM "
    "(SELECT * FROM approvals ORDER BY rowid LIMIT 2000) "  # the oldest, with no scan of the rest
    "WHERE decided < :old AND delivery != 'awaited' LIMIT 500)",
    "DELETE FROM notices WHERE id IN (SELECT id FROM notices WHERE created < :old "
    "AND (closed OR priority != 'approval') LIMIT 500)",
    "DELETE FROM deliveries WHERE notice NOT IN (SELECT id FROM notices)",
    "DELETE FROM buttons WHERE notice NOT IN (SELECT id FROM notices)",
    "DELETE FROM processes WHERE conversation IN (SELECT id FROM conversations WHERE seen < :old)",
    "DELETE FROM conversations WHERE seen < :old",
    f"DELETE FROM facts WHERE key GLOB '{AWAITED}*' "
    f"AND key NOT IN (SELECT '{AWAITED}' || id FROM conversations)",
    f"DELETE FROM facts WHERE key GLOB '{HELD}*' AND json_extract(value, '$.until') < :now",
    "DELETE FROM calls WHERE conversation NOT IN (SELECT id FROM conversations)",
    "DELETE FROM scratch WHERE conversation NOT IN (SELECT id FROM conversations)",
    "DELETE FROM made_files WHERE conversation NOT IN (SELECT id FROM conversations)",
    "DELETE FROM made_stashes WHERE conversation NOT IN (SELECT id FROM conversations)",
    "DELETE FROM inbox WHERE conversation NOT IN (SELECT id FROM conversations) "
    "OR delivered < :old",
    "DELETE FROM rules WHERE scope = 'conversation' "
    "AND target NOT IN (SELECT id FROM conversations)",
    "DELETE FROM ledger WHERE (agent, key) IN "
    "(SELECT agent, key FROM ledger WHERE at < :old LIMIT 500)",
    "DELETE FROM totals WHERE began < :old",
    "DELETE FROM runs WHERE ended < :old",
    "DELETE FROM jobs WHERE removed < :old",
    "DELETE FROM job_trees WHERE job NOT IN (SELECT id FROM jobs)",
    "DELETE FROM transcripts WHERE seen < :old",
)

log = logger("upkeep")


@dataclass(frozen=True)
class _StoreTrouble:
    since: float
    cause: str


class Upkeep:
    """Keeps chores running, follows the health of the database, and deletes what is too old."""

    def __init__(
        self, *, store: Store, events: Events, notices: Notices, live: Live, clock: Clock
    ) -> None:
        self._store = store
        self._events = events
        self._notices = notices
        self._live = live
        self._clock = clock
        self._trouble: _StoreTrouble | None = None
        self._troubled = asyncio.Event()
        self._faults: dict[str, str] = {}  # by chore, the last one of its present outage
        self._sweep_after = FIRST_SWEEP

    def add_to_status(self, status: Status) -> None:
        status.add(
            "storeError",
            lambda: self._trouble.cause if self._trouble else None,
            lambda: [f"state.db: {self._trouble.cause}"] if self._trouble else [],
        )

    def store_failed(self, error: sqlite3.Error) -> None:
        if self._trouble is None:
            log.error(
                "the database cannot be written; calls that need a person are refused",
                cause=str(error),
            )
            self._trouble = _StoreTrouble(since=self._clock(), cause=str(error))
            self._troubled.set()

    async def report_store(self) -> None:
        """The outbox lives in the database, so the owner hears of its failure once that is over.

        Trying to store that very notice is the test of whether it is.
        """
        while True:
            await self._troubled.wait()
            await asyncio.sleep(RETRY)
            assert self._trouble is not None  # only `_store_works` clears it
            cause = self._trouble.cause
            notice = Notice(
                title="The database could not be written for a while",
                text=f"{cause}, for {span(self._clock() - self._trouble.since)}. It works again. "
                "Meanwhile calls that needed you were refused, and no job started.",
                priority="important",
            )
            with contextlib.suppress(sqlite3.Error), self._store.transaction():
                self._events.emit("store", StoreRecovered(cause=cause), "state.db")
                self._notices.post("store", notice)
                self._store.after_commit(self._store_works)

    def _store_works(self) -> None:
        log.info("the database can be written again")
        self._trouble = None
        self._troubled.clear()

    async def keep_going(self, name: str, chore: Callable[[], Awaitable[object]]) -> None:
        """Start a chore again whenever it fails. The owner hears once of each outage."""
        self._faults.setdefault(name, "")  # the last process may have left one open
        while True:
            steady = asyncio.get_running_loop().call_later(STEADY, self.works, name)
            try:
                await chore()
                self.works(name)
                return
            except sqlite3.OperationalError as error:
                self.store_failed(error)
            except Exception as error:
                if self._faults.get(name) != repr(error):
                    self._faults[name] = repr(error)
                    log.exception("a chore failed", chore=name)
                with contextlib.suppress(sqlite3.Error):
                    title = f"nightdesk cannot {name}, and keeps trying"
                    self._notices.incident("daemon", name, title, str(error))
            finally:
                steady.cancel()
            await asyncio.sleep(RETRY)

    def works(self, name: str) -> None:
        """End a chore's outage, so that its next fault is news again."""
        if name in self._faults:
            with contextlib.suppress(sqlite3.Error):
                self._notices.recovered("daemon", name)
                del self._faults[name]

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(self._sweep_after)
            # If this sweep fails, the next must not begin with a wait: `keep_going` would take
            # that quiet time for a recovery.
            self._sweep_after = 0
            await self.sweep_once()
            self._sweep_after = SWEEP_EVERY

    async def sweep_once(self) -> None:
        now = self._clock()
        times = {"now": now, "old": now - self._live.core.logs.retention}
        for statement in _SWEEPS:
            while self._store.execute(statement, times).rowcount:
                await asyncio.sleep(0.01)  # calls get their turn between two batches
