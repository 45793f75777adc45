"""Puts a run's files through the owner's git filters, such as git-crypt's or Git LFS's.

A filter is a program, and may lie in the project or load code from there. So it runs in the owner's
own checkout, by their attributes and by the settings from before the run. It gets only content.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.execution.git import git_bytes
from sentinels.loop.checkout import PATIENCE, git_data, joined, settings
from sentinels.loop.keeping import disk, trees
from sentinels.loop.keeping.notes import Notes
from sentinels.loop.keeping.quarantine import Quarantine

LARGEST_FILTERED = 2**28  # bytes


def of_owner(project: str) -> dict[str, str]:
    return dict(settings(project, r"^filter\..*\.(clean|smudge|process)$"))


@dataclass
class Filters:
    project: str
    store: Quarantine
    noted: Notes
    began: str  # the commit that the run began with
    _has_filter: dict[str, bool] = field(default_factory=dict, init=False)

    def among(self, paths: Sequence[str]) -> set[str]:
        """Those that have a filter, or had one before the run changed its attributes."""
        if unknown := [path for path in paths if path not in self._has_filter]:
            root, first = self.store.root, self._first_attributes()
            named = _named(root, unknown)
            if first.stat().st_size:
                named |= _named(root, unknown, "--cached", env={"GIT_INDEX_FILE": str(first)})
            self._has_filter |= {path: path in named for path in unknown}
        return {path for path in paths if self._has_filter[path]}

    def _first_attributes(self) -> Path:
        """An index of the attribute files that the run began with, or an empty file."""
        index = self.store.shelf / "first-index"
        if not index.exists():
            draft = self.store.folder / index.name
            entries = trees.entries(self.store, self.began).values()
            if lines := [one.line for one in entries if one.path.endswith(".gitattributes")]:
                env = {"GIT_INDEX_FILE": str(draft)}
                self.store.data("update-index", "-z", "--index-info", stdin=joined(lines), env=env)
            draft.touch()
            draft.replace(index)
        return index

    def stored_form(self, path: str, earlier: Iterable[str]) -> str:
        """The blob that the file becomes, or "". `earlier` are the path's blobs on the branch."""
        root = self.store.root
        mark, blob = self.noted.cleaned.get(path, ("", ""))
        if blob and disk.is_unchanged(root, path, mark):
            return blob
        try:
            mark = disk.mark(root, path, by_content=True)
            content = disk.read(root, path, LARGEST_FILTERED)
            for old in earlier:
                # The checkout has files as they are stored. To clean an edit of one garbles it.
                stored = git_data(root, "cat-file", "blob", old)
                if _is_edit_of(content, stored) and self._clean(path, stored) != old:
                    return ""
            blob = self._clean(path, content)
        except (Refusal, OSError, subprocess.TimeoutExpired):
            return ""
        self.noted.cleaned[path] = (mark, blob)
        return blob

    def _clean(self, path: str, content: bytes) -> str:
        prefix = f"filter.{_named(self.project, [path]).get(path)}."
        own = {key: value for key, value in self.noted.filters.items() if key.startswith(prefix)}
        if not own or path.startswith("-"):  # the filter may get the path as an argument
            raise Refusal(f"there is no filter for {path}")
        done = git_bytes(
            self.project,
            *("hash-object", "-w", "--stdin", f"--path={path}"),
            programs={**own, f"{prefix}required": "true"},
            stdin=content,
            timeout=PATIENCE,
        )
        if done.returncode:
            raise Refusal(f"the filter fails for {path}")
        return done.stdout.decode().strip()


def _named(
    root: str, paths: Sequence[str], *options: str, env: Mapping[str, str] = {}
) -> dict[str, str]:
    """The filter's name, for each path that has one."""
    query = ("check-attr", "-z", "--stdin", *options, "filter")
    fields = os.fsdecode(git_data(root, *query, stdin=joined(paths), env=env)).split("\0")
    found = zip(fields[0::3], fields[2::3], strict=False)
    return {path: name for path, name in found if name not in ("unspecified", "unset", "set", "")}


def _is_edit_of(content: bytes, stored: bytes) -> bool:
    lines = [line for line in stored.splitlines()[:50] if len(line.strip()) > 3]
    return any(line in content for line in lines) or bool(stored and content.startswith(stored))
