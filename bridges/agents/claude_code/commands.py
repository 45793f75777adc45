"""The owner's slash command in a headless turn.

Claude Code runs it itself where it can. It cannot run a project's, because runs leave the
repository's settings out, nor one with shell snippets, which pass no hook and are switched off.
Those two kinds are expanded here, and of their header only `model` and `arguments` count.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bridges.agents.claude_code.calls import Json
from daemon.agents.commands import (
    SlashCommand,
    read_command,
    snippet_mark,
    with_snippets,
    without_file_mentions,
)
from daemon.plugin import ConfigError, TurnRequest

_SNIPPET = re.compile(r"(?<!\S)!`([^`]+)`|^```![ \t]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_PLACEHOLDER = re.compile(r"\$(?:ARGUMENTS\[(\d{1,3})\]|(\d{1,3})\b|(\w+))")


def resolved(request: TurnRequest, config_folder: Path) -> TurnRequest:
    """Without its `command` if that is now part of the prompt. Raises ConfigError; it blocks."""
    command = request.command
    if command is None:
        return request
    # As in a terminal, the user's own outranks a project's.
    own = next(files_of(command, [config_folder]), None)
    folders = [folder / ".claude" for folder in command.project_folders()]
    if not (path := own or next(files_of(command, folders), None)):
        return request
    header, body = read_command(path)
    if not body:
        raise ConfigError(f"the command {path} is empty")
    if own and not _SNIPPET.search(body):
        return request
    if path.name == "SKILL.md":
        body = f"Base directory for this skill: {path.parent}\n\n{body}"
    body = body.replace("${CLAUDE_SKILL_DIR}", str(path.parent))
    body = body.replace("${CLAUDE_PROJECT_DIR}", request.cwd)
    task = expand(body, command.arguments, re.findall(r"\w+", header.get("arguments", "")))
    model = header.get("model", "inherit")
    return replace(
        request,
        command=None,
        prompt=f"Your task:\n{without_file_mentions(task)}\n\n{request.prompt}",
        model=request.model or (None if model == "inherit" else model),
    )


def problem(command: SlashCommand, known: Sequence[Json]) -> str:
    """Claude Code would send a command that it does not know to the model, as plain text."""
    if any(command.name in (entry["name"], *entry.get("aliases", ())) for entry in known):
        return ""
    places = "it is not among its own or its plug-ins', nor in your or the project's .claude folder"
    return command.unknown("Claude Code", places)


def expand(body: str, arguments: str, names: Sequence[str] = ()) -> str:
    """`names` are those that the header gives the arguments, in their order."""
    words = _split(arguments)
    snippets: list[str] = []
    used = False

    def value(found: re.Match[str]) -> str:
        nonlocal used
        position, name = found[1] or found[2], found[3]
        index = int(position) if position else names.index(name) if name in names else None
        if name == "ARGUMENTS":
            used = True
            return arguments
        if index is None or index >= len(words):
            return "" if name in names else found[0]
        used = True
        return words[index]

    def set_aside(found: re.Match[str]) -> str:
        snippets.append(_PLACEHOLDER.sub(value, found[1] or found[2]))
        return snippet_mark(len(snippets))

    text = _PLACEHOLDER.sub(value, _SNIPPET.sub(set_aside, body))
    if arguments and not used:
        text += f"\n\nARGUMENTS: {arguments}"
    return with_snippets(text, snippets)


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # an apostrophe in a sentence
        return arguments.split()


def files_of(command: SlashCommand, folders: Sequence[Path]) -> Iterator[Path]:
    names = (f"skills/{command.path}/SKILL.md", f"commands/{command.path}.md")
    return filter(Path.is_file, (folder / name for folder in folders for name in names))
