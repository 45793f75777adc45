"""What a run has changed: by its checkpoints in the owner's checkout, and else by git."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from daemon.base.text import fingerprint
from daemon.execution.git import NO_CHANGES, changes_between
from daemon.plugin import Changes, Context, Refusal
from sentinels.loop import branch, checkout
from sentinels.loop.keeping import byproducts, rules, submodules
from sentinels.loop.model import Run
from sentinels.loop.outward.reports import pushed_to
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


@dataclass(frozen=True, kw_only=True)
class RunChanges:
    diffstat: str = ""
    diff: str = ""
    undoable: tuple[str, ...] = ()  # the conversations whose checkpoints show changes, newest first
    remarks: tuple[str, ...] = ()  # on the branch of a run that is ending


async def changes_of(context: Context[Settings], records: Records, run: Run) -> RunChanges:
    """Raises Refusal or OSError where git fails.

    Git sees neither what was untracked at the start, nor who has made a change.
    """
    if run.closing == "discard":
        return RunChanges(diffstat=NO_CHANGES)
    if run.branch:
        heirs = [one.branch for one in _coming_after(records, run) if one.branch]
        remote = pushed_to(context, run.id)
        return await asyncio.to_thread(_on_branch, run, run.branch, remote, heirs)
    found = await _by_conversation(context, run)
    known = [changes for changes in found.values() if changes]
    undoable = tuple(
        conversation
        for conversation, changes in reversed(found.items())
        if changes and (changes.files or changes.unattributed)
    )
    is_whole = len(known) == len(found) and all(changes.first_turn == 1 for changes in known)
    if is_whole and any(changes.files for changes in known):
        diff = "".join(changes.diff for changes in known)
        return RunChanges(diffstat=_diffstat(known), diff=diff, undoable=undoable)
    if not run.baseline:
        return RunChanges(undoable=undoable)
    by_git = await asyncio.to_thread(checkout.changes, run.baseline)
    return RunChanges(diffstat=by_git.diffstat, diff=by_git.diff, undoable=undoable)


async def current_changes(context: Context[Settings], records: Records, run: Run) -> RunChanges:
    """As they are now while it works, and otherwise as they were stored. Raises as `changes_of`."""
    if run.status in ("queued", "ended") or run.phase == "prepare":
        return RunChanges(diffstat=run.diffstat, diff=records.diff(run.id))
    return await changes_of(context, records, run)


def snapshot(run: Run) -> str:
    """A value that differs after a turn that changed something, once that is committed. It blocks.

    For a worktree that is the branch, which also shows a confined run's own commits.
    """
    if not (run.branch and run.baseline) or run.uncommitted:
        return checkout.snapshot(run.workdir, run.baseline)
    agents = [text for text in run.left_out if rules.BY_CHECK not in text]
    return fingerprint(run.tip or run.baseline.commit, agents)


def _coming_after(records: Records, run: Run) -> list[Run]:
    """Those whose branches have its commits, which only a run that was continued can meet."""
    others = [*records.open(), *records.unfinished()] if run.turns_before else []
    found = [run]
    for earlier in found:
        found.extend(one for one in others if one.order.after == earlier.id)
    return found[1:]


def _on_branch(run: Run, name: str, remote_branches: set[str], heirs: Sequence[str]) -> RunChanges:
    base = run.baseline
    if not base:
        return RunChanges()
    if not run.ending or run.uncommitted:
        if run.merging:  # its files have the base's changes already, and its commits do not
            base = replace(base, commit="")
        found = checkout.worktree_changes(base, byproducts.new_files(base.root))
        return RunChanges(diffstat=found.diffstat, diff=found.diff)
    if run.merging and not branch.contains(base.root, f"refs/heads/{name}", run.merging):
        return _unresolved(run, name)
    found = checkout.branch_changes(base, name)
    remarks = (*branch.remarks(base, name, remote_branches, heirs), *submodules.remarks(base.root))
    return RunChanges(diffstat=found.diffstat, diff=found.diff, remarks=remarks)


def _unresolved(run: Run, name: str) -> RunChanges:
    """Its branch has those of the base's changes that do not conflict, and they are not its own."""
    tree, conflicts = branch.trial_merge(run.project, run.merging, f"refs/heads/{name}")
    found = changes_between(run.project, run.merging, tree, timeout=checkout.PATIENCE)
    still = f"It still conflicts with {run.base} in {rules.named(conflicts)}."
    return RunChanges(
        diffstat=found.diffstat, diff=found.diff, remarks=(still,) if conflicts else ()
    )


async def _by_conversation(context: Context[Settings], run: Run) -> dict[str, Changes | None]:
    """Oldest first, with None where they are not known."""
    found: dict[str, Changes | None] = dict.fromkeys(run.conversations)
    for conversation in found:
        with contextlib.suppress(Refusal):
            who = context.conversations.get(conversation)
            found[conversation] = await context.checkpoints.changes(who, with_diff=True)
    return found


def _diffstat(known: Sequence[Changes]) -> str:
    """In git's words, as a run's is wherever it comes from."""
    files = len({file.path for changes in known for file in changes.files})
    parts = [f"{files} file{_plural(files)} changed"]
    if insertions := sum(changes.insertions for changes in known):
        parts.append(f"{insertions} insertion{_plural(insertions)}(+)")
    if deletions := sum(changes.deletions for changes in known):
        parts.append(f"{deletions} deletion{_plural(deletions)}(-)")
    return ", ".join(parts)


def _plural(number: int) -> str:
    return "" if number == 1 else "s"
