"""What OpenCode's `permission` rules mean to the gate.

An `ask` for a whole tool is its way to ask at all, and the policy may answer that. One for a
pattern singles something out, and gets a person.
"""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from bridges.agents.opencode.owner import CONFIG_FILES, config_in
from daemon.agents.fields import Json, nested, text
from daemon.plugin import Call

Rules = Sequence[tuple[str, str, str]]  # a permission, a pattern and an action. The last match wins

_BETWEEN_COMMANDS = re.compile(r"[;&|\n(){}`!]+|\b(?:if|then|elif|else|while|until|do)\s")
_PERMISSIONS = {"shell": "bash", "write": "edit"}


def rules_in(config: Json) -> Rules:
    return _rules_of([config.get("permission"), nested(config, "agent", "build", "permission")])


def _rules_of(tables: object) -> Rules:
    rules: list[tuple[str, str, str]] = []
    for table in tables if isinstance(tables, list) else ():
        for name, entry in _by_pattern(table).items():
            rules += [(name, *rule) for rule in _by_pattern(entry).items()]
    return rules


def _by_pattern(entry: object) -> Json:
    return entry if isinstance(entry, dict) else {"*": entry} if entry else {}


def _allowed_commands(path: Path) -> Iterator[str]:
    rules = rules_in(config_in(path))
    return (f"Bash({each})" for name, each, action in rules if (name, action) == ("bash", "allow"))


def about(call: Call, rules: Rules) -> Literal["none", "some", "asks"]:
    """For a run's call, of which OpenCode asks nobody."""
    name = _PERMISSIONS.get(call.kind) or call.tool.removeprefix("mcp__").replace("__", "_", 1)
    paths = [os.path.relpath(os.path.join(call.cwd, path), call.cwd) for path in call.paths]
    commands = filter(None, map(str.strip, _BETWEEN_COMMANDS.split(call.command)))
    own = [rule for rule in reversed(rules) if fnmatchcase(name, rule[0])]
    subjects = [*commands, *paths] or [call.url or call.detail]
    found = [next((r for r in own if _matches(each, r[1])), ("", "", "")) for each in subjects]
    if any(action == "ask" and pattern != "*" for _, pattern, action in found):
        return "asks"
    return "some" if any(action in ("ask", "deny") for *_, action in found) else "none"


def wants_person(dialog: Json) -> bool:
    """Unless only an `ask` for the whole tool can have opened it. `rules` has every agent's."""
    name, commands = text(dialog, "permission"), dialog.get("patterns")
    rules = _rules_of(dialog.get("rules"))
    asks = {each for tool, each, action in rules if action == "ask" and fnmatchcase(name, tool)}
    if name == "bash" and isinstance(commands, list):  # a path can be spelt in too many ways
        plain = {each for each in asks if not re.search(r"^[~$]|\\", each)}  # it rewrites the rest
        asks -= {each for each in plain if not any(_matches(str(one), each) for one in commands)}
    return asks != {"*"}


def _matches(subject: str, pattern: str) -> bool:
    pattern = pattern.replace("[", "[[]")
    return fnmatchcase(subject, pattern) or fnmatchcase(subject, pattern.removesuffix(" *"))


READERS = dict.fromkeys(CONFIG_FILES, _allowed_commands)
