"""Git as a run sees it: the owner's repository, or its private one by way of its cell."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from daemon.base.errors import Refusal
from daemon.base.masking import excerpt
from daemon.execution.anchors import Anchor
from daemon.execution.cell import Cell
from sentinels.loop import private_repository
from sentinels.loop.checkout import PATIENCE, git, git_data, names, refs
from sentinels.loop.keeping.notes import Notes
from sentinels.loop.keeping.quarantine import Quarantine

MOST_OUTPUT = 2**27  # bytes of a listing
LARGEST_PACK = 2**30

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HALF_DONE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_QUIET_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.bare=false")
_STANDING = """
find "$GIT_DIR" -type p -delete
git rev-parse --git-dir > /dev/null
for name; do echo "$name $(git rev-parse --quiet --verify "$name^{commit}")"; done
echo "on $(git symbolic-ref --quiet HEAD)"
echo "rebasing $(cat "$GIT_DIR"/rebase-*/orig-head 2> /dev/null | head -n 1)"
git for-each-ref --format='%(refname) %(objectname)' refs/heads
git rev-list --walk-reflogs refs/stash -- 2> /dev/null | sed 's/^/stash /' || true
for linked in "$GIT_DIR"/worktrees/*/; do (
    cd "$(dirname "$(cat "$linked/gitdir")")" && test -f .git || exit
    export GIT_DIR=$linked GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$linked/index.kept
    cp -p "$linked/index" "$GIT_INDEX_FILE"
    git add --all --ignore-errors > /dev/null
    author=(-c user.name=nightdesk -c user.email=nightdesk@localhost)
    echo "worktree $(git "${author[@]}" commit-tree -p HEAD -m "Files of $PWD" "$(git write-tree)")"
) 2> /dev/null || true; done
printf '\\0'
git ls-files -z -t
"""
_FOLLOW = """
find "$GIT_DIR" -name '*.lock' -delete
for half_done in rebase cherry-pick; do git $half_done --quit 2> /dev/null || true; done
git update-ref --no-deref "$1" "$2"
git symbolic-ref HEAD "$1"
git reset --quiet
"""


class Unreadable(Refusal):
    """Git fails in the run's private repository."""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where a run has left its repository. A commit that is not there is ""."""

    head: str
    branch: str  # the tip of the run's own
    is_on_branch: bool
    merging: str
    rebasing: str  # the tip that a half-done rebase began with; HEAD has only some of its commits
    is_half_done: bool
    index: dict[str, bool]  # the tracked paths, and whether each is left out of the checkout
    # Its other branches as branch/NAME, stashes as stash/ID, and further worktrees as worktree/ID.
    sides: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SharedView:
    root: str
    branch: str
    noted: Notes

    def git(self, *words: str) -> str:
        return git(self.root, *words)

    def owners_commits(self) -> list[str]:
        """With those that the owner has made or fetched since the run began."""
        made = {commit for commit, how in self._moves() if how.startswith("commit")}
        later = (
            commit
            for name, commit in refs(self.root).items()
            if name in self.noted.refs or name.startswith("refs/remotes/")
        )
        return [*self.noted.refs.values(), *(commit for commit in later if commit not in made)]

    def standing(self) -> Standing:
        ref = f"refs/heads/{self.branch}"
        asked = "".join(f"{name}^{{commit}}\n" for name in ("HEAD", ref, *_HALF_DONE)).encode()
        answers = git_data(self.root, "cat-file", "--batch-check=%(objectname)", stdin=asked)
        head, tip, *half_done = map(_commit, answers.decode().splitlines())
        git_dir = Anchor(Path(self.root)).git_dir
        began = next((file for file in git_dir.glob("rebase-*/orig-head") if file.is_file()), None)
        rebasing = _commit(began.read_text(errors="replace")) if began else ""
        return Standing(
            head=head,
            branch=tip,
            is_on_branch=git(self.root, "symbolic-ref", "--quiet", "HEAD", accept=1) == ref,
            merging=half_done[0],
            rebasing=rebasing,
            is_half_done=bool(rebasing) or any(half_done),
            index=_index(git_data(self.root, "ls-files", "-z", "-t")),
            sides=dict(self._sides()),
        )

    def _moves(self) -> list[tuple[str, str]]:
        """The worktree's own reflog: each commit that HEAD has been at, and how it came there."""
        log = Anchor(Path(self.root)).git_dir / "logs/HEAD"
        lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
        return [(line.split(" ")[1], line.partition("\t")[2]) for line in lines if " " in line]

    def _sides(self) -> Iterator[tuple[str, str]]:
        """Branches and the stash are shared with the owner, so only the run's traces tell."""
        moves = self._moves()
        visited = {how.rpartition(" to ")[2] for _, how in moves if how.startswith("checkout")}
        made = {commit for commit, how in moves if how.startswith("commit")}
        for name, commit in refs(self.root, "refs/heads").items() if visited else ():
            short = name.removeprefix("refs/heads/")
            if short in visited and short != self.branch and commit in made:
                yield f"branch/{short}", commit
        for commit, subject in stashes(self.root):
            on = re.match(r"(?:WIP on|On) ([^:]*):", subject)
            owners = on and f"refs/heads/{on[1]}" in self.noted.refs
            if on and on[1] in (self.branch, *visited) and not owners:
                yield f"stash/{commit[:10]}", commit

    def hand_over(self, objects: Sequence[str], store: Quarantine) -> None:
        """The owner's repository has them already."""

    def follow(self, tip: str) -> None:
        git_dir = Anchor(Path(self.root)).git_dir
        if any(git_dir.glob("rebase-*")) or any((git_dir / name).exists() for name in _HALF_DONE):
            for half_done in ("rebase", "merge", "cherry-pick"):
                git(self.root, half_done, "--quit", accept=128)


