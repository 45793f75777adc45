"""One look's way to the disk and to git, and what it has found so far. All of this blocks."""

import contextlib
import os
import time
from collections.abc import Container
from dataclasses import replace
from functools import cached_property

from daemon.base.calls import within
from daemon.base.errors import Refusal
from daemon.base.text import fingerprint
from daemon.execution.git import git_done
from daemon.policy import work
from daemon.policy.concerns import Concerns
from daemon.policy.paths import Paths
from daemon.policy.programs import Invocation, Program, sort_arguments
from daemon.policy.shell.values import Arg
from daemon.stakes import files
from daemon.stakes.model import NotKnown, Setting
from daemon.stakes.steps import Step
from daemon.stakes.wording import one_line

_OTHER_REPOSITORY = {"-c", "--config-env", "--git-dir", "--work-tree", "--namespace", "--bare"}


class Ground:
    def __init__(self, setting: Setting, deadline: float) -> None:
        self.setting = setting
        self.scope = setting.scope
        # The disk as it is here, which for a cell is right only inside its checkout.
        self.local_scope = replace(self.scope, remote=False, in_cell=False)
        self.marks: set[str] = set()
        self.files: dict[str, str] = {}
        self._deadline = deadline
        self._paths = Paths(self.local_scope, Concerns(work.Work(work.FULL // 5)))

    def time_left(self) -> float:
        """Raises TimeoutError if there is none."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def vouch(self, *fact: object) -> None:
        """An Allow counts only for as long as no such fact is new."""
        self.marks.add(fingerprint(*fact))

    def rest_on(self, path: str) -> None:
        self.files[path] = files.digest(path)

    def require_this_machine(self) -> None:
        if self.setting.host:
            raise NotKnown(f"it runs on {one_line(self.setting.host)}, another machine")

    def inside(self, path: str) -> str:
        """The same real path. Raises NotKnown if the asker would find something else there."""
        if self.scope.in_cell and not within(path, self.scope.project):
            raise NotKnown("a path leads out of the run's checkout")
        return path

    def shown(self, path: str) -> str:
        return self.scope.relative(path) or "."

    def expand(self, arg: Arg, step: Step) -> list[str]:
        """The absolute paths that the shell makes of it, links and all."""
        self.require_this_machine()
        cwd = "/" if arg.text.startswith("/") else step.folder
        try:
            paths = self._paths.expand(arg, cwd)
        except work.OutOfWork:
            raise NotKnown(f"{one_line(arg.text)} reaches too many files") from None
        # To bash `**` is `*`, and to zsh any depth.
        if paths is None or (arg.pattern and "**" in arg.text):
            raise NotKnown("only the run will tell which paths it is given")
        return paths

    def git_in(self, folder: str) -> "Git":
        self.require_this_machine()
        if self.scope.in_cell:
            raise NotKnown("the run has a repository of its own, inside its sandbox")
        return Git(self, folder)

    def git_of(self, step: Step) -> "Git":
        """For the repository that this git command acts on."""
        assert step.invocation
        own_options = len(step.args) - len(step.invocation.rest)
        before = {arg.text.partition("=")[0] for arg in step.args[:own_options]}
        if step.is_steered or before & _OTHER_REPOSITORY:
            raise NotKnown("the command gives git other settings or another repository")
        git = self.git_in(step.folder)
        if not git.root:
            raise NotKnown(f"git finds no checkout at {one_line(step.folder)} at present")
        return git

    def branch_in(self, folder: str) -> str:
        with contextlib.suppress(NotKnown, Refusal, TimeoutError):
            return self.git_in(folder).branch
        return ""


class Git:
    """Asks git in one folder. Raises Refusal or TimeoutError."""

    def __init__(self, ground: Ground, folder: str) -> None:
        self._ground = ground
        self.folder = folder

    def __call__(self, *words: str, ok: Container[int] = (0,), stdin: bytes = b"") -> str:
        env = {"GIT_NO_REPLACE_OBJECTS": "1"}
        patience = self._ground.time_left()
        try:
            done = git_done(self.folder, *words, env=env, ok=ok, stdin=stdin, timeout=patience)
        except Refusal:
            self._ground.time_left()
            raise
        return os.fsdecode(done.stdout).removesuffix("\n")

    @cached_property
    def root(self) -> str:
        """Empty outside a checkout."""
        return self("rev-parse", "--show-toplevel", ok=(0, 128))

    @cached_property
    def branch(self) -> str:
        """Empty if HEAD is detached."""
        return self("symbolic-ref", "-q", "HEAD", ok=(0, 1)).removeprefix("refs/heads/")

    def resolve(self, revision: str) -> str:
        """Its id, or "" if there is no such thing."""
        return self("rev-parse", "-q", "--verify", "--end-of-options", revision, ok=(0, 1, 128))

    def paths(self, *words: str) -> list[str]:
        """For a command that lists paths from the root, each ended by a zero byte."""
        return [f"{self.root}/{name}" for name in self(*words).split("\0") if name]

    def changed(self, *pathspecs: str) -> dict[str, str]:
        """By path, git's two letters for each tracked file that is not as it was committed."""
        listing = self("status", "--porcelain", "-z", "--no-renames", "-uno", "--", *pathspecs)
        return {f"{self.root}/{entry[3:]}": entry[:2] for entry in listing.split("\0") if entry}

    def rest_on(self, *names: str) -> None:
        """Files of git's own store, such as HEAD or a ref."""
        options = [word for name in names for word in ("--git-path", name)]
        for path in filter(None, self("rev-parse", "--path-format=absolute", *options).split("\n")):
            self._ground.rest_on(path)


def arguments(step: Step, options: str) -> Invocation:
    """Sorted by these options, in the catalogue's notation. Raises NotKnown for any other."""
    assert step.invocation
    if any(arg.unknown or arg.found for arg in step.invocation.rest):
        raise NotKnown("only the run will tell what its arguments are")
    given = sort_arguments(Program(options=options), step.invocation.rest)
    if given.unknown_options:
        raise NotKnown(f"nightdesk does not follow the option {one_line(given.unknown_options[0])}")
    return given
