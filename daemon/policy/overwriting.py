"""Finds what a call may overwrite although a profile allows it with no checkpoint.

An agent's tool that edits a file is everyday work, and so are a change of branch and unstaging. But
each can wipe out something of which there is then no copy anywhere: a file that git ignores, or a
version that was only staged.
"""

import os
from dataclasses import replace

from daemon.base.calls import Call, within
from daemon.base.masking import mask
from daemon.policy.changes import Changes
from daemon.policy.model import Stake, Verdict
from daemon.policy.offers import path_rule_for
from daemon.policy.scope import Scope


def with_doubts(verdict: Verdict, call: Call, scope: Scope, changes: Changes) -> Verdict:
    if scope.remote or not (call.kind == "write" or changes.by_git):
        return verdict
    if verdict.if_held:
        return replace(verdict, if_held=with_doubts(verdict.if_held, call, scope, changes))
    if verdict.harmless:  # a rule of the owner's allows it
        return verdict
    if call.kind != "write":
        return replace(verdict, doubts=tuple(changes.by_git))
    made = dict(scope.made)
    doubts = tuple(
        Stake(path=path)
        for path in verdict.changes
        if within(path, scope.project)
        and os.path.lexists(path)
        and made.get(path) != stamp_of(path)
    )
    rules = _rule_for_lone_file(verdict.changes) if doubts else ()
    return replace(verdict, doubts=doubts, rules_if_unheld=rules)


def stamp_of(path: str) -> str:
    """Differs once the file has been written or replaced. Empty if none can be seen."""
    try:
        found = os.lstat(path)
    except OSError:
        return ""
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"


def _rule_for_lone_file(paths: tuple[str, ...]) -> tuple[str, ...]:
    """With it, one tap answers all the edits that follow."""
    rule = path_rule_for("Write", paths[0]) if len(paths) == 1 else ""
    return (rule,) if rule and mask(rule) == rule else ()
