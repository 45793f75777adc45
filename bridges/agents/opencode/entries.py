"""The hooks that nightdesk's plug-in fires in OpenCode, by event, and the plug-in's text."""

from dataclasses import replace
from pathlib import Path

from bridges.agents.opencode.settings import PROGRAM
from daemon.agents.attach.entries import Entry
from daemon.agents.editing.script_file import script_text
from daemon.agents.hooks.waking import LISTENING
from daemon.plugin import HookFormat, HookTerms, with_hooks

FORMAT = HookFormat(agent=PROGRAM.name)
CODE = Path(__file__).with_name("plugin.js")
_REPORTS = ("PostToolUse", "DialogClosed", "SubagentStart", "SubagentStop", "Retry", "Stop")


def attached(terms: HookTerms) -> dict[str, Entry]:
    return {
        "PreToolUse": FORMAT.guarding(terms),
        **dict.fromkeys(("PermissionRequest", "PreModelRequest"), FORMAT.waiting(terms)),
        **dict.fromkeys((*_REPORTS, "UserPromptSubmit", "SessionEnd"), FORMAT.reporting(terms)),
        "Idle": FORMAT.waiting(replace(terms, longest_hold=max(terms.longest_hold, LISTENING))),
    }


def plugin_of_a_run(terms: HookTerms) -> str:
    """Where it is loaded, the owner's copy stands aside."""
    guards = ("PreToolUse", "UserPromptSubmit", "PreModelRequest")
    reports = ("PostToolUse", "SubagentStart", "SubagentStop")
    entries = dict.fromkeys(guards, FORMAT.guarding(terms))
    entries |= dict.fromkeys(reports, FORMAT.reporting(terms))
    return script_text(CODE, with_hooks({"run": True}, entries))
