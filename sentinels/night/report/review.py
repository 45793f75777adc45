"""What there is to review: the changes of conversations and of runs. Pure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from daemon.base.backlog import EndedRun
from daemon.base.text import count, visible
from daemon.plugin import Changes
from sentinels.night.report import outcomes
from sentinels.night.report.changes import Worked
from sentinels.night.views import Commit, ConversationChanges, Item, KnownChanges
from sentinels.night.wording import brief, folder, one_line


def worth_telling(worked: Sequence[Worked], runs: Sequence[EndedRun]) -> list[Worked]:
    """Not those that are known to have changed nothing, nor runs of which only git knows."""
    measured_by_git = {run.id for run in runs if run.diffstat}
    return [
        one
        for one in worked
        if (_has_news(one, one.changes) if one.changes else one.who.run not in measured_by_git)
    ]


def _has_news(worked: Worked, changes: Changes) -> bool:
    lacks_turns = changes.first_turn > worked.from_turn
    return any(
        (changes.files, changes.commits, changes.unattributed, changes.left_out, lacks_turns)
    )


def items(
    worked: Sequence[Worked], runs: Sequence[EndedRun], goals: Mapping[str, str]
) -> list[Item]:
    """Runs on their branches, then conversations, then a line for each cause of not knowing."""
    told = {one.who.run for one in worked if one.changes}
    return [
        *(_of_run(run) for run in runs if outcomes.has_work_to_review(run) and run.id not in told),
        *(
            _of_conversation(one, one.changes, goals.get(one.who.run))
            for one in worked
            if one.changes
        ),
        *_unknown([one for one in worked if not one.changes]),
    ]


def view(worked: Worked) -> ConversationChanges:
    who, changes = worked.who, worked.changes
    return ConversationChanges(
        conversation=who.id,
        label=visible(who.label),
        run=who.run or None,
        from_turn=worked.from_turn,
        to_turn=who.turn,
        known=_known(worked, changes) if changes else None,
        why_unknown=visible(worked.why_unknown) or None,
    )


def _known(worked: Worked, changes: Changes) -> KnownChanges:
    turns = _turns(worked, changes)
    options = [f" --turn {turn}" for turn in turns] or [""]
    undo = [f"nightdesk undo {worked.who.id}{option}" for option in reversed(options)]
    return KnownChanges(
        diffstat=changes.diffstat,
        files=len(changes.files),
        insertions=changes.insertions,
        deletions=changes.deletions,
        undone=len(changes.undone),
        unattributed=len(changes.unattributed),
        left_out=len(changes.left_out),
        commits=[
            Commit(id=commit, subject=visible(subject))
            for commits in changes.commits
            for commit, subject in commits.made
        ],
        first_turn=max(changes.first_turn, worked.from_turn),
        see=[f"nightdesk changes {worked.who.id}{option}" for option in options],
        undo=undo if _can_be_undone(changes) else [],
    )


def _turns(worked: Worked, changes: Changes) -> range:
    """Those that a command has to name, or it would reach back before the night as well."""
    if worked.from_turn <= changes.first_turn:
        return range(0)
    return range(worked.from_turn, worked.who.turn + 1)


def _can_be_undone(changes: Changes) -> bool:
    return len(changes.files) > len(changes.undone)


def _of_conversation(worked: Worked, changes: Changes, goal: str | None) -> Item:
    turns = _turns(worked, changes)
    target = worked.who.id
    if turns:
        target += f" --turn {turns[0] if len(turns) == 1 else 'N'}"
    parts = [", ".join(_facts(worked, changes)), f"nightdesk changes {target}"]
    if _can_be_undone(changes):
        parts.append(f"nightdesk undo {target}")
    if len(turns) > 1:
        parts.append(f"N from {turns[-1]} down to {turns[0]}")
    name = worked.who.label + (f" (run {worked.who.run})" if worked.who.run else "")
    run = worked.who.run if goal else None
    title = None if worked.who.run else brief(worked.who.name)
    return Item(name=brief(name), detail=" · ".join(parts), run=run, goal=goal, title=title)


def _facts(worked: Worked, changes: Changes) -> Iterator[str]:
    if changes.files:
        yield outcomes.diffstat(len(changes.files), changes.insertions, changes.deletions)
    if changes.undone:
        yield f"{len(changes.undone):,} undone" if _can_be_undone(changes) else "all undone"
    if made := sum(len(commits.made) for commits in changes.commits):
        yield count(made, "commit")
    elif changes.commits:
        yield "moved HEAD"
    if changes.unattributed:
        yield f"{count(len(changes.unattributed), 'file')} unattributed"
    if changes.left_out:
        yield f"{count(len(changes.left_out), 'change')} that cannot be undone"
    if changes.first_turn > worked.from_turn:
        yield f"not known before turn {changes.first_turn}"


def _unknown(worked: Sequence[Worked]) -> Iterator[Item]:
    by_cause: defaultdict[str, list[str]] = defaultdict(list)
    for one in worked:
        by_cause[one.why_unknown.replace(one.who.name, "it")].append(one.who.name)
    for cause, labels in by_cause.items():
        name = labels[0] if len(labels) == 1 else count(len(labels), "conversation")
        detail = f"changes not known ({cause})"
        yield Item(name=one_line(visible(name)), detail=one_line(visible(detail)))


def _of_run(run: EndedRun) -> Item:
    name = f"{folder(run.project)} {run.branch or f'(loop {run.id})'}"
    detail = " · ".join((outcomes.size(run), *(warning.text for warning in run.warnings)))
    return Item(name=brief(name), detail=brief(detail), run=run.id, goal=run.goal)
