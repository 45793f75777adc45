"""How nightdesk's hooks sit among the owner's own, in an agent's settings."""

from collections.abc import Mapping
from typing import Any

from daemon.agents.fields import Json, nested
from daemon.base.errors import ConfigError

MARK = "# nightdesk"  # ends every hook command of ours; the shell reads it as a comment


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and str(hook.get("command", "")).endswith(MARK)


def our_hooks(settings: Json) -> dict[str, list[dict[str, Any]]]:
    """By event, from settings of the form {"hooks": {EVENT: [{"hooks": [HOOK]}]}}."""
    found = {
        event: [hook for group in groups for hook in _members(group) if is_ours(hook)]
        for event, groups in settings.get("hooks", {}).items()
        if isinstance(groups, list)
    }
    return {event: hooks for event, hooks in found.items() if hooks}


def with_hooks(settings: Json, entries: Mapping[str, Json]) -> dict[str, Any]:
    """The settings with exactly this hook of ours for each event; with none, rid of ours."""
    installed = our_hooks(settings)
    events = dict(settings.get("hooks", {}))
    for event in {**installed, **entries}:
        groups = events.get(event, [])
        if not isinstance(groups, list):
            raise ConfigError(f"hooks.{event} in the agent's settings is not a list")
        events[event] = _with_entry(groups, entries.get(event))
        if not events[event]:
            del events[event]
    result = {**settings, "hooks": events}
    was_left_empty_by_owner = "hooks" in settings and not installed
    if not events and not was_left_empty_by_owner:
        del result["hooks"]
    return result


def _with_entry(groups: list[Any], entry: Json | None) -> list[Any]:
    """One event's groups of hooks.

    A group of ours keeps its place and a new one goes last, since an agent may tie its trust in
    the user's own hooks to their position.
    """
    unplaced = [{"hooks": [entry]}] if entry else []
    result = []
    for group in groups:
        theirs = [hook for hook in _members(group) if not is_ours(hook)]
        if theirs == _members(group):
            result.append(group)
        elif theirs:
            result.append({**group, "hooks": theirs})
        else:
            result += unplaced
            unplaced = []
    return result + unplaced


def _members(group: object) -> list[Any]:
    hooks = nested(group, "hooks")
    return hooks if isinstance(hooks, list) else []
