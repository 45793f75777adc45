"""Finds what a call may overwrite although a profile allows it with no checkpoint.

An agent's tool that writes a whole file is everyday work, and so is a change of branch. But either
can wipe out a file that git ignores, of which there is then no copy anywhere.
"""

import os
from dataclasses import replace

from daemon.base.calls import Call, within
from daemon.policy.changes import Changes
from daemon.policy.model import Stake, Verdict
from daemon.policy.scope import Scope


def with_doubts(verdict: Verdict, call: Call, scope: Scope, changes: Changes) -> Verdict:
    if scope.remote or not (call.overwrites or changes.commits):
        return verdict
    if verdict.if_held:
        return replace(verdict, if_held=with_doubts(verdict.if_held, call, scope, changes))
    if verdict.harmless:  # a rule of the owner's allows it
        return verdict
    doubts = [Stake(path=folder, commit=commit) for folder, commit in changes.commits]
    new = []
    for path in verdict.changes if call.overwrites else ():
        if not within(path, scope.project) or path in scope.scratch:
            continue
        if os.path.lexists(path):
            doubts.append(Stake(path=path))
        else:
            new.append(path)
    return replace(verdict, doubts=tuple(doubts), scratch=(*verdict.scratch, *new))
