"""Lays the owner's rules over what was found in one command, and proposes one that would fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from daemon.policy.findings import ORDER, Finding, Findings
from daemon.policy.programs import Invocation
from daemon.policy.rules import rule_for
from daemon.policy.scope import Scope
from daemon.policy.shell.values import Arg


@dataclass
class OwnersRules:
    scope: Scope
    findings: Findings

    def apply(self, args: Sequence[Arg], call: Invocation | None, mark: int) -> None:
        """The findings from `mark` on are this command's own."""
        rules = (*self.scope.allow.commands, *self.scope.ask.commands, *self.scope.deny.commands)
        self.findings.work.spend(len(rules) * 2 + 8 * (len(self.findings.items) - mark))
        self._apply_deny_and_ask([arg.text for arg in args], call)
        mine = self._not_allowed(args, self.findings.items[mark:])
        # A wrapped command has had its own say, and a host is a narrower rule than a whole URL.
        if any(not finding.rule for finding in mine):
            suggestion = self._suggestion(args, call, mine)
            mine = [replace(finding, rule=suggestion) for finding in mine]
        # What a wrapped command needs is not answered by a wildcard rule for its wrapper.
        self.findings.items[mark:] = [replace(f, within_reach=False) for f in mine]

    def _apply_deny_and_ask(self, argv: list[str], call: Invocation | None) -> None:
        name = call.program.name.split() if call else argv[:1]
        plain = [*name, *(arg.text for arg in call.rest)] if call else argv
        sure = call is not None and len(name) > 1 and not call.strangers
        for rule in self.scope.deny.commands:
            if rule.catches(plain, anywhere=not sure) or rule.allows(argv):
                self.findings.add("deny", f"your rule denies it: {rule.text}")
        for rule in self.scope.ask.commands:
            if rule.catches(plain, anywhere=not sure) or rule.allows(argv):
                self.findings.add("firm", f"your rule asks for it: {rule.text}")

    def _not_allowed(self, args: Sequence[Arg], mine: list[Finding]) -> list[Finding]:
        """The findings that no allow rule answers."""
        argv, vague = [arg.text for arg in args], any(arg.unknown for arg in args)
        for rule in self.scope.allow.commands:
            if rule.allows(argv) and not (vague and rule.words[-1] != "*"):
                exact = rule.is_exactly(argv)
                self.findings.ruled = rule.text
                mine = [
                    replace(f, level="read") if f.guard else f
                    for f in mine
                    if f.guard or f.level in ("firm", "deny") or not (exact or f.within_reach)
                ]
        return mine

    def _suggestion(
        self, args: Sequence[Arg], call: Invocation | None, mine: Sequence[Finding]
    ) -> str:
        """Any arguments for a subcommand that a profile allows; otherwise this very command."""
        if any(f.level in ("firm", "deny") for f in mine) or any(a.unknown for a in args):
            return ""
        argv = [arg.text for arg in args]
        tame = all(f.within_reach and ORDER.index(f.level) <= ORDER.index("commit") for f in mine)
        name = call.program.name.split() if call else []
        if (
            call
            and tame
            and argv[: len(name)] == name
            and "task" not in call.program.operands
            and not call.program.special
            and call.program.level != "read"
        ):
            return rule_for(name, open_ended=True)
        return rule_for(argv, open_ended=False)
