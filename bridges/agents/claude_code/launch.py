"""The command line of a headless turn."""

import json
from collections.abc import Iterable
from pathlib import Path

from bridges.agents.claude_code import entries
from bridges.agents.claude_code.own_rules import repository_rules
from bridges.agents.claude_code.settings import Settings
from daemon.agents.fields import Json
from daemon.agents.headless.process import options
from daemon.conversations.model import find_project
from daemon.plugin import HookTerms, TurnRequest, with_hooks

_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
# Only the bridge's own table may set these. How a turn is billed is still asked of Claude Code.
BILLED_ROUTES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_GATEWAY",
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS),
)


def arguments(terms: HookTerms, settings: Settings, request: TurnRequest) -> list[str]:
    """For a turn that is not confined. Raises ConfigError."""
    folders = {name: Path(name) for name in (find_project(request.cwd), request.cwd) if name}
    overrides = {
        "env": {name: "" for name in BILLED_ROUTES if name not in settings.env},
        # What a repository forbids still holds.
        "permissions": {kind: repository_rules(folders, kind) for kind in ("ask", "deny")},
    }
    return command_line(terms, request, folders, overrides)


def command_line(
    terms: HookTerms, request: TurnRequest, folders: Iterable[str], overrides: Json
) -> list[str]:
    """The repository's settings are left out: they could add keys, hooks and servers.

    Its CLAUDE.md comes in as that of an added directory, one of `folders`.
    """
    overrides = {
        "disableAllHooks": False,
        "disableSkillShellExecution": True,  # those commands pass no hook
        "apiKeyHelper": "",
        **overrides,
    }
    return [
        "--print",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        "--include-partial-messages",
        "--permission-mode=default",
        "--setting-sources=user",
        f"--settings={json.dumps(with_hooks(overrides, entries.in_a_run(terms)))}",
        *(f"--add-dir={folder}" for folder in folders),
        *options(model=request.model, resume=request.handle),
    ]
