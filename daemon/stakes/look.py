"""One look at a call: a paragraph for each thing that it would push, delete or run."""

import os
import subprocess
from collections.abc import Callable
from functools import partial

from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.base.masking import secrets_repeated
from daemon.base.text import count, fingerprint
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
        one.check("delete", None, partial(deletes.describe_patch, call, one.ground))
    return one.findings()


class _Look:
    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self._paragraphs: dict[str, None] = {}
        self._unchecked: list[str] = []
        self._commands: list[str] = []

    def add(self, paragraph: str) -> None:
        if paragraph:
            self._paragraphs[paragraph] = None

    def check(self, verb: str, step: Step | None, describe: Callable[[], str]) -> None:
        """Add what `describe` says of the step, or else what keeps it from that."""
        key = fingerprint(verb, step and (step.cwd, [arg.text for arg in step.args]))
        if key in self.ground.setting.skipped:
            return
        try:
            self.ground.time_left()
            self.add(describe())
        except NotKnown as cause:
            self.ground.vouch(verb, str(cause))
            self.add(f"What it would {verb} is not known: {cause}.")
        except (TimeoutError, subprocess.TimeoutExpired):
            self._unchecked.append(key)
            self.add(f"What it would {verb} could not be checked: it took too long.")
        except (Refusal, OSError) as error:
            self._unchecked.append(key)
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
                self.check("delete", step, partial(deletes.describe, deleting, self.ground))
            self._at_step(step, outer)

    def _at_step(self, step: Step, outer: tuple[Step, ...]) -> None:
        ground = self.ground
        if step.name == "git push":
            self.check("push", step, partial(pushes.describe, step, ground))
        elif step.name == "git apply":
            self.check("delete", step, partial(deletes.describe_git_apply, step, ground))
        elif discards.discards(step):
            self.check("discard", step, partial(discards.describe, step, ground))
        elif tasks.runs_task(step):
            self.check("run", step, partial(self._at_task, step, outer))
        for script in scripts.script_of(step):
            self.check("run", step, partial(scripts.describe, script, step, ground))

    def _at_task(self, step: Step, outer: tuple[Step, ...]) -> str:
        """It adds the task's paragraph itself, ahead of those of its command."""
        task = tasks.describe(step, self.ground)
        self.add(task.paragraph)
        if task.command and len(outer) < MOST_NESTED:
            self.at_command(task.command, task.folder, (step, *outer))
        return ""

    def findings(self) -> Findings:
        said = "\n".join((*self._paragraphs, *self.ground.files))
        secrets = {each for command in self._commands for each in secrets_repeated(command, said)}

        def has_secret(text: str) -> bool:
            return any(secret in text for secret in secrets)

        paragraphs = list(
            dict.fromkeys(WITHHELD if has_secret(each) else each for each in self._paragraphs)
        )
        if (more := len(paragraphs) - MOST_PARAGRAPHS) > 0:
            paragraphs[MOST_PARAGRAPHS:] = [
                f"⚠️ {count(more, 'further step')} with something at stake: not shown."
            ]
        # The name of a file that does not exist is only a word of the command.
        files = self.ground.files.items()
        seal = Seal(
            marks=sorted(self.ground.marks),
            files={path: digest for path, digest in files if digest or not has_secret(path)},
            has_checkpoint=self.ground.setting.checkpoint is not None,
            unchecked=self._unchecked,
        )
        return Findings(paragraphs=tuple(paragraphs), seal=seal)
