"""How a person runs Codex. No hook says so, and it decides who can answer a dialog."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from bridges.agents.codex import transcript
from daemon.agents.fields import Json
from daemon.agents.hooks.parents import parents
from daemon.plugin import FiredHook


@dataclass(frozen=True)
class Frontend:
    headless: bool = False  # `codex exec`: there is no dialog
    typed: bool = False  # the terminal interface
    pid: int | None = None  # None for a server, which many sessions share
    server: int | None = None  # that server's process


def recognise(argv: Sequence[str], pid: int | None, meta: Json) -> Frontend:
    """The process goes first: a transcript only tells how its session was first started."""
    if {"exec", "e", "review"} & set(argv):
        return Frontend(headless=True, pid=pid)
    if not argv:
        return Frontend(headless=meta.get("source") == "exec")
    if {"app-server", "mcp-server"} & set(argv):
        return Frontend(typed=meta.get("originator") == "codex-tui", server=pid)
    return Frontend(typed=True, pid=pid)


async def of(hook: FiredHook) -> Frontend:
    if hook.ref.run:
        return Frontend(headless=True)
    return await asyncio.to_thread(_look_up, hook)


def _look_up(hook: FiredHook) -> Frontend:
    meta = transcript.beginning(hook.transcript)
    for process in parents(hook.parent):
        if process.name.startswith("codex"):
            return recognise(process.argv, process.pid, meta)
    return recognise((), None, meta)
