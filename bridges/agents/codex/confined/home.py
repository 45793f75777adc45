"""CODEX_HOME in a cell. It is laid out anew for each turn, and only the sessions carry over.

Codex trusts no project in there, so it reads no settings that the run has written. Those of a
project that the owner trusts are taken from the owner's checkout.
"""

import base64
import json
import os
import shutil
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomlkit

from bridges.agents.codex.confined import owner_config
from bridges.agents.codex.confined.api import ResponsesApi
from bridges.agents.codex.confined.login import CLAIMS, Login
from bridges.agents.codex.confined.provider import secret_variables
from bridges.agents.codex.settings import PROGRAM, SYSTEM_FOLDER, Settings
from daemon.agents.confined.belongings import belongings
from daemon.agents.confined.model_door import MODEL_URL, PLACEHOLDER
from daemon.agents.confined.secrets import public_variables
from daemon.agents.fields import Json, merged, objects, text
from daemon.execution.cell import Cell, remove_tree
from daemon.execution.doors import Opening
from daemon.execution.mounts import Overlay
from daemon.plugin import SlashCommand

_CARRIED_OVER = ("sessions", "*.sqlite", "*.sqlite-*", "installation_id")
_SHOWN = ("AGENTS.md", "AGENTS.override.md", "prompts")
_PRIVATE = ("auth.json", ".credentials.json", "config.toml", ".env", "sessions", "history.jsonl")
_PERSONAL_PLANS = ("free", "go", "plus", "pro", "prolite", "promax")
_OFF = (
    "shell_snapshot",  # it comes from a login shell
    "enable_request_compression",  # the door reads each request
    # These need other servers or spend what the door cannot price.
    "apps",
    "plugins",
    "image_generation",
    "memories",
    "skill_mcp_dependency_install",
    "use_agent_identity",
    "respect_system_proxy",
    "system_proxy_fallback",
)
_FIXED = {
    # A login shell reads the run's own ~/.profile, and /etc/profile may replace the owner's PATH.
    "allow_login_shell": False,
    "cli_auth_credentials_store": "file",
    "chatgpt_base_url": f"{MODEL_URL}/account",  # the door refuses it, and Codex does without
    "check_for_update_on_startup": False,
    "analytics": {"enabled": False},
    "features": dict.fromkeys(_OFF, False),
}
_BACKGROUND = Path(__file__).with_name("background.bash.in")


