"""Finds a `git stash pop` that may use up an entry which the conversation did not make.

The stash is a stack that everyone in a repository shares, and `git stash` pushes nothing when it
finds no change. So a pop is safe only as far down as the conversation's own entries reach: those of
its earlier calls, and one that this line is sure to push first.
"""

import subprocess

from daemon.execution.git import git_bytes
from daemon.policy import work
from daemon.policy.concerns import Concerns
from daemon.policy.scope import Scope
from daemon.policy.stash_list import StashList, stash_around
from daemon.policy.stash_uses import Pop, Takes

GIT_PATIENCE = 3.0


def unknown_owner(title: str) -> str:
    return f"`{title}` may remove a stash entry, and it cannot be told whose"


def weigh(scope: Scope, concerns: Concerns) -> None:
    """No card offers a rule for this, since the same words pop another entry next time."""
    if concerns.stash.pops:
        weighing = _Weighing(scope, concerns)
        if reason := next(filter(None, map(weighing.objection, concerns.stash.pops)), ""):
            concerns.add("risky", reason)


class _Weighing:
    def __init__(self, scope: Scope, concerns: Concerns) -> None:
        self._own = frozenset(scope.stashes)
        self._uses = concerns.stash
        self._work = concerns.work
        self._lists: dict[str, StashList | None] = {}
        self._finds: dict[tuple[str, Takes], bool] = {}

    def objection(self, pop: Pop) -> str:
        stash = self._list(pop.folder)
        if pop.folder is None or (stash and stash.entries is None):
            return unknown_owner(pop.title)
        if stash is None or not stash.entries:
            return ""
        self._work.spend(len(stash.entries) + len(self._uses.pops) + len(self._uses.pushes))
        others = [at for at, (commit, _) in enumerate(stash.entries) if commit not in self._own]
        if not others or self._stays_clear(pop, stash, others):
            return ""
        return f"`{pop.title}` may remove a stash entry that this conversation did not make"

    def _stays_clear(self, pop: Pop, stash: StashList, others: list[int]) -> bool:
        """`others` are the places that other people's entries have before the line runs."""
        if pop.index is None or pop.spot.repeats:
            return False
        command = pop.spot.command
        earlier = {each.spot.command for each in self._uses.pops if each.spot.command < command}
        if not earlier and all(push.spot.command > command for push in self._uses.pushes):
            return pop.index not in others
        deepest = pop.index + len(earlier)
        return deepest < others[0] or (deepest == others[0] and self._follows_a_push(pop, stash))

    def _follows_a_push(self, pop: Pop, stash: StashList) -> bool:
        """Only the line's first push can be sure, as it alone meets the files as they are now."""
        if not self._uses.pushes:
            return False
        push = self._uses.pushes[0]
        spot = push.spot
        if not (push.takes and spot.is_untouched and spot.surely_precedes(pop.spot)):
            return False
        folders = (each.folder for each in self._uses.pushes if each.spot.command == spot.command)
        if any(self._list(folder) != stash for folder in folders):
            return False
        key = stash.checkout, push.takes
        if key not in self._finds:
            self._work.spend(work.GIT)
            self._finds[key] = _finds_changes(*key)
        return self._finds[key]

    def _list(self, folder: str | None) -> StashList | None:
        if folder is None:
            return None
        if folder not in self._lists:
            self._work.spend(4 * work.PATH)
            self._lists[folder] = stash_around(folder)
        return self._lists[folder]


def _finds_changes(checkout: str, takes: Takes) -> bool:
    """Whether a push there would make an entry. False in doubt."""
    untracked = f"--untracked-files={'all' if takes == 'all' else 'no'}"
    options = (
        "--porcelain",
        "--branch",
        "--no-ahead-behind",
        "--no-renames",
        "--ignore-submodules",
    )
    try:
        branch, *lines = _ask(checkout, "status", "-z", untracked, *options)
        states = {line[3:]: line[:2].decode() for line in lines}
        # Git refuses to stash before the first commit, in a conflict, and after `git add -N`.
        is_refused = any("U" in state or state in (" A", "AA", "DD") for state in states.values())
        if is_refused or branch.startswith(b"## No commits yet"):
            return False
        if any(state[0] not in " ?" for state in states.values()):
            return True
        files = [path for path in states if not path.endswith(b"/")]  # not nested repositories
        if takes == "staged" or not files:
            return False
        # nightdesk's git runs no filter, so a file that has one may only seem to be changed.
        filters = _ask(checkout, "check-attr", "-z", "--stdin", "filter", stdin=b"\0".join(files))
    except (OSError, ValueError, subprocess.SubprocessError):
        return False
    return b"unspecified" in filters[2::3]


def _ask(checkout: str, *arguments: str, stdin: bytes = b"") -> list[bytes]:
    done = git_bytes(checkout, *arguments, stdin=stdin, timeout=GIT_PATIENCE)
    done.check_returncode()
    return done.stdout.split(b"\0")[:-1]
