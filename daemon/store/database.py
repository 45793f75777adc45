"""The database: its transactions, its migrations, and copies of it."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import aiosqlite

from daemon.base.errors import ConfigError

Row = sqlite3.Row
Parameters = Sequence[object] | Mapping[str, object]

OLDEST_SQLITE = (3, 35)  # for RETURNING and MATERIALIZED
LOCK_PATIENCE = 0.25  # the whole daemon waits this long for another program's lock


class Store:
    """All of the daemon's state: one connection that writes, and a second one for slow reads.

    A transaction runs on the event loop and contains no `await`. It takes tens of microseconds,
    no other task can interleave with it, and a cancelled task cannot leave it half done.

    Transactions nest by joining: only the outermost block commits, and an error that leaves it
    undoes everything. So each service wraps its own writes, and a caller makes several of them one
    step by wrapping the calls. That is how a change, its event and its notice are stored together
    or not at all:

        with store.transaction():
            store.update("jobs", name, paused=True)
            notices.post("jobs", notice)  # its own transaction joins this one
            store.after_commit(timer.cancel)

    An inner block whose error is caught is not undone, unless it is a `savepoint`. What lives
    outside the database, such as a cache or a waiting task, is changed in `after_commit`, so that
    it never reflects a write that was rolled back.

    `all`, `one` and `value` use the writing connection and see the open transaction. A query that
    may scan many rows goes through `read`, on aiosqlite's thread.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch(mode=0o600)
        self._writer = sqlite3.connect(path, timeout=LOCK_PATIENCE, isolation_level=None)
        self._writer.row_factory = Row
        self._reader: aiosqlite.Connection | None = None
        self._in_transaction = False
        self._durable = False
        self._was_locked = False
        self._after_commit: list[Callable[[], object]] = []
        # Told when a write fails for a fault of the file, such as a full disk or a lock.
        self.on_failure: Callable[[sqlite3.Error], object] = lambda _: None

    def prepare(self) -> None:
        """Create or migrate the core's tables. A file that cannot be trusted is left alone."""
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise ConfigError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and nightdesk needs 3.35 or "
                "newer. Install it with a Python that brings its own, as uv's and conda's do."
            )
        scripts = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
        try:
            tables = [row[0] for row in self.all("SELECT name FROM sqlite_master")]
            if tables and "versions" not in tables:
                raise sqlite3.DatabaseError("it holds another program's tables")
            if tables:
                self._version("core", len(scripts))  # refuses a newer file before it is touched
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS versions (owner TEXT PRIMARY KEY, version INT NOT NULL)"
            )
            self.migrate("core", [script.read_text("utf-8") for script in scripts])
            # Reading a row of each table shows up gross damage, without the time of a full check.
            for row in self.all("SELECT name FROM sqlite_master WHERE type = 'table'"):
                self.one(f'SELECT * FROM "{row[0]}" LIMIT 1')
        except sqlite3.OperationalError:
            raise  # locked, full or read-only: another start may succeed
        except sqlite3.DatabaseError as error:
            raise ConfigError(
                f"{self.path} is damaged ({error}) and was left as it is. Put a copy from "
                "`nightdesk backup` in its place, or move it away to start empty."
            ) from None

    def migrate(self, owner: str, scripts: Sequence[str]) -> None:
        """Run the scripts that `owner` has not run yet. The list may only ever grow."""
        done = self._version(owner, len(scripts))
        if 0 < done < len(scripts):
            stamp = time.time_ns()
            copy_database(self.path, self.path.parent / "backups" / f"{owner}-{done}-{stamp}.db")
        for version, script in enumerate(scripts[done:], done + 1):
            try:
                self._writer.executescript(f"BEGIN IMMEDIATE; {script};")
                self._writer.execute("REPLACE INTO versions VALUES (?, ?)", (owner, version))
                self._writer.commit()
            except BaseException:
                self._writer.rollback()
                raise

    def _version(self, owner: str, newest: int) -> int:
        version = int(self.value("SELECT version FROM versions WHERE owner = ?", (owner,)) or 0)
        if version > newest:
            raise ConfigError(
                f"{self.path} was written by a newer release ({owner} format {version}; this one "
                f"reads up to {newest}) and was left as it is. Upgrade nightdesk."
            )
        return version

    @contextlib.contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing. One inside another joins it. Never `await` in the block.

        Every commit survives `kill -9`; a `durable` one also survives a power cut.
        """
        if self._in_transaction:
            self._durable |= durable
            yield
            return
        self._in_transaction = True
        self._durable = durable
        try:
            self._begin()
            yield
            self._writer.commit()
        except BaseException as error:
            self._writer.rollback()
            self._after_commit.clear()
            # The other subclasses of DatabaseError, such as a broken constraint, are the caller's.
            if isinstance(error, sqlite3.OperationalError) or type(error) is sqlite3.DatabaseError:
                self.on_failure(error)
            raise
        finally:
            self._in_transaction = False
        callbacks = self._after_commit
        self._after_commit = []
        if self._durable:
            # What synchronous=FULL would do, but that cannot be chosen once a transaction is open.
            with open(f"{self.path}-wal", "rb") as journal:
                os.fsync(journal.fileno())
        for callback in callbacks:
            callback()

    def _begin(self) -> None:
        """A lock is waited for once. Were every retry to wait too, the event loop would starve."""
        try:
            self._writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            self._was_locked = True
            self._writer.execute("PRAGMA busy_timeout = 0")
            raise
        if self._was_locked:
            self._was_locked = False
            self._writer.execute(f"PRAGMA busy_timeout = {LOCK_PATIENCE * 1000:.0f}")

    @contextlib.contextmanager
    def savepoint(self) -> Iterator[None]:
        """Like `transaction`, but an error undoes only this block of the transaction around it."""
        with self.transaction():
            earlier_callbacks = len(self._after_commit)
            self._writer.execute("SAVEPOINT part")
            try:
                yield
            except Exception:
                if self._writer.in_transaction:
                    self._writer.execute("ROLLBACK TO part")
                del self._after_commit[earlier_callbacks:]
                raise

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call back once the open transaction is stored; never, if it is rolled back."""
        if self._in_transaction:
            self._after_commit.append(callback)
        else:
            callback()

    def execute(self, sql: str, parameters: Parameters = ()) -> sqlite3.Cursor:
        """Write, in the open transaction or in one of its own."""
        if self._in_transaction:
            return self._writer.execute(sql, parameters)
        with self.transaction():
            return self._writer.execute(sql, parameters)

    def insert(self, table: str, **values: object) -> int:
        columns = ", ".join(f'"{column}"' for column in values)
        marks = ", ".join("?" for _ in values)
        sql = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
        return self.execute(sql, tuple(values.values())).lastrowid or 0

    def update(self, table: str, row_id: object, /, **values: object) -> None:
        """Change columns of the row whose `id` is `row_id`."""
        changes = ", ".join(f'"{column}" = ?' for column in values)
        self.execute(f"UPDATE {table} SET {changes} WHERE id = ?", (*values.values(), row_id))

    def all(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        return self._writer.execute(sql, parameters).fetchall()

    def one(self, sql: str, parameters: Parameters = ()) -> Row | None:
        row: Row | None = self._writer.execute(sql, parameters).fetchone()
        return row

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        row = self.one(sql, parameters)
        return None if row is None else row[0]

    async def read(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        """A query that may take long. It sees only what is committed."""
        if self._reader is None:
            reader = await aiosqlite.connect(f"{self.path.as_uri()}?mode=ro", uri=True)
            reader.row_factory = Row
            if self._reader is None:
                self._reader = reader
            else:
                await reader.close()  # another task connected meanwhile
        return list(await self._reader.execute_fetchall(sql, parameters))

    def get(self, key: str) -> Any:
        """A small value stored with `put`, or None."""
        return json.loads(self.value("SELECT value FROM facts WHERE key = ?", (key,)) or "null")

    def put(self, key: str, value: object) -> None:
        """Store it as JSON. None removes the key."""
        if value is None:
            self.execute("DELETE FROM facts WHERE key = ?", (key,))
        else:
            self.execute("REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))

    async def close(self) -> None:
        if self._reader:
            await self._reader.close()  # left open, its thread would keep the process alive
        self._writer.close()


def open_read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    """For commands that look at the database from outside the daemon."""
    if not path.exists():
        raise ConfigError(f"there is no {path} yet; `nightdesk run` creates it")
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    connection.row_factory = Row
    return contextlib.closing(connection)


def copy_database(source: Path, target: Path) -> None:
    """A consistent copy, also while the daemon writes."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_read_only(source) as connection:
        target.touch(mode=0o600, exist_ok=False)
        try:
            connection.execute("VACUUM INTO ?", (str(target),))
        except BaseException:
            target.unlink()
            raise
