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
    doubts = []
    new = []
    for path in verdict.changes:
        if not within(path, scope.project) or path in scope.scratch:
            continue
        if os.path.lexists(path):
            doubts.append(Stake(path=path))
        else:
            new.append(path)
    return replace(
        verdict,
        doubts=tuple(doubts),
        rules_if_unheld=_rule_for_lone_file(verdict.changes) if doubts else (),
        scratch=(*verdict.scratch, *new),
    )


def _rule_for_lone_file(paths: tuple[str, ...]) -> tuple[str, ...]:
    """With it, one tap answers all the edits that follow."""
    rule = path_rule_for("Write", paths[0]) if len(paths) == 1 else ""
    return (rule,) if rule and mask(rule) == rule else ()
