"""Tells a skill that is only instructions from one that acts when the model loads it.

Its shell snippets pass no hook, its `allowed-tools` take the person out of later calls, and its
`hooks` run programs. Such a skill, like one whose file is not found, stays a tool that the policy
cannot see into.
"""

import re
from dataclasses import replace
from pathlib import Path

from bridges.agents.claude_code.commands import files_of
from daemon.agents.commands import SlashCommand
from daemon.base.files import read_text
from daemon.plugin import Call, ConfigError

_ACTS = re.compile(r"""!`|```!|^\W*(?:allowed.?tools|hooks)["']?\s*:""", re.M | re.I)


def looked_into(call: Call, config_folder: Path) -> Call:
    """The call as bookkeeping, if every file that may be its skill only holds words. It blocks."""
    skill = SlashCommand.parse(f"/{call.detail.removeprefix('/')}", call.cwd)
    if skill is None:
        return call
    folders = [config_folder, *(folder / ".claude" for folder in skill.project_folders())]
    try:
        files = list(files_of(skill, folders))
        plugin, _, name = skill.name.partition(":")
        if name:
            installed = list(config_folder.glob(f"plugins/cache/*/{plugin}/*"))
            files += files_of(replace(skill, name=name), installed)
        harmless = files and not any(_ACTS.search(read_text(path)) for path in files)
    except (OSError, ConfigError):
        return call
    return replace(call, kind="internal") if harmless else call
