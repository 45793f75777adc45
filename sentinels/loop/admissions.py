"""Notes the worktrees of runs that are not yet stored, so that a crash leaves none. It blocks."""

import contextlib
import json
import os
from pathlib import Path

from daemon.base.home import Home
from daemon.plugin import Refusal
from sentinels.loop import worktree
from sentinels.loop.model import Run


def begin(home: Home, run: Run) -> None:
    if run.worktree:
        _folder(home).mkdir(mode=0o700, parents=True, exist_ok=True)
        (_folder(home) / run.id).write_text(json.dumps([run.project, run.worktree, run.branch]))


def end(home: Home, run_id: str) -> None:
    (_folder(home) / run_id).unlink(missing_ok=True)


def begun(home: Home) -> list[str]:
    return [path.name for path in _folder(home).glob("*")]


def undo(home: Home, run_id: str) -> None:
    """No agent has worked there, so only the owner can have put something on the branch."""
    with contextlib.suppress(Refusal, OSError):  # the next sweep tries again
        with contextlib.suppress(ValueError):  # the crash came before the note was whole
            project, root, branch = json.loads((_folder(home) / run_id).read_text())
            if not (os.path.isdir(project) and worktree.has_own_commits(project, branch)):
                worktree.remove(project, root, branch)
        end(home, run_id)


def _folder(home: Home) -> Path:
    return home.worktrees.with_name("admissions")
