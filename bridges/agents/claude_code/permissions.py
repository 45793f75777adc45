"""Where Claude Code's own permission system has the last word over nightdesk's policy."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from bridges.agents.claude_code.settings import managed_files, permission_rules, project_files
from daemon.plugin import Call, ConfigError

Unasked = Literal["any", "harmless", "none"]

# The modes in which a pre-tool "ask" is known to bring up the dialog.
PROMPTING_MODES = ("default", "acceptEdits", "plan", "auto")
# In these, a call that nightdesk leaves alone passes a person, auto mode's check or the owner's own
# rules. A mode that is new may ask nothing.
REVIEWING_MODES = (*PROMPTING_MODES, "manual", "dontAsk")

# A rule for one of these tools also binds calls of that kind made with another tool.
_ALSO_BOUND_BY = {
    "shell": ("Bash", "Read", "Edit", "Write"),
    "read": ("Read",),
    "write": ("Read", "Edit", "Write"),
    "internal": ("Agent", "Task"),
}


def leaves_sandbox(call: Call) -> bool:
    return call.kind == "shell" and bool(call.arguments.get("dangerouslyDisableSandbox"))


def unasked(call: Call, mode: str) -> Unasked:
    """Which of the policy's allows may be handed over. An allow skips the mode's own check."""
    if call.kind in ("question", "plan") or mode == "dontAsk":
        return "none"
    if mode == "plan":
        return "any" if call.kind in ("read", "fetch") else "none"
    if mode not in ("default", "manual", "acceptEdits", "bypassPermissions", ""):
        return "harmless"  # auto mode, whose classifier stays in charge, or one that is new
    return "harmless" if leaves_sandbox(call) else "any"


def may_match(rule: str, call: Call) -> bool:
    """Errs towards yes: it only has to tell the rules that cannot be about this call."""
    tool, _, content = rule.strip().partition("(")
    if tool == "Bash" and call.kind == "shell":
        program = re.match(r"[\w.-]*", content)
        return program is None or program[0] in re.sub(r"""['"\\]""", "", call.command)
    return (
        fnmatchcase(call.tool, tool)
        or call.tool.startswith(f"{tool}__")
        or tool in _ALSO_BOUND_BY.get(call.kind, ())
    )


def ask_rule_may_apply(call: Call, config_folders: Iterable[Path], project: str) -> bool:
    starts = {Path(folder) for folder in (project, call.cwd) if folder}
    folders = {folder for start in starts for folder in (start, *start.parents)}
    files = [
        *(folder / "settings.json" for folder in config_folders),
        *(path for folder in folders for path in project_files(folder)),
        *managed_files(),
    ]
    try:
        return any(
            may_match(rule, call) for path in files for rule in permission_rules(path, "ask")
        )
    except (ConfigError, OSError):
        return True
