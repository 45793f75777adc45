"""One look at a call: a paragraph for each thing that it would push, delete or run."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.base.masking import secrets_repeated
from daemon.base.text import count
from daemon.stakes import deletes, discards, pushes, scripts, tasks
from daemon.stakes.ground import Ground
from daemon.stakes.model import Findings, NotKnown, Seal, Setting
from daemon.stakes.steps import Step, read_steps
from daemon.stakes.wording import one_line

MOST_PARAGRAPHS = 6
MOST_NESTED = 3  # scripts of package.json that run one another
WITHHELD = "⚠️ Some of what is at stake is not shown, since it repeats a secret of the command."


def look(call: Call, setting: Setting, deadline: float) -> Findings:
    """It blocks, until about the `deadline` of the monotonic clock at the latest."""
    one = _Look(Ground(setting, deadline))
    if call.kind == "shell":
        one.at_command(call.command, call.cwd if os.path.isabs(call.cwd) else None)
    else:
        with one.finding("delete"):
            one.add(deletes.describe_patch(call, one.ground))
    return one.findings()


class _Look:
    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self._paragraphs: dict[str, None] = {}
        self._has_gaps = False
        self._commands: list[str] = []

    def add(self, paragraph: str) -> None:
        if paragraph:
            self._paragraphs[paragraph] = None

    @contextlib.contextmanager
    def finding(self, verb: str) -> Iterator[None]:
        """Whatever keeps the block from adding its paragraph is said in place of that."""
        try:
            yield
        except NotKnown as cause:
            self.ground.vouch(verb, str(cause))
            self.add(f"What it would {verb} is not known: {cause}.")
        except (TimeoutError, subprocess.TimeoutExpired):
            self._has_gaps = True
            self.add(f"What it would {verb} could not be checked: it took too long.")
        except (Refusal, OSError) as error:
            self._has_gaps = True
            self.add(f"What it would {verb} could not be checked: {one_line(str(error), 200)}")

    def at_command(self, command: str, cwd: str | None, outer: tuple[Step, ...] = ()) -> None:
        """`outer` are the tasks through which it is run, the innermost first."""
        self._commands.append(command)
        reading = read_steps(
            command, cwd, self.ground.scope, self.ground.branch_in, next(iter(outer), None)
        )
        if not reading.is_whole:
            self.add("What is at stake is not known: the command could not be followed in full.")
            return
        deleting = list(filter(deletes.deletes, reading.steps))
        for step in reading.steps:
            if deleting and step is deleting[0]:
                with self.finding("delete"):
                    self.add(deletes.describe(deleting, self.ground))
            self._at_step(step, outer)

    def _at_step(self, step: Step, outer: tuple[Step, ...]) -> None:
        ground = self.ground
        if step.name == "git push":
            with self.finding("push"):
                self.add(pushes.describe(step, ground))
        elif step.name == "git apply":
            with self.finding("delete"):
                self.add(deletes.describe_git_apply(step, ground))
        elif discards.discards(step):
            with self.finding("discard"):
                self.add(discards.describe(step, ground))
        elif tasks.runs_task(step):
            with self.finding("run"):
                task = tasks.describe(step, ground)
                self.add(task.paragraph)
                if task.command and len(outer) < MOST_NESTED:
                    ground.time_left()
                    self.at_command(task.command, task.folder, (step, *outer))
        for script in scripts.script_of(step):
            with self.finding("run"):
                ground.time_left()
                self.add(scripts.describe(script, step, ground))

    def findings(self) -> Findings:
        said = "\n".join((*self._paragraphs, *self.ground.files))
        secrets = {each for command in self._commands for each in secrets_repeated(command, said)}

        def has_secret(text: str) -> bool:
            return any(secret in text for secret in secrets)

        paragraphs = list(
            dict.fromkeys(WITHHELD if has_secret(each) else each for each in self._paragraphs)
        )
        # The name of a file that does not exist is only a word of the command.
        files = self.ground.files.items()
        if (more := len(paragraphs) - MOST_PARAGRAPHS) > 0:
            paragraphs[MOST_PARAGRAPHS:] = [
                f"⚠️ {count(more, 'further step')} with something at stake: not shown."
            ]
        seal = Seal(
            marks=sorted(self.ground.marks),
            files={path: digest for path, digest in files if digest or not has_secret(path)},
            has_checkpoint=self.ground.setting.checkpoint is not None,
            has_gaps=self._has_gaps,
        )
        return Findings(paragraphs=tuple(paragraphs), seal=seal)
