"""The notices that show changes, the plan of an undo, and its result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from daemon.base.text import count, shorten
from daemon.checkpoints.messages.errand import Action, Scope
from daemon.checkpoints.model import Changes, Commits, FileChange, How, Undone, on_one_line
from daemon.conversations.model import Conversation
from daemon.notices.model import Button, Notice

MOST_FILES = 40  # of one list
MOST_COMMITS = 10
MOST_REMOVED = 10
MOST_NAMED = 3  # within a line
LONGEST_NAME = 200

# What takes something away comes first, so that a list which is cut still shows it.
_TO_DO: dict[How, str] = {"deleted": "remove", "modified": "change back", "added": "bring back"}
_DONE: dict[How, str] = {"deleted": "removed", "modified": "changed back", "added": "brought back"}


def summary(changes: Changes) -> str:
    """The diffstat, and in brief what it does not count."""
    is_all = not (changes.unattributed or changes.left_out)
    lines = [changes.diffstat if changes.files or is_all else "no changes that can be undone"]
    if changes.undone:
        lines.append(f"Already undone: {count(len(changes.undone), 'file')}.")
    if changes.unattributed:
        files = count(len(changes.unattributed), "file")
        lines.append(f"Changed meanwhile, perhaps by someone else: {files}.")
    if changes.left_out:
        names = [name(file.path) for file in changes.left_out[:MOST_NAMED]]
        names = _cut(names, len(changes.left_out))
        lines.append(f"Changed, but in no checkpoint: {', '.join(names)}.")
    lines += [f"It {_did_to_history(commits)}." for commits in changes.commits]
    return "\n".join(lines)


def offers(scope: Scope, changes: Changes | None) -> tuple[Button, ...]:
    """Diff and Undo, as far as there is anything to show. None stands for changes not yet known."""
    diff, undo = scope.button("Diff", "diff"), scope.button("Undo", "undo")
    if changes is None or changes.files or changes.unattributed:
        return diff, undo
    return (diff,) if changes.left_out or changes.commits else ()


def _stop_button(who: Conversation) -> Button:
    return Button("Stop", "stop", who.id, plugin="desk", stands_alone=True)


def changes_listed(who: Conversation, scope: Scope, changes: Changes) -> Notice:
    undone = set(changes.undone)
    files = [
        f"{file.change} {name(file.path)}{' (undone)' if file.path in undone else ''}"
        for file in changes.files[:MOST_FILES]
    ]
    return Notice(
        title=f"Changes of {_whose(who, scope)}",
        text=summary(changes),
        block=_paragraphs(_cut(files, len(changes.files)), *_caveats(changes)),
        buttons=(offers(scope, changes), _other_turns(who, scope, "changes")),
    )


def diff(who: Conversation, scope: Scope, changes: Changes) -> Notice:
    """What stands above the diff itself."""
    return Notice(
        title=f"Diff of {_whose(who, scope)}",
        text=_paragraphs([summary(changes).partition("\n")[0]], *_caveats(changes)),
    )


def plan(who: Conversation, scope: Scope, undone: Undone) -> Notice:
    """What an undo would do, with the button that does just that."""
    buttons = []
    if undone.changes_nothing:
        title = f"Nothing to undo in {_whose(who, scope)}"
        if undone.conflicts:
            title = f"Nothing can be undone in {_whose(who, scope)}"
        text = ""
    else:
        title = f"Undo {_whose(who, scope)}?"
        text = f"This would {_totals(undone, _TO_DO)}. Nothing has been changed yet."
        buttons.append(replace(scope, plan=undone.plan).button("Confirm undo", "confirm"))
        if scope.unattributed:
            text += " That includes changes which may be someone else's."
    if undone.unattributed and not scope.unattributed:
        buttons.append(replace(scope, unattributed=True).button("Include unattributed", "undo"))
    return Notice(
        title=title,
        text=text,
        block=_steps_and_caveats(undone, _TO_DO),
        buttons=(tuple(buttons), _other_turns(who, scope, "undo")),
    )


def result(who: Conversation, scope: Scope, undone: Undone) -> Notice:
    way_back = Scope(conversation=who.id, redo=undone.checkpoint or "")
    text = f"It {_totals(undone, _DONE)}."
    if undone.conflicts:
        text += f" It left {count(len(undone.conflicts), 'file')} unchanged."
    outcome = "Partly undone" if undone.conflicts or undone.in_part else "Undone"
    return Notice(
        title=f"{outcome}: {_whose(who, scope)}",
        text=text,
        block=_steps_and_caveats(undone, _DONE),
        footer=f"The state just before this is checkpoint {undone.checkpoint}.",
        buttons=((way_back.button("Undo the undo", "undo"),),),
    )


def outdated(who: Conversation, scope: Scope) -> Notice:
    return Notice(
        title=f"Outdated: the plan to undo {_whose(who, scope)}",
        text="The files have changed since it was shown. The new plan follows.",
    )


def busy(who: Conversation, scope: Scope) -> Notice:
    """An undo of an undo waits for every agent in the checkout, and not for one alone."""
    agent = "An agent in that checkout" if scope.redo else who.name
    again = replace(scope, plan="").button("Try again", "undo")
    return Notice(
        title=f"{agent} is in the middle of a call",
        text="Nothing was undone. Try again when the call has ended.",
        footer="If you interrupted it at its terminal, send it a prompt first, "
        "or use `nightdesk undo --force`.",
        buttons=((again,) if scope.redo else (again, _stop_button(who)),),
    )


def removal(
    who: Conversation,
    scope: Scope,
    *,
    paths: Sequence[str],
    lost: int,
    files_before: int,
    unattributed: int,
) -> Notice:
    share = f"{lost:,} of {count(max(files_before, lost), 'file')}"
    title = f"{who.name} has removed {share}"
    text = f"That was in turn {scope.turn}. Undo shows its plan first."
    if unattributed:
        title = f"{share} were removed while {who.name} worked"
        text += f" Of these, {unattributed:,} may be another agent's doing."
    buttons = scope.button("Undo", "undo"), scope.button("Diff", "diff"), _stop_button(who)
    return Notice(
        title=title,
        text=text,
        block=_paragraphs(_cut([name(path) for path in paths[:MOST_REMOVED]], len(paths))),
        priority="important",
        buttons=(buttons,),
        conversation=who.id,
    )


def name(path: str) -> str:
    return shorten(on_one_line(path), LONGEST_NAME)


def _whose(who: Conversation, scope: Scope) -> str:
    if scope.redo:
        return f"the undo in {who.name}"
    return f"turn {scope.turn} of {who.name}" if scope.turn else f"all turns of {who.name}"


def _other_turns(who: Conversation, scope: Scope, action: Action) -> tuple[Button, ...]:
    if scope.turn is None or who.turn < 2:
        return ()
    everything = Scope(conversation=who.id).button("All turns", action)
    before = Scope(conversation=who.id, turn=scope.turn - 1)
    return (
        (before.button(f"Turn {before.turn}", action), everything) if before.turn else (everything,)
    )


def _totals(undone: Undone, verbs: dict[How, str]) -> str:
    noun, steps = ("file", undone.restored) if undone.restored else ("folder", undone.folders)
    numbers = Counter(step.change for step in steps)
    return ", ".join(f"{verbs[how]} {count(numbers[how], noun)}" for how in verbs if numbers[how])


def _steps_and_caveats(undone: Undone, verbs: dict[How, str]) -> str:
    steps = [*undone.restored, *(FileChange(f"{one.path}/", one.change) for one in undone.folders)]
    steps = [step for how in verbs for step in steps if step.change == how]
    lines = [f"{verbs[step.change]} {name(step.path)}" for step in steps[:MOST_FILES]]
    conflicts = [FileChange(path, "modified", why) for path, why in undone.conflicts]
    in_conflict = {file.path for file in conflicts}
    unattributed = tuple(file for file in undone.unattributed if file.path not in in_conflict)
    return _paragraphs(
        _cut(lines, len(steps)),
        _explained("Conflicts, left unchanged:", conflicts),
        _explained("Taken back only in part:", undone.in_part),
        *_caveats(replace(undone, unattributed=unattributed)),
    )


def _caveats(found: Changes | Undone) -> Iterator[list[str]]:
    if found.first_turn > 1:
        yield [f"This begins at turn {found.first_turn}: earlier turns have no checkpoints."]
    yield _explained("Unattributed, so an undo leaves them:", found.unattributed)
    yield _explained("In no checkpoint, so they cannot be taken back:", found.left_out)
    for commits in found.commits[:MOST_COMMITS]:
        made = [f"{commit[:10]} {subject}" for commit, subject in commits.made[:MOST_COMMITS]]
        yield [
            f"It {_did_to_history(commits)}. An undo leaves history as it is.",
            *_cut(made, len(commits.made)),
            commits.way_back,
        ]


def _did_to_history(commits: Commits) -> str:
    did = f"made {count(len(commits.made), 'commit')}" if commits.made else "moved HEAD"
    return f"{did} in {name(commits.repository)}" if commits.repository else did


def _explained(heading: str, files: Sequence[FileChange]) -> list[str]:
    lines = [f"{name(file.path)}: {file.why}." for file in files[:MOST_FILES]]
    return [heading, *_cut(lines, len(files))] if files else []


def _cut(lines: list[str], total: int) -> list[str]:
    return [*lines, f"… and {total - len(lines):,} more"] if total > len(lines) else lines


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
