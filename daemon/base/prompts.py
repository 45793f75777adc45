"""Tells a person's prompt from the text that programs put where a prompt would be."""

import re

_AGENTS_NOTIFICATION = re.compile(r"\s*<[a-z]+[-_][a-z_-]+>")  # such as <task-notification>
_INBOX_ENTRY = re.compile(r"\s*\[[^\n]*\]\n> ")  # a heading and quoted lines, as the inbox writes


def is_automatic(prompt: str) -> bool:
    return bool(_AGENTS_NOTIFICATION.match(prompt) or _INBOX_ENTRY.match(prompt))
