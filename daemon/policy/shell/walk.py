"""Follows a script through every way it could run, keeping track of directory and variables."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from daemon.base.calls import plain_path
from daemon.policy import known, work
from daemon.policy.access import Access
from daemon.policy.changes import Manner
from daemon.policy.concerns import Concerns, Level
from daemon.policy.programs import find_program
from daemon.policy.scope import Scope
from daemon.policy.shell import values
from daemon.policy.shell.commands import Assignments, Commands
from daemon.policy.shell.reader import read
from daemon.policy.shell.syntax import (
    Block,
    Chain,
    Node,
    NotUnderstood,
    PastLimit,
    Redirect,
    Simple,
    Substitution,
    Text,
    Variable,
    Word,
)
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Site, Value

MOST_DIRECTORIES = 64

_NUMERIC_VARIABLES = ("?", "$", "!", "#", "RANDOM", "UID", "EUID", "PPID", "SECONDS")
_SECRET_NAME = re.compile("key|token|secret|pass|cred|auth|url|dsn", re.IGNORECASE)
_SET_OPTIONS = re.compile(r"[-+][euxvo]+|pipefail|errexit|nounset|xtrace")
# Commands that print nothing, or next to nothing. With `> file`, they empty the file.
_SILENT: tuple[list[str], ...] = (
    [],
    [":"],
    ["time"],
    ["true"],
    ["cat", "/dev/null"],
    ["printf", ""],
    ["echo"],
    ["echo", ""],
    ["echo", "-n"],
    ["echo", "-n", ""],
)


@dataclass(frozen=True)
class State:
    """What the shell may be like at one point of a script, over all ways to get there."""

    cwds: frozenset[str | None]  # None: it could be anywhere
    variables: Mapping[str, Value] = field(default_factory=dict)

    def __or__(self, other: "State") -> "State":
        """Either may be the case. A variable that only one has set counts as inherited."""
        if other is self:
            return self
        cwds = self.cwds | other.cwds
        if len(cwds) > MOST_DIRECTORIES:
            raise PastLimit("too many possible directories")
        variables = {
            name: tuple(dict.fromkeys(value + other.variables[name]))
            for name, value in self.variables.items()
            if name in other.variables
        }
        return State(cwds, variables)

    def set(self, name: str, value: Value) -> "State":
        return State(self.cwds, {**self.variables, name: value})


@dataclass(frozen=True)
class Outcome:
    """The state after a command if it succeeds and if it fails, and what it may print."""

    succeeded: State
    failed: State
    output: Value = (UNKNOWN,)

    @property
    def either(self) -> State:
        return self.succeeded | self.failed


class ScriptWalk:
    """Runs a script in the abstract: nothing is executed, and every branch is taken.

    It does the shell's own part (redirects, assignments, `cd`), and hands each command to
    `Commands` once for every directory and every list of arguments that is possible there.
    """

    def __init__(self, scope: Scope, concerns: Concerns) -> None:
        self._scope = scope
        self._concerns = concerns
        self._commands = Commands(scope, concerns, self.script)
        self._work = concerns.work
        self._stash = concerns.stash

    def script(self, text: str, site: Site) -> Value:
        script = read(text.encode(errors="replace"), self._work)
        return self._run(script, State(frozenset([site.cwd])), site.stdin).output

    def _doubt(self, doubt: NotUnderstood) -> None:
        if isinstance(doubt, PastLimit):
            self._concerns.past_limit(f"the command was not read to its end: {doubt}")
        self._commands.unseen_code([], f"nightdesk cannot tell what this line runs: {doubt}")

    def _run(self, node: Node, state: State, stdin: Value | None) -> Outcome:
        # Each step merges states, which takes a look at every value of every variable.
        self._work.spend(15 + 3 * sum(map(len, state.variables.values())))
        try:
            if isinstance(node, Simple):
                return self._simple(node, state, stdin)
            if isinstance(node, Chain):
                with self._stash.part():
                    return self._chain(node, state, stdin)
            # What runs in the background is a subshell too, and may come late.
            with self._stash.part(optional=node.kind == "subshell", repeats=node.kind == "loop"):
                return self._block(node, state, stdin)
        except NotUnderstood as doubt:
            self._doubt(doubt)
            return Outcome(state, state)

    def _chain(self, chain: Chain, state: State, stdin: Value | None) -> Outcome:
        outcome = Outcome(state, state)
        may_have_failed = False
        start_of_chain = self._stash.spot
        before = ""
        for operator, stages in chain.links:
            if "||" in (before, operator):  # this link may run although the one before has not
                self._stash.spot = start_of_chain
                may_have_failed = True
            if may_have_failed:
                self._stash.fork()
            before = operator
            start = outcome.failed if operator == "||" else outcome.succeeded
            step = Outcome(start, start)
            fed = stdin
            for stage in stages:
                step = self._run(stage, start, fed)
                fed = step.output
            if len(stages) > 1:  # zsh runs the last stage in the shell itself, and bash does not
                step = Outcome(start | step.either, start | step.either, step.output)
            if chain.negated:
                step = Outcome(step.either, step.either)
            if operator == "&&":
                step = Outcome(
                    step.succeeded,
                    step.failed | outcome.failed,
                    _unknown_output(outcome.output + step.output),
                )
            elif operator == "||":
                step = Outcome(
                    step.succeeded | outcome.succeeded,
                    step.failed,
                    _unknown_output(outcome.output + step.output),
                )
            may_have_failed = chain.negated or not self._is_sure_cd(stages, step)
            outcome = step
        return outcome

    def _is_sure_cd(self, stages: list[Node], step: Outcome) -> bool:
        command = stages[0]
        if self._scope.remote or len(stages) > 1 or not isinstance(command, Simple):
            return False
        is_cd = command.words[:1] == [(Text("cd", quoted=False),)]
        return is_cd and all(cwd and os.access(f"{cwd}/.", os.X_OK) for cwd in step.succeeded.cwds)

    def _block(self, block: Block, state: State, stdin: Value | None) -> Outcome:
        if block.doubt:
            self._doubt(block.doubt)
        stdin = self._redirects(block.redirects, state, stdin)
        items = [arg for reading in self._expand(block.words, state, stdin) for arg in reading]
        if block.kind == "loop":
            return self._loop(block, items, state, stdin)
        outcome = Outcome(state, state, (Arg(""),))
        now = state
        for index, part in enumerate(block.parts):
            with self._stash.part(optional=block.kind == "maybe"):
                step = self._run(part, now, stdin)
            outcome = (
                replace(step, output=_unknown_output(outcome.output + step.output))
                if index
                else step
            )
            now = (now | step.either) if block.kind == "maybe" else step.either
        if block.kind == "maybe":
            return Outcome(now, now, _unknown_output(outcome.output))
        if block.redirects:  # one may fail, so that nothing runs
            outcome = Outcome(state | now, state | now, _unknown_output(outcome.output))
        return Outcome(state, state, outcome.output) if block.kind == "subshell" else outcome

    def _loop(self, block: Block, items: list[Arg], state: State, stdin: Value | None) -> Outcome:
        """Run the body until one more round can change nothing.

        A variable or a directory that a round changes is unknown in the next, so this soon ends.
        """
        body = Block("group", block.parts)
        start = state
        if block.variable:
            self._commands.assign(block.variable, tuple(items), exported=False)
        while True:
            after = start
            for item in dict.fromkeys(items) if block.variable else [UNKNOWN]:
                entry = start.set(block.variable, (item,)) if block.variable else start
                after |= self._run(body, entry, stdin).either
            changed = {
                name: (UNKNOWN,)
                for name, value in start.variables.items()
                if after.variables.get(name) != value and value != (UNKNOWN,)
            }
            moved = after.cwds != start.cwds and None not in start.cwds
            if not (changed or moved):
                return Outcome(start, start)
            cwds = (start.cwds | {None}) if moved else start.cwds
            start = State(cwds, {**start.variables, **changed})

    def _lookup(self, part: Variable | Substitution, state: State, stdin: Value | None) -> Value:
        if isinstance(part, Substitution):
            fed = (UNKNOWN,) if stdin or part.as_file else None
            with self._stash.part(optional=True):
                output = self._run(part.script, state, fed).output
            self._concerns.changes.has_stand_ins |= INERT[0] in output
            if part.as_file:
                return (Arg("/dev/stdin", downloaded=any(arg.downloaded for arg in output)),)
            # In quotes, all the names that were found are one argument.
            if part.quoted and any(arg.found for arg in output):
                return (UNKNOWN,)
            return tuple(replace(arg, text=arg.text.rstrip("\n")) for arg in output)
        value = state.variables.get(part.name) or self._inherited(part.name, state)
        if part.altered:
            return (replace(UNKNOWN, downloaded=any(arg.downloaded for arg in value)),)
        return values.modified(value, part.modifiers) if part.modifiers else value

    def _inherited(self, name: str, state: State) -> Value:
        """The value of a variable that the script has not set."""
        if name == "HOME":
            return (Arg(self._scope.home),)
        if name == "PWD":
            return tuple(Arg(cwd) if cwd else UNKNOWN for cwd in state.cwds)
        if name in _NUMERIC_VARIABLES:
            self._concerns.changes.has_stand_ins = True
            return INERT[:1]
        if not (known.listed("public_variables", name) or name.isdigit() or name in "@*"):
            level: Level = "risky" if _SECRET_NAME.search(name) else "ask"
            self._concerns.add_known(
                level, f"${name} comes from the environment, and may be a secret"
            )
        return (UNKNOWN,)

    def _expand(self, words: Sequence[Word], state: State, stdin: Value | None) -> list[list[Arg]]:
        lookup = partial(self._lookup, state=state, stdin=stdin)
        return values.readings(words, lookup, self._scope.home, self._work)

    def _single(self, word: Word, state: State, stdin: Value | None) -> Value:
        lookup = partial(self._lookup, state=state, stdin=stdin)
        return values.single(word, lookup, self._scope.home, self._work)

    def _redirects(
        self, redirects: list[Redirect], state: State, stdin: Value | None
    ) -> Value | None:
        """Judge the files that they open. Returns what the command is then fed."""
        inputs = [stdin] if stdin else []
        for redirect in redirects:
            if redirect.operator == "<<":
                inputs.append(self._single(redirect.target, state, stdin))
                continue
            reads = redirect.operator in ("<", "<&")
            for target in itertools.chain(*self._expand([redirect.target], state, stdin)):
                # As in `2>&1` and `<&-`, which open no file.
                if redirect.operator.endswith("&") and re.fullmatch(r"\d+|-", target.text):
                    continue
                if (reads or redirect.operator == "<>") and target.text != "/dev/null":
                    inputs.append((replace(UNKNOWN, downloaded=target.downloaded),))
                if target.text.startswith(("/dev/tcp/", "/dev/udp/")):
                    self._concerns.add("risky", f"{target.text} is a network connection")
                    self._concerns.mentions.append(target.text)
                elif target.text != "/dev/stdin":
                    self._open(target, redirect.operator, state)
        if len(inputs) > 1:  # bash reads the last, and zsh reads one after the other
            return (*(arg for value in inputs for arg in value), UNKNOWN)
        return inputs[0] if inputs else None

    def _open(self, target: Arg, operator: str, state: State) -> None:
        self._concerns.changes.command += 1
        access: Access = "read" if operator in ("<", "<&") else "write"
        manner: Manner = "adds" if ">>" in operator else "overwrites"
        for cwd in state.cwds:
            self._commands.paths.check(access, target, cwd, manner=manner)

    def _simple(self, command: Simple, state: State, stdin: Value | None) -> Outcome:
        if command.doubt:
            self._doubt(command.doubt)
        readings = self._expand(command.words, state, stdin)
        assigned = state
        assignments = []
        for name, word in command.assignments:
            value = self._single(word, assigned, stdin)
            if not (name == "IFS" and _only_splits_input(value, readings)):
                assignments.append((name, value))
            assigned = assigned.set(name, value)
        if not all(readings):  # with no command to go with, the variables stay set in the shell
            for name, value in assignments:
                self._commands.assign(name, value, exported=False)
        first_own = len(self._concerns.items)
        first_change = len(self._concerns.changes.items)
        stdin = self._redirects(command.redirects, state, stdin)
        truncates = any(">" in r.operator and ">>" not in r.operator for r in command.redirects)
        overwrites = truncates and any(
            each.level == "edit" for each in self._concerns.items[first_own:]
        )
        if overwrites and all(map(_is_silent, readings)):
            self._concerns.add_for_changes("risky", "it empties a file")
            self._concerns.tie(first_own, first_change)
        self._stash.begin_command(is_untouched=self._concerns.changes.is_untouched)
        outcomes = []
        for args in readings:
            with self._stash.part(optional=len(readings) > 1):
                ran = self._execute(args, assignments, state, stdin) if args else None
            outcomes.append(ran or Outcome(assigned, assigned))
        succeeded = outcomes[0].succeeded
        failed = outcomes[0].failed
        for outcome in outcomes[1:]:
            succeeded |= outcome.succeeded
            failed |= outcome.failed
        output = tuple(dict.fromkeys(arg for outcome in outcomes for arg in outcome.output))
        if any(redirect.operator not in ("<", "<<") for redirect in command.redirects):
            # The redirect may fail, so that nothing runs, or take the output elsewhere.
            failed |= state
            if not any(arg.unknown or arg.found for arg in output):
                output = (*output, Arg(""))
        return Outcome(succeeded, failed, output)

    def _execute(
        self, args: list[Arg], assignments: Assignments, state: State, stdin: Value | None
    ) -> Outcome:
        self._work.spend(work.WORD * (len(state.cwds) + len(args)))
        sites = [Site(cwd, stdin) for cwd in sorted(state.cwds, key=str)]
        first_own = len(self._concerns.items)
        if outcome := self._builtin(args, state, stdin):
            self._commands.apply_rules(args, sites[0], assignments, first_own)
            return outcome
        outputs = [self._commands.run(args, site, assignments) for site in sites]
        return Outcome(state, state, tuple(arg for output in outputs for arg in output))

    def _builtin(self, args: list[Arg], state: State, stdin: Value | None) -> Outcome | None:
        """For the commands that change the shell's own state; None for any other."""
        name = args[0].text
        if name in ("cd", "pushd", "popd"):
            return self._change_directory(args, state)
        sets_variables = name in ("export", "read", "unset") and len(args) > 1
        if sets_variables and (after := self._set_variables(args, state, stdin)):
            return Outcome(after, after)
        if name == "set" and args[1:] and all(_SET_OPTIONS.fullmatch(a.text) for a in args[1:]):
            return Outcome(state, state)
        return None

    def _change_directory(self, args: list[Arg], state: State) -> Outcome:
        targets = [arg for arg in args[1:] if arg.text not in ("--", "-P", "-L")]
        target = targets[0] if targets else Arg(self._scope.home)
        unclear = target.unknown or target.pattern or len(targets) > 1
        goes_back = target.text[:1] in ("-", "+") or (args[0].text != "cd" and not targets)
        cwds: set[str | None] = set()
        for cwd in state.cwds:
            if unclear or goes_back or (cwd is None and not target.text.startswith("/")):
                cwds.add(None)
            else:  # `cd link/..` goes by the name, and `cd -P` by the disk
                cwds.add(plain_path(cwd or "/", target.text))
                cwds.add(self._commands.paths.resolve(target.text, cwd or "/"))
                self._commands.paths.check("list", target, cwd)
        return Outcome(State(frozenset(cwds), state.variables), state)

    def _set_variables(self, args: list[Arg], state: State, stdin: Value | None) -> State | None:
        """export, read and unset in their plain forms; None for any other."""
        builtin = args[0].text
        for arg in (arg for arg in args[1:] if (builtin, arg.text) != ("read", "-r")):
            name, equals, text = arg.text.partition("=")
            if not re.fullmatch(r"[A-Za-z_]\w*", name) or (equals and builtin != "export"):
                return None
            value: Value = (replace(arg, text=text),) if equals else (UNKNOWN,)
            # As in `find … | while read -r file`, where the variable holds what was found.
            if builtin == "read" and len(args) <= 3 and stdin and all(item.found for item in stdin):
                value = stdin
            self._commands.assign(name, value, exported=builtin == "export")
            if equals or builtin != "export":
                state = state.set(name, value)
        return state


def _is_silent(args: Sequence[Arg]) -> bool:
    """It prints nothing, also behind a wrapper such as `time` or `env`."""
    words = [arg.text for arg in args]
    program = find_program(words[0]) if words else None
    starts = range(len(words)) if program and program.wraps is not None else range(1)
    return any(words[start:] in _SILENT for start in starts[-3:])


def _only_splits_input(separators: Value, readings: Sequence[Sequence[Arg]]) -> bool:
    """As in `IFS= read -r line`, where the setting ends with the command."""
    return all(args and args[0].text == "read" for args in readings) and all(
        not arg.unknown and set(arg.text) <= set(",:;| \t\n") for arg in separators
    )


def _unknown_output(parts: Value) -> Value:
    """Output that is put together from these is not followed, except for where it came from."""
    return (replace(UNKNOWN, downloaded=any(arg.downloaded for arg in parts)),)
