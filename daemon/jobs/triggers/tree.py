"""Which files under a folder a watch cares about, and how they differ from last time.

All of this blocks, and runs in a thread.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from daemon.jobs.spec import Change

# By path: a stamp made of its time, size and inode, and a digest of its content.
Snapshot = dict[str, tuple[str, str]]
Ignores = tuple[tuple[str, GitIgnoreSpec], ...]  # each with the folder that it is relative to

MOST_FILES = 200_000
LARGEST_HASHED = 8 * 2**20
SMALL_TREE = 20  # an ignored tree of up to this many folders is not worth planning around

_SKIPPED_FOLDERS = (
    ".git",
    ".hg",
    ".svn",
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".nightdesk",
)
_EDITORS_FILES = (
    "*~",
    ".#*",
    "\\#*#",
    ".*.sw?",
    "4913",
    ".DS_Store",
    "*___jb_*___",
    ".goutputstream-*",
)


class TooManyFiles(Exception):
    """More than `MOST_FILES` match."""


@dataclass
class Survey:
    """What one walk found, and the watches that would notice a change to it."""

    files: Snapshot = field(default_factory=dict)
    watches: list[tuple[str, bool]] = field(default_factory=list)  # folder, and if recursive


class Tree:
    """The files under `root` that match a watch's patterns and are not ignored.

    A recursive watch costs the kernel one watch for every folder below it, ignored or not. So a
    folder with a large ignored tree in it, such as node_modules, is watched on its own, and each
    of its other subfolders separately.
    """

    def __init__(
        self,
        root: str,
        patterns: Sequence[str],
        ignore: Sequence[str],
        gitignore: bool,
        never: tuple[str, ...] = (),
    ) -> None:
        """No path that begins with one of `never` counts, whatever the patterns say."""
        self._never = never
        self.root = root
        self._gitignore = gitignore
        # To git, "src/*" also takes in what lies deeper. In a watch it means that folder's files.
        flat = [pattern for pattern in patterns if pattern.endswith("/*")]
        self._flat = [GitIgnoreSpec.from_lines([pattern]) for pattern in flat]
        self._wanted = GitIgnoreSpec.from_lines(p for p in patterns if p not in flat)
        # A folder that is usually skipped is watched after all if a pattern names it.
        named = {part for pattern in patterns for part in pattern.split("/")}
        usual = [f"{name}/" for name in _SKIPPED_FOLDERS if name not in named]
        self._ignored = GitIgnoreSpec.from_lines([*usual, *_EDITORS_FILES, *ignore])
        self._named = named
        self._stems = [_stem(pattern) for pattern in patterns]
        self._known_ignores: Ignores = ()

    def _wants(self, relative: str) -> bool:
        folder = os.path.dirname(relative)
        return self._wanted.match_file(relative) or any(
            spec.match_file(relative) and not (folder and spec.match_file(folder))
            for spec in self._flat
        )

    def concerns(self, path: str, is_folder: bool) -> bool:
        """A quick guess for a file event. It may err towards yes."""
        if is_folder:
            return not self._is_ignored(f"{path}/", self._known_ignores)
        if self._is_ignored(path, self._known_ignores):
            return False
        relative = _below(self.root, path)
        return relative.endswith(".gitignore") or self._wants(relative)

    def survey(self, before: Snapshot) -> Survey:
        survey = Survey()
        inherited = self._inherited()
        self._known_ignores = inherited + self._read_ignores(self.root)
        self._visit(self.root, inherited, before, survey)
        return survey

    def _visit(self, folder: str, ignores: Ignores, before: Snapshot, survey: Survey) -> bool:
        """Add the folder to the survey. True if one recursive watch may cover all of it."""
        try:
            entries = list(os.scandir(folder))
        except OSError:
            return True
        asked_for = folder == self.root or os.path.basename(folder) in self._named
        is_virtualenv = any(entry.name == "pyvenv.cfg" for entry in entries)
        if is_virtualenv and not asked_for:
            return False
        if any(entry.name == ".gitignore" for entry in entries):
            ignores += self._read_ignores(folder)
        watches_before = len(survey.watches)
        recursive = True
        for entry in entries:
            relative = _below(self.root, entry.path)
            if not entry.is_dir(follow_symlinks=False):
                if self._wants(relative) and not self._is_ignored(entry.path, ignores):
                    _add_file(entry, relative, before, survey.files)
            elif self._may_hold(relative) and not self._is_ignored(f"{entry.path}/", ignores):
                recursive &= self._visit(entry.path, ignores, before, survey)
            elif recursive:
                recursive = entry.name != ".git" and _is_small(entry.path)
        if recursive:
            del survey.watches[watches_before:]  # this one covers those of its subfolders
        survey.watches.append((folder, recursive))
        return recursive

    def _may_hold(self, folder: str) -> bool:
        """Whether a pattern can match anything in it."""
        return any(
            f"{folder}/".startswith(stem) or stem.startswith(f"{folder}/") for stem in self._stems
        )

    def _is_ignored(self, path: str, ignores: Ignores) -> bool:
        if path.startswith(self._never) or self._ignored.match_file(_below(self.root, path)):
            return True
        for base, spec in reversed(ignores):  # the innermost file that has a say decides
            if (verdict := spec.check_file(_below(base, path)).include) is not None:
                return verdict
        return False

    def _inherited(self) -> Ignores:
        """From the repository around the root, unless that ignores the root itself."""
        ignores: Ignores = ()
        for folder in map(str, (self.root, *Path(self.root).parents)):
            above_root = folder != self.root
            if above_root:
                ignores = self._read_ignores(folder) + ignores
            if os.path.exists(f"{folder}/.git"):
                ignores = self._read_ignores(folder, ".git/info/exclude") + ignores
                if above_root and self._is_ignored(f"{self.root}/", ignores):
                    return ()
                return ignores
        return ()

    def _read_ignores(self, folder: str, name: str = ".gitignore") -> Ignores:
        if not self._gitignore:
            return ()
        try:
            lines = Path(folder, name).read_text("utf-8-sig", "surrogateescape").splitlines()
        except OSError:
            return ()
        # git passes over a line that is no pattern, where pathspec would refuse the whole file.
        return ((folder, GitIgnoreSpec.from_lines(filter(is_pattern, lines))),)


def _below(folder: str, path: str) -> str:
    """`path` relative to a folder that it lies in. Far quicker than `os.path.relpath`."""
    return path[len(folder) + 1 :]


def is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _stem(pattern: str) -> str:
    """The folder under which all matches lie, with its slash; empty if they can be anywhere."""
    if "/" not in pattern.rstrip("/"):
        return ""
    fixed = itertools.takewhile(
        lambda part: not re.search(r"[*?\[\\]", part), pattern.strip("/").split("/")
    )
    return "".join(f"{part}/" for part in fixed)


def _is_small(folder: str) -> bool:
    """Errs towards no. It never reads far into a large tree."""
    pending = [folder]
    entries_left = 50 * SMALL_TREE
    for _ in range(SMALL_TREE):
        try:
            with os.scandir(pending.pop()) as entries:
                listed = list(itertools.islice(entries, entries_left))
        except OSError:
            return False
        entries_left -= len(listed)
        pending += [entry.path for entry in listed if entry.is_dir(follow_symlinks=False)]
        if not entries_left or not pending:
            break
    return bool(entries_left) and not pending


def _add_file(entry: os.DirEntry[str], relative: str, before: Snapshot, files: Snapshot) -> None:
    if len(files) >= MOST_FILES:
        raise TooManyFiles
    try:
        found = entry.stat()
        stamp = f"{found.st_mtime_ns} {found.st_size} {found.st_ino}"
        digest = stamp  # for a file that is too large to hash, or cannot be read
        if relative in before and before[relative][0] == stamp:
            digest = before[relative][1]
        elif entry.is_file() and found.st_size <= LARGEST_HASHED and os.access(entry, os.R_OK):
            digest = hashlib.blake2b(Path(entry).read_bytes(), digest_size=8).hexdigest()
    except OSError:
        return  # it went away meanwhile
    files[relative] = (stamp, digest)


def differences(before: Snapshot, after: Snapshot, *, content_only: bool) -> dict[str, Change]:
    changes: dict[str, Change] = {path: "delete" for path in before if path not in after}
    for path, (stamp, digest) in after.items():
        if path not in before:
            changes[path] = "add"
            continue
        old_stamp, old_digest = before[path]
        if digest != old_digest or (stamp != old_stamp and not content_only):
            changes[path] = "change"
    return changes
