"""What git says of one repository in a checkout: what is ignored or staged, and where HEAD is.

A scan asks git only when a file that its answer rests on has changed. Git writes nothing, and runs
none of the programs that the repository names.
"""

import contextlib
import io
import json
import os
import re
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.disk import packed, stamp_at
from daemon.checkpoints.archive.entries import Entry, digest_of, folders_above, inside
from daemon.execution.git import git_bytes

MOVES_KEPT = 50

# A line of `git status`. Its two letters compare the index with HEAD, and the file with the index.
_STAGED_AND_CHANGED = re.compile(rb"1 [AMT][DMT] N(?:\S+ ){5}(?P<blob>\w+) (?P<path>.+)", re.DOTALL)


@dataclass(frozen=True)
class Head:
    """The content that stands for `.git` in an archive."""

    branch: str = ""
    commit: str = ""
    moves: list[list[str]] = field(default_factory=list)  # commit, time and cause; newest first

    @classmethod
    def decode(cls, content: bytes) -> "Head":
        return cls(**json.loads(content))


def head_in(archive: Archive, entry: Entry | None) -> Head:
    is_readable = entry is not None and entry.kind == "git" and entry.digest
    return Head.decode(archive.content(entry.digest)) if entry and is_readable else Head()


@dataclass
class _Facts:
    """Git's answers, kept between scans."""

    stamp: str = ""  # of the settings that they rest on
    index: str = ""  # the stamp of the index, on which `tracked` rests as well
    own: str = ""  # this worktree's git directory. Empty where git cannot use it
    common: str = ""  # the one that all its worktrees share
    excludes: str = ""  # the owner's ignore file
    tracked: list[str] = field(default_factory=list)  # although an ignore rule covers them


