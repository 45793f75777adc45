"""What the daemon remembers of a run's worktree, in a file that the run cannot write."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict

from daemon.execution.anchors import Anchor

Script = Literal["setup", "check"]


class Conflict(TypedDict):
    """With a commit that is not merged."""

    paths: list[str]
    at: str  # the run's commit that has all the rest of it
    is_merge: bool  # or else a cherry-pick, which never becomes a parent
    is_shown: bool  # markers show all of it, so editing the files resolves it


@dataclass(kw_only=True)
class Notes:
    # The owner's repository, as it was before anything of the run's ran.
    refs: dict[str, str] = field(default_factory=dict)
    filters: dict[str, str] = field(default_factory=dict)  # the settings that clean files
    # By path: the folder of the owner's objects, or "" if they have none for it.
    submodules: dict[str, str] = field(default_factory=dict)

    # By path: the script that wrote the file, and its mark at the time.
    byproducts: dict[str, tuple[Script, str]] = field(default_factory=dict)
    script: Script | None = None  # it has begun, and what it wrote is not yet noted
    before_script: list[str] = field(default_factory=list)  # the agent's uncommitted files
    settled: int = 0  # when the last script had ended, in nanoseconds
    not_by_script: list[str] = field(default_factory=list)  # untracked files from before that
    cleaned: dict[str, tuple[str, str]] = field(default_factory=dict)  # a mark, and its blob
    removed: dict[str, str] = field(default_factory=dict)  # from the run's commits, and why
    conflicts: dict[str, Conflict] = field(default_factory=dict)  # by that commit
    rebuilt: bool = False  # the private repository has been made anew


def load(root: str) -> Notes:
    """Empty for a worktree that is older than its anchor."""
    return read(location(root))


def read(file: Path) -> Notes:
    try:
        return Notes(**json.loads(file.read_text()))
    except FileNotFoundError:
        return Notes()


def save(root: str, notes: Notes) -> None:
    draft = location(root).with_suffix(".draft")
    draft.write_text(json.dumps(vars(notes)))
    draft.replace(location(root))


def location(root: str) -> Path:
    return Anchor(Path(root)).folder / "notes.json"
