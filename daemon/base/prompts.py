"""Tells a person's prompt from the text that a program put there, and a question from an answer."""

import re

_AGENTS_NOTIFICATION = re.compile(r"\s*<[a-z]+[-_][a-z_-]+>")  # such as <task-notification>
_QUOTED = re.compile(r"\s*\[[^\n]*\]\n> ")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\(?\w[.)])\s")
_QUESTION = re.compile(r"[?؟](?=[*_)]*(?:\s|$))|？")


def quoted(heading: str, text: str) -> str:
    """Words for an agent. Every line is quoted, so that no sender can write a heading."""
    lines = "".join(f"\n> {line}" for line in text.splitlines())
    return f"[{heading}]{lines}"


def is_automatic(prompt: str) -> bool:
    return bool(_AGENTS_NOTIFICATION.match(prompt) or _QUOTED.match(prompt))


def ends_on_question(reply: str) -> bool:
    """Whether there is one in its last paragraph, or before the list of choices that ends it."""
    paragraphs = re.split(r"\n\s*\n", _CODE.sub("code", reply).strip())
    for paragraph in reversed(paragraphs):
        lines = (line for line in paragraph.splitlines() if not line.startswith("#"))
        if any(map(_QUESTION.search, lines)):
            return True
        if not _LIST_ITEM.match(paragraph):
            break
    return False
