"""Lays the owner's rules over what was found in one command, and proposes one that would fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from daemon.base.calls import plain_path, within
from daemon.config.rules import Rule
from daemon.policy import known
from daemon.policy.findings import Finding, Findings
from daemon.policy.offers import rule_for
from daemon.policy.programs import Invocation, find_program
from daemon.policy.scope import Scope
from daemon.policy.shell.values import Arg

# As in `make -f -` and `awk --file=/dev/stdin`.
_NAMES_ITS_INPUT = re.compile(r"(?:/dev/stdin|/fd/0| (?:-f|--\w{0,12}file)[ =]?-)(?= |$)")


@dataclass(frozen=True)
class Command:
    """One command, as far as rules care."""

    args: Sequence[Arg]
    call: Invocation | None
    cwd: str | None
    fed: bool = False  # by a pipe, a file or a here-document
    settings: Sequence[Arg] = ()  # NAME=value, before its name

    @property
    def argv(self) -> list[str]:
        return [arg.text for arg in self.args]

    @property
    def in_full(self) -> list[str]:
        return [arg.text for arg in (*self.settings, *self.args)]

    @property
    def size(self) -> int:
        """In units of work."""
        return sum(4 + len(arg.text) // 20 for arg in self.args)

    @property
    def says_all(self) -> bool:
        """False where the same words could do something quite different next time."""
        argv, program = self.argv, self.call.program if self.call else None
        if any(arg.unknown for arg in (*self.settings, *self.args)):
            return False
        if _NAMES_ITS_INPUT.search(" ".join(argv)):
            return False
        if program and program.special == "xargs":
            return False
        may_obey = program is None or program.known_by_name or program.sends or program.opaque
        if may_obey and any(word in ("-", "@-") for word in argv):
            return False
        if not self.fed:
            return True
        if (program is None and "/" in argv[0]) or (program and program.wraps is not None):
            # A script takes its input for data, unless it is asked for a prompt.
            return not any(known.listed("prompt_words", word) for word in argv[1:])
        return not may_obey


@dataclass
class OwnersRules:
    scope: Scope
    findings: Findings

    def apply(self, command: Command, mark: int, of_settings: Sequence[Finding] = ()) -> None:
        """The findings from `mark` on are this command's own."""
        self.apply_deny_and_ask(command)
        self._charge(command, mark)
        mine = self.findings.items[mark:]
        if not command.says_all:
            mine = [replace(finding, hidden=not finding.in_a_profile) for finding in mine]
        elsewhere = self._is_elsewhere(command, mine)
        for rule in self.scope.allow.commands:
            argv = command.in_full if rule.has_settings else command.argv
            if self._covers(rule, argv, command) and not (rule.granted and elsewhere):
                self.findings.ruled = rule.text
                mine = _left_by(rule, mine, exact=rule.is_exactly(argv))
                of_settings = () if rule.has_settings else of_settings
        mine += of_settings
        # A wrapped command has had its own say, and a host is a narrower rule than a whole URL.
        if any(not finding.rule for finding in mine):
            argv = command.in_full if of_settings else command.argv
            suggestion = "" if elsewhere else self._suggestion(command, argv, mine)
            mine = [replace(finding, rule=suggestion) for finding in mine]
        # What a wrapped command needs is not answered by a wildcard rule for its wrapper.
        self.findings.items[mark:] = [replace(f, within_reach=False) for f in mine]

    def _charge(self, command: Command, mark: int) -> None:
        rules = len(self.scope.allow.commands) * (2 + command.size // 50)
        findings = len(self.findings.items) - mark
        self.findings.work.spend(rules + 20 * findings)

    def apply_deny_and_ask(self, command: Command) -> None:
        call, argv = command.call, command.argv
        strict = (*self.scope.ask.commands, *self.scope.deny.commands)
        if not strict:
            return
        close = sum(rule.is_about(argv[0]) for rule in strict)
        self.findings.work.spend(8 * len(strict) + 3 * close * command.size)
        name = call.program.name.split() if call else argv[:1]
        plain = [*name, *(arg.text for arg in call.rest)] if call else argv
        forms = [plain, [argv[0], *plain[1:]]]  # `python3` too, where the catalogue says `python`
        if "/" in argv[0] and command.cwd:
            forms.append([plain_path(command.cwd, argv[0]), *plain[1:]])
        sure = call is not None and len(name) > 1 and not call.strangers

        def is_caught(rule: Rule) -> bool:
            if rule.has_settings:
                return any(
                    rule.allows([each.text, *argv]) for each in command.settings
                ) or rule.allows(command.in_full)
            return any(rule.catches(form, anywhere=not sure) for form in forms) or rule.allows(argv)

        for rule in filter(is_caught, self.scope.deny.commands):
            self.findings.add("deny", f"your rule denies it: {rule.text}")
        for rule in filter(is_caught, self.scope.ask.commands):
            self.findings.add("firm", f"your rule asks for it: {rule.text}")

    def _covers(self, rule: Rule, argv: list[str], command: Command) -> bool:
        if not rule.allows(argv):
            return False
        if rule.has_settings and any(setting.unknown for setting in command.settings):
            return False
        return rule.words[-1].endswith("*") or not any(arg.unknown for arg in command.args)

    def _is_elsewhere(self, command: Command, mine: Sequence[Finding]) -> bool:
        """`rm -r build` on a card stands for the build in the project's root, and for no other."""
        project, program = self.scope.project, command.call.program if command.call else None
        if not project or command.cwd == project:
            return False
        if command.cwd and within(command.cwd, project):
            # A push means the same in every folder of a checkout, and so does what is not risky.
            pushes = program is not None and program.special == "git-push"
            if pushes or not any(finding.level == "risky" for finding in mine):
                return False
        operands = [word for word in command.argv[1:] if not word.startswith("-")]
        return not all(word.startswith("/") for word in operands or command.argv[:1])

    def _suggestion(self, command: Command, argv: list[str], mine: Sequence[Finding]) -> str:
        """Any arguments for a subcommand that a profile allows; otherwise this very command."""
        if any(f.level in ("firm", "deny") or f.hidden for f in mine):
            return ""
        if any(arg.unknown for arg in (*command.settings, *command.args)):
            return ""
        self.findings.work.spend(150)
        # As the catalogue has it: `git restore` is tame only with the options given this time.
        program = find_program(command.call.program.name) if command.call else None
        if (
            program
            and all(finding.within_reach and finding.in_a_profile for finding in mine)
            and argv[: len(name := program.name.split())] == name
            and program.level in ("test", "edit", "commit")
            and "task" not in program.operands
            and program.wraps is None
            and not program.special
        ):
            return rule_for(name, open_ended=True)
        return rule_for(argv, open_ended=False)


def _left_by(rule: Rule, findings: list[Finding], *, exact: bool) -> list[Finding]:
    """The findings that this rule, which matches the command, does not answer."""
    left = []
    for finding in findings:
        spelled_out = exact and not finding.hidden
        # A card offers a wildcard for a tame call only, and it stays that tame.
        reached = (
            not exact and finding.within_reach and not (rule.granted and finding.level == "risky")
        )
        if finding.level in ("firm", "deny") or not (spelled_out or reached):
            left.append(finding)
        elif finding.guard:  # only `relax` lifts a refusal
            left.append(replace(finding, level="read"))
    return left
