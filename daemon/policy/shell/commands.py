"""Judges one command, given its expanded arguments."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from daemon.base.calls import plain_path, within
from daemon.policy import known, wording, work
from daemon.policy.concerns import Concerns, Level
from daemon.policy.paths import Paths
from daemon.policy.programs import Invocation, Program, find_program, program_name, sort_arguments
from daemon.policy.publishing import is_outward_command
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret
from daemon.policy.shell import special
from daemon.policy.shell.operands import Operands
from daemon.policy.shell.owners_rules import Command, OwnersRules
from daemon.policy.shell.syntax import PastLimit
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Site, Value
from daemon.policy.verbs import risk_in

MOST_WRAPPERS = 20  # around one command

_SYSTEM_BINS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_PROJECT_BIN = re.compile(r"(?:^|/)(?:node_modules/\.bin|\.?venv/bin|vendor/bin)$")
# An option with no URL in it, the project itself as in `.[dev]`, or a requirements file.
_OWN_DEPENDENCIES = re.compile(r"-[^:]*|\./?(?:\[[\w,-]+\])?|[\w./-]+\.txt")
_PICKS_DEPENDENCIES = ("--extra", "--group", "--omit")


def _sorting_cost(arg: Arg) -> int:
    """Each letter of `-abc` is looked up as an option."""
    letters = len(arg.text.partition("=")[0]) if arg.text.startswith("-") else 0
    return work.WORD + 3 * letters + len(arg.text) // 4


def _is_ordinary(root: Arg) -> bool:
    """Whether a listing of it stays below the working directory, and singles out no secret."""
    leaves = root.text.startswith("/") or ".." in root.text.split("/")
    return not (leaves or root.unknown or aims_at_secret(root.text, hidden_too=True))


def _names_a_package(args: Sequence[Arg]) -> bool:
    """Whether an installer is given a package, whose install scripts are a stranger's code.

    The dependencies that the project declares are trusted like its tests.
    """
    words = [arg.text for arg in args]
    return any(
        not (_OWN_DEPENDENCIES.fullmatch(word) or before in _PICKS_DEPENDENCIES)
        for before, word in zip(["", *words], words, strict=False)
    )


def _is_opaque(invocation: Invocation) -> bool:
    program = invocation.program
    if program.level not in ("ask", "risky"):
        return False
    if program.opaque or (program.known_by_name_only and program.open_ended):
        return True
    return program.installs and _names_a_package(invocation.rest)


def _repeats(program: Program) -> bool:
    """Whether it may run another command any number of times."""
    is_unusual_wrapper = program.wraps is not None and program.level == "ask"
    return is_unusual_wrapper or program.special in ("find", "xargs")


# The variables that are set for one command, as in `CI=1 make`.
Assignments = Sequence[tuple[str, Value]]


class Commands:
    """Looks a command up in the catalogue, raises its concerns, and applies the owner's rules.

    It is also what the handlers in `special/` work with. A wrapper's handler comes back to `run`
    with the wrapped command, or to `run_script` with a whole line.
    """

    def __init__(
        self, scope: Scope, concerns: Concerns, run_script: Callable[[str, Site], Value]
    ) -> None:
        self.scope = scope
        self.concerns = concerns
        self.run_script = run_script
        self.paths = Paths(scope, concerns)
        self.operands = Operands(scope, concerns, self.paths)
        self._rules = OwnersRules(scope, concerns)
        self._depth = 0

    def run(self, args: Sequence[Arg], site: Site, assignments: Assignments = ()) -> Value:
        """Record what the command needs, and return what it may print."""
        if self._depth > MOST_WRAPPERS:
            raise PastLimit("too many wrappers")
        self.concerns.work.spend(work.COMMAND + sum(map(_sorting_cost, args)))
        if args[0].unknown or args[0].pattern:
            self.unseen_code(args, "it is only known at run time which program runs")
            self.apply_rules(args, site, assignments, len(self.concerns.items))
            return (UNKNOWN,)
        self.concerns.outward |= is_outward_command([arg.text for arg in args])
        self._depth += 1
        self.concerns.changes.command += 1
        first_own = len(self.concerns.items)
        try:
            invocation = self._identify(args, site)
            if invocation:
                output = self._judge(invocation, args, site)
            else:
                output = self._judge_unknown_program(args, site)
        finally:
            self._depth -= 1
        command = Command(args, invocation, site.cwd, fed=site.stdin is not None)
        self._apply_rules(command, assignments, first_own)
        # A download stays one through every filter, as in `curl … | tee log | sh`.
        if site.stdin and any(arg.downloaded for arg in site.stdin):
            return (replace(UNKNOWN, downloaded=True),)
        return output

    def apply_rules(
        self, args: Sequence[Arg], site: Site, assignments: Assignments, first_own: int
    ) -> None:
        """For a command that is not looked up, such as one that the shell does itself.

        Its own concerns are those from the index `first_own` on.
        """
        self._apply_rules(Command(args, None, site.cwd), assignments, first_own)

    def check_script(self, args: Sequence[Arg], site: Site) -> None:
        """An interpreter runs this script. An ask or deny rule for the script counts then too."""
        self.paths.check("script", args[0], site.cwd)
        self._rules.apply_deny_and_ask(Command(args, None, site.cwd))

    def _apply_rules(self, command: Command, assignments: Assignments, first_own: int) -> None:
        """Its assignments are judged apart: a rule for the bare command does not cover them."""
        items = self.concerns.items
        start = len(items)
        spelled = []
        for name, value in assignments:
            self.assign(name, value, exported=True)
            only = value[0] if len(value) == 1 else UNKNOWN
            spelled.append(replace(only, text=f"{name}={only.text}"))
        of_assignments = items[start:]
        del items[start:]
        self._rules.apply(replace(command, assignments=spelled), first_own, of_assignments)

    def unseen_code(self, args: Sequence[Arg], reason: str) -> None:
        """Code that cannot be read here is about to run. `args` are what it is made of."""
        if any(arg.downloaded for arg in args):
            self.concerns.add(
                "risky", "it runs code straight from a download", guard="pipe-to-shell"
            )
        self.concerns.add("risky", reason, opaque=True, unspellable=True)
        self.concerns.runs_unseen_code = True

    def assign(self, name: str, value: Value, *, exported: bool) -> None:
        """Judge the setting of a variable, which may change what later commands do."""
        if known.listed("number_variables", name) and not all(a.text.isdigit() for a in value):
            self.unseen_code([], f"zsh works out {name} as arithmetic, which can run a command")
        holds_a_path = name != "TZ" and any("/" in arg.text for arg in value)
        if known.listed("safe_variables", name) and not holds_a_path:
            return
        if known.listed("pager_variables", name) and {a.text for a in value} <= {"", "cat", "true"}:
            return
        steers = known.listed("steering_variables", name)
        if steers or exported:
            effect = (
                "can change what runs" if steers else "has an effect that nightdesk does not know"
            )
            self.concerns.add("ask", f"setting {name} {effect}", opaque=steers)
        if steers:
            self.concerns.mentions += [arg.text for arg in value]

    def is_project_tool(self, path: str, site: Site) -> bool:
        """Whether it is a program that the project has installed, such as .venv/bin/pytest."""
        folder, name = os.path.split(path)
        local = site.cwd and within(plain_path(site.cwd, folder), self.scope.project)
        usual = _PROJECT_BIN.search(folder) or name in ("gradlew", "mvnw")
        return bool(local and usual and ":" not in folder)

    def was_just_written(self, script: Arg, site: Site) -> bool:
        """Whether this same line wrote it. A rule for running it would then allow any code."""
        written = self.concerns.written
        return bool(written) and self.paths.resolve(script.text, site.cwd or "/") in written

    def _identify(self, args: Sequence[Arg], site: Site) -> Invocation | None:
        folder, name = os.path.split(args[0].text)
        program = find_program(program_name(name)) if " " not in name else None
        if program is None:
            return None
        if folder and folder not in _SYSTEM_BINS:
            trusted = self.is_project_tool(args[0].text, site)
            level: Level = "test" if trusted else "ask"
            reason = f"`{args[0].text}` is not the system's {name}, and may be any program"
            if trusted:
                reason = f"it runs the project's own copy of `{name}`"
            self.concerns.add(level, reason, wildcard_answers=True, opaque=not trusted)
        return sort_arguments(program, args[1:])

    def _judge_unknown_program(self, args: Sequence[Arg], site: Site) -> Value:
        name = args[0].text
        words = [os.path.basename(name).rsplit(".", 1)[0], *(arg.text for arg in args[1:4])]
        reason = f"`{name}` is not a program that nightdesk knows"
        if risk := risk_in(word for word in words if word[:1] != "-"):
            self.concerns.add("risky", reason + risk, wildcard_answers=True)
        self.concerns.add(
            "ask",
            reason,
            wildcard_answers=True,
            opaque=True,
            unspellable="/" in name and self.was_just_written(args[0], site),
        )
        self.operands.check_unexplained(args[1:], site)
        return (UNKNOWN,)

    def _judge(self, invocation: Invocation, args: Sequence[Arg], site: Site) -> Value:
        program = invocation.program
        only_print = () if program.level == "risky" else ("--version", "--help")
        if len(args) == 2 and args[1].text in (*only_print, *program.alone.split()):
            return (UNKNOWN,)
        concerns = self.concerns
        first_concern = len(concerns.items)
        first_change = len(concerns.changes.items)
        self._judge_level(invocation)
        with concerns.stash.part(optional=program.special == "shell", repeats=_repeats(program)):
            output = self._judge_arguments(invocation, args, site)
        concerns.changes.unpacked |= program.unpacks
        if program.changes:
            if invocation.unknown_options:
                self.paths.effects.record_unknown(program.changes, invocation.title)
            concerns.tie(first_concern, first_change)
        return output

    def _judge_level(self, invocation: Invocation) -> None:
        program = invocation.program
        reason = "" if program.level == "read" else wording.of_program(invocation)
        if program.level == "risky" and (program.changes or program.operands == "delete"):
            # Without `changes`, as for `shred`, it is tied to none, and no checkpoint answers it.
            self.concerns.add_for_changes("risky", reason, wildcard_answers=True)
            self.concerns.changes.more |= not program.changes
        elif program.changes:
            self.concerns.add_known(program.level, reason, wildcard_answers=True)
        else:
            opaque = _is_opaque(invocation)
            self.concerns.add(
                program.level, reason, guard=program.guard, wildcard_answers=True, opaque=opaque
            )

    def _judge_arguments(self, invocation: Invocation, args: Sequence[Arg], site: Site) -> Value:
        program = invocation.program
        if program.known_by_name_only:
            return self._judge_undescribed(invocation, site)
        self._judge_unknown_options(invocation, site, only_dangerous=program.level == "risky")
        site = self.operands.check_options(invocation, site)
        last_role = program.operands.split()[-1]
        names_its_targets = last_role in ("write", "move") or program.special == "mktemp"
        if program.level in ("test", "edit", "commit") and not names_its_targets:
            # It acts on its working directory, which a profile covers only inside the project.
            self.paths.check("code", Arg("."), site.cwd)
        if program.sends and any(arg.unknown or arg.pattern for arg in args):
            reason = (
                f"`{program.name}` uses the network with an argument that is only known at run time"
            )
            self.concerns.add("risky", reason)
        if program.form:
            self._check_form(invocation)
        if program.wraps is not None and not program.special:
            return self.wrapped(invocation.operands[program.wraps :], site)
        if program.special:
            handler = special.HANDLERS[program.special]
            if output := handler(self, invocation, site):
                return output
        self.operands.check(invocation, invocation.operands, program.operands, site)
        return self._output(invocation, site)

    def _check_form(self, invocation: Invocation) -> None:
        program = invocation.program
        words = [arg.text for arg in invocation.operands]
        if not re.fullmatch(program.form, " ".join(words)):
            self.concerns.add(
                "risky" if program.sends else "ask",
                wording.of_program(invocation, risk_in(words[:4])),
                wildcard_answers=True,
                opaque=True,
            )

    def _judge_undescribed(self, invocation: Invocation, site: Site) -> Value:
        """It takes a person anyway. What is left to find is whether it is worse than that."""
        if risk := risk_in(arg.text for arg in invocation.operands[:3]):
            self.concerns.add(
                "risky", wording.of_program(invocation, risk), wildcard_answers=True, telling=True
            )
        self._judge_unknown_options(invocation, site, only_dangerous=True)
        self.operands.check_options(invocation, site)
        self.operands.check_unexplained(invocation.rest, site)
        return (replace(UNKNOWN, downloaded=invocation.program.sends),)

    def wrapped(self, args: Sequence[Arg], site: Site) -> Value:
        return self.run(args, site) if args else (UNKNOWN,)

    def _judge_unknown_options(
        self, invocation: Invocation, site: Site, *, only_dangerous: bool
    ) -> None:
        program = invocation.program
        top = find_program(program.name.split()[0]) or program  # `git`, for `git log`
        for option in invocation.unknown_options:
            reason = wording.of_unknown_option(invocation, option)
            if does := program.danger_of(option) or top.danger_of(option):
                # A subcommand has letters of its own: `git branch -c` is not `git -c`.
                if option[:2] == "--" or program.danger_of(option):
                    reason = f"with `{option}`, `{program.name}` {does}"
                self.concerns.add("risky", reason, telling=True)
            elif not only_dangerous:
                self.concerns.add(
                    "ask",
                    reason,
                    wildcard_answers=True,
                    opaque=True,
                )
        if invocation.unknown_options:
            self.operands.check_unexplained(invocation.rest, site)

    def _output(self, invocation: Invocation, site: Site) -> Value:
        """What it may print, for when that becomes an argument or the input of another command."""
        prints = invocation.program.prints
        if prints == "inert" or (prints == "count" and not invocation.operands):
            return INERT
        if prints == "cwd" and site.cwd:
            return (Arg(site.cwd),)
        if prints == "names":
            if all(map(_is_ordinary, invocation.operands)):
                return (Arg("./**/*", pattern=True, found=True),)
            return (UNKNOWN,)
        if prints == "lines" and site.stdin and all(arg.found for arg in site.stdin):
            # A filter such as `grep` or `head` passes some of the found names on as they are,
            # if it is given no file of its own and cuts no line.
            own_operands = 1 if invocation.program.operands.startswith("text") else 0
            cuts_lines = invocation.has("-o", "-c", "--only-matching", "--bytes")
            if len(invocation.operands) == own_operands and not cuts_lines:
                return site.stdin
            return (UNKNOWN,)
        return (replace(UNKNOWN, downloaded=invocation.program.sends),)
