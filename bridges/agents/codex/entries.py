"""The hook entries that nightdesk gives Codex, by event."""

import math
from typing import Any

from bridges.agents.codex.settings import AGENT
from daemon.agents.attaching import AGENT_SLACK, hook_command
from daemon.plugin import Home

Json = dict[str, Any]

HOLDING = ("PreToolUse", "PermissionRequest")
_REPORTING = (
    "UserPromptSubmit",
    "PostModelRequest",
    "PostToolUse",
    "SubagentStart",
    "SubagentStop",
)
# Seconds. Codex gives the hooks that run while it leaves three at most.
_ATTACHED = dict.fromkeys((*_REPORTING, "SessionStart", "Stop"), 15) | {
    "Interrupt": 3,
    "SessionEnd": 3,
}
_IN_A_RUN = dict.fromkeys((*_REPORTING, "PreModelRequest"), 15)

EVENTS = (*HOLDING, *_ATTACHED)


def hold_timeout(longest_hold: float) -> int:
    return math.ceil(longest_hold) + AGENT_SLACK


def entries(
    home: Home, longest_hold: float, *, strict: bool, gate: bool = False
) -> dict[str, Json]:
    holding = {
        "type": "command",
        "command": hook_command(
            home, AGENT, wait=longest_hold, strict=strict, gate=gate, before_call=True
        ),
        "timeout": hold_timeout(longest_hold),
    } | ({"onFailure": "block"} if strict else {})
    waiting = {"statusMessage": "nightdesk: answer on your phone, or run `nightdesk pending`"}
    quick = {"type": "command", "command": hook_command(home, AGENT, gate=gate)}
    return {
        "PreToolUse": holding | {"statusMessage": "nightdesk"},
        "PermissionRequest": holding | waiting,
        **{
            event: quick | {"timeout": seconds}
            for event, seconds in (_IN_A_RUN if gate else _ATTACHED).items()
        },
    }
