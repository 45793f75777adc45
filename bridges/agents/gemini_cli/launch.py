"""How a run's Gemini CLI is started, so that a repository has no say in its gate or its bill.

Hooks can only come from a settings file, and the system's file must belong to root. So runs get a
Gemini home of their own, whose settings are the owner's plus the gate. No folder is trusted
there. `--skip-trust` takes effect only after settings are read, so hooks run while the
repository's settings stay unread.
"""

import json
import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridges.agents.gemini_cli import settings_file
from bridges.agents.gemini_cli.settings_file import (
    AGENT,
    HOME_VARIABLE,
    hook_groups,
    setting,
    user_folder,
)
from daemon.agents.attaching import with_hooks
from daemon.agents.runner import Billing
from daemon.agents.versions import LowestVersion
from daemon.base.files import read_text
from daemon.base.home import write_file
from daemon.execution.process import base_environment
from daemon.plugin import ConfigError, Home, TurnRequest

VERSION = LowestVersion(
    agent=AGENT,
    product="Gemini CLI",
    lowest="0.61.0",
    why="older ones may report a spent quota as an unknown error",
    upgrade="npm install -g @google/gemini-cli@latest",
    home_variable=HOME_VARIABLE,
)
GATE_EVENTS = ("SessionStart", "BeforeAgent", "BeforeModel", "BeforeTool", "AfterTool")
GOOGLE_LOGIN = "oauth-personal"

# Linked, never copied: the login, and what the owner has taught the agent.
_SHARED = (
    "oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "mcp-oauth-tokens.json",
    "GEMINI.md", "policies", "skills", "agents", "acknowledgments", "extensions",
)  # fmt: skip
_NETWORK = re.compile(r"(?i:(https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)")
_ASSIGNED = re.compile(r"^\s*(?:export\s+)?([\w.-]+)\s*[=:]", re.MULTILINE)


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    billing: Billing


def runs_home(home: Home) -> Path:
    return home.root / AGENT


def version_environment(table: Mapping[str, str]) -> dict[str, str]:
    """Left alone, it would start itself twice to tell its version."""
    return {**base_environment(), **table, "GEMINI_CLI_NO_RELAUNCH": "true"}


def auth_type(env: Mapping[str, str]) -> str:
    """Metered only if the owner's table says so. A key that Gemini CLI has stored is not used."""
    if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    return "gemini-api-key" if env.get("GEMINI_API_KEY") else GOOGLE_LOGIN


def as_plain_text(prompt: str) -> str:
    """Left alone, @FILE would be read with no hook, and /NAME would run a repository's command."""
    text = re.sub(r"(?<!\\)@", r"\\@", prompt)
    return f"Task: {text}" if text.lstrip().startswith("/") else text


def run_settings(
    owners: Mapping[str, Any], home: Home, hold: float, auth: str, name: str
) -> dict[str, Any]:
    gate = hook_groups(home, GATE_EVENTS, hold, strict=True, gate=True, name=name)
    # In turn and last, so that it judges a call as the owner's own hooks have rewritten it.
    gate["BeforeTool"]["sequential"] = True
    for group in gate.values():
        group["hooks"][0]["env"] = {"NIGHTDESK_RUN": "$NIGHTDESK_RUN"}  # survives redaction
    forced: dict[str, dict[str, Any]] = {
        "hooksConfig": {"enabled": True},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "advanced": {"ignoreLocalEnv": True},
        "billing": {"overageStrategy": "never"},
        "security": {
            "folderTrust": {"enabled": True},
            # Without `useExternal`, checking the login reads .env files again, by then trusted.
            "auth": {"selectedType": auth, "enforcedType": auth, "useExternal": True},
        },
    }
    settings = with_hooks(with_hooks(owners, {}), gate)
    for section, values in forced.items():
        earlier = settings.get(section)
        settings[section] = {**(earlier if isinstance(earlier, dict) else {}), **values}
    return settings


def prepare(home: Home, command: str, table: Mapping[str, str], request: TurnRequest) -> Launch:
    """Bring the runs' home up to date. Raises ConfigError or OSError."""
    theirs, ours = user_folder(table), runs_home(home) / ".gemini"
    owners, auth = settings_file.read(theirs / "settings.json"), auth_type(table)
    if setting(owners, "tools.sandbox") and table.get("GEMINI_SANDBOX") != "false":
        raise ConfigError(
            "Gemini CLI's tools.sandbox is on, and no hook can reach nightdesk from inside it. "
            f'To run without it, add GEMINI_SANDBOX = "false" to [agents.{AGENT}] env'
        )
    # A name that cannot be guessed cannot be listed as disabled.
    name = f"nightdesk-{secrets.token_hex(8)}"
    settings = run_settings(owners, home, request.longest_hold, auth, name)
    write_file(ours / "settings.json", json.dumps(settings, indent=2))
    for shared in _SHARED:
        _link(ours / shared, theirs / shared)
    env = {
        **dict.fromkeys(_repository_variables(request.cwd), ""),
        **base_environment(),
        **{key: value for key, value in os.environ.items() if _NETWORK.fullmatch(key)},
        **table,
        HOME_VARIABLE: str(ours.parent),
        "GEMINI_CLI_TRUST_WORKSPACE": "",
        "GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(ours / "nothing-is-trusted.json"),
        "GEMINI_CLI_NO_RELAUNCH": "true",  # a second process would inherit the trust
        "NO_BROWSER": "true",
        "NO_COLOR": "1",
        "NIGHTDESK_RUN": request.run,
    }
    argv = [command, "--output-format=stream-json", "--approval-mode=yolo", "--skip-trust"]
    argv += [f"--model={request.model}"] if request.model else []
    argv += [f"--resume={request.handle}"] if request.handle else []
    return Launch(argv, env, "subscription" if auth == GOOGLE_LOGIN else "api")


def _link(link: Path, target: Path) -> None:
    if link.is_symlink() and link.readlink() != target:
        link.unlink(missing_ok=True)
    if target.exists():
        if link.is_file() and not link.is_symlink():
            link.unlink(missing_ok=True)  # Gemini CLI saved by rename
        with suppress(FileExistsError):
            link.symlink_to(target)


def _repository_variables(cwd: str) -> list[str]:
    """Gemini CLI never overwrites a variable, so one that is set and empty cannot be loaded.

    Should it reload its settings in mid-turn, it reads .gemini/.env whatever they say, and .env
    too if the repository's own "advanced" settings let it.
    """
    folder = Path(cwd).resolve()
    names = [".gemini/.env"]
    if "advanced" in settings_file.read(folder / ".gemini" / "settings.json"):
        names.append(".env")
    files = (parent / name for parent in (folder, *folder.parents) for name in names)
    return [name for file in files if file.is_file() for name in _ASSIGNED.findall(read_text(file))]
