"""Names the commits that a conversation made, and the way back. It changes no history."""

import shlex
from collections.abc import Sequence

from daemon.base.masking import excerpt
from daemon.checkpoints.archive.repository import Head
from daemon.checkpoints.model import Commits

# How a reflog begins the entries that leave a new commit on the branch.
_MAKING = ("commit", "cherry-pick", "revert", "merge", "pull", "am", "rebase")
_NOT_MAKING = ("(start)", "(finish)", "(abort)", "Fast-forward")
SHORT_ID = 10


def commits_of(repository: str, steps: Sequence[tuple[Head, Head]], *, now: Head) -> Commits | None:
    """`steps` are the conversation's moves of HEAD, each from before to after."""
    first, last = steps[0][0], steps[-1][1]
    made = [commit for before, after in steps for commit in _made(before, after)]
    if not made and (first.branch, first.commit) == (last.branch, last.commit):
        return None
    ends = [after for _, after in steps]
    next_starts = [*(before for before, _ in steps[1:]), now]
    is_alone = all(map(_is_at_same_place, ends, next_starts))
    way_back = _way_back(repository, first, last, is_alone=is_alone)
    if any(_has_pulled(before, after) for before, after in steps):
        way_back = f"It has pulled or merged, and an undo takes those files back too. {way_back}"
    return Commits(
        repository=repository,
        branch=last.branch,
        made=tuple(made),
        way_back=way_back,
    )


def _is_at_same_place(one: Head, other: Head) -> bool:
    return (one.branch, one.commit) == (other.branch, other.commit)


def _has_pulled(before: Head, after: Head) -> bool:
    return any(
        move[2].startswith(("pull", "merge")) for move in after.moves if move not in before.moves
    )


def _made(before: Head, after: Head) -> list[tuple[str, str]]:
    if not after.moves:  # the repository keeps no reflog
        has_moved = after.commit and after.commit != before.commit and after.branch == before.branch
        return [(after.commit, "")] if has_moved else []
    found = []
    for move in reversed(after.moves):
        commit, _, cause = move
        action, _, subject = cause.partition(": ")
        is_making = action.startswith(_MAKING) and not any(
            mark in action or mark == subject for mark in _NOT_MAKING
        )
        if is_making and move not in before.moves:
            found.append((commit, excerpt(subject, 120)))
    return found


def _way_back(repository: str, first: Head, last: Head, *, is_alone: bool) -> str:
    """It is meant for after an undo, and so leaves the files as they are."""
    git = f"git -C {shlex.quote(repository)}" if repository else "git"
    start = first.commit[:SHORT_ID]
    if not is_alone:
        return "HEAD was also moved at other times. After an undo, commit the restored files."
    if not first.commit:
        return "The repository had no commit before. After an undo, commit the restored files."
    if _is_at_same_place(first, last):
        return "HEAD is back where it was, so they are on another branch or on none."
    if first.branch == last.branch:
        return (
            f"After an undo, `{git} reset {start}` puts the branch back and keeps the files. "
            "If it has been pushed, commit the restored files instead."
        )
    if first.branch:
        head = f"{git} symbolic-ref HEAD {shlex.quote(f'refs/heads/{first.branch}')}"
    else:
        head = f"{git} update-ref --no-deref HEAD {start}"
    return (
        f"After an undo, `{head} && {git} reset {start}` returns to "
        f"{first.branch or 'where HEAD was'} and keeps the files."
    )
