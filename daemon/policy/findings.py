"""What judging turns up, and how that comes to one verdict: the strictest finding wins."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

from daemon.base.masking import excerpt, mask
from daemon.config.model import Guard, Profile
from daemon.policy.model import Verdict
from daemon.policy.scope import UNKNOWN_HOME
from daemon.policy.work import Work

# A profile that allows it; or a person: always, also while away, or also in every mode; or nobody.
Level = Profile | Literal["ask", "risky", "firm", "deny"]

ORDER: tuple[Level, ...] = ("read", "test", "edit", "commit", "ask", "risky", "firm", "deny")
MOST_RULES = 3
LONGEST_PATH = 4096

_UNKNOWN_HOME = re.compile(rf"(?<![\w/.]){UNKNOWN_HOME}(?![\w.-])")


@dataclass(frozen=True)
class Finding:
    level: Level
    reason: str
    rule: str = ""  # the narrow allow rule that would answer it
    guard: Guard | None = None
    # An allow rule with a wildcard answers only these. It does not reach secrets, paths outside
    # the project, or options that run other programs: those take a rule that spells them out.
    within_reach: bool = False
    opaque: bool = False  # it is about code or a tool that the policy cannot see into
    hidden: bool = False  # the command's words do not say what it does, so no rule can spell it out

    @property
    def in_a_profile(self) -> bool:
        return ORDER.index(self.level) <= ORDER.index("commit")


@dataclass
class Findings:
    work: Work
    items: list[Finding] = field(default_factory=list)
    paths: dict[str, None] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    unseen: bool = False  # code runs that could not be read
    unread: bool = False  # a limit or a failure kept part of the call from being judged
    mentions: list[str] = field(default_factory=list)  # arguments whose meaning is unknown
    ruled: str = ""  # an allow rule of the owner's that was used

    def add(
        self,
        level: Level,
        reason: str,
        rule: str = "",
        *,
        guard: Guard | None = None,
        within_reach: bool = False,
        opaque: bool = False,
        hidden: bool = False,
    ) -> None:
        if level != "read":
            self.work.spend(10 + len(reason) // 100)
            self.items.append(Finding(level, reason, rule, guard, within_reach, opaque, hidden))

    def past_limit(self, reason: str) -> None:
        """Padding must not get a call past a rule, so what was not read is held in every mode."""
        self.items.append(Finding("firm", reason, opaque=True, hidden=True))
        self.unread = True

    def verdict(self, profile: Profile, relaxed: frozenset[Guard]) -> Verdict:
        def rank(finding: Finding) -> int:
            refused = finding.guard is not None and finding.guard not in relaxed
            return ORDER.index("deny" if refused else finding.level)

        paths = tuple(_shown(path) for path in self.paths if len(path) <= LONGEST_PATH)[:200]
        worst = max(self.items, key=rank, default=None)
        if worst is None:
            reason = f"your rule allows it: {self.ruled}" if self.ruled else "it only reads"
            return Verdict(verdict="allow", reason=reason, harmless=True, paths=paths)
        level, reason = (
            ORDER[rank(worst)],
            excerpt(_shown(" ".join(worst.reason[:2000].split())), 240),
        )
        if rank(worst) <= ORDER.index(profile):
            return Verdict(
                verdict="allow", reason=f"{reason}, which `{profile}` allows", paths=paths
            )
        if level == "deny":
            hint = f'; refused unless [policy] has relax = ["{worst.guard}"]' if worst.guard else ""
            return Verdict(verdict="deny", reason=reason + hint, paths=paths)
        unmet = [finding for finding in self.items if rank(finding) > ORDER.index(profile)]
        rules = tuple(dict.fromkeys(finding.rule for finding in unmet))
        if len(rules) > MOST_RULES or not all(rule and mask(rule) == rule for rule in rules):
            rules = ()
        return Verdict(
            verdict="ask",
            reason=f"{reason}, which takes the `{level}` profile"
            if level in get_args(Profile)
            else reason,
            firm=level == "firm",
            risky=any(finding.level == "risky" for finding in self.items),
            opaque=any(finding.opaque for finding in unmet),
            paths=tuple(map(mask, paths)),  # these are stored with the approval
            rules=rules,
        )


def _shown(text: str) -> str:
    return _UNKNOWN_HOME.sub("~", text)
