"""Follows a script through every way it could run, keeping track of directory and variables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from daemon.base.calls import plain_path
from daemon.policy import known, work
from daemon.policy.findings import Findings, Level
from daemon.policy.programs import find_program
from daemon.policy.scope import Scope
from daemon.policy.shell import values
from daemon.policy.shell.commands import Commands, Settings, Site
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
    Variable,
    Word,
)
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Value

MOST_DIRECTORIES = 64

_NUMBERS = ("?", "$", "!", "#", "RANDOM", "UID", "EUID", "PPID", "SECONDS")
_SECRET_NAME = re.compile("key|token|secret|pass|cred|auth|url|dsn", re.IGNORECASE)
_SET_OPTIONS = re.compile(r"[-+][euxvo]+|pipefail|errexit|nounset|xtrace")
_SILENT: tuple[list[str], ...] = (
    [], [":"], ["time"], ["true"], ["cat", "/dev/null"], ["printf", ""],
    ["echo"], ["echo", ""], ["echo", "-n"], ["echo", "-n", ""],
)  # fmt: skip


@dataclass(frozen=True)
class State:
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
    succeeded: State
    failed: State
    output: Value = (UNKNOWN,)

    @property
    def either(self) -> State:
        return self.succeeded | self.failed


class Walk:
    def __init__(self, scope: Scope, findings: Findings) -> None:
        self._scope, self._findings = scope, findings
        self._commands = Commands(scope, findings, self.script)
        self._work = findings.work

    def script(self, text: str, site: Site) -> Value:
        script = read(text.encode(errors="replace"), self._work)
        return self._run(script, State(frozenset([site.cwd])), site.stdin).output

    def _doubt(self, doubt: NotUnderstood) -> None:
        if isinstance(doubt, PastLimit):
            self._findings.past_limit(f"the command was not read to its end: {doubt}")
        self._commands.opaque([], f"the command is not understood: {doubt}")

    def _run(self, node: Node, state: State, stdin: Value | None) -> Outcome:
        # Each step merges states, which takes a look at every value of every variable.
        self._work.spend(15 + 3 * sum(map(len, state.variables.values())))
        try:
            if isinstance(node, Simple):
                return self._simple(node, state, stdin)
            if isinstance(node, Chain):
                return self._chain(node, state, stdin)
            return self._block(node, state, stdin)
        except NotUnderstood as doubt:
            self._doubt(doubt)
            return Outcome(state, state)

    def _chain(self, chain: Chain, state: State, stdin: Value | None) -> Outcome:
        outcome = Outcome(state, state)
        for operator, stages in chain.links:
            start = outcome.failed if operator == "||" else outcome.succeeded
            step, fed = Outcome(start, start), stdin
            for stage in stages:
                step = self._run(stage, start, fed)
                fed = step.output
            if len(stages) > 1:  # zsh runs the last stage in the shell itself, and bash does not
                step = Outcome(start | step.either, start | step.either, step.output)
            if chain.negated:
                step = Outcome(step.either, step.either)
            if operator == "&&":
                step = Outcome(
                    step.succeeded, step.failed | outcome.failed, _blurred(outcome, step)
                )
            elif operator == "||":
                step = Outcome(
                    step.succeeded | outcome.succeeded, step.failed, _blurred(outcome, step)
                )
            outcome = step
        return outcome

    def _block(self, block: Block, state: State, stdin: Value | None) -> Outcome:
        if block.doubt:
            self._doubt(block.doubt)
        stdin = self._redirects(block.redirects, state, stdin)
        items = [arg for reading in self._expand(block.words, state, stdin) for arg in reading]
        if block.kind == "loop":
            return self._loop(block, items, state, stdin)
        outcome, now = Outcome(state, state, (Arg(""),)), state
        for index, part in enumerate(block.parts):
            step = self._run(part, now, stdin)
            outcome = replace(step, output=_blurred(outcome, step)) if index else step
            now = now | step.either if block.kind == "maybe" else step.either
        if block.kind == "maybe":
            return Outcome(now, now, _blurred(outcome, outcome))
        if block.redirects:
            outcome = Outcome(state | now, state | now, _blurred(outcome, outcome))
        return Outcome(state, state, outcome.output) if block.kind == "subshell" else outcome

    def _loop(self, block: Block, items: list[Arg], state: State, stdin: Value | None) -> Outcome:
        """Widen the state until one more round can change nothing."""
        body, start = Block("group", block.parts), state
        if block.variable:
            self._commands.assign(block.variable, tuple(items), exported=False)
        while True:
            after = start
            for item in dict.fromkeys(items) if block.variable else [UNKNOWN]:
                entry = start.set(block.variable, (item,)) if block.variable else start
                after |= self._run(body, entry, stdin).either
            changed = {
                n: (UNKNOWN,)
                for n, v in start.variables.items()
                if after.variables.get(n) != v and v != (UNKNOWN,)
            }
            lost = after.cwds != start.cwds and None not in start.cwds
            if not (changed or lost):
                return Outcome(start, start)
            start = State(
                start.cwds | {None} if lost else start.cwds, {**start.variables, **changed}
            )

    def _lookup(self, part: Variable | Substitution, state: State, stdin: Value | None) -> Value:
        if isinstance(part, Substitution):
            fed = (UNKNOWN,) if stdin or part.as_file else None
            output = self._run(part.script, state, fed).output
            if part.as_file:
                return (Arg("/dev/stdin", downloaded=any(arg.downloaded for arg in output)),)
            if part.quoted and any(arg.found for arg in output):
                return (UNKNOWN,)
            return tuple(replace(arg, text=arg.text.rstrip("\n")) for arg in output)
        value = state.variables.get(part.name) or self._inherited(part.name, state)
        if part.altered:
            return (replace(UNKNOWN, downloaded=any(arg.downloaded for arg in value)),)
        return values.modified(value, part.modifiers) if part.modifiers else value

    def _inherited(self, name: str, state: State) -> Value:
        if name == "HOME":
            return (Arg(self._scope.home),)
        if name == "PWD":
            return tuple(Arg(cwd) if cwd else UNKNOWN for cwd in state.cwds)
        if name in _NUMBERS:
            return INERT[:1]
        if not (known.listed("public_variables", name) or name.isdigit() or name in "@*"):
            level: Level = "risky" if _SECRET_NAME.search(name) else "ask"
            self._findings.add(level, f"${name} comes from the environment, and may be a secret")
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
        inputs = [stdin] if stdin else []
        for redirect in redirects:
            if redirect.operator == "<<":
                inputs.append(self._single(redirect.target, state, stdin))
                continue
            reads = redirect.operator in ("<", "<&")
            for target in (
                arg for reading in self._expand([redirect.target], state, stdin) for arg in reading
            ):
                if redirect.operator.endswith("&") and re.fullmatch(r"\d+|-", target.text):
                    continue
                if (reads or redirect.operator == "<>") and target.text != "/dev/null":
                    inputs.append((replace(UNKNOWN, downloaded=target.downloaded),))
                if target.text.startswith(("/dev/tcp/", "/dev/udp/")):
                    self._findings.add("risky", f"{target.text} is a network connection")
                    self._findings.mentions.append(target.text)
                elif target.text != "/dev/stdin":
                    for cwd in state.cwds:
                        self._commands.paths.check("read" if reads else "write", target, cwd)
        if len(inputs) > 1:  # bash reads the last, and zsh reads one after the other
            return (*(arg for value in inputs for arg in value), UNKNOWN)
        return inputs[0] if inputs else None

    def _simple(self, command: Simple, state: State, stdin: Value | None) -> Outcome:
        if command.doubt:
            self._doubt(command.doubt)
        readings = self._expand(command.words, state, stdin)
        assigned = state
        settings = []
        for name, word in command.assignments:
            value = self._single(word, assigned, stdin)
            if not (name == "IFS" and _only_splits_input(value, readings)):
                settings.append((name, value))
            assigned = assigned.set(name, value)
        for name, value in settings if not all(readings) else ():
            self._commands.assign(name, value, exported=False)
        mark = len(self._findings.items)
        stdin = self._redirects(command.redirects, state, stdin)
        truncates = any(">" in r.operator and ">>" not in r.operator for r in command.redirects)
        overwrites = truncates and any(f.level == "edit" for f in self._findings.items[mark:])
        if overwrites and all(map(_is_silent, readings)):
            self._findings.add("risky", "it empties a file")
        outcomes = [
            self._execute(args, settings, state, stdin) if args else Outcome(assigned, assigned)
            for args in readings
        ]
        succeeded, failed = outcomes[0].succeeded, outcomes[0].failed
        for outcome in outcomes[1:]:
            succeeded, failed = succeeded | outcome.succeeded, failed | outcome.failed
        output = tuple(dict.fromkeys(arg for outcome in outcomes for arg in outcome.output))
        if any(redirect.operator not in ("<", "<<") for redirect in command.redirects):
            # The redirect may fail, so that nothing runs, or take the output elsewhere.
            return Outcome(
                succeeded,
                failed | state,
                (*output, Arg(""))
                if all(not a.unknown and not a.found for a in output)
                else output,
            )
        return Outcome(succeeded, failed, output)

    def _execute(
        self, args: list[Arg], settings: Settings, state: State, stdin: Value | None
    ) -> Outcome:
        self._work.spend(work.WORD * (len(state.cwds) + len(args)))
        sites = [Site(cwd, stdin) for cwd in sorted(state.cwds, key=str)]
        mark = len(self._findings.items)
        if outcome := self._builtin(args, state, stdin):
            self._commands.builtin(args, sites[0], settings, mark)
            return outcome
        outputs = [self._commands.run(args, site, settings) for site in sites]
        return Outcome(state, state, tuple(arg for output in outputs for arg in output))

    def _builtin(self, args: list[Arg], state: State, stdin: Value | None) -> Outcome | None:
        name = args[0].text
        if name in ("cd", "pushd", "popd"):
            return self._change_directory(args, state)
        if (
            name in ("export", "read", "unset")
            and args[1:]
            and (after := self._set(args, state, stdin))
        ):
            return Outcome(after, after)
        if name == "set" and args[1:] and all(_SET_OPTIONS.fullmatch(a.text) for a in args[1:]):
            return Outcome(state, state)
        return None

    def _change_directory(self, args: list[Arg], state: State) -> Outcome:
        targets = [arg for arg in args[1:] if arg.text not in ("--", "-P", "-L")]
        target = targets[0] if targets else Arg(self._scope.home)
        lost = target.unknown or target.pattern or len(targets) > 1 or target.text[:1] in ("-", "+")
        cwds: set[str | None] = set()
        for cwd in state.cwds:
            if (
                lost
                or (args[0].text != "cd" and not targets)
                or (cwd is None and target.text[:1] != "/")
            ):
                cwds.add(None)
            else:  # `cd link/..` goes by the name, and `cd -P` by the disk
                cwds.add(plain_path(cwd or "/", target.text))
                cwds.add(self._commands.paths.resolve(target.text, cwd or "/"))
                self._commands.paths.check("list", target, cwd)
        return Outcome(State(frozenset(cwds), state.variables), state)

    def _set(self, args: list[Arg], state: State, stdin: Value | None) -> State | None:
        """export, read and unset in their plain forms; None for any other."""
        builtin = args[0].text
        for arg in (arg for arg in args[1:] if (builtin, arg.text) != ("read", "-r")):
            name, equals, text = arg.text.partition("=")
            if not re.fullmatch(r"[A-Za-z_]\w*", name) or (equals and builtin != "export"):
                return None
            value: Value = (replace(arg, text=text),) if equals else (UNKNOWN,)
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


def _blurred(first: Outcome, second: Outcome) -> Value:
    """The output of two commands together is not followed, except for where it came from."""
    return (
        replace(UNKNOWN, downloaded=any(arg.downloaded for arg in first.output + second.output)),
    )
