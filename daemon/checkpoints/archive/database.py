"""An archive's SQLite file: what the checkout holds now, each change so far, and the contents."""

import contextlib
import fcntl
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

from daemon.base.errors import Refusal
from daemon.checkpoints.archive.entries import MOVED, Change, Entry, Step, digest_of, inside

FILE = "archive.db"
FORMAT = 1

# Paths are stored as bytes, since a file's name need not be text.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE totals (oldest INT, newest INT, files INT, size INT, left_out INT);
INSERT INTO totals VALUES (0, 0, 0, 0, 0);
CREATE TABLE folders (path BLOB PRIMARY KEY, signature BLOB, rules BLOB) WITHOUT ROWID;
CREATE TABLE entries (
    folder BLOB, name BLOB, kind TEXT, mode INT, digest BLOB, size INT, stamp BLOB,
    PRIMARY KEY (folder, name)
) WITHOUT ROWID;
CREATE TABLE history (
    moment INT, path BLOB, since INT, written INT,
    old_kind TEXT, old_mode INT, old_digest BLOB, new_kind TEXT, new_mode INT, new_digest BLOB,
    reverts TEXT, back_to INT,
    PRIMARY KEY (moment, path)
) WITHOUT ROWID;
CREATE TABLE contents (digest BLOB NOT NULL UNIQUE, packed BLOB NOT NULL);
CREATE TABLE repositories (path BLOB PRIMARY KEY, facts TEXT) WITHOUT ROWID;
CREATE TABLE intentions (
    path BLOB PRIMARY KEY,
    old_kind TEXT, old_mode INT, old_digest BLOB, new_kind TEXT, new_mode INT, new_digest BLOB,
    reverts TEXT, back_to INT
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_NO_ENTRY = (None, None, None)
_IN_TREE = "({0} = :path OR {0} >= :first AND {0} < :beyond)"


@dataclass
class Totals:
    oldest: int  # the earliest moment that it can go back to; 0 before the first scan
    newest: int  # the last moment at which anything was written
    files: int  # that it holds now
    size: int  # of those
    left_out: int


class Known(NamedTuple):
    """A path's present entry. While the disk shows the same `stamp`, it has not changed."""

    entry: Entry
    size: int = 0  # of its content, if that is held
    stamp: bytes = b""


@contextlib.contextmanager
def open_archive(folder: str) -> Iterator["Archive"]:
    """For one process at a time. What was written is on disk once the block is left."""
    os.makedirs(os.path.dirname(folder), mode=0o700, exist_ok=True)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    path = os.path.join(folder, FILE)
    with contextlib.ExitStack() as stack:
        lock = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)  # a worker may outlive a daemon that was killed
        os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        try:
            connection = stack.enter_context(contextlib.closing(sqlite3.connect(path)))
            yield Archive(connection, folder)
            connection.commit()
        except sqlite3.OperationalError as error:
            raise Refusal(f"{path} cannot be written: {error}") from None
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise Refusal(f"{path} is damaged ({error}); move it away to start anew") from None


def size_of_all(folder: str) -> int:
    """The bytes that the archives in this folder take."""
    size = 0
    for name in os.listdir(folder):
        with contextlib.suppress(OSError):
            size += os.path.getsize(os.path.join(folder, name, FILE))
    return size