@dataclass(frozen=True)
class PrivateView:
    """Whatever it answers is the run's word."""

    cell: Cell
    branch: str
    noted: Notes

    def git(self, *words: str) -> str:
        return self._read('git "$@"', *words).decode(errors="replace").removesuffix("\n")

    def owners_commits(self) -> list[str]:
        return list(self.noted.refs.values())

    def standing(self) -> Standing:
        ref = f"refs/heads/{self.branch}"
        text, _, index = self._read(_STANDING, "HEAD", *_HALF_DONE).partition(b"\0")
        lines = [line.partition(" ")[::2] for line in os.fsdecode(text).split("\n")]
        commits = {name: _commit(value) for name, value in lines}
        sides = {
            f"{name}/{value[:10]}": value for name, value in lines if name in ("stash", "worktree")
        } | {
            name.replace("refs/heads/", "branch/", 1): value
            for name, value in lines
            if name.startswith("refs/heads/") and name != ref and value != self.noted.refs.get(name)
        }
        return Standing(
            head=commits.get("HEAD", ""),
            branch=commits.get(ref, ""),
            is_on_branch=("on", ref) in lines,
            merging=commits.get("MERGE_HEAD", ""),
            rebasing=commits.get("rebasing", ""),
            is_half_done=any(map(commits.get, ("rebasing", *_HALF_DONE))),
            index=_index(index),
            sides={name: value for name, value in sides.items() if _commit(value)},
        )

    def hand_over(self, objects: Sequence[str], store: Quarantine) -> None:
        """Raises Unreadable if they are damaged or too large."""
        wanted = sorted(set(objects).difference(store.known, [""]))
        if not wanted:
            return
        with tempfile.TemporaryFile(dir=store.folder) as pack:
            script = "git pack-objects --quiet --revs --local --stdout"
            self._run(script, (), pack, LARGEST_PACK, store.beyond_known(wanted))
            pack.seek(0)
            try:
                store.take(pack, wanted)
            except Refusal as refusal:
                raise Unreadable(str(refusal)) from None

    def follow(self, tip: str) -> None:
        self._read(_FOLLOW, f"refs/heads/{self.branch}", tip)

    def _read(self, script: str, *words: str) -> bytes:
        return self._run(script, words, subprocess.PIPE, MOST_OUTPUT)

    def _run(
        self, script: str, words: Sequence[str], out: IO[bytes] | int, most: int, stdin: bytes = b""
    ) -> bytes:
        env = {
            "GIT_DIR": str(private_repository.location(self.cell)),
            "GIT_WORK_TREE": str(self.cell.checkout),
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_CONFIG_PARAMETERS": " ".join(f"'{setting}'" for setting in _QUIET_SETTINGS),
        }
        bounded = f"{{ ( {script}\n) 2>&1 >&3 | tail -c 500 >&2; }} 3>&1 | head -c {most}"
        argv = ["bash", "--norc", "-e", "-o", "pipefail", "-c", bounded, "bash", *words]
        try:
            done = self.cell.capture(argv, env=env, stdin=stdin, stdout=out, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            raise Unreadable("git gave no answer in the run's repository") from None
        cause = excerpt(done.stderr.decode(errors="replace").strip(), 500)
        if done.returncode and cause.startswith("bwrap:"):
            raise Refusal(cause)
        if done.returncode:
            raise Unreadable(f"git failed in the run's repository: {cause}")
        return done.stdout


View = SharedView | PrivateView


def stashes(root: str) -> list[tuple[str, str]]:
    """Each one's commit and subject."""
    listing = git(root, "log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--", accept=128)
    return [line.partition(" ")[::2] for line in listing.splitlines()]


def _commit(answer: str) -> str:
    return answer.strip() if _ID.fullmatch(answer.strip()) else ""


def _index(listing: bytes) -> dict[str, bool]:
    return {entry[2:]: entry[0] == "S" for entry in names(listing)}
