"""Commands and skills: the owner's in a headless turn, and one that the model loads.

Claude Code runs a command itself where it can. It cannot run a project's, because runs leave the
repository's settings out, nor one with shell snippets, which pass no hook and are switched off.
Those two kinds are expanded here, and of their header only `model` and `arguments` count.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from daemon.agents.commands import as_task, read_command, without_file_mentions
from daemon.agents.fields import Json
from daemon.agents.headless.templates import expand, has_snippets
from daemon.base.files import read_text
from daemon.plugin import Call, ConfigError, SlashCommand, TurnRequest

# What makes a skill more than words.
_ACTS = re.compile(r"""!`|```!|^\W*(?:allowed.?tools|hooks)["']?\s*:""", re.M | re.I)


def resolved(request: TurnRequest, config_folder: Path) -> TurnRequest:
    """Without its `command` if that is now part of the prompt. Raises ConfigError; it blocks."""
    command = request.command
    if command is None:
        return request
    if not (path := _file_of(command, config_folder)):
        return request
    header, body = read_command(path)
    if not body:
        raise ConfigError(f"the command {path} is empty")
    if path in _files_of(command, [config_folder]) and not has_snippets(body):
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
        prompt=as_task(without_file_mentions(task), request.prompt),
        model=request.model or (None if model == "inherit" else model),
    )


def skill_folder(command: SlashCommand | None, config_folder: Path) -> Path | None:
    """If the command is a skill, the folder that its text may refer to. It blocks."""
    path = _file_of(command, config_folder) if command else None
    return path.parent if path and path.name == "SKILL.md" else None


def check_known(command: SlashCommand, known: Sequence[Json]) -> None:
    """Claude Code would send a command that it does not know to the model, as plain text."""
    places = "it is not among its own or its plug-ins', nor in your or the project's .claude folder"
    if not any(command.name in (entry["name"], *entry.get("aliases", ())) for entry in known):
        raise ConfigError(command.unknown("Claude Code", places))


def vet_skill(call: Call, config_folder: Path, cwd: str) -> Call:
    """The call as bookkeeping, if every file that may be its skill only holds words. It blocks.

    A skill's shell snippets pass no hook, its `allowed-tools` take the person out of later calls,
    and its `hooks` run programs. Such a one stays a tool that the policy cannot see into.
    """
    skill = SlashCommand.parse(f"/{call.detail.removeprefix('/')}", cwd)
    if skill is None:
        return call
    folders = [config_folder, *(folder / ".claude" for folder in skill.project_folders())]
    try:
        files = list(_files_of(skill, folders))
        plugin, _, name = skill.name.partition(":")
        if name:
            installed = list(config_folder.glob(f"plugins/cache/*/{plugin}/*"))
            files += _files_of(replace(skill, name=name), installed)
        harmless = files and not any(_ACTS.search(read_text(path)) for path in files)
    except (OSError, ConfigError):
        return call
    return replace(call, kind="internal") if harmless else call


def _file_of(command: SlashCommand, config_folder: Path) -> Path | None:
    """As in a terminal, the user's own outranks a project's."""
    folders = [config_folder, *(folder / ".claude" for folder in command.project_folders())]
    return next(_files_of(command, folders), None)


def _files_of(command: SlashCommand, folders: Sequence[Path]) -> Iterator[Path]:
    names = (f"skills/{command.path}/SKILL.md", f"commands/{command.path}.md")
    return filter(Path.is_file, (folder / name for folder in folders for name in names))
