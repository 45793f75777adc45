"""All that a judgement depends on besides the call itself."""

from dataclasses import dataclass

from daemon.config.model import Guard, Profile
from daemon.policy.rule_set import RuleSet

# Stands for a home on another machine whose place is not known. People are shown `~`.
UNKNOWN_HOME = "/~"


@dataclass(frozen=True, kw_only=True)
class Scope:
    project: str
    remote: bool  # its paths are another machine's, and are never looked up here
    home: str  # the user's
    desk_home: str
    port: int
    protected: tuple[str, ...]  # the agents' hook settings
    profile: Profile
    relaxed: frozenset[Guard]
    allow: RuleSet
    ask: RuleSet
    deny: RuleSet
    allow_unless_risky: RuleSet | None = None  # `allow`, and the rules that a run has adopted
    denied_paths: tuple[str, ...] = ()
