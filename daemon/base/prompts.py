"""Tells a person's prompt from the text that programs put where a prompt would be."""

import re

_AGENTS_NOTIFICATION = re.compile(r"\s*<[a-z]+[-_][a-z_-]+>")  # such as <task-notification>
_QUOTED = re.compile(r"\s*\[[^\n]*\]\n> ")


def quoted(heading: str, text: str) -> str:
    """Words for an agent. Every line is quoted, so that no sender can write a heading."""
    lines = "".join(f"\n> {line}" for line in text.splitlines())
    return f"[{heading}]{lines}"


def is_automatic(prompt: str) -> bool:
    return bool(_AGENTS_NOTIFICATION.match(prompt) or _QUOTED.match(prompt))
