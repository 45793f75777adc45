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

Snapshot = dict[str, tuple[str, str]]  # by path: its stat, and a digest of its content
Ignores = tuple[tuple[str, GitIgnoreSpec], ...]  # each with the folder that it is relative to

MOST_FILES = 200_000
LARGEST_HASHED = 8 * 2**20
SMALL_TREE = 20  # an ignored tree of up to this many folders is not worth planning around

_SKIPPED_FOLDERS = (
    ".git", ".hg", ".svn", "node_modules", ".venv", "venv", "__pycache__", ".tox", ".mypy_cache",
    ".pytest_cache", ".ruff_cache", ".nightdesk",
)  # fmt: skip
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
    pass


@dataclass
class Survey:
    files: Snapshot = field(default_factory=dict)
    watches: list[tuple[str, bool]] = field(default_factory=list)  # folder, and if recursive


class Tree:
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
        self.root, self._gitignore = root, gitignore
        # To git, "src/*" also takes in what lies deeper. In a watch it means that folder's files.
        flat = [pattern for pattern in patterns if pattern.endswith("/*")]
        self._flat = [GitIgnoreSpec.from_lines([pattern]) for pattern in flat]
        self._wanted = GitIgnoreSpec.from_lines(p for p in patterns if p not in flat)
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
        relative = path[len(self.root) + 1 :]
        if self._is_ignored(path + "/" * is_folder, self._known_ignores):
            return False
        return is_folder or relative.endswith(".gitignore") or self._wants(relative)

    def survey(self, before: Snapshot) -> Survey:
        survey = Survey()
        inherited = self._inherited()
        self._known_ignores = inherited + self._read_ignores(self.root)
        self._visit(self.root, inherited, before, survey)
        return survey

    def _visit(self, folder: str, ignores: Ignores, before: Snapshot, survey: Survey) -> bool:
        """True if one recursive watch may cover this folder."""
        try:
            entries = list(os.scandir(folder))
        except OSError:
            return True
        asked_for = folder == self.root or os.path.basename(folder) in self._named
        if not asked_for and any(entry.name == "pyvenv.cfg" for entry in entries):
            return False
        if any(entry.name == ".gitignore" for entry in entries):
            ignores += self._read_ignores(folder)
        mark, whole = len(survey.watches), True
        for entry in entries:
            relative = entry.path[len(self.root) + 1 :]
            if not entry.is_dir(follow_symlinks=False):
                if self._wants(relative) and not self._is_ignored(entry.path, ignores):
                    _note(entry, relative, before, survey.files)
            elif self._may_hold(relative) and not self._is_ignored(f"{entry.path}/", ignores):
                whole &= self._visit(entry.path, ignores, before, survey)
            else:
                whole = whole and entry.name != ".git" and _is_small(entry.path)
        if whole:
            del survey.watches[mark:]
        survey.watches.append((folder, whole))
        return whole

    def _may_hold(self, folder: str) -> bool:
        return any(
            f"{folder}/".startswith(stem) or stem.startswith(f"{folder}/") for stem in self._stems
        )

    def _is_ignored(self, path: str, ignores: Ignores) -> bool:
        if path.startswith(self._never) or self._ignored.match_file(path[len(self.root) + 1 :]):
            return True
        for base, spec in reversed(ignores):  # the innermost file that has a say decides
            if (verdict := spec.check_file(path[len(base) + 1 :]).include) is not None:
                return verdict
        return False

    def _inherited(self) -> Ignores:
        """From the repository around the root, unless that ignores the root itself."""
        ignores: Ignores = ()
        for folder in map(str, (self.root, *Path(self.root).parents)):
            ignores = (self._read_ignores(folder) if folder != self.root else ()) + ignores
            if os.path.exists(f"{folder}/.git"):
                ignores = self._read_ignores(folder, ".git/info/exclude") + ignores
                return (
                    ()
                    if folder != self.root and self._is_ignored(f"{self.root}/", ignores)
                    else ignores
                )
        return ()

    def _read_ignores(self, folder: str, name: str = ".gitignore") -> Ignores:
        try:
            lines = Path(folder, name).read_text("utf-8-sig", "surrogateescape").splitlines()
        except OSError:
            return ()
        # git passes over a line that is no pattern, where pathspec would refuse the whole file.
        return (
            ((folder, GitIgnoreSpec.from_lines(filter(is_pattern, lines))),)
            if self._gitignore
            else ()
        )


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
    pending, budget = [folder], 50 * SMALL_TREE
    for _ in range(SMALL_TREE):
        try:
            with os.scandir(pending.pop()) as entries:
                listed = list(itertools.islice(entries, budget))
        except OSError:
            return False
        budget -= len(listed)
        pending += [entry.path for entry in listed if entry.is_dir(follow_symlinks=False)]
        if not budget or not pending:
            break
    return bool(budget) and not pending


def _note(entry: os.DirEntry[str], relative: str, before: Snapshot, files: Snapshot) -> None:
    if len(files) >= MOST_FILES:
        raise TooManyFiles
    try:
        found = entry.stat()
        stamp = digest = f"{found.st_mtime_ns} {found.st_size} {found.st_ino}"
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
        elif before[path][1] != digest or (before[path][0] != stamp and not content_only):
            changes[path] = "change"
    return changes
