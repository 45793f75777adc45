"""Reads a repository's stash from its files, which is quick enough for the event loop."""

import os
from dataclasses import dataclass

from daemon.base.git_files import branch_in, checkout_around, git_directory, text_of


@dataclass(frozen=True, kw_only=True)
class StashList:
    """The stash as one checkout sees it. All worktrees of a repository share the entries."""

    checkout: str
    store: str  # the git directory that has the entries
    branch: str  # as an entry that is made here would name it
    entries: tuple[tuple[str, str], ...] | None  # commit and message, newest first. None: unknown


def stash_around(folder: str) -> StashList | None:
    """None outside a repository."""
    checkout = checkout_around(folder)
    if checkout is None:
        return None
    try:
        own = git_directory(checkout)
        store = os.path.realpath(os.path.join(own, text_of(f"{own}/commondir").strip()))
        branch = branch_in(own) or "(no branch)"
        return StashList(checkout=checkout, store=store, branch=branch, entries=_entries(store))
    except (OSError, ValueError):
        return StashList(checkout=checkout, store=checkout, branch="", entries=None)


def _entries(store: str) -> tuple[tuple[str, str], ...] | None:
    if os.path.lexists(f"{store}/reftable"):
        return None
    entries = []
    for line in filter(None, text_of(f"{store}/logs/refs/stash").split("\n")):
        facts, _, message = line.partition("\t")
        _, commit, _ = facts.split(" ", 2)
        entries.append((commit, message))
    return tuple(reversed(entries))
