"""The way to the loop's tasks and runs, while it is on."""

from daemon.base.backlog import Backlog, Task
from daemon.base.clock import iso
from daemon.plugin import Button, Context
from sentinels.night.passages import LONGEST_LABEL
from sentinels.night.views import TaskView
from sentinels.night.wording import brief

LOOP = "loop"


def lookup(context: Context) -> Backlog | None:
    return context.providers(Backlog).get(LOOP)


def tasks(context: Context) -> list[Task]:
    backlog = lookup(context)
    return backlog.tasks() if backlog else []


def button(label: str, action: str, target: str) -> Button:
    return Button(brief(label, LONGEST_LABEL), action, target, plugin=LOOP)


def view(task: Task) -> TaskView:
    return TaskView(
        id=task.id,
        goal=task.goal,
        project=task.project,
        agent=task.agent,
        status=task.status,
        position=task.position,
        wait=task.wait or None,
        after=task.after,
        until=iso(task.until) if task.until else None,
        needs_owner=task.stuck,
        release=task.release or None,
    )
