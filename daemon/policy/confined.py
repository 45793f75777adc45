"""The `confined` profile. The cell keeps a call in, so only the owner's own word stops it."""

from dataclasses import replace

from daemon.base.calls import Call
from daemon.policy import work
from daemon.policy.concerns import Concern, Concerns
from daemon.policy.mentions import check_mentioned_paths, check_mentions
from daemon.policy.model import Verdict
from daemon.policy.scope import Scope
from daemon.policy.work import OutOfWork, Work


def contains(call: Call, scope: Scope, concerns: Concerns) -> bool:
    """False for what takes effect outside the cell, which is judged as under `commit`."""
    leaves = concerns.outward or call.by_vendor or call.kind in ("question", "plan")
    return scope.profile == "confined" and not leaves


def verdict(call: Call, scope: Scope, concerns: Concerns) -> Verdict:
    """For a call that the cell contains."""
    if not concerns.items:
        return concerns.verdict(scope)
    binding = [each for each in concerns.items if each.by_owner]
    if concerns.incomplete and scope.has_objections:
        binding += _found_in_text(call, scope)
    found = replace(concerns, items=binding).verdict(scope)
    if binding:
        return found
    return replace(found, reason="the run's sandbox contains it", harmless=False)


def _found_in_text(call: Call, scope: Scope) -> list[Concern]:
    """Padding must not get a call past a rule, so all of one that was not followed is searched."""
    too_large = Concern("firm", "it is too large to be checked against your rules")
    if call.abridged:
        return [too_large]
    found = Concerns(Work(work.FULL), runs_unseen_code=True)
    text = call.command or " ".join((*call.paths, call.url, str(call.arguments)))
    try:
        check_mentions(text, scope, found)
        check_mentioned_paths(text, call.cwd, scope, found)
    except OutOfWork:
        return [too_large]
    return [each for each in found.items if each.by_owner]
