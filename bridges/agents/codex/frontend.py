"""How a person runs Codex. No hook says so, and it decides who can answer a dialog."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bridges.agents.codex import transcript
from bridges.agents.codex.calls import Payload

_PROMPT_RULE = re.compile(rb"""["']prompt["']""")


@dataclass(frozen=True)
class Frontend:
    headless: bool = False  # `codex exec`: there is no dialog
    typed: bool = False  # the terminal interface
    pid: int | None = None  # None for a server, which many sessions share


def recognise(argv: Sequence[str], pid: int | None, meta: Payload) -> Frontend:
    """The process goes first: a transcript only tells how its session was first started."""
    if {"exec", "e", "review"} & set(argv):
        return Frontend(headless=True, pid=pid)
    if not argv:
        return Frontend(headless=meta.get("source") == "exec")
    if {"app-server", "mcp-server"} & set(argv):
        return Frontend(typed=meta.get("originator") == "codex-tui")
    return Frontend(typed=True, pid=pid)


def look_up(hook_parent: int | None, transcript_path: str) -> Frontend:
    import psutil

    meta = transcript.beginning(transcript_path)
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(hook_parent) if hook_parent else None
        for _ in range(2):  # a shell stands between Codex and the hook client
            if process and process.name().startswith("codex"):
                return recognise(process.cmdline(), process.pid, meta)
            process = process and process.parent()
    return recognise((), None, meta)


def has_prompt_rules(folder: Path, cwd: str) -> bool:
    """Whether one of Codex's own rules may be what asks for a person: its hook does not say."""
    places = [folder, Path("/etc/codex"), *(p / ".codex" for p in (Path(cwd), *Path(cwd).parents))]
    try:
        files = [file for place in places for file in place.glob("rules/*.rules") if file.is_file()]
        return any(_PROMPT_RULE.search(file.read_bytes()) for file in files)
    except (OSError, ValueError):
        return True
