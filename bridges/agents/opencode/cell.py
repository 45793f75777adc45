"""OpenCode in a cell. Its config is made anew for each turn, and only its sessions carry over."""

import json
from pathlib import Path

from bridges.agents.opencode import accounts, launch
from bridges.agents.opencode.owner import Owner
from bridges.agents.opencode.settings import Settings
from bridges.model_apis.switchboard import Switchboard
from daemon.agents.confined.belongings import belongings
from daemon.agents.confined.model_door import MODEL_URL, PLACEHOLDER, ModelDoor
from daemon.agents.confined.secrets import public_variables
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, nested
from daemon.execution.cell import Cell, remove_tree
from daemon.execution.doors import Opening
from daemon.plugin import ConfigError, HeadlessTurn

_CONFIG = ".config/opencode"
# Not plug-ins, tools and MCP servers: their programs, hosts and keys lie outside the cell.
_KEYS = ("small_model", "agent", "permission", "tools", "compaction", "experimental")
_TAUGHT = ("AGENTS.md", "agent", "agents", "skill", "skills")
_SHARED = (".claude/CLAUDE.md", ".claude/skills", ".agents/skills")
# With this in its config folder, it does not go to npm for the library of plug-ins.
_INSTALLED = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}


def prepare(
    turn: HeadlessTurn[Settings], owner: Owner, model: str
) -> tuple[dict[str, str], Opening, ModelDoor]:
    """The turn's environment, and its ways out. It blocks, and raises ConfigError."""
    cell = turn.request.cell
    assert cell
    if problem := accounts.problem(owner, model):
        raise ConfigError(f"{model or 'OpenCode'} cannot be used in a confined run: {problem}")
    served = accounts.accounts(owner, model)
    door = ModelDoor(turn, Switchboard(Uplink(owner.env), served))
    config = {key: owner.config[key] for key in _KEYS if key in owner.config}
    config["provider"] = {name: _at_the_door(name, owner.config) for name in served}
    config["enabled_providers"] = list(served)
    config["instructions"] = list(map(str, _instructions(owner)))
    keys = {account.key for account in served.values()}
    env = {name: value for name, value in variables(cell, owner).items() if value not in keys}
    env |= launch.gated(config, turn.hook_terms, trusted=[])
    return env, _furnish(cell, owner, turn.settings) | door.opening, door


def variables(cell: Cell, owner: Owner) -> dict[str, str]:
    """One that the config refers to may hold a key, whatever it is called."""
    private = owner.referenced - {"PATH"}
    env = {k: v for k, v in public_variables(owner.env).items() if k not in private}
    return {
        **{k: v for k, v in env.items() if not k.startswith(("XDG_", "OPENCODE_CONFIG"))},
        "OPENCODE_DB": str(cell.agent_home / "opencode.db"),
        "OPENCODE_AUTH_CONTENT": "{}",  # a login that the run has planted could bring a config
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
    }


def _at_the_door(name: str, config: Json) -> Json:
    own = nested(config, "provider", name) or {}
    models = {
        model: {key: value for key, value in entry.items() if key not in ("headers", "provider")}
        for model, entry in own.get("models", {}).items()
    }
    timeouts = {k: v for k, v in own.get("options", {}).items() if isinstance(v, int)}
    options = {**timeouts, "baseURL": f"{MODEL_URL}/{name}", "apiKey": PLACEHOLDER}
    return {**({"npm": own["npm"]} if "npm" in own else {}), "models": models, "options": options}


def _instructions(owner: Owner) -> list[Path]:
    named = (Path(name).expanduser() for name in owner.config.get("instructions", ()))
    return [file for path in named if path.is_absolute() for file in path.parent.glob(path.name)]


def _furnish(cell: Cell, owner: Owner, settings: Settings) -> Opening:
    folder = cell.home / _CONFIG
    cell.put(folder / "package.json", b"")  # so that no link of the run's is followed below
    for planted in (folder, cell.home / ".opencode"):
        remove_tree(planted)
    cell.put(folder / "package-lock.json", json.dumps(_INSTALLED).encode())
    cell.put(folder / "node_modules" / ".keep", b"")
    places = {
        **{file: file for file in _instructions(owner)},
        **{folder / name: settings.folder() / name for name in _TAUGHT},
        **{cell.home / name: owner.home / name for name in _SHARED},
        **{cell.home / ".cache/opencode" / n: owner.cache / n for n in ("models.json", "bin/rg")},
    }
    private = [settings.data_folder(), *settings.folder().glob("*.json*")]
    return Opening(overlays=belongings(cell, places, private))
