"""An undo from start to end: which changes, the plan for them, and the report."""

from dataclasses import replace

from daemon.base.calls import within
from daemon.base.errors import NotFound, Refusal
from daemon.base.text import fingerprint
from daemon.checkpoints.archive.attribution import WHY_UNATTRIBUTED, Run, runs
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    Change,
    folders_above,
    has_content,
    how,
    is_folder,
    is_left_out,
)
from daemon.checkpoints.archive.plan import Plan, Planner
from daemon.checkpoints.archive.restore import Restorer
from daemon.checkpoints.archive.summary import (
    commits,
    file_changes,
    left_out_changes,
    sort_history,
)
from daemon.checkpoints.archive.terms import BackTo, Place, Whose
from daemon.checkpoints.archive.unseen import unseen_changes
from daemon.checkpoints.model import FileChange, Undone

WHY_IN_PART = "It goes back to someone else's version, which builds on the agent's earlier change"


def revert(
    place: Place, archive: Archive, what: Whose | BackTo, *, dry_run: bool, expected: str
) -> Undone:
    """With `expected`, it is carried out only if its plan still has that fingerprint."""
    if isinstance(what, Whose):
        plan, report = _plan_for_conversation(place, archive, what)
    elif what.redo:
        plan, report = _plan_for_redo(place, archive, what.moment)
    else:
        plan, report = _plan_for_moment(place, archive, what)
    mark = fingerprint([(path, step[:2]) for path, step in sorted(plan.steps.items())])
    if expected and mark != expected:
        raise Refusal(
            "The files have changed since that was shown, and nothing was undone. Look again.",
            code="OUTDATED",
        )
    if not dry_run:
        Restorer(place, archive, plan).run()
    files, folders = [], []
    for path, (present, target, *_) in sorted(plan.steps.items()):
        if has_content(present) or has_content(target):
            files.append(
                FileChange(path, how(was=has_content(present), is_now=has_content(target)))
            )
        else:
            folders.append(FileChange(path, how(was=is_folder(present), is_now=is_folder(target))))
    return replace(
        report,
        restored=tuple(files),
        folders=tuple(folders),
        conflicts=tuple(sorted(plan.conflicts.items())),
        in_part=tuple(
            replace(file, why=WHY_IN_PART) for file in files if file.path in plan.in_part
        ),
        left_out=tuple(file for file in report.left_out if file.path not in plan.conflicts),
        plan=mark,
    )


def _plan_for_conversation(place: Place, archive: Archive, whose: Whose) -> tuple[Plan, Undone]:
    found = sort_history(place.checkout, archive, whose)
    own = found.still_in_effect(found.own)
    contested = {file.path for file in file_changes(found.still_in_effect(found.contested))}
    planner = Planner(place, archive, found.history)
    for path in contested:
        planner.plan.give_up(path, WHY_UNATTRIBUTED["contested"])
    for path, changes in own.items():
        if path not in contested and not _may_be_a_mount_point(path, archive, whose):
            moments = tuple(change.moment for change in changes)
            planner.take_back(path, runs(changes), reverts=moments)
    plan = planner.finish()
    unseen = unseen_changes(place.checkout, archive, whose, own)
    return plan, Undone(
        checkout=place.checkout,
        unattributed=found.unattributed(),
        left_out=left_out_changes(own, plan.steps) + unseen,
        commits=commits(place.checkout, archive, found),
    )


def _may_be_a_mount_point(path: str, archive: Archive, whose: Whose) -> bool:
    """A sandbox guards names such as `.codex` by mounting over empty folders, while a command runs.

    Removing one from outside would lift its mount.
    """
    if not path.startswith(".") or "/" in path or not is_folder(archive.entry(path)):
        return False
    return not archive.in_folder(path) and any(span.lingers for span in whose.spans)


def _plan_for_redo(place: Place, archive: Archive, moment: int) -> tuple[Plan, Undone]:
    """An undo is followed by a scan, so its work is the first change of each path."""
    history = archive.history(moment)
    planner = Planner(place, archive, history)
    for path, (first, *_) in sorted(history.items()):
        if first.is_undo and first.since == moment:
            planner.take_back(path, [Run(first, first)], reverts=(first.moment,))
    return planner.finish(), Undone(checkout=place.checkout)


def _plan_for_moment(place: Place, archive: Archive, back: BackTo) -> tuple[Plan, Undone]:
    history = archive.history(back.moment)
    for path in back.paths:
        _check_is_held(archive, history, path)
    chosen = {
        path: [changes[0]._replace(new=changes[-1].new)]
        for path, changes in sorted(history.items())
        if not back.paths or any(within(path, given) for given in back.paths)
    }
    planner = Planner(place, archive, history)
    for path, (change,) in chosen.items():
        planner.take_back(path, [Run(change, change)], back_to=back.moment)
    plan = planner.finish()
    return plan, Undone(checkout=place.checkout, left_out=left_out_changes(chosen, plan.steps))


def _check_is_held(archive: Archive, history: dict[str, list[Change]], path: str) -> None:
    """A path that the owner names, and of which the checkpoint can say nothing, is a mistake."""
    for outer in (path, *folders_above(path)):
        then = history[outer][0].old if outer in history else archive.entry(outer)
        if then and is_left_out(then):
            raise Refusal(f"that checkpoint does not hold {path}: it was {LEFT_OUT[then.kind]}")
    if path not in history and archive.entry(path) is None:
        raise NotFound(f"{path} is neither in that checkpoint nor in the checkout")
