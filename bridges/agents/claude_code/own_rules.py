"""The permission rules in Claude Code's settings files."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from bridges.agents.claude_code.settings import managed_files, project_files
from daemon.plugin import Call, ConfigError, JsonFile

_FROM_ROOT = re.compile(r"^((?:Read|Edit|Write)\()/(?!/)")
# A rule for one of these tools also binds calls of that kind made with another tool.
_ALSO_BOUND_BY = {
    "shell": ("Bash", "Read", "Edit", "Write"),
    "read": ("Read",),
    "write": ("Read", "Edit", "Write"),
    "internal": ("Agent", "Task"),
}


def allowed_by_user(path: Path) -> list[str]:
    managed = (JsonFile(file) for file in managed_files() if file.is_file())
    if any(file.get("allowManagedPermissionRulesOnly") for file in managed):
        return []
    return [anchored(rule, str(path.parent)) for rule in _rules(path, "allow")]


def repository_rules(folders: Mapping[str, Path], kind: str) -> list[str]:
    """`folders` gives, for each that the run works in, the one whose settings hold there."""
    return [
        anchored(rule, folder)
        for folder, source in folders.items()
        for path in project_files(source)
        for rule in _rules(path, kind)
    ]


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
        return any(may_match(rule, call) for path in files for rule in _rules(path, "ask"))
    except (ConfigError, OSError):
        return True


def _rules(path: Path, kind: str) -> list[str]:
    """The rules of one kind in a settings file. Raises ConfigError if they are unclear."""
    if not os.path.isfile(path):
        return []
    permissions = JsonFile(path).content.get("permissions", {})
    rules = permissions.get(kind, []) if isinstance(permissions, dict) else None
    if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
        raise ConfigError(f"permissions.{kind} in {path} is not a list of rules")
    return rules


def anchored(rule: str, folder: str) -> str:
    """A rule's "/path" starts at the folder that its file belongs to, and "//path" at /."""
    found = _FROM_ROOT.match(rule)
    return f"{found[1]}/{folder}/{rule[found.end() :]}" if found else rule


READERS = {"settings.json": allowed_by_user}
