"""/loop, the Stop button and replies."""

import os
import re
from collections.abc import Awaitable, Collection
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from daemon.plugin import AgentRunner, Button, ChatCommand, Context, Invalid, Notice, Press
from sentinels.loop.driver import Driver
from sentinels.loop.orders import Wish, order_for

USAGE = """\
To start a run: /loop [AGENT] PROJECT GOAL
PROJECT is a path, or the name of a folder that an agent has worked in. Options, a line each:
check: make test
turns: 6
usd: 5
worktree: yes
Also model, profile and setup. To stop one: /loop stop ID"""

RECENT = 30 * 86400

_OPTION = re.compile(r"^(check|setup|model|profile|turns|usd|worktree): *(.*)$\n?", re.I | re.M)
_FIELDS = {"turns": "max_turns", "usd": "max_usd"}
_FIRST_WORD = re.compile(r"""\s*(?:["“]([^"”]+)["”]|(\S*))(.*)""", re.DOTALL)


def read_wish(
    text: str, agents: Collection[str], projects: Collection[str], agent: str, cwd: str
) -> Wish:
    """`agent` and `cwd` are what holds where the text names none."""
    values: dict[str, Any] = {
        _FIELDS.get(name.lower(), name.lower()): value.strip()
        for name, value in _OPTION.findall(text)
    }
    if "max_usd" in values:
        values["max_usd"] = values["max_usd"].strip("$ ")
    text = _OPTION.sub("", text)
    word, rest = _split(text)
    if named := [name for name in agents if word.lower() in (name, name.partition("-")[0])]:
        agent, text = named[0], rest
        word, rest = _split(text)
    alike = sorted({path for path in projects if os.path.basename(path).lower() == word.lower()})
    if len(alike) > 1:
        raise Invalid(f"Which {word}? Give its path: {', '.join(alike)}")
    if alike or word.startswith(("/", "~")):
        cwd, text = alike[0] if alike else word, rest
    if not cwd:
        known = ", ".join(sorted({os.path.basename(path) for path in projects})[:20]) or "none yet"
        raise Invalid(f"In which project? Known by name: {known}.\n\n{USAGE}")
    try:
        return Wish(goal=text, agent=agent, cwd=cwd, **values)
    except ValidationError as error:
        raise Invalid("; ".join(f"{p['loc'][0]}: {p['msg']}" for p in error.errors())) from None


def _split(text: str) -> tuple[str, str]:
    quoted, bare, rest = _FIRST_WORD.findall(text)[0]
    return quoted or bare, rest


@dataclass
class Chat:
    context: Context
    driver: Driver

    def command(self, command: ChatCommand) -> Notice | str | Awaitable[None]:
        context, words = self.context, command.arguments.lower().split()
        if words in ([], ["list"], ["help"], ["status"], ["stop"]):
            return self._overview()
        if words[0] == "stop" and len(words) == 2:
            return self.stop(Press(id=words[1], by=command.by))
        known = [who.project for who in context.conversations.seen_since(context.now() - RECENT)]
        known += [run.project for run in self.driver.records.latest()]
        projects = {path for path in set(known) if os.path.isdir(path)}
        agents, settings = context.providers(AgentRunner), context.settings
        wish = read_wish(command.arguments, agents, projects, settings.agent, settings.cwd)
        return self._start(wish)

    async def _start(self, wish: Wish) -> None:
        await self.driver.start(replace(order_for(self.context, wish), from_chat=True))

    def _overview(self) -> Notice:
        runs = self.driver.records.unfinished()
        return Notice(
            title="Loop runs" if runs else "No loop is running",
            text="\n".join([*self.driver.lines(), "", USAGE]).strip(),
            buttons=tuple((Button(f"Stop {run.id}", "stop", run.id),) for run in runs),
            on_reply=Button("Steer", "steer", runs[0].id) if len(runs) == 1 else None,
        )

    def stop(self, press: Press) -> str:
        run = self.driver.stop(press.id, f"Stopped by {press.by}.")
        return f"Run {run.id} has already ended." if run.ended else f"Stopping run {run.id}."

    def steer(self, press: Press) -> str:
        run = self.driver.steer(press.id, press.text, press.by)
        return f"Run {run.id} gets this with its next turn."


def register(context: Context, driver: Driver) -> None:
    if not context.shadow:
        chat = Chat(context, driver)
        context.chat_command("loop", "Start, list or stop a run that works a goal", chat.command)
        context.action("stop", chat.stop)
        context.action("steer", chat.steer)
