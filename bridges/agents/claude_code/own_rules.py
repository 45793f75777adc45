"""The permission rules in Claude Code's settings files."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from bridges.agents.claude_code.settings import managed_files, project_files
from daemon.plugin import Call, ConfigError, JsonFile

_FROM_ROOT = re.compile(r"^((?:Read|Edit|Write)\()/(?!/)")
_WORD = re.compile(r"\w+")
_USERS_FILES = ("settings.json", "remote-settings.json")  # the second is their organisation's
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


def names_call(rule: str, call: Call) -> bool:
    """Closer than `may_match`: each word of a rule for commands or paths is in the call too."""
    tool, _, content = rule.strip().partition("(")
    if tool not in _ALSO_BOUND_BY["shell"] or not may_match(rule, call):
        return may_match(rule, call)
    if tool != "Bash":  # the folders before a path's last name may be spelled in many ways
        names = re.sub(r"\[.*?\]|\{.*?\}", "*", content).split("/")
        content = next((name for name in reversed(names) if _WORD.search(name)), "")
    said = re.sub(r"""['"\\]""", "", " ".join((call.command, call.cwd, *call.paths))).lower()
    return all(word in said for word in _WORD.findall(content.lower()))


def ask_rule_may_apply(call: Call, config_folders: Iterable[Path], project: str) -> bool:
    try:
        rules = _rules_around(config_folders, (project, call.cwd), "ask")
        return any(may_match(rule, call) for rule in rules)
    except (ConfigError, OSError):
        return True


def is_restricted(call: Call, config_folder: Path, cwd: str, kinds: Iterable[str]) -> bool:
    """Whether one of the owner's rules of these kinds names the call. It blocks."""
    try:
        rules = (rule for kind in kinds for rule in _rules_around([config_folder], [cwd], kind))
        return any(names_call(rule, call) for rule in rules)
    except (ConfigError, OSError):
        return True


def _rules_around(config_folders: Iterable[Path], starts: Iterable[str], kind: str) -> list[str]:
    folders = {
        folder for start in starts if start for folder in (Path(start), *Path(start).parents)
    }
    files = [
        *(folder / name for folder in config_folders for name in _USERS_FILES),
        *(path for folder in folders for path in project_files(folder)),
        *managed_files(),
    ]
    return [rule for path in files for rule in _rules(path, kind)]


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
