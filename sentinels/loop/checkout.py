"""The directory that a run works in: its files and changes. All of this blocks."""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import IO

from daemon.base.text import fingerprint
from daemon.execution.anchors import Anchor
from daemon.execution.git import Changes, changes_between, git_done, git_output
from daemon.plugin import Invalid, Refusal
from sentinels.loop.model import Baseline

MOST_FILES = 20_000
MOST_HASHED = 8 * 2**20  # bytes in one snapshot
MOST_UNTRACKED = 2000
PATIENCE = 600.0
USUAL_REFS = ("refs/heads", "refs/tags", "refs/remotes")

_NOT_WORK = {".git", ".venv", "venv", "node_modules", "__pycache__", ".pytest_cache"}
_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "nightdesk"), ("EMAIL", "nightdesk@localhost"))
}
# How many fields precede the path in `git status --porcelain=v2`, by the entry's first letter:
# changed, unmerged, untracked.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def git(cwd: str, *words: str, env: Mapping[str, str] = {}, accept: int = 0) -> str:
    """Its output. Raises Refusal if it exits above `accept`."""
    return git_output(cwd, *words, env={**_AUTHOR, **env}, ok=range(accept + 1), timeout=PATIENCE)


def git_data(
    cwd: str,
    *words: str,
    env: Mapping[str, str] = {},
    stdin: bytes | IO[bytes] = b"",
    accept: int = 0,
) -> bytes:
    """Its exact output. Raises Refusal if it exits above `accept`."""
    ok = range(accept + 1)
    return git_done(
        cwd, *words, env={**_AUTHOR, **env}, stdin=stdin, ok=ok, timeout=PATIENCE
    ).stdout


def names(listing: bytes) -> list[str]:
    """The entries of what git prints with `-z`."""
    return [os.fsdecode(entry) for entry in listing.split(b"\0") if entry]


