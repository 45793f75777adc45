"""The /loop command."""

import os
import re
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError

from daemon.plugin import AgentRunner, ChatCommand, Event, Invalid, Notice, events
from sentinels.loop import intake
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.phone import overview, taps, typed
from sentinels.loop.phone.adding import Adding
from sentinels.loop.phone.overview import USAGE

RECENT = 30 * 86400  # how long a project stays known by its name

_CALL_MOVES = (
    events.ApprovalDecided,
    events.ApprovalExpired,
    events.ApprovalCancelled,
    events.ApprovalResult,
)
_RUN_OPTIONS = "check|setup|model|profile|turns|usd|worktree"
_TASK_OPTIONS = f"{_RUN_OPTIONS}|base|after|from"
_FIELDS = {"turns": "max_turns", "usd": "max_usd"}
_FIRST_WORD = re.compile(r"""\s*(?:["“]([^"”]+)["”]|(\S*))(.*)""", re.DOTALL)


def read_request(
    text: str,
    agents: Collection[str],
    projects: Collection[str],
    agent: str | None = None,
    cwd: str | None = None,
    *,
    queue: bool = False,
) -> RunRequest:
    """`agent` and `cwd` are what holds where the text names none."""
    text, options = _take_options(text, _TASK_OPTIONS if queue else _RUN_OPTIONS)
    has_place = "after" in options or "from" in options
    if has_place:
        cwd = None

    word, rest = _split_first_word(text)
    # "claude" will do for claude-code.
    if named := [name for name in agents if word.lower() in (name, name.partition("-")[0])]:
        agent = named[0]
        text = rest

    word, rest = _split_first_word(text)
    alike = sorted({path for path in projects if os.path.basename(path).lower() == word.lower()})
    if len(alike) > 1:
        raise Invalid(f"Which {word}? Give its path: {', '.join(alike)}")
    if alike or word.startswith(("/", "~")):
        cwd = alike[0] if alike else word
        text = rest
    if not (cwd or has_place):
        known = ", ".join(sorted({os.path.basename(path) for path in projects})[:20]) or "none yet"
        raise Invalid(f"In which project? Known by name: {known}.\n\n{USAGE}")
    try:
        return RunRequest(goal=text, agent=agent, cwd=cwd, queue=queue, **options)
    except ValidationError as error:
        raise Invalid("; ".join(f"{p['loc'][0]}: {p['msg']}" for p in error.errors())) from None


def _take_options(text: str, names: str) -> tuple[str, dict[str, Any]]:
    """The text without its option lines, and those by the names of the request's fields."""
    line = re.compile(rf"^({names}): *(.*)$\n?", re.IGNORECASE | re.MULTILINE)
    options = {
        _FIELDS.get(name.lower(), name.lower()): value.strip() for name, value in line.findall(text)
    }
    if "max_usd" in options:
        options["max_usd"] = options["max_usd"].strip("$ ")
    return line.sub("", text), options


def _split_first_word(text: str) -> tuple[str, str]:
    quoted, bare, rest = _FIRST_WORD.findall(text)[0]
    return quoted or bare, rest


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
            projects=self._known_projects(),
            cwd=self.loop.context.settings.cwd,
            queue=queue,
        )
        if not queue:
            return self._start(request)
        self.adding.wish(request, command.address)
        return None

    def _known_projects(self) -> set[str]:
        """One that is in the config has its name to itself."""
        context = self.loop.context
        listed = set(context.settings.projects)
        taken = {os.path.basename(path).lower() for path in listed}
        seen = {who.project for who in context.conversations.seen_since(context.now() - RECENT)}
        seen |= {run.project for run in self.loop.records.latest()}
        seen = {path for path in seen if not context.checkpoints.is_a_runs_worktree(path)}
        others = {path for path in seen if os.path.basename(path).lower() not in taken}
        return listed | set(filter(os.path.isdir, others))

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
    adding.open()
