"""The `confined` profile. The cell keeps a call in, so only the owner's own word stops it."""

from dataclasses import replace

from daemon.base.calls import Call
from daemon.policy.concerns import Concerns
from daemon.policy.model import Verdict
from daemon.policy.scope import Scope


def contains(call: Call, scope: Scope, concerns: Concerns) -> bool:
    """False for what takes effect outside the cell, which is judged as under `commit`."""
    leaves = concerns.outward or call.by_vendor or call.kind in ("question", "plan")
    return scope.profile == "confined" and not leaves


def verdict(scope: Scope, concerns: Concerns) -> Verdict:
    """For a call that the cell contains."""
    if not concerns.items:
        return concerns.verdict(scope)
    binding = [each for each in concerns.items if each.by_owner]
    if concerns.incomplete and (scope.deny.rules or scope.ask.rules):
        binding = concerns.items
    found = replace(concerns, items=binding).verdict(scope)
    if binding:
        return found
    return replace(found, reason="the run's sandbox contains it", harmless=False)