class Repository:
    """The folder at `path`. Where it has no usable `.git`, its `.gitignore` files still count."""

    def __init__(self, checkout: str, path: str, archive: Archive) -> None:
        self._path = path
        self._root = os.path.join(checkout, path).rstrip("/")
        self._archive = archive
        self._facts = _Facts(**json.loads(archive.repository_facts(path) or "{}"))
        self._has_listed = False
        self._tracked: dict[str, set[str]] = {}
        if self._facts.stamp != self._settings_stamp():
            self._locate()
            self.list_tracked_again()
        elif self._facts.index != self._index_stamp():
            self.list_tracked_again()
        else:
            self._sort_tracked()

    def rules(self) -> bytes:
        """Differs once the rules have changed that are not in `.gitignore` files."""
        facts = self._facts
        files = (facts.excludes, f"{facts.common}/info/exclude") if facts.own else (facts.excludes,)
        return digest_of(packed((self._path, [stamp_at(file) for file in files])))

    def tracked_in(self, folder: str) -> Collection[str]:
        """The names in a folder that git follows, or looks into, in spite of its rules."""
        return self._tracked.get(folder, ())

    def ignored(self, paths: list[str]) -> set[str]:
        """Those that a rule covers, tracked or not."""
        start = len(self._path) + 1 if self._path else 0
        # With "./" before it, no name is taken for a pathspec's magic.
        by_question = {b"./" + os.fsencode(path[start:]): path for path in paths}
        question = b"".join(asked + b"\0" for asked in by_question)
        options = ("--no-index", "--stdin", "-z")
        answer = self._answer("what it ignores", "check-ignore", *options, stdin=question)
        return {by_question[asked] for asked in answer.split(b"\0") if asked}

    def added_by(self, commit: str) -> list[str]:
        """The paths that it has and HEAD has not. None if git knows no commit by that name."""
        options = ("-r", "-z", "--name-only", "--diff-filter=A", "--end-of-options")
        for name in (commit, f"origin/{commit}"):
            done = self._git("diff-tree", *options, "HEAD", name, "--")
            if not done.returncode:
                paths = filter(None, done.stdout.split(b"\0"))
                return [inside(self._path, os.fsdecode(path)) for path in paths]
        return []

    def only_staged(self) -> Iterator[tuple[str, bytes]]:
        """The files whose staged version is neither HEAD's nor on disk, each with that version."""
        topic = "what is staged"
        options = ("--porcelain=v2", "--untracked-files=no", "--no-renames", "--ignore-submodules")
        lines = self._answer(topic, "status", "-z", *options).split(b"\0")
        staged = [found for line in lines if (found := _STAGED_AND_CHANGED.fullmatch(line))]
        if not staged:
            return
        question = b"".join(found["blob"] + b"\n" for found in staged)
        blobs = io.BytesIO(self._answer(topic, "cat-file", "--batch", stdin=question))
        for found in staged:
            size = blobs.readline().split()[-1]  # or "missing"
            if size.isdigit():
                yield inside(self._path, os.fsdecode(found["path"])), blobs.read(int(size) + 1)[:-1]

    def has_commit(self, commit: str) -> bool:
        return not self._git("cat-file", "-e", commit).returncode

    def head_stamp(self) -> tuple[tuple[int, ...], ...]:
        """Differs once HEAD may have moved."""
        own, common = self._facts.own, self._facts.common
        if not own:
            return ()
        files = [f"{own}/HEAD", f"{own}/logs/HEAD", f"{common}/reftable/tables.list"]
        with contextlib.suppress(OSError), open(files[0], "rb", opener=_without_waiting) as head:
            branch = os.fsdecode(head.read(1024) or b"").removeprefix("ref:").strip("\0 \n")
            files.append(f"{common}/{branch}")
        return tuple(map(stamp_at, files))

    def head(self) -> bytes:
        """As `Head.decode` reads it."""
        options = (f"-{MOVES_KEPT}", "--date=unix", "--format=%H%x00%gd%x00%gs")
        moves = self._text("log", "--walk-reflogs", *options, "HEAD", "--")
        head = Head(
            branch=self._text("symbolic-ref", "--quiet", "--short", "HEAD"),
            commit=self._text("rev-parse", "--quiet", "--verify", "HEAD"),
            moves=[line[:500].split("\0") for line in moves.split("\n") if line],
        )
        return json.dumps(asdict(head)).encode()

    def _locate(self) -> None:
        facts = self._facts
        facts.own = os.path.join(self._root, ".git")
        where = self._text("rev-parse", "--git-dir", "--git-common-dir")
        own, _, common = where.partition("\n")
        facts.own = own and os.path.join(self._root, own)
        facts.common = common and os.path.join(self._root, common)
        excludes = self._text("config", "--path", "core.excludesFile")
        facts.excludes = os.path.join(self._root, excludes or f"{_settings_folder()}/ignore")
        facts.stamp = self._settings_stamp()

    def list_tracked_again(self) -> None:
        """At most once in a scan."""
        if self._has_listed:
            return
        self._has_listed = True
        facts = self._facts
        facts.index = self._index_stamp()
        listed = self._git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard").stdout
        facts.tracked = [os.fsdecode(path) for path in listed.split(b"\0") if path]
        self._archive.put_repository_facts(self._path, json.dumps(asdict(facts)))
        self._sort_tracked()

    def _sort_tracked(self) -> None:
        self._tracked = {}
        for tracked in self._facts.tracked:
            for path in (tracked, *folders_above(tracked)):
                folder, _, name = inside(self._path, path).rpartition("/")
                self._tracked.setdefault(folder, set()).add(name)

    def _index_stamp(self) -> str:
        return str(stamp_at(f"{self._facts.own}/index")) if self._facts.own else ""

    def _settings_stamp(self) -> str:
        own, common = self._facts.own, self._facts.common
        files = [
            os.path.expanduser("~/.gitconfig"),
            f"{_settings_folder()}/config",
            self._facts.excludes,
        ]
        if own:
            files += [f"{common}/config", f"{common}/info/exclude"]
        # A folder's own stamp changes with every lock that git takes in it.
        if not (own and os.path.isdir(f"{self._root}/.git")):
            files.append(f"{self._root}/.git")
        return digest_of(packed([stamp_at(file) for file in files])).hex()

    def _answer(self, topic: str, *arguments: str, stdin: bytes = b"") -> bytes:
        """Raises Refusal if git fails. Its exit status 1 only says that it has found nothing."""
        done = self._git(*arguments, stdin=stdin)
        if done.returncode not in (0, 1):
            cause = done.stderr.decode(errors="replace").strip()[-300:]
            raise Refusal(f"git cannot tell {topic} in {self._root}: {cause}")
        return done.stdout

    def _text(self, *arguments: str) -> str:
        """Empty if git fails."""
        done = self._git(*arguments)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def _git(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        env = {"GIT_DIR": self._facts.own or self._stand_in(), "GIT_WORK_TREE": self._root}
        return git_bytes(self._root, *arguments, env=env, stdin=stdin)

    def _stand_in(self) -> str:
        """An empty repository, since git judges no ignore rule without one."""
        empty = Path(self._archive.folder, "empty.git")
        for part in ("objects", "refs"):
            (empty / part).mkdir(parents=True, exist_ok=True)
        (empty / "HEAD").write_text("ref: refs/heads/main\n")
        return str(empty)


def _settings_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)
