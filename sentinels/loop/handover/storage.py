"""Keeps what was handed over, from when the task is added until no run can need it.

The history lies in the home, which no run sees. The files are a commit that a ref holds.
"""

import asyncio
import contextlib
import os
from pathlib import Path

from daemon.base.home import Home, write_file
from daemon.base.tasks import despite_cancellation
from daemon.execution.cell import remove_tree
from daemon.plugin import Context, Refusal
from sentinels.loop.checkout import git
from sentinels.loop.model import Run
from sentinels.loop.records import WEEK, Records
from sentinels.loop.settings import Settings

SWEEP_EVERY = 60.0
ADMISSION = 3600.0  # by then a run is stored, unless the daemon went down while it was being added


def keep(home: Home, run: Run, repository: str, history: str) -> None:
    """`repository` is the git folder, which outlasts a linked worktree. It blocks."""
    assert run.handover
    folder = _folder(home) / run.id
    write_file(folder / "repository", os.fsencode(repository))
    write_file(folder / "history", history)
    if run.handover.commit != run.base_commit:
        git(run.project, "update-ref", "--no-deref", _ref(run.id), run.handover.commit)


def history(home: Home, run_id: str) -> str:
    """It blocks."""
    try:
        return (_folder(home) / run_id / "history").read_bytes().decode()
    except FileNotFoundError:
        raise Refusal("The conversation's history is no longer kept. Hand it over anew.") from None


async def discard(context: Context[Settings], run: Run) -> None:
    """For a planned run that was refused."""
    if run.handover:
        await despite_cancellation(asyncio.to_thread(_remove, _folder(context.home) / run.id))


def register(context: Context[Settings], records: Records) -> None:
    context.every(SWEEP_EVERY, lambda: _sweep(context, records))


def is_needed(run: Run, now: float) -> bool:
    """One that has no branch can be continued for a week, and then begins with these again."""
    if run.landed == "merged":
        return False
    return run.ended is None or run.has_branch or now - (run.landed_at or run.ended) < WEEK


async def _sweep(context: Context[Settings], records: Records) -> None:
    for folder, made in await asyncio.to_thread(_kept, context.home):
        run, now = records.find(folder.name), context.now()
        if not (is_needed(run, now) if run else now - made < ADMISSION):
            await asyncio.to_thread(_remove, folder)


def _kept(home: Home) -> list[tuple[Path, float]]:
    """Each with the time at which it was made."""
    found = []
    for folder in _folder(home).glob("*"):
        with contextlib.suppress(FileNotFoundError):  # it has just been discarded
            found.append((folder, folder.stat().st_mtime))
    return found


def _remove(folder: Path) -> None:
    note = folder / "repository"
    with contextlib.suppress(Refusal, OSError):  # the next sweep tries again
        if note.exists() and os.path.isdir(repository := os.fsdecode(note.read_bytes())):
            git(
                "/",
                "update-ref",
                "--no-deref",
                "-d",
                _ref(folder.name),
                env={"GIT_DIR": repository},
            )
        remove_tree(folder)


def _ref(run_id: str) -> str:
    return f"refs/nightdesk/{run_id}/handover"


def _folder(home: Home) -> Path:
    return home.root / "handovers"
