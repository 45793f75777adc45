"""What judging turns up, and how that comes to one verdict: the strictest concern wins."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

from daemon.base.masking import excerpt, mask
from daemon.config.model import Guard, Profile
from daemon.policy.model import Verdict
from daemon.policy.scope import UNKNOWN_HOME
from daemon.policy.work import Work

# Who may let a call through, from the mildest level to the strictest:
#   a profile  that profile, or a wider one
#   ask        a person
#   risky      a person, and while the owner is away it is held in every permission mode
#   firm       a person, in every permission mode and at all times
#   deny       nobody
Level = Profile | Literal["ask", "risky", "firm", "deny"]

ORDER: tuple[Level, ...] = ("read", "test", "edit", "commit", "ask", "risky", "firm", "deny")
MOST_RULES = 3  # offered on one card
MOST_PATHS_SHOWN = 200
LONGEST_PATH = 4096

_UNKNOWN_HOME = re.compile(rf"(?<![\w/.]){UNKNOWN_HOME}(?![\w.-])")


@dataclass(frozen=True)
class Concern:
    """One reason why a call is more than a read."""

    level: Level
    reason: str
    rule: str = ""  # the narrow allow rule that would answer it
    guard: Guard | None = None  # the call is refused, unless the owner has relaxed this guard
    # An allow rule with a wildcard answers only these. It does not reach secrets, paths outside
    # the project, or options that run other programs: those take a rule that spells them out.
    wildcard_answers: bool = False
    opaque: bool = False  # it is about code or a tool that the policy cannot see into
    # The command's words do not say what it does, so not even a rule for those words answers it.
    unspellable: bool = False

    @property
    def in_a_profile(self) -> bool:
        return ORDER.index(self.level) <= ORDER.index("commit")


@dataclass
class Concerns:
    """All that one judgement has gathered so far. Every examiner is handed the same one."""

    work: Work
    items: list[Concern] = field(default_factory=list)
    paths: dict[str, None] = field(default_factory=dict)  # those that the call names, in order
    written: set[str] = field(default_factory=set)  # the files that the line has written so far
    runs_unseen_code: bool = False
    incomplete: bool = False  # a limit or a failure kept part of the call from being judged
    # Arguments whose meaning is unknown. At the end they are searched for what must not slip by.
    mentions: list[str] = field(default_factory=list)
    allowed_by: str = ""  # an allow rule of the owner's that was used

    def add(
        self,
        level: Level,
        reason: str,
        rule: str = "",
        *,
        guard: Guard | None = None,
        wildcard_answers: bool = False,
        opaque: bool = False,
        unspellable: bool = False,
    ) -> None:
        if level != "read":
            self.work.spend(10 + len(reason) // 100)
            self.items.append(
                Concern(
                    level,
                    reason,
                    rule,
                    guard=guard,
                    wildcard_answers=wildcard_answers,
                    opaque=opaque,
                    unspellable=unspellable,
                )
            )

    def past_limit(self, reason: str) -> None:
        """Padding must not get a call past a rule, so what was not read is held in every mode."""
        self.items.append(Concern("firm", reason, opaque=True, unspellable=True))
        self.incomplete = True

    def verdict(self, profile: Profile, relaxed: frozenset[Guard]) -> Verdict:
        def rank(concern: Concern) -> int:
            refused = concern.guard is not None and concern.guard not in relaxed
            return ORDER.index("deny" if refused else concern.level)

        shown = [_shown(path) for path in self.paths if len(path) <= LONGEST_PATH]
        paths = tuple(shown[:MOST_PATHS_SHOWN])
        worst = max(self.items, key=rank, default=None)
        if worst is None:
            reason = (
                f"your rule allows it: {self.allowed_by}" if self.allowed_by else "it only reads"
            )
            return Verdict(verdict="allow", reason=reason, harmless=True, paths=paths)
        level = ORDER[rank(worst)]
        one_line = " ".join(worst.reason[:2000].split())
        reason = excerpt(_shown(one_line), 240)
        if rank(worst) <= ORDER.index(profile):
            reason += f", which `{profile}` allows"
            return Verdict(verdict="allow", reason=reason, paths=paths)
        if level == "deny":
            if worst.guard:
                reason += f'; refused unless [policy] has relax = ["{worst.guard}"]'
            return Verdict(verdict="deny", reason=reason, paths=paths)
        if level in get_args(Profile):
            reason += f", which takes the `{level}` profile"
        unmet = [concern for concern in self.items if rank(concern) > ORDER.index(profile)]
        return Verdict(
            verdict="ask",
            reason=reason,
            firm=level == "firm",
            risky=any(concern.level == "risky" for concern in self.items),
            opaque=any(concern.opaque for concern in unmet),
            paths=tuple(map(mask, paths)),  # these are stored with the approval
            rules=_rules_to_offer(unmet),
        )


def _rules_to_offer(unmet: list[Concern]) -> tuple[str, ...]:
    """None, unless a few rules answer every concern and hold no secret."""
    rules = tuple(dict.fromkeys(concern.rule for concern in unmet))
    if len(rules) > MOST_RULES or not all(rule and mask(rule) == rule for rule in rules):
        return ()
    return rules


def _shown(text: str) -> str:
    return _UNKNOWN_HOME.sub("~", text)
