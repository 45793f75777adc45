"""Gemini CLI's part of `nightdesk doctor`."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bridges.agents.gemini_cli import launch, settings_file
from bridges.agents.gemini_cli.attach import EVENTS, switched_off
from bridges.agents.gemini_cli.settings_file import (
    AGENT,
    LONGEST_HOLD,
    STATUS_KEY,
    hook_groups,
    timeout_for,
    user_folder,
)
from daemon.agents.attaching import our_hooks
from daemon.agents.outdated import outdated_hooks
from daemon.base.text import span
from daemon.plugin import Check, Client, Home, Local, Refusal


def checks(local: Local) -> Iterator[Check]:
    table = local.settings(AGENT)
    path = user_folder(table.env) / "settings.json"
    installed = shutil.which(Path(table.command).expanduser())
    settings = settings_file.read(path)
    if installed:
        yield version(local)
    if our_hooks(settings):
        yield from _hooks(local.home, settings, path, local.config().core.approvals.timeout)
        yield from _this_folder()
    elif installed:
        yield Check(AGENT, "installed, not attached", f"nightdesk attach {AGENT}", optional=True)
    else:
        yield Check(AGENT, "not installed")
    if installed and not local.home.hub.exists():
        yield from _daemons_path(local, installed)


def version(local: Local) -> Check:
    table = local.settings(AGENT)
    env = launch.version_environment(table.env)
    program = shutil.which(Path(table.command).expanduser(), path=env.get("PATH"))
    return launch.VERSION.check(program and str(program), env)


def _hooks(home: Home, settings: Mapping[str, Any], path: Path, hold: float) -> Iterator[Check]:
    name, ours = f"{AGENT} hooks", our_hooks(settings)
    strict = any(" strict " in hook["command"] for hook in ours.get("BeforeTool", ()))
    again = f"nightdesk attach {AGENT}{' --strict' * strict}"
    if cause := outdated_hooks(home, ours, hook_groups(home, EVENTS, hold, strict=strict)):
        yield Check(name, cause, again)
        return
    if cause := switched_off(settings):
        yield Check(name, f"they do not run: {cause}", f"change that in {path}")
    if path.read_bytes().startswith(b"\xef\xbb\xbf"):
        yield Check(name, f"Gemini CLI cannot read {path}", "save it without a byte-order mark")
    hook = ours["BeforeTool"][0]
    if problem := _timeout_problem(hook, hold):
        yield Check(f"{AGENT} time-out", problem, again)
    if problem := _probe(hook["command"]):
        fix = f"start the daemon, or run `{again}`"
        yield Check(name, f"they do not reach the daemon: {problem}", fix)
    else:
        yield Check(name, f"they reach the daemon{', and are strict' * strict}")


def _timeout_problem(hook: Mapping[str, Any], hold: float) -> str:
    timeout, wait = hook.get("timeout", 60_000), re.search(r" wait=(\d+)", hook["command"])
    if not isinstance(timeout, int | float) or timeout >= 2**31:
        return f"with a time-out of {timeout!r} ms, a held call would run at once"
    if timeout < timeout_for(hold) or not wait or int(wait[1]) < min(hold, LONGEST_HOLD):
        return f"the hook gives up before [approvals] timeout, which is {span(hold)}"
    return ""


def _probe(command: str) -> str:
    """Run the installed command with an event that the daemon answers and ignores."""
    try:
        done = subprocess.run(
            ["bash", "-c", command.replace(" 2>/dev/null", "")],
            input=json.dumps({"hook_event_name": "NightdeskDoctor"}),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
        )
    except subprocess.TimeoutExpired:
        return "no answer in 30 s"
    if done.stdout.strip() == "{}":
        return ""
    return done.stderr.strip().partition("\n")[0] or "no answer"


def _this_folder() -> Iterator[Check]:
    path = Path.cwd() / ".gemini" / "settings.json"
    if Path.cwd() != Path.home() and (cause := switched_off(settings_file.read(path))):
        yield Check(f"{AGENT} hooks", f"they do not run here: {cause}", f"change that in {path}")


def _daemons_path(local: Local, installed: str) -> Iterator[Check]:
    try:
        section = Client.owner(local.home).get("/status").get(STATUS_KEY)
    except Refusal:
        return  # doctor has said that the daemon is down
    if section and section["problem"]:
        fix = f'set command = "{installed}" under [agents.{AGENT}], with PATH in its env for node'
        yield Check(f"{AGENT} runs", section["problem"], fix)
    elif section:
        yield Check(f"{AGENT} runs", "the daemon finds the program")
