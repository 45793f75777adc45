"""The hook entries of Claude Code's settings, for `attach` and for the daemon's own runs."""

import shlex
from typing import Any

from bridges.agents.claude_code.report import PASSED_ENV
from bridges.agents.claude_code.settings import NAME
from daemon.agents.attaching import AGENT_SLACK, hook_command
from daemon.plugin import Home

Entry = dict[str, Any]

HOLDING = ("PreToolUse", "PermissionRequest")
WAKING = ("Stop", "StopFailure", "Notification")
_IN_TURN = (
    "UserPromptSubmit",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
)
_AROUND = ("SessionStart", "SessionEnd")
EVENTS = (*HOLDING, "PermissionDenied", *_IN_TURN, *_AROUND, *WAKING)

QUICK = 15
_PRINT_REASON = 'import json, sys; print(json.load(sys.stdin)["reason"])'


def attached(home: Home, hold: float, *, strict: bool) -> dict[str, Entry]:
    quick = _entry(hook_command(home, NAME, env=PASSED_ENV), QUICK)
    entries = dict.fromkeys((*_IN_TURN, *_AROUND), quick)
    entries |= dict.fromkeys(WAKING, _waking(home, hold))
    entries["PreToolUse"] = _holding(home, hold, strict=strict, before_call=True)
    # Being strict here would only take the dialog away from the person at the terminal.
    entries["PermissionRequest"] = _holding(home, hold, strict=False)
    entries["PermissionDenied"] = entries["PermissionRequest"]
    return {event: {"hooks": [entries[event]]} for event in EVENTS}


def gate(home: Home, hold: float) -> dict[str, list[Entry]]:
    quick = _entry(hook_command(home, NAME, env=PASSED_ENV, gate=True), QUICK)
    entries = dict.fromkeys((*_IN_TURN, "Stop"), quick)
    entries |= dict.fromkeys(HOLDING, _holding(home, hold, strict=True, gate=True))
    return {event: [{"hooks": [entry]}] for event, entry in entries.items()}


def _entry(command: str, timeout: float) -> Entry:
    return {"type": "command", "command": command, "timeout": round(timeout)}


def _holding(
    home: Home, hold: float, *, strict: bool, gate: bool = False, before_call: bool = False
) -> Entry:
    command = hook_command(
        home, NAME, wait=hold, env=PASSED_ENV, strict=strict, gate=gate, before_call=before_call
    )
    return _entry(command, hold + AGENT_SLACK) | ({"onFailure": "block"} if strict else {})


def _waking(home: Home, hold: float) -> Entry:
    """Exit 2 wakes the session with what is on standard error, so only a message may exit 2."""
    relay, _, mark = hook_command(home, NAME, wait=hold, env=PASSED_ENV).rpartition(" # ")
    decode = shlex.join([shlex.split(relay)[0], "-I", "-S", "-X", "utf8", "-c", _PRINT_REASON])
    command = (
        f"""reply=$({relay}); case $reply in '{{"decision": "block"'*) """
        f"""printf %s "$reply" | {decode} >&2 && exit 2;; esac; exit 0 # {mark}"""
    )
    return _entry(command, hold + AGENT_SLACK) | {
        "asyncRewake": True,
        "rewakeMessage": "A message has come through nightdesk:",
        "rewakeSummary": "Message through nightdesk",
    }
