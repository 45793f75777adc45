"""Claude Code's config folder in a cell. It is laid out anew for each turn."""

import glob
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bridges.agents.claude_code.confined.cell_settings import local_servers, public_settings
from bridges.agents.claude_code.confined.imports import imported
from bridges.agents.claude_code.confined.owner import Owner
from daemon.agents.confined.belongings import belongings
from daemon.agents.fields import Json, nested, objects, text
from daemon.execution.cell import Cell, remove_tree
from daemon.execution.mounts import Overlay
from daemon.plugin import JsonFile

# All that one turn leaves to the next. Nothing in them is a setting, or is run.
_KEPT = ("projects", "tasks", "todos", "plans", "agent-memory")
# Claude Code loads these while it runs, and they can hold hooks. So the run may write none.
_LOADED = ("skills", "commands", "agents", "rules", "output-styles", "workflows")
_OF_ACCOUNT = ("accountUuid", "organizationUuid", "billingType", "hasExtraUsageEnabled")


@dataclass(frozen=True)
class Furnishing:
    overlays: list[Overlay]
    options: list[str]  # for the command line


def furnish(cell: Cell, owner: Owner, skill: Path | None) -> Furnishing:
    """`skill` is a folder that the prompt names. Raises ConfigError or OSError. It blocks."""
    inside = cell.agent_home
    inside.chmod(0o700)
    for name in set(os.listdir(inside)).difference(_KEPT):
        shutil.rmtree(inside / name, ignore_errors=True)  # quick, and mostly enough
        remove_tree(inside / name)
    cell.link(cell.home / ".claude", inside)  # skills name their own files by this path
    account = {key: nested(owner.state, "oauthAccount", key) for key in _OF_ACCOUNT}
    state = {"oauthAccount": account} if account["accountUuid"] else {}
    cell.put(
        inside / ".claude.json", json.dumps({"hasCompletedOnboarding": True, **state}).encode()
    )

    plugins = {inside / "enabled-plugins" / name: path for name, path in _enabled_plugins(owner)}
    places = {inside / name: owner.folder / name for name in ("CLAUDE.md", *_LOADED)} | plugins
    places |= _imports(cell, owner, places) | ({skill: skill} if skill else {})
    overlays = belongings(cell, places, owner.private)
    shown = {overlay.target for overlay in overlays}
    nothing = cell.shelf / "nothing"
    nothing.mkdir(exist_ok=True)
    overlays += (Overlay(nothing, inside / name) for name in _LOADED if inside / name not in shown)
    for number, (target, content) in enumerate(_settings_files(cell, owner).items()):
        overlays.append(Overlay(_shelved(cell, f"settings-{number}.json", content), target))
    servers = {"mcpServers": local_servers(owner.state.get("mcpServers"))}
    options = [
        *(f"--plugin-dir={folder}" for folder in plugins if folder in shown),
        f"--mcp-config={_shelved(cell, 'servers.json', servers)}",
        "--strict-mcp-config",
    ]
    return Furnishing(overlays, options)


def has_transcript(cell: Cell, session: str) -> bool:
    """A turn that is killed early leaves none, and the run can delete it. It blocks."""
    return bool(glob.glob(f"projects/*/{glob.escape(session)}.jsonl", root_dir=cell.agent_home))


def _settings_files(cell: Cell, owner: Owner) -> dict[Path, Json]:
    """By their paths in the cell."""
    home = cell.layout.user_home
    # What an organisation sets on Anthropic's server. Claude Code keeps a copy, and trusts it.
    remote = JsonFile(owner.folder / "remote-settings.json").content
    own = public_settings(owner.settings, owner.folder, home)
    for kind in ("ask", "deny"):
        if rules := nested(public_settings(remote, owner.folder, home), "permissions", kind):
            own.setdefault("permissions", {}).setdefault(kind, []).extend(rules)
    files: dict[Path, Json] = {
        cell.agent_home / "settings.json": own,
        cell.agent_home / "remote-settings.json": {},
    }
    for path, settings in owner.managed.items():
        hooks = {"hooks": settings["hooks"]} if "hooks" in settings else {}
        files[path.resolve()] = public_settings(settings, path.parent, home) | hooks
    return files


def _shelved(cell: Cell, name: str, content: Json) -> Path:
    (cell.shelf / name).write_text(json.dumps(content))
    return cell.shelf / name


def _enabled_plugins(owner: Owner) -> Iterator[tuple[str, Path]]:
    """Each is loaded straight from its folder, so no marketplace is needed, or asked."""
    store = Path(owner.env.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or owner.folder / "plugins")
    installed = JsonFile(store / "installed_plugins.json").get("plugins")
    switches: dict[str, object] = {}
    for settings in (owner.settings, *owner.managed.values()):
        if isinstance(enabled := settings.get("enabledPlugins"), dict):
            switches |= enabled
    for plugin, is_on in switches.items():
        name = plugin.partition("@")[0]
        entries = sorted(objects(installed, plugin), key=lambda e: e.get("scope") != "user")
        path = text(entries[0], "installPath") if entries else ""
        if is_on and path and name.strip(".") and "/" not in name:
            yield name, Path(path)


def _imports(cell: Cell, owner: Owner, shown: dict[Path, Path]) -> dict[Path, Path]:
    inside = cell.agent_home
    files = [owner.folder / "CLAUDE.md", *(owner.folder / "rules").glob("**/*.md")]
    instructions = {inside / file.relative_to(owner.folder): file for file in files}
    linked = cell.home / ".claude"
    places = {}
    for target, source in imported(instructions, cell.layout.user_home, cell.home).items():
        place = inside / target.relative_to(linked) if target.is_relative_to(linked) else target
        if not any(map(place.is_relative_to, (*shown, cell.checkout))):
            places[place] = source
    return places
