"""Reads what the owner types to ask for a run or a task."""

import os
import re
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from daemon.plugin import Invalid
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.phone.overview import USAGE

RECENT = 30 * 86400  # how long a project stays known by its name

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
    return _checked(goal=text, agent=agent, cwd=cwd, queue=queue, **options)


def read_task(text: str, project: str, agent: str | None) -> RunRequest:
    """For a task whose project and agent were chosen by buttons, so its first words name none."""
    goal, options = _take_options(text, _TASK_OPTIONS)
    return _checked(goal=goal, agent=agent, cwd=project, queue=True, **options)


def _checked(**fields: Any) -> RunRequest:
    try:
        return RunRequest(**fields)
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


def known_projects(loop: Loop) -> list[str]:
    """The latest in use first. One that is in the config has its name to itself."""
    context = loop.context
    listed = context.settings.projects
    taken = {os.path.basename(path).lower() for path in listed}
    seen = [who.project for who in context.conversations.seen_since(context.now() - RECENT)]
    seen += [run.project for run in loop.records.latest()]

    def counts(path: str) -> bool:
        is_free = os.path.basename(path).lower() not in taken
        return is_free and os.path.isdir(path) and not context.checkpoints.is_a_runs_worktree(path)

    return [path for path in dict.fromkeys((*seen, *listed)) if path in listed or counts(path)]
