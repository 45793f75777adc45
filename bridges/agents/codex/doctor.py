"""`nightdesk doctor` for Codex."""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

from bridges.agents.codex import trust
from bridges.agents.codex.entries import HOLDING, entries
from bridges.agents.codex.install import yield_problem
from bridges.agents.codex.settings import AGENT, VERSION, Settings
from bridges.agents.codex.user_config import UserConfig
from daemon.agents.attaching import our_hooks, read_json_settings
from daemon.agents.outdated import outdated_hooks
from daemon.base.text import span
from daemon.plugin import Check, Client, Home, Local, Refusal

ATTACH = "`nightdesk attach codex`"


def checks(local: Local) -> Iterator[Check]:
    settings: Settings = local.settings(AGENT)
    hooks = our_hooks(read_json_settings(settings.folder() / "hooks.json"))
    if not hooks and settings.program() is None:
        yield Check(AGENT, "not installed")
        return
    yield version(local)
    yield from _runs(local, settings)
    if not hooks:
        yield Check(AGENT, "not attached", ATTACH, optional=True)
        return
    longest_hold = local.config().core.approvals.timeout
    yield _entries(local.home, hooks, longest_hold)
    yield _reach(next(iter(hooks.values()))[0]["command"])
    yield trust.check(settings)
    if problem := yield_problem(UserConfig(settings.folder()), longest_hold):
        yield Check("codex yield", "it is shorter than [approvals] timeout", problem)


def version(local: Local) -> Check:
    settings: Settings = local.settings(AGENT)
    return VERSION.check(settings.program(), settings.environment())


def _entries(home: Home, hooks: dict[str, list[dict[str, Any]]], longest_hold: float) -> Check:
    strict = any("onFailure" in hook for hook in hooks.get("PreToolUse", ()))
    command = "`nightdesk attach codex --strict`" if strict else ATTACH
    again = f"{command}, and trust the changed hooks"
    wanted = entries(home, longest_hold, strict=strict)
    groups = {event: {"hooks": [hook]} for event, hook in wanted.items()}
    if cause := outdated_hooks(home, hooks, groups):
        return Check("codex hooks", cause, again)
    for event in HOLDING:
        seconds = hooks[event][0].get("timeout", 600)
        if not isinstance(seconds, int) or seconds <= longest_hold:
            detail = f"{event} times out before [approvals] timeout, {span(longest_hold)}"
            return Check("codex hooks", detail, again)
    return Check("codex hooks", "they outlast the longest wait")


def _reach(command: str) -> Check:
    probe = json.dumps({"hook_event_name": "Doctor"})
    try:
        reply = subprocess.run(
            ["sh", "-c", command], input=probe, capture_output=True, text=True, timeout=30
        ).stdout
    except subprocess.TimeoutExpired:
        reply = ""
    if reply.strip() == "{}":
        return Check(AGENT, "its hooks reach the daemon")
    return Check(AGENT, "its hooks do not reach the daemon", f"start the daemon, then {ATTACH}")


def _runs(local: Local, settings: Settings) -> Iterator[Check]:
    """The daemon's PATH may not be this shell's."""
    if local.home.hub.exists():
        return
    try:
        section = Client.owner(local.home).get("/status").get(AGENT)
    except Refusal:
        return  # the daemon has a check of its own
    if section and section["problem"]:
        where = settings.program() or "/path/to/codex"
        fix = f'under [agents.codex] set command = "{where}", and a PATH with node in env'
        yield Check("codex runs", f"the daemon cannot start it: {section['problem']}", fix)
    elif section:
        yield Check("codex runs", "the daemon finds it")
