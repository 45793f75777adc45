"""What every agent bridge needs to put nightdesk into an agent's settings."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.base.home import Home, write_file

MARK = "# nightdesk"  # ends every hook command of ours; the shell reads it as a comment
CLIENT_SLACK = 60  # the client outlasts the daemon's hold, and the agent's time-out the client
AGENT_SLACK = 120


@dataclass(frozen=True, kw_only=True)
class Attachment:
    home: Home
    settings: Any  # the bridge's own table
    longest_hold: float  # in seconds
    strict: bool = False
    # Tool servers to register with the agent, as a command by name. The agent does not pass its
    # environment on to them, so the command itself names the home.
    servers: Mapping[str, Sequence[str]]


class Attacher(Protocol):
    """What a manifest's `attach` names. Each returns the lines to print."""

    def installed(self, settings: Any) -> bool: ...

    def attach(self, attachment: Attachment) -> list[str]: ...

    def detach(self, home: Home, settings: Any) -> list[str]: ...


def hook_command(
    home: Home,
    agent: str,
    *,
    wait: float | None = None,
    env: Sequence[str] = (),
    strict: bool = False,
    gate: bool = False,
    before_call: bool = False,
) -> str:
    """The shell command of one hook.

    `wait` is for a hook that may hold: the longest hold, in seconds. Give the agent a time-out of
    that plus AGENT_SLACK. `env` names variables to pass on. With `strict`, any failure exits 2
    with a reason, which agents read as "block"; otherwise it exits 0 with no opinion. `gate`
    marks the hook of a run that the daemon started. `before_call` marks the hook that lets a call
    run: while the owner is away it exits 2 even if the client itself cannot be started.
    """
    # The interpreter behind the virtual environment: it stays when that is rebuilt or moved.
    python = getattr(sys, "_base_executable", sys.executable)
    words = [python, "-I", "-S", str(home.hook), agent]
    words += [f"wait={wait + CLIENT_SLACK:.0f}"] if wait is not None else []
    words += [f"env={','.join(env)}"] if env else []
    words += ["strict"] * strict + ["gate"] * gate
    client = shlex.join(words) if strict else f"{shlex.join(words)} 2>/dev/null"
    if not (strict or before_call):
        return f"{client} || true {MARK}"
    failure = "{ echo 'nightdesk cannot be reached, so this is refused' >&2; exit 2; }"
    if not strict:
        failure = f"[ ! -e {shlex.quote(str(home.away))} ] || {failure}"
    # A shell that dies of a signal says nothing, and an agent may read that as no objection.
    return f"trap : TERM HUP; {client} || {failure} {MARK}"


def save_settings(path: Path, text: str) -> None:
    """Write an agent's settings file, if it changes. The first original is kept beside it."""
    if path.exists():
        if read_text(path) == text:
            return
        backup = path.with_name(f"{path.name}.before-nightdesk")
        if not backup.exists():
            write_file(backup, path.read_bytes())
    write_file(path, text)


def read_json_settings(path: Path, text: str | None = None) -> dict[str, Any]:
    """An agent's JSON settings. Pass `text` where it first had to be rid of comments."""
    try:
        text = read_text(path) if text is None else text
        value = json.loads(text.strip() or "{}", parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON ({error}), and was left as it is") from None
    hooks = value.get("hooks", {}) if isinstance(value, dict) else None
    if not isinstance(hooks, dict):
        raise ConfigError(
            f'{path} must be a JSON object whose "hooks" is one; it was left as it is'
        )
    return dict(value)


def _refuse_constant(name: str) -> None:
    """Python reads NaN and Infinity, and the agents do not."""
    raise ValueError(f"{name} is not a JSON value")


def save_json_settings(path: Path, settings: Mapping[str, Any]) -> None:
    save_settings(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and str(hook.get("command", "")).endswith(MARK)


def our_hooks(settings: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """By event, from settings of the form {"hooks": {EVENT: [{"hooks": [HOOK]}]}}."""
    found = {
        event: [hook for group in groups for hook in _members(group) if is_ours(hook)]
        for event, groups in settings.get("hooks", {}).items()
        if isinstance(groups, list)
    }
    return {event: hooks for event, hooks in found.items() if hooks}


def with_hooks(
    settings: Mapping[str, Any], ours: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """The settings with exactly this group of ours for each event; with none, rid of ours.

    A group of ours keeps its place and a new one goes last, since an agent may tie its trust in
    the user's own hooks to their position.
    """
    events = dict(settings.get("hooks", {}))
    for event in dict.fromkeys((*our_hooks(settings), *ours)):
        if not isinstance(groups := events.get(event, []), list):
            raise ConfigError(f"hooks.{event} in the agent's settings is not a list")
        fresh, kept = [ours[event]] if event in ours else [], []
        for group in groups:
            others = [hook for hook in _members(group) if not is_ours(hook)]
            if others == _members(group):
                kept.append(group)
            elif others:
                kept.append({**group, "hooks": others})
            else:
                kept, fresh = kept + fresh, []
        events[event] = kept + fresh
        if not events[event]:
            del events[event]
    result = {**settings, "hooks": events}
    if not events and (our_hooks(settings) or "hooks" not in settings):
        del result["hooks"]
    return result


def _members(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []
