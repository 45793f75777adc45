"""The commands of a line, as the policy's own walk through it comes upon them."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from daemon.base.calls import within
from daemon.policy import work
from daemon.policy.concerns import Concerns
from daemon.policy.programs import Invocation, find_program, program_name, sort_arguments
from daemon.policy.scope import Scope
from daemon.policy.shell.commands import Assignments, Commands
from daemon.policy.shell.syntax import Block, NotUnderstood, Word
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Site, Value
from daemon.policy.shell.walk import Outcome, ScriptWalk, State
from daemon.stakes.model import NotKnown
from daemon.stakes.wording import one_line

_BUDGET = work.FULL // 5
_INSTALLED = ("/bin", "/sbin", "/usr", "/opt/homebrew")
_PUTS_CONTENT = ("adds", "overwrites", "replaces")
_STEERS_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX", "GIT_CONFIG", "GIT_COMMON", "GIT_NAMESPACE")
# These change which program a name means, which paths a word means, or what else is run.
_STEERS_SHELL = ("PATH", "CDPATH", "GLOBIGNORE", "BASH_ENV", "ZDOTDIR", "MAKEFILES", "LD_PRELOAD")
_PRINTS_BRANCH = (
    ["git", "branch", "--show-current"],
    ["git", "rev-parse", "--abbrev-ref", "HEAD"],
    ["git", "symbolic-ref", "--short", "HEAD"],
)

# Given a folder, the branch that is checked out there. Empty if that is not known.
BranchIn = Callable[[str], str]


@dataclass(kw_only=True)
class Step:
    """One command. A wrapper such as `timeout` is a step, and so is the command in it."""

    args: Sequence[Arg]
    invocation: Invocation | None  # None for a program that is not in the catalogue
    cwd: str | None  # after options such as `git -C`
    has_unknown_input: bool
    is_run_by_find: bool
    is_own_file: bool  # the program is a file of the agent's choosing, whatever its name
    is_optional: bool  # it stands in an `if` or the like
    is_steered: bool  # a variable may point git at another repository or other settings
    earlier: tuple[str, ...]  # the commands before it that may change what their words do not name
    written_earlier: tuple[str, ...]  # the paths that the others write
    written: list[str] = field(default_factory=list)  # those of the whole line
    script: Arg | None = None  # the file that it interprets

    @property
    def name(self) -> str:
        """As in the catalogue, such as `git push`."""
        return self.invocation.program.name if self.invocation and not self.is_own_file else ""

    @property
    def folder(self) -> str:
        if self.cwd is None:
            raise NotKnown("only the run will tell in which folder it happens")
        return self.cwd

    def caveat(self, harmless: Sequence[str], paths: Sequence[str] = ()) -> str:
        """A line for the card, if an earlier part of the command may change these paths."""
        if others := [name for name in self.earlier if name not in harmless]:
            cause = f"`{one_line(others[0])}` runs first and may change this"
        elif any(overlaps(written, path) for written in self.written_earlier for path in paths):
            cause = "the command may write there first"
        else:
            return ""
        return f"Not known for sure, since {cause}. As things stand:"

    def with_caveat(self, text: str, harmless: Sequence[str], paths: Sequence[str] = ()) -> str:
        return "\n".join(filter(None, (self.caveat(harmless, paths), text)))


@dataclass(frozen=True)
class Reading:
    steps: list[Step]
    is_whole: bool  # otherwise a step may be missing, or have other words than it seems to


def overlaps(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


def read_steps(
    command: str, cwd: str | None, scope: Scope, branch_in: BranchIn, outer: Step | None
) -> Reading:
    """`outer` is the step that runs this command, as `npm run` does a script of package.json."""
    # As if on another machine, so that the budget is not spent on the disk.
    walk = _Walk(replace(scope, remote=True, in_cell=False), branch_in)
    try:
        walk.script(command, Site(cwd))
    except (work.OutOfWork, RecursionError):
        walk.is_whole = False
    written = walk.recorder.written()
    for step in walk.recorder.steps:
        step.written = written
        if outer:
            step.written = [*outer.written, *written]
            step.earlier = (*outer.earlier, *step.earlier)
            step.written_earlier = (*outer.written_earlier, *step.written_earlier)
            step.is_steered |= outer.is_steered
    return Reading(walk.recorder.steps, walk.is_whole)


def _runs_it_elsewhere(wrapper: Step) -> bool:
    """In the home of another user, or wherever the shell is when it ends."""
    logs_in = wrapper.name == "sudo" and wrapper.invocation and wrapper.invocation.has("-i")
    return bool(logs_in) or wrapper.name in ("trap", "pkexec")


class _Recorder(Commands):
    def __init__(
        self,
        scope: Scope,
        concerns: Concerns,
        run_script: Callable[[str, Site], Value],
        branch_in: BranchIn,
    ) -> None:
        super().__init__(scope, concerns, run_script)
        self.steps: list[Step] = []
        self.is_optional = False
        self._branch_in = branch_in
        self._earlier: dict[str, None] = {}
        self._wrappers: list[Step] = []  # those around the present command
        self._is_steered = False
        self._modes_only: set[int] = set()  # the positions of the changes that `chmod` makes

    def run(self, args: Sequence[Arg], site: Site, assignments: Assignments = ()) -> Value:
        for name, _ in assignments:
            self._note_variable(name)
        step = self._step(args, site)
        self.steps.append(step)
        changes = self.concerns.changes
        first_change, changes.more = len(changes.items), False
        self._wrappers.append(step)
        try:
            output = super().run(args, site, assignments)
        finally:
            self._wrappers.pop()
        wraps = self.steps[-1] is not step
        if step.name == "chmod":
            self._modes_only.update(range(first_change, len(changes.items)))
        elif changes.more and not wraps and not args[-1].text.endswith("/bin/activate"):
            self._earlier[step.name or args[0].text] = None
        if step.cwd and [arg.text for arg in args] in _PRINTS_BRANCH:
            branch = self._branch_in(step.cwd)
            return (Arg(branch) if branch else UNKNOWN,)
        return (UNKNOWN,) if output == INERT else output  # which only stands in for a hash

    def check_script(self, args: Sequence[Arg], site: Site) -> None:
        self.steps[-1].script = args[0]

    def assign(self, name: str, value: Value, *, exported: bool) -> None:
        self._note_variable(name)

    def written(self) -> list[str]:
        return [
            os.path.realpath(change.path)
            for position, change in enumerate(self.concerns.changes.items)
            if change.path and change.manner in _PUTS_CONTENT and position not in self._modes_only
        ]

    def _written_so_far(self) -> tuple[str, ...]:
        """A path that only the run will tell may be anywhere."""
        changes = self.concerns.changes.items
        is_anywhere = any(not each.path and each.manner in _PUTS_CONTENT for each in changes)
        return ("/",) if is_anywhere else tuple(self.written())

    def _note_variable(self, name: str) -> None:
        self._is_steered |= name.startswith(_STEERS_GIT) or name in ("HOME", "XDG_CONFIG_HOME")
        if name in _STEERS_SHELL:
            self._earlier[f"{name}=…"] = None

    def _step(self, args: Sequence[Arg], site: Site) -> Step:
        path = args[0].text
        wrappers = [wrapper.name for wrapper in self._wrappers]
        if "parallel" in wrappers:  # it puts words of its own among these
            args = [args[0], UNKNOWN]
        self.concerns.work.spend(work.PATH * len(self.concerns.changes.items) // 4)
        program = find_program(program_name(path))
        invocation = sort_arguments(program, args[1:]) if program else None
        cwd = None if any(map(_runs_it_elsewhere, self._wrappers)) else site.cwd
        for _, role, value in invocation.given if invocation else ():
            if role == "cd" and value:
                start = "/" if value.text.startswith("/") else cwd
                is_clear = not (value.unknown or value.pattern)
                cwd = os.path.join(start, value.text) if start and is_clear else None
        is_installed = any(within(os.path.normpath(path), folder) for folder in _INSTALLED)
        is_tool = program is not None and (is_installed or self.is_project_tool(path, site))
        return Step(
            args=args,
            invocation=invocation,
            cwd=cwd,
            has_unknown_input=any(arg.unknown for arg in site.stdin or ()),
            is_run_by_find=wrappers[-1:] == ["find"],
            is_own_file="/" in path and not is_tool,
            is_optional=self.is_optional,
            is_steered=self._is_steered,
            earlier=tuple(self._earlier),
            written_earlier=self._written_so_far(),
        )


class _Walk(ScriptWalk):
    """The policy judges every folder and value that is possible. A card names only certain ones."""

    def __init__(self, scope: Scope, branch_in: BranchIn) -> None:
        concerns = Concerns(work.Work(_BUDGET))
        super().__init__(scope, concerns)
        self._commands = self.recorder = _Recorder(scope, concerns, self.script, branch_in)
        self.is_whole = True

    def _doubt(self, doubt: NotUnderstood) -> None:
        self.is_whole = False

    def _block(self, block: Block, state: State, stdin: Value | None) -> Outcome:
        outside = self.recorder.is_optional
        self.recorder.is_optional |= block.kind in ("maybe", "loop")
        try:
            return super()._block(block, state, stdin)
        finally:
            self.recorder.is_optional = outside

    def _inherited(self, name: str, state: State) -> Value:
        return super()._inherited(name, state) if name in ("HOME", "PWD") else (UNKNOWN,)

    def _expand(self, words: Sequence[Word], state: State, stdin: Value | None) -> list[list[Arg]]:
        first, *others = super()._expand(words, state, stdin)
        places = itertools.zip_longest(first, *others, fillvalue=UNKNOWN)
        return [[place[0] if len(set(place)) == 1 else UNKNOWN for place in places]]

    def _execute(
        self, args: list[Arg], assignments: Assignments, state: State, stdin: Value | None
    ) -> Outcome:
        if len(state.cwds) > 1:
            state = State(frozenset([None]), state.variables)
        return super()._execute(args, assignments, state, stdin)

    def _change_directory(self, args: list[Arg], state: State) -> Outcome:
        outcome = super()._change_directory(args, state)
        is_sure = all(cwd and os.access(f"{cwd}/.", os.X_OK) for cwd in outcome.succeeded.cwds)
        return Outcome(outcome.succeeded, outcome.succeeded) if is_sure else outcome
