"""`nightdesk attach codex` and `detach codex`."""

from collections.abc import Mapping
from typing import Any

from bridges.agents.codex import trust
from bridges.agents.codex.entries import entries, hold_timeout
from bridges.agents.codex.settings import Settings
from bridges.agents.codex.user_config import YIELD, UserConfig
from daemon.agents.attaching import (
    our_hooks,
    read_json_settings,
    save_json_settings,
    save_settings,
    with_hooks,
)
from daemon.agents.explaining import HELD_WHILE_AWAY, explain_outage
from daemon.plugin import Attachment, Home

LIMITS = (
    "An Allow lets the call leave Codex's sandbox, so only reads and your own allow rules give "
    "one without you.",
    "Codex hides its own dialog while a card waits. At the desk it appears after [approvals] "
    "desk_hold; away, and under `codex exec`, the card waits on.",
    "Not possible: seeing text typed into a running program or web searches, answering Codex's "
    "questions from the phone, and waking it once it has stopped.",
)


class CodexAttacher:
    def installed(self, settings: Settings) -> bool:
        return settings.program() is not None

    def attach(self, attachment: Attachment) -> list[str]:
        settings: Settings = attachment.settings
        path, config = settings.folder() / "hooks.json", UserConfig(settings.folder())
        before = read_json_settings(path)
        hooks = entries(attachment.home, attachment.longest_hold, strict=attachment.strict)
        after = with_hooks(before, {event: {"hooks": [hook]} for event, hook in hooks.items()})
        if config.yield_ms is None or _yield_is_ours(config, before):
            config.set_yield(hold_timeout(attachment.longest_hold) * 1000)
        config.set_servers(attachment.servers)
        save_settings(config.path, config.text())
        save_json_settings(path, after)
        trusted = trust.check(settings)
        return [
            f"Hooks in {path}: {trusted.detail}.",
            *([f"Next: {trusted.fix}."] if trusted.fix else []),
            yield_problem(config, attachment.longest_hold)
            or f"{YIELD} in {config.path} keeps the model waiting for a slow tap.",
            *(f"The MCP server {name} is registered." for name in attachment.servers),
            _what_reaches_the_phone(config),
            f"While you are away, {HELD_WHILE_AWAY} are held in every mode: its hooks cannot say "
            "whether anyone will ask.",
            *explain_outage("Codex", strict=attachment.strict),
            *LIMITS,
        ]

    def detach(self, home: Home, settings: Settings) -> list[str]:
        path, config = settings.folder() / "hooks.json", UserConfig(settings.folder())
        before, text = read_json_settings(path), config.text()
        if _yield_is_ours(config, before):
            config.remove_yield()
        config.remove_server("nightdesk")
        if config.text() != text:
            save_settings(config.path, config.text())
        if not our_hooks(before):
            return [f"There are no hooks of nightdesk in {path}."]
        save_json_settings(path, with_hooks(before, {}))
        return [
            f"Removed the hooks from {path}.",
            "Codex asks you to trust again any hook of yours that stood after them.",
        ]


def _yield_is_ours(config: UserConfig, hooks: Mapping[str, Any]) -> bool:
    """`attach` sets it to the time-out of its hook. Any other value is the owner's."""
    return any(
        isinstance(seconds := hook.get("timeout"), int) and config.yield_ms == seconds * 1000
        for hook in our_hooks(hooks).get("PreToolUse", ())
    )


def yield_problem(config: UserConfig, longest_hold: float) -> str:
    if isinstance(config.yield_ms, int) and config.yield_ms >= longest_hold * 1000:
        return ""
    return (
        f"The model may give up on a call before you tap: set {YIELD} = "
        f"{hold_timeout(longest_hold) * 1000} under [features.code_mode] in {config.path}."
    )


def _what_reaches_the_phone(config: UserConfig) -> str:
    always = "your ask rules, what is held while you are away, and all else with judge_all"
    if config.get("approval_policy") == "never":
        return f'With approval_policy = "never" Codex asks nothing. The phone gets only {always}.'
    return f"The phone gets what Codex would ask (mostly to leave its sandbox), {always}."


ATTACHER = CodexAttacher()
