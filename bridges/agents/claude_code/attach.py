"""`attach`, `detach` and `doctor` for Claude Code."""

import os
from collections.abc import Iterator
from pathlib import Path

from bridges.agents.claude_code import entries
from bridges.agents.claude_code.settings import (
    CONFIG_DIR,
    PROGRAM,
    Settings,
    config_folder,
    managed_files,
    project_files,
)
from daemon.agents.attach.attacher import HELD_WHILE_AWAY
from daemon.agents.fields import text
from daemon.plugin import Attachment, Check, HookAttacher, JsonFile, Local

_ASKS_NOTHING = (
    "Claude Code asks {}, so the phone gets only its questions and plans, calls that your `ask` "
    "rules name, and, while you are away, {}. Set `judge_all` under [policy] for the rest."
)
_MODES = {
    "default": "what Claude Code would ask you and the policy does not allow reaches the phone.",
    "acceptEdits": "edits in the project run unasked; other calls that the policy does not allow "
    "reach the phone.",
    "plan": "plans reach the phone for approval, and nothing is changed unasked before that.",
    "auto": _ASKS_NOTHING.format(
        "its own safety check instead of you", "risky calls and those that the check blocks"
    ),
    "dontAsk": _ASKS_NOTHING.format(
        "nothing and refuses what its rules do not allow", "risky calls"
    ),
    "bypassPermissions": _ASKS_NOTHING.format("nothing", HELD_WHILE_AWAY),
}


class ClaudeAttacher(HookAttacher[Settings]):
    program = PROGRAM
    hook_format = entries.FORMAT
    entries = staticmethod(entries.attached)

    def hooks_file(self, settings: Settings) -> JsonFile:
        return JsonFile(config_folder() / "settings.json")

    def add_extras(self, attachment: Attachment, file: JsonFile) -> None:
        for name, (command, *arguments) in attachment.servers.items():
            state = JsonFile(_state_file())
            state.set_server(name, {"type": "stdio", "command": command, "args": arguments})
            state.save()

    def remove_extras(self, settings: Settings, file: JsonFile) -> list[str]:
        file.save()  # the hooks go even if the state file cannot be read
        state = JsonFile(_state_file())
        removed = state.remove_server("nightdesk")
        state.save()
        return [f"The MCP server is removed from {state.path}."] if removed else []

    def explain(self, attachment: Attachment, file: JsonFile) -> list[str]:
        lines = [f"The hooks are in {file.path}. Running sessions pick them up within seconds."]
        lines += [
            f"Start a new session to get the MCP server {name}." for name in attachment.servers
        ]
        if file.get("disableAllHooks"):
            lines.append(f'Nothing works yet: remove "disableAllHooks" from {file.path}.')
        return lines

    def own_caveats(self, settings: Settings, file: JsonFile) -> list[str]:
        return [
            _explain_mode(text(file.get("permissions"), "defaultMode") or "auto"),
            "The terminal's dialog stays answerable, and the first answer wins.",
            'No hook runs under --bare or --safe-mode, or where a project sets "disableAllHooks".',
        ]

    def own_checks(self, local: Local, settings: Settings, file: JsonFile) -> Iterator[Check]:
        for path in filter(Path.is_file, (file.path, *project_files(Path.cwd()), *managed_files())):
            for key in filter(JsonFile(path).get, ("disableAllHooks", "allowManagedHooksOnly")):
                detail = f'"{key}" in {path} switches them off'
                yield Check(f"{PROGRAM.name} hooks", detail, "remove that key")


def _state_file() -> Path:
    """Holds the user's MCP servers, among much that Claude Code writes itself."""
    return Path(os.environ.get(CONFIG_DIR) or "~").expanduser() / ".claude.json"


def _explain_mode(mode: str) -> str:
    meaning = _MODES.get(mode, _MODES["default"])
    line = f"Sessions start in permission mode {mode}: {meaning}"
    if mode in ("auto", "dontAsk", "bypassPermissions"):
        line += " With `claude --permission-mode default`, every dialog reaches the phone."
    if mode != "bypassPermissions":
        line += f" In bypassPermissions mode, {HELD_WHILE_AWAY} are held while you are away."
    return line


ATTACHER = ClaudeAttacher()
