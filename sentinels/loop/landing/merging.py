"""Merges a run into its base: propose a commit, check it, and move the base there."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from daemon.base import plain
from daemon.base.tasks import despite_cancellation
from daemon.execution.cell import remove_tree
from daemon.plugin import Refusal
from sentinels.loop import branch
from sentinels.loop.checkout import current_branch, resolve
from sentinels.loop.keeping import rules
from sentinels.loop.landing import trial
from sentinels.loop.landing.base_checkout import moving
from sentinels.loop.landing.base_checkout.indexes import is_submodule
from sentinels.loop.landing.base_checkout.survey import Survey
from sentinels.loop.landing.model import Attempt, Outcome
from sentinels.loop.landing.proposal import Proposal, propose
from sentinels.loop.model import Run

T = TypeVar("T")

CHECK_FAILED = "CHECK_FAILED"
STOPPED_BY = "stopped by"  # in the landing's progress
MOST_TRIES = 5
SHOWN_OUTPUT = 1500


async def merge(attempt: Attempt) -> Outcome:
    if not (attempt.run.base or attempt.run.base_commit):
        attempt = replace(attempt, run=await _with_base(attempt))
    run = attempt.run
    folder = attempt.context.home.workspace.resolve() / "merges" / run.id
    try:
        await _whole(lambda: moving.settle(folder))
        commit, ref = attempt.progress.get("commit", ""), f"refs/heads/{run.base}"
        if await _whole(lambda: bool(commit) and branch.contains(run.project, ref, commit)):
            return _outcome(attempt.progress["note"])
        if by := attempt.progress.get(STOPPED_BY):
            raise Refusal(
                f"The merge was stopped {plain.how(by)}. Nothing has changed.", code="STOPPED"
            )
        for _ in range(MOST_TRIES):
            await _whole(lambda: _make_anew(folder))
            try:
                return await _try(attempt, folder)
            except moving.Overtaken:
                continue
        why = f"{run.base} or the run's branch changed during each of {MOST_TRIES} tries."
        raise Refusal(f"{why} Nothing is merged.", code="BUSY")
    finally:
        await _whole(lambda: _clear(folder))


async def _with_base(attempt: Attempt) -> Run:
    """A run that was stored with no base goes where `git merge` would put it."""
    run = attempt.run
    base = await asyncio.to_thread(current_branch, run.project)
    if not base or base.startswith("nightdesk/"):
        return run
    return attempt.records.change(run.id, base=base)


async def _try(attempt: Attempt, folder: Path) -> Outcome:
    run = attempt.run
    earlier = list(attempt.records.chain_before(run))
    proposal = await _whole(lambda: propose(run, earlier))
    move = proposal.move
    if move.new == move.old:
        return _outcome(f"{run.base} has all of it already.")
    found = await _whole(lambda: moving.rehearse(move, folder))  # before the wait for the check
    if run.order.check:
        await _check(attempt, proposal, folder)
        await _whole(lambda: _expect_same_tips(run, proposal))
    note = " ".join(_sentences(run, proposal, found, folder))
    attempt.note(commit=move.new, note=note)
    await _whole(lambda: moving.carry_out(move, folder, f"merge {run.branch}: by nightdesk"))
    return _outcome(note)


async def _check(attempt: Attempt, proposal: Proposal, folder: Path) -> None:
    run = attempt.run
    if not (failure := await trial.failure(attempt.context, run, proposal.move.new, folder)):
        return
    await _whole(lambda: _expect_same_tips(run, proposal))
    step, ran = failure
    how = "runs out of time" if ran.status is None else f"exits {ran.status}"
    said = f"With run {run.id} merged into {run.base}, the {step} {how}."
    attempt.records.change(run.id, failed_on_base=f"{said}\n{ran.output}".strip())
    mend = f"Nothing has changed. To have the agent mend it: nightdesk loop resolve {run.id}"
    raise Refusal(f"{said} {mend}\n{ran.output[-SHOWN_OUTPUT:]}".strip(), code=CHECK_FAILED)


def _expect_same_tips(run: Run, proposal: Proposal) -> None:
    tips = [resolve(run.project, f"refs/heads/{name}") for name in (run.base, run.branch)]
    if tips != [proposal.move.old, proposal.tip]:
        raise moving.Overtaken


def _sentences(run: Run, proposal: Proposal, found: Survey | None, folder: Path) -> Iterator[str]:
    checked = "The check passed on the result." if run.order.check else "The run has no check."
    yield f"Merged into {run.base} as {proposal.move.new[:10]}. {checked}"
    yield from proposal.remarks
    if not found:
        if proposal.move.snapshots:
            yield (
                f"{run.base} now has the uncommitted work that you handed over, and your checkout "
                "still has it too. Stash that before you switch there."
            )
        return
    if moved := [path for path, entry in found.entries.items() if is_submodule(entry)]:
        yield f"Run `git submodule update` for {rules.named(moved)}."
    if found.unsaved:
        kept = moving.staged_ref(folder)
        yield f"What you had staged of {rules.named(found.unsaved)} is kept for a week as {kept}."


def _outcome(note: str) -> Outcome:
    return Outcome("merged", note, {"failed_on_base": "", "merging": ""})


def _make_anew(folder: Path) -> None:
    remove_tree(folder)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir()


def _clear(folder: Path) -> None:
    if not moving.is_unsettled(folder):
        remove_tree(folder)


async def _whole(step: Callable[[], T]) -> T:
    """Off the event loop, and to its end even if the plug-in is unloaded meanwhile."""
    return await despite_cancellation(asyncio.to_thread(step))
