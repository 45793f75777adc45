"""Sends a hub the usage in this machine's transcripts, and nothing else that is in them.

The hook client calls `report` in a detached process, so no agent waits for it. Like that client
it is copied out of the package, and may import only the standard library.

Each hook leaves a note that names its transcripts. One process at a time works through the notes,
and removes one only when the hub has all that it names. The hub keeps the position in each file
and takes only the piece that starts there, so nothing is lost or counted twice, whichever side
fails. docs/http.md has the protocol.
"""

import contextlib
import fcntl
import glob
import http.client
import json
import math
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

Json = dict[str, Any]

PIECE = 2**20  # bytes of a file
ROWS = 100  # in one piece, and so in one transaction, during which the hub's event loop waits
LONGEST_LINE = 16 * 2**20  # a longer one holds a tool's output, not usage
LONGEST_NAME = 256
ROOM = 100_000  # for the rows of one piece, and for any one row; a request may have 256 KB
FILES_AT_ONCE = 40

# All in seconds.
LOOK_AGAIN = 0.15
LINGER = 5.0  # agents write a reply, and their total, a moment after the hook that tells of it
RETRY_PAUSE = 2.0
GIVE_UP = 60.0  # the notes stay, for the next hook
FORGET = 90 * 86400.0  # a note that the hub has not taken by then


def slim(value: Any, fields: Sequence[str]) -> Any:
    """Cut a row down to these dotted paths, which lead through lists too.

    An empty path keeps all that lies below it. A string is kept only if it could be a name, so
    that no text of the conversation leaves the machine.
    """
    if isinstance(value, list):
        return [slim(item, fields) for item in value]
    wanted_whole = "" in fields
    if isinstance(value, dict):
        kept = {}
        for key, inner in value.items():
            below = [""] if wanted_whole else _paths_below(key, fields)
            if below and _is_name(key):
                kept[key] = slim(inner, below)
        return kept
    if isinstance(value, str) and not _is_name(value):
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if wanted_whole else None


def _paths_below(key: str, fields: Sequence[str]) -> list[str]:
    parts = (field.partition(".") for field in fields)
    return [rest for first, _, rest in parts if first == key]


def _is_name(text: str) -> bool:
    return len(text) <= LONGEST_NAME and text.isprintable()


def whole_line(file: BinaryIO) -> bytes | None:
    """None at the end, also within a line that is still being written. Empty for a huge line."""
    line = part = file.readline(LONGEST_LINE)
    while part and not part.endswith(b"\n"):
        line = b""
        part = file.readline(PIECE)
    return line if part else None


def read_piece(
    path: str, start: int, needles: Sequence[bytes], fields: Sequence[str]
) -> tuple[list[Json], int]:
    """The next rows that contain a needle, cut down to `fields`, and the position after them."""
    rows: list[Json] = []
    end = start
    used = 0
    with open(path, "rb") as file:
        file.seek(start)
        while end < start + PIECE and len(rows) < ROWS and used < ROOM:
            if (line := whole_line(file)) is None:
                break
            end = file.tell()
            if any(needle in line for needle in needles):
                with contextlib.suppress(ValueError, RecursionError):
                    row = slim(json.loads(line), fields)
                    if isinstance(row, dict) and (size := len(json.dumps(row))) <= ROOM:
                        rows.append(row)
                        used += size
    return rows, end


def companions(path: str, session: str, patterns: Sequence[str]) -> list[str]:
    """The files of a transcript's subagents."""
    folder, name = os.path.split(path)
    found: list[str] = []
    for pattern in patterns:
        pattern = pattern.format(
            stem=glob.escape(name.removesuffix(".jsonl")),
            session=glob.escape(os.path.basename(session)),
        )
        found += glob.glob(f"{glob.escape(folder)}/{pattern}", recursive=True)
    return [file for file in found if file.endswith(".jsonl")]


class RejectedError(Exception):
    """The hub will never take this report, so it is not tried again."""


