"""Gemini CLI's home in a cell. It is made anew for each turn, around the run's sessions."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bridges.agents.gemini_cli import cell_files, launch
from bridges.agents.gemini_cli.cell_settings import for_a_cell, without_secret_servers
from bridges.agents.gemini_cli.settings import PROGRAM, Settings, settings_in, texts
from daemon.agents.confined.belongings import belongings
from daemon.agents.confined.secrets import public_variables
from daemon.agents.fields import Json, nested, text
from daemon.base.files import read_text
from daemon.base.home import write_file
from daemon.execution.cell import Cell, remove_tree
from daemon.execution.doors import Opening
from daemon.execution.mounts import Overlay
from daemon.plugin import ConfigError, HookTerms, JsonFile

_SESSIONS = "tmp"
_TAUGHT = ("policies", "skills", "agents", "acknowledgments")
_ENABLEMENT = "extensions/extension-enablement.json"
_PRIVATE = (*launch.LOGINS, "settings.json", ".env", _SESSIONS, "history")
# Their paths may hold a gateway's key.
_ADDRESSES = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT")
_MANIFEST = "gemini-extension.json"
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")
# In HOME. Node looks there for the modules that Gemini CLI can do without.
_NODE_FOLDERS = (".node_modules", ".node_libraries")


def furnish(cell: Cell, terms: HookTerms, settings: Settings) -> Opening:
    """The home's mounts. It blocks."""
    folder, owners_folder = folder_in(cell), settings.folder()
    _clear(cell, folder)
    owners = settings_in(owners_folder).content
    content = for_a_cell(owners)
    extensions = dict(_extensions(owners_folder / "extensions"))
    names = (*_TAUGHT, _ENABLEMENT, *sorted(_instructions(owners_folder, owners)))
    places = {
        cell.agent_home / ".agents" / "skills": owners_folder.parent / ".agents" / "skills",
        **{folder / name: owners_folder / name for name in names},
        **{folder / "extensions" / name: source for name, source in extensions.items()},
    }
    elsewhere = [settings.env.get("GEMINI_SYSTEM_MD", "")]
    for key in ("policyPaths", "adminPolicyPaths"):
        content[key] = [os.path.expanduser(path) for path in texts(owners.get(key))]
        elsewhere += content[key]
    places |= {Path(path): Path(path) for path in elsewhere if os.path.isabs(path)}

    shown = belongings(cell, places, [owners_folder / name for name in _PRIVATE])
    files = {folder / "settings.json": launch.run_settings(content, terms, settings)}
    for overlay in shown:
        if overlay.target.parent == folder / "extensions" and overlay.target.name in extensions:
            files[overlay.target / _MANIFEST] = manifest = _manifest(overlay.source)
            if overlay.source.is_relative_to(cell.shelf):  # a copy, which shows there too
                write_file(overlay.source / _MANIFEST, json.dumps(manifest))
    overlays = [Overlay(folder, folder, writable=True), *shown, *_read_only(cell, files)]
    return Opening(overlays=overlays)


def environment(cell: Cell, settings: Settings, cwd: str) -> dict[str, str]:
    """It holds no secret, and does not yet lead to the model. It blocks."""
    env = public_variables(PROGRAM.environment(settings))
    # A relative entry would let the checkout supply `node`, or the hooks' `bash`.
    path = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
    return {
        **dict.fromkeys(cell_files.repository_variables(cell, cwd), ""),
        **{name: value for name, value in env.items() if name not in _ADDRESSES},
        **launch.leading_to(folder_in(cell), untrusting=cell.shelf),
        "PATH": os.pathsep.join(path),
        "GEMINI_SANDBOX": "false",
        "GEMINI_TELEMETRY_ENABLED": "false",
    }


def folder_in(cell: Cell) -> Path:
    return cell.agent_home / ".gemini"


def _clear(cell: Cell, folder: Path) -> None:
    """Of what the run has left in its home, only the sessions reach the next turn."""
    cell.put(folder / "settings.json", b"")  # which also makes `folder` a real one
    for entry in (*cell.agent_home.iterdir(), *folder.iterdir()):
        if entry not in (folder, folder / _SESSIONS):
            remove_tree(entry)


def _read_only(cell: Cell, files: dict[Path, Json]) -> Iterator[Overlay]:
    shelf = cell.shelf / PROGRAM.name
    remove_tree(shelf)
    (shelf / "empty").mkdir(parents=True)
    yield from (Overlay(shelf / "empty", cell.home / name) for name in _NODE_FOLDERS)
    for number, (target, content) in enumerate(files.items()):
        (copy := shelf / f"{number}.json").write_text(json.dumps(content, indent=2))
        yield Overlay(copy, target)


def _instructions(folder: Path, owners: Json) -> set[str]:
    """The owner's context files, and the Markdown files in that folder which they import."""
    unread = ["GEMINI.md", *texts(nested(owners, "context", "fileName"))]
    found: set[str] = set()
    while unread:
        name = os.path.normpath(unread.pop())
        if name in found or name.startswith(("/", "..")) or not os.path.isfile(folder / name):
            continue
        found.add(name)
        with contextlib.suppress(ConfigError):
            imports = _IMPORT.findall(read_text(folder / name))
            unread += [os.path.join(os.path.dirname(name), each) for each in imports]
    return {name for name in found if Path(name).parts[0] not in _TAUGHT}


def _extensions(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each by name, with the folder that holds it. Gemini CLI, too, skips a broken one."""
    for entry in sorted(folder.glob("*/")):
        with contextlib.suppress(ConfigError):
            installed = JsonFile(entry / ".gemini-extension-install.json").content
            source = Path(text(installed, "source")) if installed.get("type") == "link" else entry
            if source.is_absolute() and _manifest(source):
                yield entry.name, source


def _manifest(extension: Path) -> Json:
    return without_secret_servers(JsonFile(extension / _MANIFEST).content)
