"""Explains the verdict on a command that the owner tries out."""

from collections.abc import Iterable

from daemon.base.wire import Model
from daemon.config.model import Profile
from daemon.config.rules import parse_rules
from daemon.conversations.model import find_project
from daemon.policy.listing import CONFIG, Effect, ListedRule
from daemon.policy.model import Asker, Verdict
from daemon.policy.service import Policy


class Trial(Model):
    verdict: Effect
    reason: str
    notes: list[str]  # what follows from it, in sentences
    decided_by: list[ListedRule]  # the rule that the reason names, wherever it is written
    rules: list[str]  # those that would allow it
    profile: Profile


def asker_in(
    cwd: str, profile: Profile | None, *, host: str = "", conversation: str | None = None
) -> Asker:
    return Asker(
        project=find_project(cwd, remote=bool(host)),
        host=host,
        conversation=conversation,
        profile=profile,
        in_cell=profile == "confined",
    )


def explain(verdict: Verdict, asker: Asker, policy: Policy, rules: Iterable[ListedRule]) -> Trial:
    return Trial(
        verdict=verdict.verdict,
        reason=verdict.reason,
        notes=[
            *_when_held(verdict),
            *_with_a_checkpoint(verdict),
            *(["It is outward: it reaches other people."] if verdict.outward else []),
        ],
        decided_by=[
            rule for rule in rules if _is_named(rule, verdict) and _applies(rule, asker, policy)
        ],
        rules=list(verdict.rules),
        profile=policy.scope(asker).profile,
    )


def as_lines(trial: Trial) -> list[str]:
    """All but the verdict and its reason, for a terminal or a chat."""
    return [
        *(f"The rule: {rule.rule} ({rule.where}, {rule.origin})" for rule in trial.decided_by),
        *trial.notes,
        *(f"This rule would allow it: {rule}" for rule in trial.rules),
    ]


def _is_named(rule: ListedRule, verdict: Verdict) -> bool:
    """A reason that comes of a rule ends in it. A deny rule asks where it only may be meant."""
    may_cause = ("ask", "deny") if verdict.verdict == "ask" else (verdict.verdict,)
    if "your rule" not in verdict.reason or rule.verdict not in may_cause:
        return False
    parts = [part.text for part in parse_rules(rule.rule)] if rule.id == CONFIG else [rule.rule]
    return any(verdict.reason.endswith(f": {' '.join(part.split())}") for part in parts)


def _applies(rule: ListedRule, asker: Asker, policy: Policy) -> bool:
    if rule.id == CONFIG:
        return not rule.target or rule.target in policy.project_keys(asker.host, asker.project)
    target = asker.project if rule.scope == "project" else asker.conversation
    return (rule.host, rule.target) == (asker.host, target)


def _with_a_checkpoint(verdict: Verdict) -> list[str]:
    if verdict.if_held is None:
        return []
    if verdict.if_held.verdict == "allow":
        return ["In a conversation it is allowed, once a checkpoint holds all that it destroys."]
    return [f"Even with a checkpoint it is asked about: {verdict.if_held.reason}"]


def _when_held(verdict: Verdict) -> list[str]:
    if verdict.firm:
        return ["It is held in every permission mode."]
    if verdict.risky:
        return ["It is held in every permission mode while you are away."]
    if verdict.opaque:
        return ["While you are away, it is held in modes in which the agent asks nothing."]
    return []
