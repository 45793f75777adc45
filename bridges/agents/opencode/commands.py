"""The owner's slash command in a turn. OpenCode's own expansion would run its snippets unjudged."""

from bridges.agents.opencode.owner import Owner
from daemon.agents.commands import as_task, read_command
from daemon.agents.fields import nested, text
from daemon.agents.headless.templates import expand
from daemon.plugin import ConfigError, TurnRequest

_FILES = ("commands/{}.md", "command/{}.md", "skills/{}/SKILL.md", "skill/{}/SKILL.md")


def prompt_for(request: TurnRequest, owner: Owner) -> str:
    """Raises ConfigError; it blocks."""
    if not (command := request.command):
        return request.prompt
    folders = [*(root / ".opencode" for root in command.project_folders()), *owner.folders]
    files = (folder / name.format(command.path) for folder in folders for name in _FILES)
    if file := next((file for file in files if file.is_file()), None):
        body = read_command(file)[1]
    elif not (body := text(nested(owner.config, "command", command.name), "template")):
        places = "it is not in your config, your folder of it or the project's .opencode"
        raise ConfigError(command.unknown("OpenCode", places))
    return as_task(expand(body, command.arguments, first=1), request.prompt)