def joined(entries: Iterable[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(entry + end for entry in entries))


def settings(root: str, pattern: str) -> list[tuple[str, str]]:
    """Those whose keys match. To git, a key that stands alone is true."""
    listing = git(root, "config", "-z", "--get-regexp", pattern, accept=1)
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def refs(root: str, *prefixes: str) -> dict[str, str]:
    """Their ids by their names. With no prefix: branches, tags and remote-tracking refs."""
    shape = "--format=%(refname) %(objectname)"
    listing = git_data(root, "for-each-ref", shape, *(prefixes or USUAL_REFS))
    return dict(line.partition(" ")[::2] for line in names(listing.replace(b"\n", b"\0")))


def config_entry(key: str, value: str) -> str:
    """A setting as it stands in a config file, under a heading of its own."""
    section, *middle, name = key.split(".")
    heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
    return f"[{heading}]\n\t{name} = {_quoted(value)}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def resolve(root: str, revision: str) -> str:
    """Its id, or "" if there is no such thing."""
    return git(root, "rev-parse", "--quiet", "--verify", revision, accept=1)


def current_branch(project: str) -> str:
    """Its name, or "" if HEAD is detached."""
    return git(project, "symbolic-ref", "--quiet", "HEAD", accept=1).removeprefix("refs/heads/")


def checked_out(root: str) -> str:
    """The ref that a run's worktree is on, or "". Nearly always, a plain file says so."""
    head = os.fsdecode((Anchor(Path(root)).git_dir / "HEAD").read_bytes())
    if found := re.fullmatch(r"ref: (refs/heads/\w\S*)\n", head):
        return found[1]
    return git(root, "symbolic-ref", "--quiet", "HEAD", accept=1)


def repository(cwd: str) -> str:
    """The root of the repository that a worktree for `cwd` would be made from."""
    try:
        root = git(cwd, "rev-parse", "--show-toplevel")
        git(cwd, "rev-parse", "--verify", "HEAD:./")
    except Refusal as refusal:
        needs = "a worktree needs a directory that is committed to a git repository"
        raise Invalid(f"{needs}, and {cwd} is not: {refusal}") from None
    return root


def baseline(cwd: str) -> Baseline | None:
    """None outside a git repository. The owner's uncommitted work is part of it."""
    try:
        root = git(cwd, "rev-parse", "--show-toplevel")
    except Refusal:
        return None
    with _spare_index(root) as env:
        git(root, "add", "--update", env=env, accept=128)
        tree = git(root, "write-tree", env=env)
    others = ("--others", "--exclude-standard", "--directory", "--no-empty-directory")
    untracked = filter(None, git(root, "ls-files", "-z", *others).split("\0"))
    listed = tuple(islice(untracked, MOST_UNTRACKED))
    return Baseline(root=root, tree=tree, untracked=listed, commit=resolve(root, "HEAD"))


def worktree_baseline(root: str, commit: str) -> Baseline:
    tree = git(root, "rev-parse", f"{commit}^{{tree}}")
    return Baseline(root=root, tree=tree, untracked=(), commit=commit)


def changes(base: Baseline) -> Changes:
    """What has changed in the owner's checkout since the baseline, new files included."""
    with _index_with_new_files(base) as env:
        return changes_between(base.root, base.tree, env=env, timeout=PATIENCE)


def changed_paths(base: Baseline) -> list[str]:
    """The files that `changes` would show. One that was moved is there under both names."""
    with _index_with_new_files(base) as env:
        options = ("--name-only", "--no-renames", "-z")
        return names(git_data(base.root, "diff", *options, base.tree, "--", env=env))


@contextlib.contextmanager
def _index_with_new_files(base: Baseline) -> Iterator[dict[str, str]]:
    left_out = (f":(exclude,literal){path}" for path in base.untracked)
    with _spare_index(base.root) as env:
        options = ("--intent-to-add", "--ignore-errors")
        git(base.root, "add", *options, "--", ".", *left_out, env=env, accept=1)
        yield env


def branch_changes(base: Baseline, branch: str) -> Changes:
    """What merging the branch would bring in."""
    tip = f"refs/heads/{branch}"
    return changes_between(base.root, _fork(base, tip), tip, timeout=PATIENCE)


def worktree_changes(base: Baseline, new_files: Iterable[str]) -> Changes:
    """What merging a run's worktree would bring in, once its files are committed."""
    empty = git(base.root, "hash-object", "-w", "--stdin")
    announced = joined(f"100644 {empty}\t{path}" for path in new_files)
    with _spare_index(base.root) as env:
        git_data(
            base.root, "update-index", "-z", "--replace", "--index-info", stdin=announced, env=env
        )
        return changes_between(base.root, _fork(base, "HEAD"), env=env, timeout=PATIENCE)


def _fork(base: Baseline, tip: str) -> str:
    """The owner's commits that `tip` lacks are no changes: a merge leaves them as they are."""
    fork = base.commit and git(base.root, "merge-base", base.commit, tip, accept=128)
    if fork == base.commit:
        return base.tree
    return fork or git(base.root, "mktree")  # with no input, the empty tree


@contextlib.contextmanager
def _spare_index(root: str) -> Iterator[dict[str, str]]:
    """A copy of the index, so that what the owner has staged stays as it is."""
    index = Path(root, git(root, "rev-parse", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as folder:
        if index.exists():
            shutil.copy2(index, folder)
        yield {"GIT_INDEX_FILE": f"{folder}/index"}


def snapshot(cwd: str, base: Baseline | None) -> str:
    """A value that differs after a turn that changed something."""
    if base:
        with contextlib.suppress(Refusal):
            return fingerprint(*_dirty(base.root))
    return fingerprint(*((path, *_stamp(path)) for path in islice(walk(cwd), MOST_FILES)))


def _dirty(root: str) -> Iterator[object]:
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z", "-uall")
    allowance = MOST_HASHED
    for line in git(root, "status", *options).split("\0"):
        yield line
        if fields := _FIELDS_BEFORE_PATH.get(line[:1]):
            path = os.path.join(root, line.split(" ", fields)[-1])
            size, modified = _stamp(path)
            allowance -= max(size, 4096)
            # By content while the allowance lasts, so that writing it again is no change.
            yield _digest(path) if size > 0 and allowance > 0 else (size, modified)


def _stamp(path: str) -> tuple[int, int]:
    """Its size, which is 0 for all but a regular file, and when it was modified."""
    try:
        found = os.lstat(path)
    except OSError:
        return 0, 0
    return found.st_size if stat.S_ISREG(found.st_mode) else 0, found.st_mtime_ns


def _digest(path: str) -> str:
    with contextlib.suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return ""


def walk(cwd: str) -> Iterator[str]:
    for folder, folders, files in os.walk(cwd):
        folders[:] = sorted(set(folders) - _NOT_WORK)
        yield from (os.path.join(folder, name) for name in sorted(files))
