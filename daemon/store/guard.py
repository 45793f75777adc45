"""Keeps the daemon from opening its own database as a plain file.

SQLite's locks are POSIX locks, and a process loses all that it holds on a file when it closes any
descriptor of that file. Another program would then take itself for the only user and delete the
write-ahead log, with the daemon's later commits.

The daemon and its plug-ins read many files that others name: watched ones, a checkout's,
transcripts, settings. Any of them can be the database or a link to it. So the check sits where
Python opens a file, and each reader sees what it already handles: a file that it may not read.
"""

import errno
import os
import sys
from pathlib import Path
from typing import Any


def forbid_opening(database: Path) -> None:
    """For the rest of this process. The database must be open, so that its -shm exists."""
    # SQLite keeps no lock on the -wal file.
    locked = [os.stat(f"{database.resolve()}{suffix}") for suffix in ("", "-shm")]

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open":
            return
        try:
            found = os.stat(arguments[0])
        except (OSError, ValueError):
            return  # the open itself says what is wrong, or makes a new file
        if any(os.path.samestat(found, file) for file in locked):
            raise PermissionError(errno.EACCES, "this is nightdesk's own database", arguments[0])

    sys.addaudithook(check)
