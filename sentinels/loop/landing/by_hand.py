"""Notices the branches that the owner has merged or deleted with git."""

import asyncio
import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from daemon.execution.git import git_done
from daemon.plugin import Context, Refusal
from daemon.stakes.commits import HEADS
from sentinels.loop.branch import differing, trial_merge
from sentinels.loop.checkout import git, names, resolve
from sentinels.loop.journal import Journal
from sentinels.loop.landing import tidying
from sentinels.loop.model import Landed, Landing, Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

MOST_LOOKED_BACK = 10  # commits of the base that touch the run's files

_REMEMBERED = 4096  # answers about commits, which never change


@dataclass(frozen=True)
class Sighting:
    tip: str  # the last that the branch is known to have had
    landed: Landed | None = None
    note: str = ""


@dataclass(frozen=True)
class _Branches:
    tips: Mapping[str, str]  # by ref, with those of the remotes
    upstreams: Mapping[str, str]
    current: str


async def notice(context: Context[Settings], records: Records, journal: Journal) -> None:
    """Record the open runs whose branch the owner has merged or deleted."""
    by_project = defaultdict(list)
    for run in records.open():
        # With a commit owed, the work is in the checkout, whatever becomes of the branch.
        is_only_in_checkout = run.uncommitted and os.path.isdir(run.worktree or "")
        if run.has_branch and not run.landing and not is_only_in_checkout:
            by_project[run.project].append(run)
    for project, runs in by_project.items():
        for run, seen in await asyncio.to_thread(look, project, runs):
            if records.find(run.id) != run:  # it was landed or continued meanwhile
                continue
            if seen.landed:
                landing = Landing(action="merge" if seen.landed == "merged" else "drop", by="hand")
                journal.landed(run.id, landing, seen.landed, seen.note, seen_tip=seen.tip)
                await tidying.tidy(context, records, run.id)
            elif seen.tip != (run.seen_tip or run.tip):
                # The owner has committed to it, so it is not empty.
                records.change(run.id, seen_tip=seen.tip, closing="keep")


def look(project: str, runs: Sequence[Run]) -> list[tuple[Run, Sighting]]:
    """Nothing is said of a run where git fails. It blocks, as does all below."""
    found = []
    with contextlib.suppress(Refusal):
        branches = _branches(project)
        for run in runs:
            with contextlib.suppress(Refusal):
                found.append((run, _sight(run, branches)))
    return found


def _branches(project: str) -> _Branches:
    if not os.path.lexists(f"{project}/.git"):  # or git would answer for a repository above it
        raise Refusal(f"there is no repository at {project}")
    shape = "--format=%(HEAD)%(refname) %(objectname) %(upstream)"
    done = git_done(project, "for-each-ref", shape, "refs/heads", "refs/remotes")
    tips, upstreams, current = {}, {}, ""
    for line in names(done.stdout.replace(b"\n", b"\0")):
        ref, tip, upstream = line[1:].split(" ")
        tips[ref], upstreams[ref] = tip, upstream
        current = ref if line[0] == "*" else current
    if not tips or HEADS.encode() + b"nightdesk" in done.stderr:  # it passes over a broken ref
        raise Refusal(f"the branches of {project} cannot be read")
    return _Branches(tips, upstreams, current)


def _sight(run: Run, branches: _Branches) -> Sighting:
    base = HEADS + run.base if run.base else branches.current
    if not run.base and base.startswith(f"{HEADS}nightdesk/"):  # the owner is trying one out
        base = ""
    known = run.seen_tip or run.tip
    tip = branches.tips.get(f"{HEADS}{run.branch}")
    if not tip:
        # A pull request that is merged may not have been pulled yet.
        for ref in (base, branches.upstreams.get(base, "")):
            if ref in branches.tips and _was_merged(run, branches.tips[ref]):
                return _merged(known, ref)
        return Sighting(known, "dropped", "Its branch was deleted by hand.")
    head = branches.tips.get(base)
    if not (head and _is_in(run, tip, head)):
        return Sighting(tip)
    # A branch that is rebased and merged looks just like one that is reset to its base.
    if known in ("", tip) or _is_in(run, known, head) or _has_commit_of(run.project, run.id, head):
        return _merged(tip, base)
    return Sighting(known)


def _merged(tip: str, ref: str) -> Sighting:
    return Sighting(tip, "merged", f"Its work is in {ref.split('/', 2)[2]} already.")


def _was_merged(run: Run, head: str) -> bool:
    """Of a run whose branch is gone."""
    known = run.seen_tip or run.tip
    if known and resolve(run.project, f"{known}^{{commit}}"):
        return _is_in(run, known, head)
    return _has_commit_of(run.project, run.id, head)


def _is_in(run: Run, tip: str, head: str) -> bool:
    """Whether `tip` has work of the run's, and `head` has all of it."""
    project, began = run.project, run.baseline
    if not began or _tree(project, tip) == began.tree or not holds(project, head, tip):
        return False
    given = run.handover.commit if run.handover else began.commit
    return not (given and holds(project, given, tip))


@functools.lru_cache(_REMEMBERED)
def _tree(project: str, commit: str) -> str:
    return git(project, "rev-parse", "--verify", f"{commit}^{{tree}}")


@functools.lru_cache(_REMEMBERED)
def holds(project: str, head: str, tip: str) -> bool:
    """By a merge, or by a squash or a rebase, after which merging `tip` would change nothing."""
    fork = git(project, "merge-base", head, tip, accept=1)
    if fork in ("", head, tip):
        return fork == tip
    if _merge(project, head, tip) is not None:
        return _merge(project, head, tip) == _tree(project, head)
    # The base may have had it all, and changed the same lines again since.
    paths = sorted(differing(project, fork, tip))
    options = ("--first-parent", f"--max-count={MOST_LOOKED_BACK}", f"{fork}..{head}")
    some = (f":(literal){path}" for path in paths[:100])
    earlier = git(project, "rev-list", *options, "--", *some).split()
    return any(_merge(project, commit, tip) == _tree(project, commit) for commit in earlier)


@functools.lru_cache(_REMEMBERED)
def _merge(project: str, one: str, other: str) -> str | None:
    """The merged tree, or None if they conflict."""
    tree, conflicts = trial_merge(project, one, other)
    return None if conflicts else tree


@functools.lru_cache(_REMEMBERED)
def _has_commit_of(project: str, run_id: str, head: str) -> bool:
    """By the message of a turn's commit, which outlasts a rebase."""
    mark = f"--grep=in nightdesk run {run_id}."
    return bool(git(project, "rev-list", "-1", "--fixed-strings", mark, head, "--"))
