"""Reads a repository's stash from its files, which is quick enough for the event loop."""

import os
from dataclasses import dataclass

LONGEST_LOG = 256 * 1024


@dataclass(frozen=True, kw_only=True)
class StashList:
    """The stash as one checkout sees it. All worktrees of a repository share the entries."""

    checkout: str
    store: str  # the git directory that has the entries
    branch: str  # as an entry that is made here would name it
    entries: tuple[tuple[str, str], ...] | None  # commit and message, newest first. None: unknown


def stash_around(folder: str) -> StashList | None:
    """None outside a repository."""
    checkout = os.path.realpath(folder)
    while not os.path.lexists(f"{checkout}/.git"):
        if checkout == "/":
            return None
        checkout = os.path.dirname(checkout)
    own = os.path.join(checkout, ".git")
    try:
        if not os.path.isdir(own):
            own = os.path.join(checkout, _text(own).removeprefix("gitdir:").strip())
        store = os.path.realpath(os.path.join(own, _text(f"{own}/commondir").strip()))
        branch = _text(f"{own}/HEAD").strip().partition("refs/heads/")[2] or "(no branch)"
        return StashList(checkout=checkout, store=store, branch=branch, entries=_entries(store))
    except (OSError, ValueError):
        return StashList(checkout=checkout, store=checkout, branch="", entries=None)


def _entries(store: str) -> tuple[tuple[str, str], ...] | None:
    if os.path.lexists(f"{store}/reftable"):
        return None
    entries = []
    for line in filter(None, _text(f"{store}/logs/refs/stash").split("\n")):
        facts, _, message = line.partition("\t")
        _, commit, _ = facts.split(" ", 2)
        entries.append((commit, message))
    return tuple(reversed(entries))


def _text(path: str) -> str:
    """Empty if there is no such file. Raises OSError or ValueError."""
    try:
        opened = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        return ""
    try:
        content = os.read(opened, LONGEST_LOG)
    finally:
        os.close(opened)
    if len(content) == LONGEST_LOG:
        raise ValueError("too long")
    return os.fsdecode(content)
