"""The owner's Codex settings, and the part of them that a cell may see. All of this blocks."""

import io
import tomllib
from pathlib import Path
from typing import Any

import dotenv

from bridges.agents.codex.settings import PROGRAM, SYSTEM_FOLDER, Settings
from daemon.agents.confined.lodging import without_proxies
from daemon.agents.confined.secrets import public_variables
from daemon.agents.fields import Json, merged, nested
from daemon.base.errors import ConfigError
from daemon.base.files import read_text

FILE_KEYS = ("model_instructions_file", "experimental_compact_prompt_file", "model_catalog_json")
# Any other key may hold a secret, or names a program or a server that a cell does not have.
_PORTABLE = (
    *FILE_KEYS,
    "model",
    "review_model",
    "model_context_window",
    "model_auto_compact_token_limit",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_supports_reasoning_summaries",
    "model_verbosity",
    "plan_mode_reasoning_effort",
    "service_tier",
    "personality",
    "instructions",
    "developer_instructions",
    "compact_prompt",
    "project_doc_max_bytes",
    "project_doc_fallback_filenames",
    "project_root_markers",
    "tool_output_token_limit",
    "background_terminal_max_timeout",
    "web_search",
    "tools",
    "features",
    "agents",
    "skills",
    # Of a subagent's role.
    "name",
    "description",
    "nickname_candidates",
)
# What an administrator can fix against the command line, and a cell needs otherwise.
_NEEDED = (
    "model_provider",
    "model_providers",
    "allowed_model_providers",
    "openai_base_url",
    "chatgpt_base_url",
    "allowed_sandbox_modes",
    "allowed_permission_profiles",
)


def read(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. Raises ConfigError."""
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML ({error})") from None


def load(settings: Settings) -> dict[str, Any]:
    """The machine's settings and the user's. Raises ConfigError."""
    return merged(read(SYSTEM_FOLDER / "config.toml"), read(settings.folder() / "config.toml"))


def environment(settings: Settings) -> dict[str, str]:
    """As Codex would have it, which adds its own .env file."""
    content = io.StringIO(read_text(settings.folder() / ".env"))
    added = dotenv.dotenv_values(stream=content).items()
    usable = {name: value or "" for name, value in added if not name.upper().startswith("CODEX_")}
    return PROGRAM.environment(settings) | usable


def is_trusted(config: Json, project: Path) -> bool:
    return bool(nested(config, "projects", str(project), "trust_level") == "trusted")


def portable(config: Json, folder: Path) -> dict[str, Any]:
    """With no secret, and with absolute paths. `folder` is the one that it was read from."""
    kept = {key: config[key] for key in _PORTABLE if key in config}
    for key in kept.keys() & FILE_KEYS:
        kept[key] = _absolute(kept[key], folder)
    for role, path in role_files(kept).items():
        kept = merged(kept, {"agents": {role: {"config_file": _absolute(path, folder)}}})
    if policy := config.get("shell_environment_policy"):
        # Its other keys would take the cell's own variables, such as its proxy, from commands.
        variables = without_proxies(public_variables(policy.get("set", {})))
        kept["shell_environment_policy"] = {"set": variables, "exclude": policy.get("exclude", [])}
    if isinstance(features := kept.get("features"), dict):
        kept["features"] = {key: value for key, value in features.items() if key != "network_proxy"}
    return kept


def role_files(config: Json) -> dict[str, str]:
    """The settings of each subagent's role that `config` declares."""
    roles = config["agents"] if isinstance(config.get("agents"), dict) else {}
    return {name: path for name in roles if (path := nested(roles, name, "config_file"))}


def _absolute(path: object, folder: Path) -> str:
    return str(folder / Path(str(path)).expanduser())


def managed_problem() -> str:
    """Why the administrator's settings rule a cell out; empty if they do not."""
    for name in ("requirements.toml", "managed_config.toml"):
        if fixed := read(SYSTEM_FOLDER / name).keys() & _NEEDED:
            return f"{SYSTEM_FOLDER / name} fixes {min(fixed)}"
    return ""
