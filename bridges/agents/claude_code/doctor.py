"""Checks that Claude Code's hooks are in place and reach the daemon."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridges.agents.claude_code import launch
from bridges.agents.claude_code.hook_settings import HOLDING, attached
from bridges.agents.claude_code.settings import (
    NAME,
    VERSION,
    config_folder,
    managed_files,
    project_files,
)
from daemon.agents.attaching import our_hooks, read_json_settings
from daemon.agents.outdated import outdated_hooks
from daemon.base.text import span
from daemon.plugin import Check, Client, Local, Refusal

_DEFAULT_TIMEOUT = 600


def checks(local: Local) -> Iterator[Check]:
    path = config_folder() / "settings.json"
    hooks = our_hooks(read_json_settings(path))
    installed = local.settings(NAME).program()
    if not hooks and not installed:
        yield Check(NAME, "not installed")
        return
    if installed:  # an editor's extension runs the hooks too, with a program of its own
        yield version(local)
    if hooks:
        yield from _hooks(local, path, hooks)
    else:
        yield Check(f"{NAME} hooks", "not attached", f"nightdesk attach {NAME}", optional=True)
    if installed and not local.home.hub.exists():
        yield from _found_by_daemon(local, installed)


def version(local: Local) -> Check:
    settings = local.settings(NAME)
    return VERSION.check(settings.program(), launch.environment(settings))


def _hooks(local: Local, path: Path, hooks: dict[str, list[dict[str, Any]]]) -> Iterator[Check]:
    name = f"{NAME} hooks"
    strict = any("onFailure" in hook for hook in hooks.get("PreToolUse", ()))
    again = f"nightdesk attach {NAME}{' --strict' * strict}"
    wanted = local.config().core.approvals.timeout
    if cause := outdated_hooks(local.home, hooks, attached(local.home, wanted, strict=strict)):
        yield Check(name, cause, again)
        return
    shortest = min(_longest_wait(hook) for event in HOLDING for hook in hooks[event])
    if shortest <= wanted:
        detail = f"their time-out is {span(shortest)}, but an approval may wait {span(wanted)}"
        yield Check(name, detail, again)
    for file in (path, *project_files(Path.cwd()), *managed_files()):
        values = read_json_settings(file) if file.is_file() else {}
        for key in filter(values.get, ("disableAllHooks", "allowManagedHooksOnly")):
            yield Check(name, f'"{key}" in {file} switches them off', "remove that key")
    if _reaches_daemon(hooks["PreToolUse"][0]["command"]):
        yield Check(name, "they reach the daemon")
    else:
        yield Check(name, "they do not reach the daemon", f"start it, or run `{again}`")


def _longest_wait(hook: dict[str, Any]) -> float:
    """Claude Code's time-out for the hook, or the hook client's own if that is shorter."""
    timeout = hook.get("timeout", _DEFAULT_TIMEOUT)
    own = re.search(r" wait=(\d+)", hook["command"])
    return min(timeout, float(own[1])) if own and isinstance(timeout, int | float) else 0


def _reaches_daemon(command: str) -> bool:
    payload = json.dumps({"hook_event_name": "NightdeskDoctor"}).encode()
    try:
        done = subprocess.run(
            command, shell=True, input=payload, capture_output=True, cwd="/", timeout=20
        )
    except subprocess.TimeoutExpired:
        return False
    return done.stdout == b"{}"


def _found_by_daemon(local: Local, program: str) -> Iterator[Check]:
    try:
        status = Client.owner(local.home).get("/status").get("claudeCode")
    except Refusal:
        return  # the core's own check says that the daemon is down
    if status and status["problem"]:
        fix = f'set command = "{program}" under [agents.{NAME}], or `nightdesk service install`'
        yield Check(NAME, status["problem"], fix)
    elif status:
        yield Check(NAME, "the daemon can start it")
