"""The hooks that nightdesk gives Codex, by event."""

from bridges.agents.codex.settings import PROGRAM
from daemon.agents.attach.entries import Entry
from daemon.plugin import HookFormat, HookTerms

GUARDING = ("PreToolUse", "PermissionRequest")
_IN_TURN = ("UserPromptSubmit", "PostModelRequest", "PostToolUse", "SubagentStart", "SubagentStop")
_WAITING = "nightdesk: answer on your phone, or run `nightdesk pending`"

FORMAT = HookFormat(agent=PROGRAM.name, if_strict={"onFailure": "block"})


def attached(terms: HookTerms) -> dict[str, Entry]:
    return {
        **_guards(terms),
        **dict.fromkeys((*_IN_TURN, "SessionStart", "Stop"), FORMAT.reporting(terms)),
        # Codex allows no more for the hooks that run while it leaves.
        **dict.fromkeys(("Interrupt", "SessionEnd"), FORMAT.reporting(terms, seconds=3)),
    }


def in_a_run(terms: HookTerms) -> dict[str, Entry]:
    return _guards(terms) | dict.fromkeys((*_IN_TURN, "PreModelRequest"), FORMAT.reporting(terms))


def yield_ms(longest_hold: float) -> int:
    """How long the model must wait for a call, so that it does not go on before the tap."""
    return FORMAT.timeout(longest_hold) * 1000


def _guards(terms: HookTerms) -> dict[str, Entry]:
    return {
        "PreToolUse": FORMAT.guarding(terms) | {"statusMessage": "nightdesk"},
        "PermissionRequest": FORMAT.guarding(terms) | {"statusMessage": _WAITING},
    }
