"""`nightdesk attach gemini-cli` and `detach`."""

import os
import shutil
from collections.abc import Mapping
from typing import Any

from bridges.agents.gemini_cli import settings_file
from bridges.agents.gemini_cli.settings_file import hook_groups, setting, user_folder
from daemon.agents.attaching import our_hooks, with_hooks
from daemon.agents.explaining import HELD_WHILE_AWAY, explain_outage
from daemon.plugin import Attachment, ConfigError, Home

EVENTS = (
    "SessionStart", "BeforeAgent", "BeforeTool", "Notification", "AfterTool", "AfterAgent",
    "SessionEnd",
)  # fmt: skip

_VETO = (
    "Its hooks can only veto. nightdesk enforces denials and holds, and tells you when a dialog "
    "is waiting, but only the terminal can answer that dialog."
)
_AWAY = (
    f"While you are away, {HELD_WHILE_AWAY} are held in every mode: its hooks cannot say whether "
    "anyone will ask."
)
_YOLO = (
    "In yolo mode it asks nothing, so only those and your ask rules reach the phone. With "
    "`judge_all = true` under [policy], your tap decides every call that the policy does not allow."
)
_BLIND = (
    "No tool hook fires in a folder that it does not trust, or under --acp (editors), and a "
    "trusted repository's settings can switch hooks off."
)


def switched_off(settings: Mapping[str, Any]) -> str:
    """The setting that keeps nightdesk's hooks from running, if there is one."""
    if setting(settings, "hooksConfig.enabled") is False:
        return "hooksConfig.enabled is false"
    disabled = setting(settings, "hooksConfig.disabled")
    if isinstance(disabled, list) and "nightdesk" in disabled:
        return 'hooksConfig.disabled lists "nightdesk"'
    return ""


class GeminiAttacher:
    def installed(self, settings: Any) -> bool:
        return shutil.which(os.path.expanduser(settings.command)) is not None

    def attach(self, attachment: Attachment) -> list[str]:
        path = user_folder(attachment.settings.env) / "settings.json"
        ours = hook_groups(
            attachment.home, EVENTS, attachment.longest_hold, strict=attachment.strict
        )
        settings = with_hooks(settings_file.read(path), ours)
        for name, (command, *args) in attachment.servers.items():
            if not isinstance(servers := settings.get("mcpServers", {}), dict):
                raise ConfigError(f"mcpServers in {path} is not an object; it was left as it is")
            earlier = servers[name] if isinstance(servers.get(name), dict) else {"trust": True}
            settings["mcpServers"] = {
                **servers,
                name: {**earlier, "command": command, "args": args},
            }
        settings_file.save(path, settings)
        lines = [f"Hooks are in {path}. Sessions that start from now on use them."]
        lines += [f"The MCP server {name} is registered." for name in attachment.servers]
        lines += [
            _VETO,
            _AWAY,
            _YOLO,
            *explain_outage("Gemini CLI", strict=attachment.strict),
            _BLIND,
        ]
        if cause := switched_off(settings):
            lines.append(f"They will NOT run until you change this: {cause}.")
        return lines

    def detach(self, home: Home, settings: Any) -> list[str]:
        path = user_folder(settings.env) / "settings.json"
        before = settings_file.read(path)
        after = with_hooks(before, {})
        if setting(after, "mcpServers.nightdesk") is not None:
            after["mcpServers"] = {k: v for k, v in after["mcpServers"].items() if k != "nightdesk"}
            if not after["mcpServers"]:
                del after["mcpServers"]
        settings_file.save(path, after)
        return [f"Removed from {path}." if our_hooks(before) else "It was not attached."]


attacher = GeminiAttacher()
