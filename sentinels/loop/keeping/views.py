"""Git as a run sees it: the owner's repository, or its private one by way of its cell."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from daemon.base.errors import Refusal
from daemon.base.masking import excerpt
from daemon.execution.anchors import Anchor
from daemon.execution.cell import Cell
from sentinels.loop import private_repository
from sentinels.loop.checkout import PATIENCE, checked_out, git, git_data, joined, names
from sentinels.loop.keeping.notes import Notes
from sentinels.loop.keeping.quarantine import Quarantine

MOST_OUTPUT = 2**27  # bytes of a listing
LARGEST_PACK = 2**30

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SIDE_REF = re.compile(r"refs/(heads|tags)/(.+)")
_HALF_DONE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_MARKS = ("HEAD", "REBASE_HEAD", *_HALF_DONE)
_QUIET_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.bare=false")
# It prints lines of a name and a value, the index, and a pack of the commits that those lines name.
# A ref's name has its own id after a colon. One whose commit the owner has pruned is "missing".
# An empty entry ends each of the first two parts. Its input are the commits that need no packing.
_STANDING = """
find "$GIT_DIR" '(' -type p -o ! -type d -name '*.lock' ')' -delete
commits=$(set -e
printf '%s^{commit} %s\\n' "$@" | git cat-file --batch-check='%(rest) %(objectname)'
git for-each-ref --format='%(objectname)^{commit} %(refname):%(objectname)' refs/heads refs/tags |
    git cat-file --batch-check='%(rest) %(objectname)'
for began in "$GIT_DIR"/rebase-*/orig-head; do
    test ! -f "$began" || echo "rebasing $(head -n 1 "$began")"
done
git rev-list --walk-reflogs refs/stash -- 2> /dev/null | sed 's/^/stash /' || true
for linked in "$GIT_DIR"/worktrees/*/; do test ! -d "$linked" || (
    cd "$(dirname "$(cat "$linked/gitdir")")" && test -f .git || exit
    export GIT_DIR=$linked GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$linked/index.kept
    cp -p "$linked/index" "$GIT_INDEX_FILE"
    git add --all --ignore-errors > /dev/null
    author=(-c user.name=nightdesk -c user.email=nightdesk@localhost)
    echo "worktree $(git "${author[@]}" commit-tree -p HEAD -m "Files of $PWD" "$(git write-tree)")"
) 2> /dev/null || true; done)
printf '%s\\non %s\\0' "$commits" "$(git symbolic-ref --quiet HEAD)"
git ls-files -z -t
printf '\\0'
{ grep -Eo '[0-9a-f]{40,}$' <<< "$commits" || true; cat; } |
    git pack-objects --quiet --revs --local --stdout
"""
_FOLLOW = """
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
    picking: str  # the commit at which a cherry-pick or a rebase has stopped
    rebasing: str  # the tip that a half-done rebase began with; HEAD has only some of its commits
    is_half_done: bool
    index: dict[str, bool]  # the tracked paths, and whether each is left out of the checkout
    unmerged: set[str]  # the paths that its index has as conflicts
    # Its other branches, tags, stashes and worktrees: branch/NAME, tag/NAME, stash/ID, worktree/ID.
    sides: dict[str, str] = field(default_factory=dict)

    @property
    def is_in_place(self) -> bool:
        return self.is_on_branch and not self.is_half_done

    @property
    def commits(self) -> list[str]:
        own = (self.head, self.branch, self.merging, self.picking, self.rebasing)
        return [*filter(None, own), *self.sides.values()]


@dataclass(frozen=True)
class SharedView:
    root: str
    branch: str
    noted: Notes
    refs: Mapping[str, str]  # the owner's, as they are now

    def git(self, *words: str) -> str:
        return git(self.root, *words)

    def owners_commits(self) -> list[str]:
        """With those that the owner has made or fetched since the run began."""
        made = {commit for commit, how in self._moves() if how.startswith("commit")}
        later = (
            commit
            for name, commit in self.refs.items()
            if name in self.noted.refs or name.startswith("refs/remotes/")
        )
        return [*self.noted.refs.values(), *(commit for commit in later if commit not in made)]

    def standing(self, store: Quarantine) -> Standing:
        ref = f"refs/heads/{self.branch}"
        asked = joined((f"{name}^{{commit}} {name}" for name in _MARKS), "\n")
        answers = git_data(
            self.root, "cat-file", "--batch-check=%(rest) %(objectname)", stdin=asked
        )
        facts = dict(line.partition(" ")[::2] for line in answers.decode().splitlines())
        for began in Anchor(Path(self.root)).git_dir.glob("rebase-*/orig-head"):
            facts["rebasing"] = began.read_text(errors="replace") if began.is_file() else ""
        facts[ref] = self.refs.get(ref, "")
        facts["on"] = checked_out(self.root)
        return _standing(
            ref, facts, git_data(self.root, "ls-files", "-z", "-t"), dict(self._sides())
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
        for short in visited - {self.branch}:
            if (commit := self.refs.get(f"refs/heads/{short}", "")) in made:
                yield f"branch/{short}", commit
        for commit, subject in stashes(self.root) if "refs/stash" in self.refs else ():
            on = re.match(r"(?:WIP on|On) ([^:]*):", subject)
            owners = on and f"refs/heads/{on[1]}" in self.noted.refs
            if on and on[1] in (self.branch, *visited) and not owners:
                yield f"stash/{commit[:10]}", commit

    def hand_over(self, objects: Sequence[str], store: Quarantine) -> None:
        """The owner's repository has them already."""

    def follow(self, tip: str, standing: Standing) -> None:
        """Put it on the branch, once that is at `tip`."""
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
    refs: Mapping[str, str]  # the owner's, as they are now

    def git(self, *words: str) -> str:
        return self._read('git "$@"', *words).decode(errors="replace").removesuffix("\n")

    def owners_commits(self) -> list[str]:
        return list(self.noted.refs.values())

    def standing(self, store: Quarantine) -> Standing:
        """With its commits in the store. Raises Unreadable if they are damaged or too large."""
        words = [word for name in _MARKS for word in (name, name)]
        with tempfile.TemporaryFile(dir=store.folder, buffering=0) as output:
            self._run(_STANDING, words, output, LARGEST_PACK, store.beyond_known([]))
            output.seek(0)
            listings = _listings(output)
            text, _, index = listings.partition(b"\0")
            standing = self._parse(os.fsdecode(text), index)
            output.seek(len(listings) + 2)
            _take(store, output, standing.commits)
        return standing

    def _parse(self, text: str, index: bytes) -> Standing:
        ref = f"refs/heads/{self.branch}"
        lines = [line.partition(" ")[::2] for line in text.split("\n")]
        sides = {
            f"{name}/{value[:10]}": value for name, value in lines if name in ("stash", "worktree")
        }
        facts = dict(lines)
        for label, commit in lines:
            name, _, own_id = label.partition(":")
            if name == ref:
                facts[ref] = commit
            elif (found := _SIDE_REF.match(name)) and own_id != self.noted.refs.get(name):
                sides[f"{'branch' if found[1] == 'heads' else 'tag'}/{found[2]}"] = commit
        return _standing(ref, facts, index, sides)

    def hand_over(self, objects: Sequence[str], store: Quarantine) -> None:
        """Raises Unreadable if they are damaged or too large."""
        with tempfile.TemporaryFile(dir=store.folder) as pack:
            script = "git pack-objects --quiet --revs --local --stdout"
            self._run(script, (), pack, LARGEST_PACK, store.beyond_known(objects))
            pack.seek(0)
            _take(store, pack, objects)

    def follow(self, tip: str, standing: Standing) -> None:
        """Put it on the branch, once that is at `tip`."""
        ref = f"refs/heads/{self.branch}"
        if standing.is_in_place:
            with contextlib.suppress(Refusal, OSError):
                private_repository.move_branch(self.cell, ref, tip)
                return
        self._read(_FOLLOW, ref, tip)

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


def _standing(ref: str, facts: Mapping[str, str], index: bytes, sides: dict[str, str]) -> Standing:
    """`facts` has commits by name, and under "on" the branch that is checked out."""
    commits = defaultdict(str, {name: _commit(value) for name, value in facts.items()})
    entries = names(index)
    return Standing(
        head=commits["HEAD"],
        branch=commits[ref],
        is_on_branch=facts.get("on") == ref,
        merging=commits["MERGE_HEAD"],
        picking=commits["REBASE_HEAD" if commits["rebasing"] else "CHERRY_PICK_HEAD"],
        rebasing=commits["rebasing"],
        is_half_done=any(commits[name] for name in ("rebasing", *_HALF_DONE)),
        index={entry[2:]: entry[0] == "S" for entry in entries},
        unmerged={entry[2:] for entry in entries if entry[0] == "M"},
        sides={name: value for name, value in sides.items() if _commit(value)},
    )


def _listings(output: IO[bytes]) -> bytes:
    """What comes before the pack."""
    read = bytearray()
    while len(read) < MOST_OUTPUT and (more := output.read(2**20)):
        read += more
        if (end := read.find(b"\0\0")) >= 0:
            return bytes(read[:end])
    raise Unreadable("git's listing of the run's repository has no end")


def _take(store: Quarantine, pack: IO[bytes], objects: Sequence[str]) -> None:
    try:
        if wanted := sorted(set(objects).difference(store.known)):
            store.take(pack, wanted)
    except Refusal as refusal:
        raise Unreadable(str(refusal)) from None
