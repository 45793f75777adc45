"""The hooks that nightdesk gives Claude Code, by event."""

from dataclasses import replace

from bridges.agents.claude_code.settings import CONFIG_DIR, PROGRAM
from daemon.agents.attach.entries import Entry, python_command
from daemon.agents.hooks.waking import LISTENING
from daemon.plugin import HookFormat, HookTerms

WAKING = "Message through nightdesk"  # stands in the prompt that brings one to a stopped session
GUARDING = ("PreToolUse", "PermissionRequest")
_IN_TURN = (
    "UserPromptSubmit",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
)
_PASSED_ON = (
    "CLAUDE_PID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_PROJECT_DIR",
    CONFIG_DIR,
)
_PRINT_REASON = 'import json, sys; print(json.load(sys.stdin)["reason"])'

FORMAT = HookFormat(agent=PROGRAM.name, env=_PASSED_ON, if_strict={"onFailure": "block"})


def attached(terms: HookTerms) -> dict[str, Entry]:
    return {
        "PreToolUse": FORMAT.guarding(terms),
        # Being strict here would only take the dialog away from the person at the terminal.
        **dict.fromkeys(("PermissionRequest", "PermissionDenied"), FORMAT.waiting(terms)),
        **dict.fromkeys((*_IN_TURN, "SessionStart", "SessionEnd"), FORMAT.reporting(terms)),
        **dict.fromkeys(("Stop", "StopFailure", "Notification"), _waking(terms)),
    }


def in_a_run(terms: HookTerms) -> dict[str, Entry]:
    return {
        **dict.fromkeys((*_IN_TURN, "Stop"), FORMAT.reporting(terms)),
        **dict.fromkeys(GUARDING, FORMAT.guarding(terms)),
    }


def _waking(terms: HookTerms) -> Entry:
    """Exit 2 wakes the session with what is on standard error, so only a message may exit 2."""
    entry = FORMAT.waiting(replace(terms, longest_hold=max(terms.longest_hold, LISTENING)))
    relay, _, mark = entry["command"].rpartition(" # ")
    decode = python_command("-X", "utf8", "-c", _PRINT_REASON)
    command = (
        f"""reply=$({relay}); case $reply in '{{"decision": "block"'*) """
        f"""printf %s "$reply" | {decode} >&2 && exit 2;; esac; exit 0 # {mark}"""
    )
    return entry | {
        "command": command,
        "asyncRewake": True,
        "rewakeMessage": "A message has come through nightdesk:",
        "rewakeSummary": WAKING,
    }
