"""Queues all the tasks of a list, and serves POST /loop/tasks."""

import asyncio
from dataclasses import asdict, replace

from pydantic.json_schema import SkipJsonSchema

from daemon.base.text import new_id
from daemon.plugin import Invalid, Model, Request, Route, SlashCommand, excerpt
from sentinels.loop import intake, planning
from sentinels.loop.backlog import task_lists
from sentinels.loop.backlog.task_lists import Skipped, Why
from sentinels.loop.model import Run
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.views import Admitted

_LARGEST_BODY = 8 * task_lists.LONGEST_LIST  # JSON may spell a character in six bytes


class ListRequest(RunRequest):
    """A Markdown list, and the options for all of its tasks."""

    text: str
    goal: SkipJsonSchema[str] = ""


class QueuedTask(Admitted):
    goal: str


class SkippedView(Model):
    line: int
    why: Why
    text: str


class QueuedList(Model):
    runs: list[QueuedTask]
    skipped: list[SkippedView]


async def plan_list(
    loop: Loop, text: str, request: RunRequest, *, from_chat: bool = False
) -> tuple[list[Run], list[Skipped]]:
    """Its tasks in their order. The goal of `request` is not read. Raises Refusal."""
    if request.conversation is not None:
        raise Invalid("`from` hands over one conversation, so it does not go with a list")
    found = await asyncio.to_thread(task_lists.read, text)
    # Planning asks git. Of a goal it matters only whether it is a command, which needs its agent.
    plans: dict[bool, Run] = {}
    runs: list[Run] = []
    taken: set[str] = set()
    for task in found.tasks:
        is_command = bool(runs and SlashCommand.parse(task.goal, runs[0].order.cwd))
        if is_command in plans:
            run = _twin(loop, plans[is_command], task.goal, taken)
        else:
            asked = request.model_copy(update={"goal": task.goal, "queue": True})
            run = await intake.plan(loop, asked, from_chat=from_chat)
            plans[bool(SlashCommand.parse(task.goal, run.order.cwd))] = run
        runs.append(run)
        taken.add(run.id)
    return runs, found.skipped


def _twin(loop: Loop, planned: Run, goal: str, taken: set[str]) -> Run:
    run_id = new_id()
    while run_id in taken or loop.records.knows(run_id):  # ids are short, and a list may be long
        run_id = new_id()
    marker = planning.new_marker()
    run = replace(planned, id=run_id, marker=marker, order=replace(planned.order, goal=goal))
    return planning.placed(loop.context.home, run) if run.worktree else run


def register(loop: Loop) -> None:
    async def add(request: Request) -> QueuedList:
        asked = await request.body(ListRequest)
        if asked.goal:
            raise Invalid("a list has no `goal`: each of its items is one")
        tasks, skipped = await plan_list(loop, asked.text, asked)
        return QueuedList(
            runs=[
                QueuedTask(run_id=run.id, status=run.status, goal=excerpt(run.order.goal, 500))
                for run in loop.backlog.add(tasks)
            ],
            skipped=[SkippedView(**asdict(each)) for each in skipped],
        )

    summary = "Queue the tasks of a Markdown list"
    loop.context.route(
        Route(
            "POST",
            "/loop/tasks",
            add,
            summary=summary,
            body=ListRequest,
            reply=QueuedList,
            status=202,
            max_body=_LARGEST_BODY,
        )
    )
