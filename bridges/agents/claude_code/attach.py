"""Puts nightdesk into Claude Code's user settings, and takes it out again."""

from collections.abc import Mapping, Sequence
from typing import Any

from bridges.agents.claude_code import hook_settings
from bridges.agents.claude_code.settings import Settings, config_folder, state_file
from daemon.agents.attaching import our_hooks, read_json_settings, save_json_settings, with_hooks
from daemon.agents.explaining import HELD_WHILE_AWAY, explain_outage
from daemon.plugin import Attachment, ConfigError, Home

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


class ClaudeAttacher:
    def installed(self, settings: Settings) -> bool:
        return settings.program() is not None

    def attach(self, attachment: Attachment) -> list[str]:
        path = config_folder() / "settings.json"
        theirs = read_json_settings(path)
        ours = hook_settings.attached(
            attachment.home, attachment.longest_hold, strict=attachment.strict
        )
        merged = with_hooks(theirs, ours)
        registered = _register(attachment.servers)
        save_json_settings(path, merged)
        lines = [
            f"The hooks are in {path}. Running sessions pick them up within seconds.",
            *registered,
            _explain_mode(theirs),
            "The terminal's dialog stays answerable, and the first answer wins.",
            *explain_outage("Claude Code", strict=attachment.strict),
            'No hook runs under --bare or --safe-mode, or where a project sets "disableAllHooks".',
        ]
        if theirs.get("disableAllHooks"):
            lines.append(f'Nothing works yet: remove "disableAllHooks" from {path}.')
        return lines

    def detach(self, home: Home, settings: Settings) -> list[str]:
        path, lines = config_folder() / "settings.json", []
        if our_hooks(theirs := read_json_settings(path)):
            save_json_settings(path, with_hooks(theirs, {}))
            lines.append(f"The hooks are removed from {path}.")
        state, servers = _read_state()
        if servers.pop("nightdesk", None) is not None:
            save_json_settings(state_file(), state)
            lines.append(f"The MCP server is removed from {state_file()}.")
        return lines or ["It was not attached."]


def _read_state() -> tuple[dict[str, Any], dict[str, Any]]:
    state = read_json_settings(state_file())
    if not isinstance(servers := state.setdefault("mcpServers", {}), dict):
        raise ConfigError(f"mcpServers in {state_file()} is not an object; it was left as it is")
    return state, servers


def _register(commands: Mapping[str, Sequence[str]]) -> list[str]:
    if not commands:
        return []
    state, servers = _read_state()
    wanted = {
        name: {"type": "stdio", "command": program, "args": arguments}
        for name, (program, *arguments) in commands.items()
    }
    if any(servers.get(name) != entry for name, entry in wanted.items()):
        servers.update(wanted)
        save_json_settings(state_file(), state)
    return [f"New sessions get the MCP server {name}, from {state_file()}." for name in wanted]


def _explain_mode(settings: Mapping[str, Any]) -> str:
    permissions = settings.get("permissions")
    mode = str(permissions.get("defaultMode", "auto")) if isinstance(permissions, dict) else "auto"
    meaning = _MODES.get("default" if mode == "manual" else mode, _MODES["default"])
    line = f"Sessions start in permission mode {mode}: {meaning}"
    if mode in ("auto", "dontAsk", "bypassPermissions"):
        line += " With `claude --permission-mode default`, every dialog reaches the phone."
    if mode != "bypassPermissions":
        line += f" In bypassPermissions mode, {HELD_WHILE_AWAY} are held while you are away."
    return line


ATTACHER = ClaudeAttacher()