class Home:
    """All of this blocks, and may raise ConfigError or OSError."""

    def __init__(self, cell: Cell, settings: Settings, api: ResponsesApi) -> None:
        self._api = api
        self._cell = cell
        self._owners = settings.folder()
        self._env = PROGRAM.environment(settings)
        self._root = cell.agent_home
        self._shelf = cell.shelf / "codex"
        self._shown: dict[Path, Path] = {}  # the owner's files, by their paths in the cell
        self.project_skills: list[str] = []  # folders with those that may not be committed

    def environment(self) -> dict[str, str]:
        secret = secret_variables(self._api.config)
        return {
            name: value
            for name, value in public_variables(self._env).items()
            if name not in secret and not name.startswith(("CODEX_", "OPENAI_"))
        }

    def lay_out(self, command: SlashCommand | None, now: float) -> Opening:
        api = self._api
        self._clear()
        folders = [self._owners]
        config = owner_config.portable(api.config, self._owners)
        if owner_config.is_trusted(api.config, self._cell.project):
            folders.append(projects := self._cell.project / ".codex")
            config = merged(config, self._settings_in(projects / "config.toml"))
        self._show_instructions(folders, command)
        self._copy_roles(folders)
        config = merged(self._relocated(config), {**_FIXED, **api.provider.in_a_cell(api.door_url)})
        if config.get("web_search") != "disabled":
            config["web_search"] = "cached"
        (self._shelf / "config.toml").write_text(tomlkit.dumps(config), "utf-8")
        (self._shelf / "auth.json").write_text(json.dumps(_placeholder(api.login, now)))
        shutil.copyfile(_BACKGROUND, self._shelf / _BACKGROUND.stem)
        env = {
            "CODEX_HOME": str(self._root),
            "BASH_ENV": str(self._shelf / _BACKGROUND.stem),
            "ZDOTDIR": str(self._shelf),  # or a hook's zsh would read the run's own ~/.zshenv
        }
        return Opening(env=env, overlays=self._overlays(has_login=bool(api.login)))

    def _clear(self) -> None:
        self._cell.put(self._root / "config.toml", b"")
        for entry in self._root.iterdir():
            if not any(fnmatchcase(entry.name, pattern) for pattern in _CARRIED_OVER):
                remove_tree(entry)
        remove_tree(self._shelf)
        (self._shelf / "agents").mkdir(parents=True)

    def _overlays(self, *, has_login: bool) -> list[Overlay]:
        names = ("config.toml", "agents", *(["auth.json"] if has_login else []))
        overlays = [Overlay(self._shelf / name, self._root / name) for name in names]
        if (machines := SYSTEM_FOLDER / "config.toml").exists():  # its portable part is copied
            (self._shelf / "empty").touch()
            overlays.append(Overlay(self._shelf / "empty", machines.resolve()))
        private = [self._owners / name for name in _PRIVATE]
        return [*overlays, *belongings(self._cell, self._shown, private)]

    def _show_instructions(self, folders: list[Path], command: SlashCommand | None) -> None:
        self._shown |= {self._root / name: self._owners / name for name in _SHOWN}
        for number, folder in enumerate(folders):
            for rules in folder.glob("rules/*.rules"):
                self._shown[self._root / "rules" / f"{number}-{rules.name}"] = rules
        # One by one, since Codex installs its own beside them.
        for skill in self._owners.glob("skills/[!.]*"):
            self._shown[self._root / "skills" / skill.name] = skill
        shared = Path(".agents/skills")
        self._shown[self._cell.home / shared] = self._cell.layout.user_home / shared
        for folder in command.project_folders() if command else ():
            for skills in filter(os.path.isdir, (folder / shared, folder / ".codex/skills")):
                self.project_skills.append(self._show(skills))

    def _show(self, path: Path) -> str:
        target = self._root / "shown" / str(len(self._shown)) / path.name
        self._shown[target] = path
        return str(target)

    def _copy_roles(self, folders: list[Path]) -> None:
        for path in (path for folder in folders for path in folder.glob("agents/*.toml")):
            self._copy_role(path, self._shelf / "agents" / path.name)

    def _copy_role(self, source: Path, copy: Path) -> None:
        role = self._settings_in(source)
        # The turn's own settings decide on the gate, the shell and the subagents.
        for key in ("features", "agents", "web_search"):
            role.pop(key, None)
        copy.write_text(tomlkit.dumps(self._relocated(role)), "utf-8")

    def _settings_in(self, path: Path) -> dict[str, Any]:
        return owner_config.portable(owner_config.read(path), path.parent)

    def _relocated(self, config: dict[str, Any]) -> dict[str, Any]:
        """With each path that it names replaced by the one in the cell."""
        for key in config.keys() & owner_config.FILE_KEYS:
            config[key] = self._show(Path(config[key]))
        for number, (role, path) in enumerate(owner_config.role_files(config).items()):
            (self._shelf / "agents" / Path(path).name).unlink(missing_ok=True)  # or it counts twice
            self._copy_role(Path(path), copy := self._shelf / f"role-{number}.toml")
            config["agents"][role]["config_file"] = str(copy)
        for skill in objects(config.get("skills"), "config"):
            if text(skill, "path") and isinstance(skill, dict):
                skill["path"] = str(self._in_the_cell(Path(skill["path"]).expanduser()))
        return config

    def _in_the_cell(self, path: Path) -> Path:
        places = {**self._shown, self._cell.checkout: self._cell.project, self._root: self._owners}
        for target, source in places.items():
            for folder in filter(path.is_relative_to, (source, source.resolve())):
                return target / path.relative_to(folder)
        return path


def _placeholder(login: Login | None, now: float) -> Json:
    """A login of the same kind, by which Codex picks its models. It names no account to look up."""
    if not (login and login.is_chatgpt):
        return {"OPENAI_API_KEY": PLACEHOLDER}
    # With a workspace's plan, Codex would not start without that workspace's settings.
    plan = {"chatgpt_plan_type": login.plan} if login.plan in _PERSONAL_PLANS else {}
    claims = json.dumps({CLAIMS: plan, "exp": int(now) + 365 * 86400}).encode()
    token = f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{PLACEHOLDER}"
    return {
        "tokens": {"id_token": token, "access_token": token, "refresh_token": PLACEHOLDER},
        "last_refresh": datetime.fromtimestamp(now, UTC).isoformat(),
    }
