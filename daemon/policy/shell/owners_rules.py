"""Lays the owner's rules over what was found in one command, and proposes one that would fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from daemon.base.calls import plain_path, within
from daemon.config.rules import Rule
from daemon.policy import known
from daemon.policy.concerns import Concern, Concerns
from daemon.policy.offers import rule_for
from daemon.policy.programs import Invocation, Program, find_program
from daemon.policy.scope import Scope
from daemon.policy.shell.guesses import may_become, may_hide_options
from daemon.policy.shell.values import Arg

# As in `make -f -` and `awk --file=/dev/stdin`.
_NAMES_ITS_INPUT = re.compile(r"(?:/dev/stdin|/fd/0| (?:-f|--\w{0,12}file)[ =]?-)(?= |$)")


@dataclass(frozen=True)
class Command:
    """One command, as far as rules care."""

    args: Sequence[Arg]
    invocation: Invocation | None  # None if the catalogue does not have it
    cwd: str | None
    fed: bool = False  # by a pipe, a file or a here-document
    assignments: Sequence[Arg] = ()  # NAME=value, before its name

    @property
    def argv(self) -> list[str]:
        return [arg.text for arg in self.args]

    @property
    def with_assignments(self) -> list[str]:
        return [arg.text for arg in (*self.assignments, *self.args)]

    @property
    def size(self) -> int:
        """In units of work."""
        return sum(4 + len(arg.text) // 20 for arg in self.args)

    @property
    def words_tell_all(self) -> bool:
        """False where the same words could do something quite different next time."""
        argv = self.argv
        program = self.invocation.program if self.invocation else None
        if any(arg.unknown for arg in (*self.assignments, *self.args)):
            return False
        if _NAMES_ITS_INPUT.search(" ".join(argv)):
            return False
        if program and program.special == "xargs":
            return False
        # Such a program may take its input for instructions, and not for data.
        may_obey = program is None or program.known_by_name_only or program.sends or program.opaque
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
    """Deny and ask rules add to a command's concerns. An allow rule takes some away."""

    scope: Scope
    concerns: Concerns

    def apply(
        self, command: Command, first_own: int, of_assignments: Sequence[Concern] = ()
    ) -> None:
        """Rewrite the command's own concerns, which are those from the index `first_own` on.

        `of_assignments` are the concerns of its assignments, which are not in the list yet.
        """
        self.apply_deny_and_ask(command)
        self._charge(command, first_own)
        own = self.concerns.items[first_own:]
        if not command.words_tell_all:
            own = [replace(concern, unspellable=not concern.in_a_profile) for concern in own]
        elsewhere = self._is_elsewhere(command, own)
        for rule in self.scope.allow.commands:
            argv = command.with_assignments if rule.has_assignments else command.argv
            if self._covers(rule, argv, command) and not (rule.granted and elsewhere):
                self.concerns.allowed_by = rule.text
                own = _unanswered_by(rule, own, exact=rule.is_exactly(argv))
                of_assignments = () if rule.has_assignments else of_assignments
        own += of_assignments
        # Keep the offers if every concern has one. They are for a wrapped command, a path or a
        # host, and so are narrower than a rule for this whole command.
        if any(not concern.rule for concern in own):
            argv = command.with_assignments if of_assignments else command.argv
            suggestion = "" if elsewhere else self._suggestion(command, argv, own)
            own = [replace(concern, rule=suggestion) for concern in own]
        # What a wrapped command needs is not answered by a wildcard rule for its wrapper.
        self.concerns.items[first_own:] = [replace(each, wildcard_answers=False) for each in own]

    def _charge(self, command: Command, first_own: int) -> None:
        rules = len(self.scope.allow.commands) * (2 + command.size // 50)
        concerns = len(self.concerns.items) - first_own
        self.concerns.work.spend(rules + 20 * concerns)

    def apply_deny_and_ask(self, command: Command) -> None:
        invocation = command.invocation
        argv = command.argv
        strict = (*self.scope.ask.commands, *self.scope.deny.commands)
        if not strict:
            return
        about_it = sum(rule.is_about(argv[0]) for rule in strict)
        self.concerns.work.spend(8 * len(strict) + 3 * about_it * command.size)
        # A rule may name it in several ways: without the options before its subcommand, by the
        # catalogue's name or by the one that was typed (`python3`), or by its absolute path.
        name = invocation.program.name.split() if invocation else argv[:1]
        plain = [*name, *(arg.text for arg in invocation.rest)] if invocation else argv
        forms = [plain, [argv[0], *plain[1:]]]
        if "/" in argv[0] and command.cwd:
            forms.append([plain_path(command.cwd, argv[0]), *plain[1:]])
        subcommand_is_sure = (
            invocation is not None and len(name) > 1 and not invocation.unknown_options
        )

        def is_caught(rule: Rule) -> bool:
            if rule.has_assignments:
                with_one = any(rule.allows([each.text, *argv]) for each in command.assignments)
                return with_one or rule.allows(command.with_assignments)
            anywhere = not subcommand_is_sure
            return any(rule.catches(form, anywhere=anywhere) for form in forms) or rule.allows(argv)

        for rule in filter(is_caught, self.scope.deny.commands):
            self.concerns.add_for_owner("deny", f"your rule denies it: {rule.text}")
        for rule in filter(is_caught, self.scope.ask.commands):
            self.concerns.add_for_owner("firm", f"your rule asks for it: {rule.text}")
        if self.scope.profile == "confined":
            self._apply_to_guesses(
                [*map(Arg, name), *invocation.rest] if invocation else command.args
            )

    def _apply_to_guesses(self, args: Sequence[Arg]) -> None:
        if not (args[0].pattern or any(arg.unknown for arg in args)):
            return
        for rule in (*self.scope.deny.commands, *self.scope.ask.commands):
            self.concerns.work.spend(4 * len(args) * len(rule.words))
            if may_become(args, rule):
                reason = f"it may turn out to be what your rule is about: {rule.text}"
                self.concerns.add_for_owner("firm", reason)
            self.concerns.runs_unseen_code |= may_hide_options(args, rule)

    def _covers(self, rule: Rule, argv: list[str], command: Command) -> bool:
        """Whether an allow rule matches. Only a wildcard matches what is not known yet."""
        if not rule.allows(argv):
            return False
        if rule.has_assignments and any(each.unknown for each in command.assignments):
            return False
        return rule.words[-1].endswith("*") or not any(arg.unknown for arg in command.args)

    def _is_elsewhere(self, command: Command, own: Sequence[Concern]) -> bool:
        """Whether it runs in a folder where its words mean something else than in the root.

        `rm -r build` on a card stands for the build in the project's root, and for no other.
        """
        project = self.scope.project
        program = command.invocation.program if command.invocation else None
        if not project or command.cwd == project:
            return False
        if command.cwd and within(command.cwd, project):
            # A push means the same in every folder of a checkout, and so does what is not risky.
            pushes = program is not None and program.special == "git-push"
            if pushes or not any(concern.level == "risky" for concern in own):
                return False
        operands = [word for word in command.argv[1:] if not word.startswith("-")]
        return not all(word.startswith("/") for word in operands or command.argv[:1])

    def _suggestion(self, command: Command, argv: list[str], own: Sequence[Concern]) -> str:
        """Any arguments for a subcommand that a profile allows; otherwise this very command."""
        if any(concern.level in ("firm", "deny") or concern.unspellable for concern in own):
            return ""
        if any(arg.unknown for arg in (*command.assignments, *command.args)):
            return ""
        self.concerns.work.spend(150)
        # Look it up again: `git restore`, for one, is tame only with the options given this time.
        program = find_program(command.invocation.program.name) if command.invocation else None
        if program and _is_tame_with_any_arguments(program):
            name = program.name.split()
            in_a_profile = all(concern.wildcard_answers and concern.in_a_profile for concern in own)
            if in_a_profile and argv[: len(name)] == name:
                return rule_for(name, open_ended=True)
        return rule_for(argv, open_ended=False)


def _is_tame_with_any_arguments(program: Program) -> bool:
    return (
        program.level in ("test", "edit", "commit")
        and "task" not in program.operands
        and program.wraps is None
        and not program.special
    )


def _unanswered_by(rule: Rule, concerns: list[Concern], *, exact: bool) -> list[Concern]:
    """The concerns that this rule, which matches the command, does not answer."""
    left = []
    for concern in concerns:
        spelled_out = exact and not concern.unspellable
        # A card offers a wildcard only for a tame command, so its rule answers nothing risky.
        reached = (
            not exact
            and concern.wildcard_answers
            and not (rule.granted and concern.level == "risky")
        )
        if concern.level in ("firm", "deny") or not (spelled_out or reached):
            left.append(concern)
        elif concern.guard:  # only `relax` lifts a refusal
            left.append(replace(concern, level="read"))
    return left
