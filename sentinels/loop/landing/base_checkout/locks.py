"""Takes git's lock on an index, and clears the locks that a killed merge has left."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from daemon.plugin import Refusal

PATIENCE = 2.0  # an editor's `git status` holds a lock for a moment


@contextlib.contextmanager
def holding(index: Path, holder: str) -> Iterator[None]:
    """The lock is a link that names its holder, so that none is ever of unknown origin."""
    lock = index.with_name("index.lock")
    deadline = time.monotonic() + PATIENCE
    while not _take(lock, holder):
        if time.monotonic() > deadline:
            why = f"Another git command is at work, or has left {lock} behind."
            raise Refusal(f"{why} Merge again when that is gone.", code="BUSY")
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _take(lock: Path, holder: str) -> bool:
    with contextlib.suppress(FileExistsError):
        lock.symlink_to(holder)
    return _is_held(lock, holder)


def _is_held(lock: Path, holder: str) -> bool:
    return lock.is_symlink() and os.readlink(lock) == holder


def release(index: Path, holder: str) -> None:
    if _is_held(lock := index.with_name("index.lock"), holder):
        lock.unlink()


def clear_stale(locks: Iterable[Path], commit: str) -> None:
    """Those of a `git update-ref` to `commit` that was killed. A live one lets go at once."""
    for lock in locks:
        with contextlib.suppress(FileNotFoundError):
            made = lock.stat().st_mtime_ns
            time.sleep(min(PATIENCE, max(0, PATIENCE - (time.time() - made / 1e9))))
            if lock.stat().st_mtime_ns == made and lock.read_text().strip() in ("", commit):
                lock.unlink()
