"""What judging turns up, and how that comes to one verdict: the strictest concern wins."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from daemon.base.masking import excerpt, mask
from daemon.config.model import BareProfile, Guard
from daemon.policy.changes import MOST_CHANGES_LISTED, Change, Changes
from daemon.policy.model import Stake, Verdict
from daemon.policy.scope import UNKNOWN_HOME, Scope
from daemon.policy.stash_uses import StashUses
from daemon.policy.work import Work

# Who may let a call through, from the mildest level to the strictest:
#   a profile  that profile, or a wider one
#   ask        a person
#   risky      a person, and while the owner is away it is held in every permission mode
#   firm       a person, in every permission mode and at all times
#   deny       nobody
Level = BareProfile | Literal["ask", "risky", "firm", "deny"]

ORDER: tuple[Level, ...] = ("read", "test", "edit", "commit", "ask", "risky", "firm", "deny")
MOST_RULES = 3  # offered on one card
MOST_REASONS = 3  # for the commands of one line
LONGEST_REASON = 240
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
    by_owner: bool = False  # it comes of a deny or ask rule, or of a denial in this turn
    opaque: bool = False  # it is about code or a tool that the policy cannot see into
    # The command's words do not say what it does, so not even a rule for those words answers it.
    unspellable: bool = False
    # For a concern that is only about changing these paths, so that `stakes` may weigh it anew.
    changes: tuple[Change, ...] | None = None
    # What `stakes` has found: the concern that takes its place if a checkpoint holds the stakes,
    # or that it destroys something that no checkpoint is known to hold.
    stakes: tuple[tuple[Stake, str], ...] = ()  # each with the words for what destroys it
    if_held: "Concern | None" = None
    is_beyond_holding: bool = False
    command: int = 0  # which of the line's commands it is about
    telling: bool = False  # its reason says more than the command's others of the same level

    @property
    def runs_new_code(self) -> bool:
        return self.opaque and self.unspellable

    @property
    def in_a_profile(self) -> bool:
        return ORDER.index(self.level) <= ORDER.index("commit")


@dataclass
class Concerns:
    """All that one judgement has gathered so far. Every examiner is handed the same one."""

    work: Work
    items: list[Concern] = field(default_factory=list)
    paths: dict[str, None] = field(default_factory=dict)  # those that the call names, in order
    changes: Changes = field(default_factory=Changes)
    stash: StashUses = field(default_factory=StashUses)
    written: set[str] = field(default_factory=set)  # the files that the line has written so far
    runs_unseen_code: bool = False
    outward: bool = False  # a part of it reaches other people with the owner's credentials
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
        telling: bool = False,
    ) -> None:
        """A concern about something that may change any file."""
        if level == "read":
            return
        self.changes.more = True
        self._add(
            Concern(
                level,
                reason,
                rule,
                guard=guard,
                wildcard_answers=wildcard_answers,
                opaque=opaque,
                unspellable=unspellable,
                command=self.changes.command,
                telling=telling,
            )
        )

    def add_known(
        self,
        level: Level,
        reason: str,
        rule: str = "",
        *,
        guard: Guard | None = None,
        wildcard_answers: bool = False,
    ) -> None:
        """A concern that hides no change, such as one about reading a secret or about a rule."""
        self._add(
            Concern(
                level,
                reason,
                rule,
                guard=guard,
                wildcard_answers=wildcard_answers,
                command=self.changes.command,
            )
        )

    def add_for_owner(self, level: Literal["firm", "deny"], reason: str) -> None:
        """The owner has spoken against it, which holds under every profile."""
        self._add(Concern(level, reason, by_owner=True))

    def add_for_changes(
        self, level: Level, reason: str, rule: str = "", *, wildcard_answers: bool = False
    ) -> None:
        """A concern that is only about changing certain paths. `tie` then says which."""
        self._add(
            Concern(
                level,
                reason,
                rule,
                wildcard_answers=wildcard_answers,
                changes=(),
                command=self.changes.command,
            )
        )

    def tie(self, first_concern: int, first_change: int) -> None:
        """From these indexes on, the concerns that wait for their changes are about those."""
        self.work.spend(len(self.items) - first_concern)
        for at in range(first_concern, len(self.items)):
            if self.items[at].changes == ():
                changes = tuple(self.changes.items[first_change:])
                self.items[at] = replace(self.items[at], changes=changes or None)

    def _add(self, concern: Concern) -> None:
        if concern.level != "read":
            self.work.spend(10 + len(concern.reason) // 100)
            self.items.append(concern)

    def past_limit(self, reason: str) -> None:
        """Padding must not get a call past a rule, so what was not read is held in every mode."""
        self.items.append(Concern("firm", reason, opaque=True, unspellable=True))
        self.incomplete = True
        self.changes.more = True

    def verdict(self, scope: Scope) -> Verdict:
        """The verdict without a checkpoint, and with it the one that a checkpoint would bring."""
        plain = self._with_changes(self._strictest(self.items, scope), scope, held=False)
        stakes: dict[Stake, str] = {}
        for stake, loss in (pair for each in self.items for pair in each.stakes):
            stakes.setdefault(stake, loss)
        if not stakes or plain.verdict != "ask" or any(c.is_beyond_holding for c in self.items):
            return plain
        held = self._strictest([each.if_held or each for each in self.items], scope)
        if held.verdict == "allow":
            held = replace(held, reason=f"{held.reason}: a checkpoint holds what it destroys")
        return replace(
            plain,
            stakes=tuple(stakes),
            losses=tuple(stakes.values()),
            if_held=self._with_changes(held, scope, held=True),
        )

    def _with_changes(self, verdict: Verdict, scope: Scope, *, held: bool) -> Verdict:
        changes = self.changes
        if self.outward and verdict.verdict != "deny":
            verdict = replace(verdict, outward=True)
        if self.stash.pushes and not scope.remote:
            verdict = replace(verdict, stashes_in=self.stash.pushed_in)
        if not changes.items:
            return replace(verdict, only_reads=not changes.more, changes_more=changes.more)
        paths = [] if scope.remote else changes.paths
        return replace(
            verdict,
            changes=tuple(paths[:MOST_CHANGES_LISTED]),
            changes_more=changes.more or scope.remote or len(paths) > MOST_CHANGES_LISTED,
            scratch=changes.scratch_made(held=held),
            only_copies=changes.only_copies(held=held),
        )

    def _strictest(self, items: list[Concern], scope: Scope) -> Verdict:
        profile = scope.bare_profile

        def rank(concern: Concern) -> int:
            refused = concern.guard is not None and concern.guard not in scope.relaxed
            return ORDER.index("deny" if refused else concern.level)

        def weight(concern: Concern) -> tuple[int, bool]:
            """Among equals, the cause is the one that no checkpoint would answer."""
            return rank(concern), concern.if_held is None

        shown = [_shown(path) for path in self.paths if len(path) <= LONGEST_PATH]
        paths = tuple(shown[:MOST_PATHS_SHOWN])
        worst = max(items, key=lambda each: (weight(each), each.telling), default=None)
        if worst is None:
            reason = (
                f"your rule allows it: {self.allowed_by}" if self.allowed_by else "it only reads"
            )
            return Verdict(verdict="allow", reason=reason, harmless=True, paths=paths)
        level = ORDER[rank(worst)]
        if level in ("ask", "risky"):
            reason = _joined([each for each in items if weight(each) == weight(worst)])
        else:
            reason = _one_line(worst.reason)
        if rank(worst) <= ORDER.index(profile):
            reason += f", which `{profile}` allows"
            return Verdict(verdict="allow", reason=reason, paths=paths)
        if level == "deny":
            if worst.guard:
                reason += f'; refused unless [policy] has relax = ["{worst.guard}"]'
            return Verdict(verdict="deny", reason=reason, paths=paths)
        if level in get_args(BareProfile):
            reason += f", which takes the `{level}` profile"
        unmet = [concern for concern in items if rank(concern) > ORDER.index(profile)]
        return Verdict(
            verdict="ask",
            reason=reason,
            firm=level == "firm",
            risky=any(concern.level == "risky" for concern in items),
            opaque=any(concern.opaque for concern in unmet),
            paths=tuple(map(mask, paths)),  # these are stored with the approval
            rules=_rules_to_offer(unmet, has_stand_ins=self.changes.has_stand_ins),
        )


def _joined(equals: list[Concern]) -> str:
    """One reason for each command, so that the first of a chain does not hide the others."""
    by_command: dict[int, Concern] = {}
    for each in equals:
        if each.telling > by_command.setdefault(each.command, each).telling:
            by_command[each.command] = each
    reasons = list(dict.fromkeys(each.reason for each in by_command.values()))
    said = [_one_line(reason) for reason in reasons[:MOST_REASONS]]
    while len(said) > 1 and len("; ".join(said)) > LONGEST_REASON:
        said.pop()
    left_out = len(reasons) - len(said)
    return "; ".join([*said, f"and {left_out} more"] if left_out else said)


def _one_line(reason: str) -> str:
    return excerpt(_shown(" ".join(reason[:2000].split())), LONGEST_REASON)


def _rules_to_offer(unmet: list[Concern], *, has_stand_ins: bool) -> tuple[str, ...]:
    """None, unless a few rules answer every concern and hold no secret."""
    rules = tuple(dict.fromkeys(concern.rule for concern in unmet))
    if has_stand_ins and any("0" in rule.split() for rule in rules):
        return ()  # the 0 stands for a branch, a hash or a number, so it would name another command
    if len(rules) > MOST_RULES or not all(rule and mask(rule) == rule for rule in rules):
        return ()
    return rules


def _shown(text: str) -> str:
    return _UNKNOWN_HOME.sub("~", text)
