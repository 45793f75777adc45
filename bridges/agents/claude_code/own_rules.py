"""The rules in Claude Code's settings files, with paths that mean the same anywhere."""

import re
from pathlib import Path

from bridges.agents.claude_code.settings import managed_files, permission_rules
from daemon.agents.attaching import read_json_settings

_FROM_ROOT = re.compile(r"^((?:Read|Edit|Write)\()/(?!/)")


def anchored(rule: str, folder: str) -> str:
    """A rule's "/path" starts at the folder that its file belongs to, and "//path" at /."""
    found = _FROM_ROOT.match(rule)
    return f"{found[1]}/{folder}/{rule[found.end() :]}" if found else rule


def allowed_by_user(path: Path) -> list[str]:
    managed = (read_json_settings(file) for file in managed_files() if file.is_file())
    if any(settings.get("allowManagedPermissionRulesOnly") for settings in managed):
        return []
    return [anchored(rule, str(path.parent)) for rule in permission_rules(path, "allow")]


READERS = {"settings.json": allowed_by_user}