class Archive:
    """The first scan writes no history: every later state is the present less some changes."""

    def __init__(self, connection: sqlite3.Connection, folder: str) -> None:
        self.folder = folder
        self._connection = connection
        self._run = connection.execute
        # Emptying the journal is what commits, and only then does SQLite sync that step too.
        connection.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL")
        (version,) = self._run("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise Refusal(f"{folder} was written by a newer release. Upgrade nightdesk.")
        if version == 0:
            connection.executescript(_SCHEMA)
        self.totals = Totals(*self._run("SELECT * FROM totals").fetchone())

    def save_totals(self) -> None:
        self._run(
            "UPDATE totals SET oldest = ?, newest = ?, files = ?, size = ?, left_out = ?",
            astuple(self.totals),
        )

    # The present

    def folders(self) -> dict[str, tuple[bytes, bytes]]:
        """Of each folder that is held, the signature and the ignore rules of its last scan."""
        rows = self._run("SELECT * FROM folders")
        return {os.fsdecode(path): (signature, rules) for path, signature, rules in rows}

    def put_folder(self, path: str, signature: bytes, rules: bytes) -> None:
        self._run("REPLACE INTO folders VALUES (?, ?, ?)", (os.fsencode(path), signature, rules))

    def in_folder(self, folder: str) -> dict[str, Known]:
        """By name."""
        rows = self._run("SELECT * FROM entries WHERE folder = ?", (os.fsencode(folder),))
        return {os.fsdecode(row[1]): Known(Entry(*row[2:5]), *row[5:]) for row in rows}

    def below(self, folder: str, *, only_left_out: bool = False) -> dict[str, Known]:
        """By path, all that lies in a folder at any depth."""
        test = _IN_TREE.format("folder")
        if only_left_out:
            test += " AND kind NOT IN ('file', 'link', 'folder')"
        rows = self._run(f"SELECT * FROM entries WHERE {test}", _tree(folder))
        return {
            inside(os.fsdecode(row[0]), os.fsdecode(row[1])): Known(Entry(*row[2:5]), *row[5:])
            for row in rows
        }

    def known(self, path: str) -> Known | None:
        row = self._run(
            "SELECT * FROM entries WHERE folder = ? AND name = ?", _key(path)
        ).fetchone()
        return Known(Entry(*row[2:5]), *row[5:]) if row else None

    def entry(self, path: str) -> Entry | None:
        known = self.known(path)
        return known.entry if known else None

    def put(self, path: str, known: Known | None) -> None:
        if known is None:
            self._run("DELETE FROM entries WHERE folder = ? AND name = ?", _key(path))
        else:
            values = (*_key(path), *known.entry, known.size, known.stamp)
            self._run("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def forget_below(self, folder: str) -> None:
        for table, column in (("entries", "folder"), ("folders", "path"), ("repositories", "path")):
            self._run(f"DELETE FROM {table} WHERE {_IN_TREE.format(column)}", _tree(folder))

    def repository_facts(self, path: str) -> str | None:
        sql = "SELECT facts FROM repositories WHERE path = ?"
        row = self._run(sql, (os.fsencode(path),)).fetchone()
        return str(row[0]) if row else None

    def put_repository_facts(self, path: str, facts: str) -> None:
        self._run("REPLACE INTO repositories VALUES (?, ?)", (os.fsencode(path), facts))

    # Contents

    def keep(self, content: bytes) -> bytes:
        """Store it, unless it is there already. Gives its digest."""
        digest = digest_of(content)
        if not self.has_content(digest):
            self._run("INSERT INTO contents VALUES (?, ?)", (digest, zlib.compress(content, 3)))
        return digest

    def has_content(self, digest: bytes) -> bool:
        return bool(self._run("SELECT 1 FROM contents WHERE digest = ?", (digest,)).fetchone())

    def content(self, digest: bytes) -> bytes:
        row = self._run("SELECT packed FROM contents WHERE digest = ?", (digest,)).fetchone()
        if row is None or digest_of(content := zlib.decompress(row[0])) != digest:
            raise sqlite3.DatabaseError("a file's content is missing")
        return content

    # The past

    def record(self, change: Change) -> None:
        self._run(
            "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(change.moment, os.fsencode(change.path), change.since, change.written),
                *(change.old or _NO_ENTRY),
                *(change.new or _NO_ENTRY),
                *(json.dumps(change.reverts), change.back_to),
            ),
        )

    def history(self, after: int) -> dict[str, list[Change]]:
        """By path, its changes after that moment, oldest first."""
        if not self.totals.oldest or after < self.totals.oldest:
            raise Refusal("the checkpoints of that time are no longer kept")
        found: dict[str, list[Change]] = {}
        for row in self._run("SELECT * FROM history WHERE moment > ? ORDER BY moment", (after,)):
            moment, path, since, written = row[:4]
            change = Change(
                path=os.fsdecode(path),
                since=since,
                moment=moment,
                old=_entry(row[4:7]),
                new=_entry(row[7:10]),
                written=written,
                reverts=tuple(json.loads(row[10])),
                back_to=row[11],
            )
            found.setdefault(change.path, []).append(change)
        return found

    def came_by_a_move(self, path: str) -> bool:
        """Whether it has been moved here from a path that was left out."""
        sql = "SELECT 1 FROM history WHERE path = ? AND old_kind = ?"
        return bool(self._run(sql, (os.fsencode(path), MOVED.kind)).fetchone())

    def forget_before(self, moment: int) -> None:
        """Give up the states before that moment, and the room that only they took."""
        if not self.totals.oldest or moment <= self.totals.oldest:
            return
        self.totals.oldest = moment
        self.totals.newest = max(self.totals.newest, moment)
        self.save_totals()
        if self._run("DELETE FROM history WHERE moment <= ?", (moment,)).rowcount:
            self._run(
                "DELETE FROM contents WHERE digest NOT IN (SELECT digest FROM entries "
                "UNION SELECT old_digest FROM history WHERE old_digest IS NOT NULL)"
            )
            self._connection.executescript("PRAGMA incremental_vacuum")

    # An undo under way

    def intend(self, steps: dict[str, Step]) -> None:
        """By these the next scan knows that undo's work. They are on disk when this returns."""
        for path, (present, target, reverts, back_to) in steps.items():
            entries = (*(present or _NO_ENTRY), *(target or _NO_ENTRY))
            values = (os.fsencode(path), *entries, json.dumps(reverts), back_to)
            self._run("REPLACE INTO intentions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        self._connection.commit()

    def take_intentions(self) -> dict[str, Step]:
        found = {
            os.fsdecode(row[0]): Step(
                _entry(row[1:4]), _entry(row[4:7]), tuple(json.loads(row[7])), row[8]
            )
            for row in self._run("SELECT * FROM intentions")
        }
        if found:
            self._run("DELETE FROM intentions")
        return found


def _entry(values: tuple[str | None, int, bytes]) -> Entry | None:
    kind, mode, digest = values
    return Entry(kind, mode, digest) if kind else None


def _key(path: str) -> tuple[bytes, bytes]:
    folder, _, name = os.fsencode(path).rpartition(b"/")
    return folder, name


def _tree(folder: str) -> dict[str, bytes]:
    """The bounds between which the paths in a folder sort. "0" is the byte that follows "/"."""
    path = os.fsencode(folder)
    if not path:
        return {"path": b"", "first": b"", "beyond": b"\xff" * 256}
    return {"path": path, "first": path + b"/", "beyond": path + b"0"}
