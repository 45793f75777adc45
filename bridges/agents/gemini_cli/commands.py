"""The owner's slash command in a headless turn, expanded here.

Gemini CLI's own expansion runs a command's `!{…}` and reads its `@{…}` with no hook, knows no
skills when headless, and sends a command that it does not know to the model as plain text.
"""

import re
import shlex
import tomllib
from pathlib import Path

from daemon.agents.commands import as_task, read_command, snippet_mark, with_snippets
from daemon.base.files import read_text
from daemon.plugin import ConfigError, SlashCommand, TurnRequest

ARGUMENTS = "{{args}}"

_INJECTION = re.compile(r"[!@]\{")


def prompt_for(request: TurnRequest, user_folder: Path) -> str:
    """Raises ConfigError; it blocks."""
    if request.command is None:
        return request.prompt
    return as_task(_task(request.command, user_folder), request.prompt)


def _task(command: SlashCommand, user_folder: Path) -> str:
    """As in a terminal, a project's command outranks the user's."""
    roots = [*command.project_folders(), user_folder.parent]
    for root in roots:
        if (path := root / ".gemini" / "commands" / f"{command.path}.toml").is_file():
            try:
                return expand(_template(path), command)
            except ValueError as error:
                raise ConfigError(f"the command {path} cannot be read: {error}") from None
    for folder in (root / name for root in roots for name in (".agents", ".gemini")):
        if (path := folder / "skills" / command.path / "SKILL.md").is_file():
            body = read_command(path)[1]
            return (
                f"Follow this skill, whose files are in {path.parent}.\n\n{body}\n\n{command.line}"
            )
    places = "it is not in your or the project's .gemini/commands, .gemini/skills or .agents/skills"
    raise ConfigError(command.unknown("Gemini CLI", places))


def _template(path: Path) -> str:
    prompt = tomllib.loads(read_text(path)).get("prompt")
    if not isinstance(prompt, str) or not prompt.strip():
        raise ValueError("it has no `prompt`")
    return prompt


def expand(template: str, command: SlashCommand) -> str:
    """Raises ValueError if a brace is left open."""
    pieces: list[str] = []
    snippets: list[str] = []
    done = 0
    while opening := _INJECTION.search(template, done):
        closing = _closing_brace(template, opening.end())
        inside = template[opening.end() : closing].strip()
        pieces.append(template[done : opening.start()])
        if opening[0] == "!{":
            snippets.append(inside.replace(ARGUMENTS, shlex.quote(command.arguments)))
            pieces.append(snippet_mark(len(snippets)))
        else:
            pieces.append(f"[the content of {inside}: read it with your tools]")
        done = closing + 1
    text = "".join([*pieces, template[done:]]).replace(ARGUMENTS, command.arguments)
    if command.arguments and ARGUMENTS not in template:
        text += f"\n\n{command.line}"
    return with_snippets(text, snippets)


def _closing_brace(template: str, start: int) -> int:
    depth = 1
    for index in range(start, len(template)):
        depth += {"{": 1, "}": -1}.get(template[index], 0)
        if depth == 0:
            return index
    raise ValueError(f"the brace at character {start} is never closed")
