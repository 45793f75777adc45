"""How a run's OpenCode is started, so that it does nothing without the gate.

It skips a plug-in that it cannot load, and says nothing. So a run's config names an agent that does
not exist, and only run.js takes that back. `--auto` leaves every call to the gate.
"""

import json
import threading
from collections.abc import Iterator
from pathlib import Path

from bridges.agents.opencode import entries
from bridges.agents.opencode.owner import CONFIG_FILES, Owner, config_in
from daemon.agents.editing.script_file import script_text
from daemon.agents.fields import Json, text
from daemon.agents.headless.process import options
from daemon.base.home import update_file
from daemon.base.text import fingerprint
from daemon.plugin import ConfigError, HookTerms, TurnRequest

VARIABLES = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
NO_AGENT = "nightdesk-has-not-loaded"
_FORCED = {
    "default_agent": NO_AGENT,
    # Each of these would run programs that a repository names, with no call for the gate to see.
    **dict.fromkeys(("formatter", "lsp", "snapshot"), False),
}
_writing = threading.Lock()  # runs that start together share their files


def arguments(request: TurnRequest, model: str) -> list[str]:
    """A title spares a request to the model. Only the log names the cause of some failures."""
    fixed = ["run", "--format=json", "--auto", "--print-logs", "--log-level=ERROR"]
    return fixed + options(title=f"nightdesk {request.run}", model=model, session=request.handle)


def gated(config: Json, terms: HookTerms, trusted: list[Path]) -> dict[str, str]:
    """The variables that add the gate to this config. Code may come from `trusted`. It blocks."""
    run = script_text(Path(__file__).with_name("run.js"), {"trusted": list(map(str, trusted))})
    files = {"gate.js": entries.plugin_of_a_run(terms), "run.js": run, "nothing.js": "export {}"}
    folder = terms.home.root / "opencode" / fingerprint(json.dumps(files))
    with _writing:
        for name, code in files.items():
            update_file(folder / name, code.encode())
    plugins = [*config.get("plugin", ()), (folder / "run.js").as_uri()]
    content = json.dumps({**config, **_FORCED, "plugin": plugins})
    return {**VARIABLES, "OPENCODE_PURE": "0", "OPENCODE_CONFIG_CONTENT": content}


def environment(owner: Owner, terms: HookTerms, cwd: str) -> dict[str, str]:
    """For a turn that is not confined. It blocks, and raises ConfigError."""
    for file in _project_configs(Path(cwd), owner):
        if fetched := _downloads(config_in(file)) - _downloads(owner.config):
            raise ConfigError(
                f"{file} names {min(fetched)!r:.80}, which OpenCode would download unasked. "
                "Confine the run, or name that in your own config too"
            )
    return owner.env | gated(owner.inline, terms, [*owner.folders, owner.cache / "packages"])


def _project_configs(cwd: Path, owner: Owner) -> Iterator[Path]:
    for folder in (cwd, *cwd.parents):
        for place in {folder, folder / ".opencode"} - set(owner.folders):
            yield from (place / name for name in CONFIG_FILES)
        if (folder / ".git").exists():
            return


def _downloads(config: Json) -> set[str]:
    """Its packages and repositories. Fetching one can run its scripts, which run.js never sees."""
    sources = set()
    for entry in (*config.get("plugin", ()), *config.get("plugins", ())):
        name = entry[0] if isinstance(entry, list) else text(entry, "package") or str(entry)
        if not name.startswith(("./", "../", "/", "file://")):
            sources.add(name)
    for entry in (*config.get("reference", {}).values(), *config.get("references", {}).values()):
        is_remote = isinstance(entry, str) and not entry.startswith((".", "/", "~"))
        sources.add(entry if is_remote else text(entry, "repository"))
    return sources - {""}