class Hub:
    """Sends the hub what it lacks of the transcripts that a note names."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._formats: dict[str, Json] = {}
        self._sent: dict[str, tuple[int, int]] = {}  # by file, its inode and size at that time

    def catch_up(self, note: Json) -> None:
        """The main file goes first: once that holds a total, the others are complete."""
        agent = note["agent"]
        path = note["path"]
        if agent not in self._formats:
            self._formats[agent] = self._ask(agent, None)
        sent = self._send(note, [path])
        others = companions(path, note["session"], self._formats[agent]["companions"])
        sent |= self._send(note, others)
        if sent:
            self._post(note, [], complete=path)
            self._sent |= sent

    def _send(self, note: Json, paths: list[str]) -> dict[str, tuple[int, int]]:
        """Send the files that have changed, and return the state of each."""
        changed = [(path, state) for path, state in _states(paths) if self._sent.get(path) != state]
        for first in range(0, len(changed), FILES_AT_ONCE):
            files = [
                {"path": path, "inode": inode, "size": size}
                for path, (inode, size) in changed[first : first + FILES_AT_ONCE]
            ]
            for file, position in zip(files, self._post(note, files), strict=True):
                self._send_from(note, file, position)
        return dict(changed)

    def _send_from(self, note: Json, file: Json, position: int) -> None:
        form = self._formats[note["agent"]]
        needles = [needle.encode() for needle in form["needles"]]
        while position < file["size"]:
            rows, end = read_piece(file["path"], position, needles, form["fields"])
            if end == position:
                return
            piece = {"size": max(file["size"], end), "start": position, "end": end, "rows": rows}
            (position,) = self._post(note, [file | piece])

    def _post(self, note: Json, pieces: list[Json], complete: str = "") -> list[int]:
        body = {"session": note["session"], "cwd": note["cwd"], "complete": complete}
        return list(self._ask(note["agent"], body | {"pieces": pieces})["positions"])

    def _ask(self, agent: str, body: Json | None) -> Json:
        address, token, *_ = (self._home / "hub").read_text("utf-8").split()
        url = urlsplit(address)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        with contextlib.closing(kind(url.netloc, timeout=20)) as link:
            link.request(
                "POST" if body else "GET",
                f"{url.path}/hooks/{agent}/usage",
                json.dumps(body) if body else None,
                {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            )
            reply = link.getresponse()
            if reply.status == 400:
                raise RejectedError
            if reply.status != 200:
                raise OSError(f"the hub answered {reply.status}")
            return dict(json.load(reply))


def _states(paths: list[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.R_OK):
            found = os.stat(path)
            yield path, (found.st_ino % 2**63, found.st_size)


def report(home: str, agent: str, payload: bytes) -> None:
    folder = Path(home, "unreported")
    folder.mkdir(mode=0o700, exist_ok=True)
    _leave_notes(folder, agent, json.loads(payload.decode("utf-8-sig", "replace")))
    hub = Hub(Path(home))
    # Asked again after the lock is released: a note's writer may just have found it taken.
    while any(folder.glob("*.json")):
        with open(folder / "lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            if not _work_through(folder, hub):
                return


def _leave_notes(folder: Path, agent: str, payload: Json) -> None:
    session = payload.get("session_id")
    cwd = payload.get("cwd") or ""
    for key in ("transcript_path", "agent_transcript_path"):
        path = payload.get(key)
        if session and isinstance(path, str) and os.path.isabs(path) and path.endswith(".jsonl"):
            draft = folder / f"{time.time_ns()}-{os.getpid()}"
            note = {"agent": agent, "session": session, "cwd": cwd, "path": path}
            draft.write_text(json.dumps(note))
            draft.rename(f"{draft}.json")


def _work_through(folder: Path, hub: Hub) -> bool:
    """Whether every note was dealt with."""
    last_success = time.monotonic()
    while notes := _newest_notes(folder):
        failed = False
        for file, note in notes:
            age = abs(time.time() - file.stat().st_mtime)
            try:
                hub.catch_up(note)
            except RejectedError:
                done = True
            except (OSError, ValueError, http.client.HTTPException):
                failed = True
                done = age > FORGET
            else:
                last_success = time.monotonic()
                done = age > LINGER
            if done:
                file.unlink()
        if time.monotonic() > last_success + GIVE_UP or not folder.with_name("hub").exists():
            return False
        time.sleep(RETRY_PAUSE if failed else LOOK_AGAIN)
    return True


def _newest_notes(folder: Path) -> list[tuple[Path, Json]]:
    """One for each transcript. The others are removed."""
    newest: dict[str, tuple[Path, Json]] = {}
    for file in sorted(folder.glob("*.json"), reverse=True):
        with contextlib.suppress(ValueError):  # empty after a power cut
            note = json.loads(file.read_bytes())
            if note["path"] not in newest:
                newest[note["path"]] = (file, note)
                continue
        file.unlink()
    return list(newest.values())
