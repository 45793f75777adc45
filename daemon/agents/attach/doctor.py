"""The tests behind what `nightdesk doctor` says of any agent.

Each that returns a string returns the fault, or an empty string if there is none.
"""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from daemon.agents.attach.entries import Entry, HookFormat, HookTerms
from daemon.agents.program import Program
from daemon.base.client import Client
from daemon.base.errors import Refusal
from daemon.base.home import HOOK_CLIENT, Home
from daemon.base.text import span
from daemon.config.local import Check

Installed = Mapping[str, Sequence[Entry]]  # as `our_hooks` gives them
Wanted = Mapping[str, Entry]

PROBE_PATIENCE = 30

_WAIT = re.compile(r" wait=(\d+)")
# These may differ and still work: where files lie, and the wait, which has a check of its own.
_INCIDENTAL = re.compile(r"""(?:'[^']*'|"'")+|/[^\s)]*|(?<= wait=)\d+""")


def are_strict(installed: Installed) -> bool:
    return any(" strict ||" in hook["command"] for hooks in installed.values() for hook in hooks)


def holding_events(wanted: Wanted) -> list[str]:
    return [event for event, entry in wanted.items() if _wait(entry)]


def outdated_hooks(home: Home, installed: Installed, wanted: Wanted) -> str:
    """Whether they are those that this version of nightdesk would attach."""
    if missing := [event for event in wanted if event not in installed]:
        return f"they are out of date: there is none for {', '.join(missing)}"
    for event, entry in wanted.items():
        if _form(installed[event][0]) != _form(entry):
            return f"they are out of date: the one for {event} is not what this version attaches"
    # A daemon renews the copy when it starts, but a hub's other machines have no daemon.
    if home.hook.is_file() and home.hook.read_bytes() != HOOK_CLIENT.read_bytes():
        return f"they are out of date: {home.hook} is from another version"
    return ""


def wrong_timeout(
    installed: Installed, wanted: Wanted, hook_format: HookFormat, terms: HookTerms
) -> str:
    """Whether both the agent and the hook client wait for as long as an approval may take."""
    for event in holding_events(wanted):
        for hook in installed[event]:
            timeout = hook.get("timeout", 0)
            if not isinstance(timeout, int | float) or timeout > hook_format.longest_timeout:
                return f"with a time-out of {timeout!r} for {event}, a held call would run at once"
            patience = min(timeout / hook_format.units_per_second, _wait(hook))
            if patience <= hook_format.possible_hold(terms.longest_hold):
                return (
                    f"their time-out is {span(patience)}, but an approval may wait "
                    f"{span(terms.longest_hold)}: {event} times out before [approvals] timeout, "
                    "and so gives up before you may have answered"
                )
    return ""


def probe(command: str) -> str:
    """Run an installed hook with an event that the daemon answers and otherwise ignores."""
    try:
        done = subprocess.run(
            command.replace(" 2>/dev/null", ""),
            shell=True,
            input=json.dumps({"hook_event_name": "NightdeskDoctor"}),
            capture_output=True,
            text=True,
            errors="replace",
            cwd="/",
            timeout=PROBE_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {PROBE_PATIENCE} s"
    if done.stdout.strip() == "{}":
        return ""
    return done.stderr.strip().partition("\n")[0] or "no answer"


def check_daemon_finds(home: Home, program: Program, path: str) -> Iterator[Check]:
    """The daemon's PATH may not be that of the shell in which the program was found at `path`."""
    try:
        section = Client.owner(home).get("/status").get(program.status_key)
    except Refusal:
        return  # the core's own check says that the daemon is down
    name = f"{program.name} runs"
    if section and section["problem"]:
        fix = (
            f'under [agents.{program.name}] set command = "{path}", and a PATH in env if it needs '
            "node; or run `nightdesk service install`"
        )
        yield Check(name, f"the daemon cannot start it: {section['problem']}", fix)
    elif section:
        yield Check(name, "the daemon can start it")


def _wait(hook: Entry) -> int:
    """How long the hook client waits, in seconds; 0 for a hook that is never held."""
    found = _WAIT.search(hook["command"])
    return int(found[1]) if found else 0


def _form(hook: Entry) -> str:
    return _INCIDENTAL.sub("", hook["command"])
