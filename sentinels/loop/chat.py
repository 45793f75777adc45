"""The /loop command."""

from collections.abc import Awaitable
from dataclasses import dataclass
from functools import partial

from daemon.plugin import AgentRunner, ChatCommand, Event, Invalid, Notice, events
from sentinels.loop import intake, remote
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.phone import new_task, overview, taps, typed
from sentinels.loop.phone.adding import Adding
from sentinels.loop.phone.overview import USAGE
from sentinels.loop.phone.requests import known_projects, read_request

_CALL_MOVES = (
    events.ApprovalDecided,
    events.ApprovalExpired,
    events.ApprovalCancelled,
    events.ApprovalResult,
)


@dataclass
class Chat:
    """Adds, starts and lists runs from the phone."""

    loop: Loop
    adding: Adding

    def command(self, command: ChatCommand) -> str | Awaitable[Notice | None] | None:
        words = command.arguments.lower().split()
        if words in (["help"], ["add"], ["start"]):
            return USAGE
        if not words or (len(words) == 1 and words[0] in typed.VERBS):
            return self._overview()
        if about_a_run := typed.read(command.arguments, self.loop.records.ids()):
            return typed.carry_out(self.loop, about_a_run, command)
        queue = words[0] == "add"
        request = read_request(
            command.arguments.split(maxsplit=1)[1] if queue else command.arguments,
            agents=self.loop.context.providers(AgentRunner),
            projects=known_projects(self.loop),
            cwd=self.loop.context.settings.cwd,
            queue=queue,
        )
        names_no_project = request.goal.strip() == command.arguments.strip()
        if names_no_project and typed.may_be_a_command(command.arguments):
            raise Invalid(
                "That may be meant as a command, so nothing was started. /loop lists the runs, "
                "and /loop help the commands. If it is a goal, put its project before it."
            )
        if not queue:
            return self._start(request)
        self.adding.wish(request, command.address)
        return None

    async def _overview(self) -> Notice:
        await self.loop.finished.refresh()
        return overview.overview(self.loop)

    async def _start(self, request: RunRequest) -> None:
        await intake.submit(self.loop, request, from_chat=True)


def _on_task_moved_on(loop: Loop, event: Event) -> None:
    """The card of the run before it may say that this task waits."""
    task = loop.records.find(event.subject or "")
    earlier = loop.records.find(task.order.after) if task and task.order.after else None
    if earlier and earlier.status == "ended":
        loop.journal.messages.changed(earlier)


def _on_call_moved_on(loop: Loop, event: Event) -> None:
    """The card of its run says what has become of a call that was put off."""
    approval = loop.context.approvals.get(event.subject or "")
    run = loop.records.find(approval.subject.run)
    if run and run.status == "ended":
        loop.journal.messages.changed(run)


def register(loop: Loop) -> None:
    context, adding = loop.context, Adding(loop)
    context.chat_command(
        "loop", "Queue, start and review runs that work a goal", Chat(loop, adding).command
    )
    context.subscribe(partial(_on_task_moved_on, loop), events.LoopReleased, events.LoopEnded)
    context.subscribe(partial(_on_call_moved_on, loop), *_CALL_MOVES)
    taps.register(loop)
    new_task.register(loop, adding)
    remote.register(loop)
    adding.open()
