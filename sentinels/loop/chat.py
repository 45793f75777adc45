"""/loop, the Stop button and replies."""

import os
import re
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from daemon.plugin import AgentRunner, Button, ChatCommand, Invalid, Notice, Press
from sentinels.loop import cards, intake
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop

USAGE = """\
To start a run: /loop [AGENT] PROJECT GOAL
PROJECT is a path, or the name of a folder that an agent has worked in. Options, a line each:
check: make test
turns: 6
usd: 5
worktree: yes
Also model, profile and setup. To stop one: /loop stop ID"""

RECENT = 30 * 86400  # how long a project stays known by its name

_OPTION = re.compile(r"^(check|setup|model|profile|turns|usd|worktree): *(.*)$\n?", re.I | re.M)
_FIELDS = {"turns": "max_turns", "usd": "max_usd"}
_FIRST_WORD = re.compile(r"""\s*(?:["“]([^"”]+)["”]|(\S*))(.*)""", re.DOTALL)


def read_request(
    text: str, agents: Collection[str], projects: Collection[str], agent: str, cwd: str
) -> RunRequest:
    """`agent` and `cwd` are what holds where the text names none."""
    options = _read_options(text)
    text = _OPTION.sub("", text)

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
    if not cwd:
        known = ", ".join(sorted({os.path.basename(path) for path in projects})[:20]) or "none yet"
        raise Invalid(f"In which project? Known by name: {known}.\n\n{USAGE}")
    try:
        return RunRequest(goal=text, agent=agent, cwd=cwd, **options)
    except ValidationError as error:
        raise Invalid("; ".join(f"{p['loc'][0]}: {p['msg']}" for p in error.errors())) from None


def _read_options(text: str) -> dict[str, Any]:
    """The option lines, by the names of the request's fields."""
    options = {
        _FIELDS.get(name.lower(), name.lower()): value.strip()
        for name, value in _OPTION.findall(text)
    }
    if "max_usd" in options:
        options["max_usd"] = options["max_usd"].strip("$ ")
    return options


def _split_first_word(text: str) -> tuple[str, str]:
    quoted, bare, rest = _FIRST_WORD.findall(text)[0]
    return quoted or bare, rest


@dataclass
class Chat:
    """What the owner can do with runs from the phone."""

    loop: Loop

    def command(self, command: ChatCommand) -> Notice | str | Awaitable[None]:
        words = command.arguments.lower().split()
        if words in ([], ["list"], ["help"], ["status"], ["stop"]):
            return self._overview()
        if words[0] == "stop" and len(words) == 2:
            return self.stop(Press(id=words[1], by=command.by))
        settings = self.loop.context.settings
        request = read_request(
            command.arguments,
            agents=self.loop.context.providers(AgentRunner),
            projects=self._known_projects(),
            agent=settings.agent,
            cwd=settings.cwd,
        )
        return self._start(request)

    def _known_projects(self) -> set[str]:
        recent = self.loop.context.conversations.seen_since(self.loop.context.now() - RECENT)
        known = {who.project for who in recent}
        known |= {run.project for run in self.loop.records.latest()}
        return {path for path in known if os.path.isdir(path)}

    async def _start(self, request: RunRequest) -> None:
        await intake.submit(self.loop, request, from_chat=True)

    def _overview(self) -> Notice:
        runs = self.loop.records.unfinished()
        zone = self.loop.context.config.zone
        lines = [cards.line(run, self.loop.journal.cost(run), zone) for run in runs]
        return Notice(
            title="Loop runs" if runs else "No loop is running",
            text="\n".join([*lines, "", USAGE]).strip(),
            buttons=tuple((Button(f"Stop {run.id}", "stop", run.id),) for run in runs),
            on_reply=Button("Steer", "steer", runs[0].id) if len(runs) == 1 else None,
        )

    def stop(self, press: Press) -> str:
        run = self.loop.driver.stop(press.id, f"Stopped by {press.by}.")
        return f"Run {run.id} has already ended." if run.ended else f"Stopping run {run.id}."

    def steer(self, press: Press) -> str:
        run = self.loop.driver.steer(press.id, press.text, press.by)
        return f"Run {run.id} gets this with its next turn."


def register(loop: Loop) -> None:
    chat, context = Chat(loop), loop.context
    context.chat_command("loop", "Start, list or stop a run that works a goal", chat.command)
    context.action("stop", chat.stop)
    context.action("steer", chat.steer)
