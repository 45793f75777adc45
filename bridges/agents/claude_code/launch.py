"""The command line, settings and environment of a headless turn."""

import json
import os
from pathlib import Path
from typing import Any

from bridges.agents.claude_code import hook_settings
from bridges.agents.claude_code.own_rules import anchored
from bridges.agents.claude_code.settings import (
    CONFIG_DIR,
    Settings,
    permission_rules,
    project_files,
)
from daemon.conversations.model import find_project
from daemon.execution.process import base_environment
from daemon.plugin import Home, TurnRequest

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY")
_INHERITED = (CONFIG_DIR, "NODE_EXTRA_CA_CERTS", *_PROXIES, *map(str.lower, _PROXIES))
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
# Only the bridge's own table may set these. How a turn is billed is still asked of Claude Code.
_BILLED_ROUTES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_GATEWAY",
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS),
)


def environment(settings: Settings) -> dict[str, str]:
    return {
        **base_environment(),
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
        "DISABLE_AUTOUPDATER": "1",
        **settings.env,
    }


def arguments(home: Home, settings: Settings, request: TurnRequest) -> list[str]:
    """The repository's settings are left out: they could add keys, hooks and servers.

    Its CLAUDE.md comes in as that of an added directory. Raises ConfigError.
    """
    folders = list(dict.fromkeys(filter(None, (find_project(request.cwd), request.cwd))))
    return [
        "--print",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        "--include-partial-messages",
        "--permission-mode=default",
        "--setting-sources=user",
        f"--settings={json.dumps(_settings(home, settings, request, folders))}",
        *(f"--add-dir={folder}" for folder in folders),
        *([f"--model={request.model}"] if request.model else []),
        *([f"--resume={request.handle}"] if request.handle else []),
    ]


def _settings(
    home: Home, settings: Settings, request: TurnRequest, folders: list[str]
) -> dict[str, Any]:
    return {
        "hooks": hook_settings.gate(home, request.longest_hold),
        "disableAllHooks": False,
        "disableSkillShellExecution": True,  # those commands pass no hook
        "apiKeyHelper": "",
        "env": {name: "" for name in _BILLED_ROUTES if name not in settings.env},
        "permissions": {kind: _repository_rules(folders, kind) for kind in ("ask", "deny")},
    }


def _repository_rules(folders: list[str], kind: str) -> list[str]:
    """What a repository forbids still holds."""
    return [
        anchored(rule, folder)
        for folder in folders
        for path in project_files(Path(folder))
        for rule in permission_rules(path, kind)
    ]
