"""The parts of a hook's reply that most agents read alike. An empty reply is no opinion."""

from typing import Any

from daemon.gate.model import Ruling

Reply = dict[str, Any]


def specific(event: str, **fields: object) -> Reply:
    """Fields that only this event's hook understands."""
    return {"hookSpecificOutput": {"hookEventName": event, **fields}} if fields else {}


def to_model(event: str, words: str) -> Reply:
    return specific(event, additionalContext=words) if words else {}


def to_terminal(words: str) -> Reply:
    """Shown to the person, and not to the model."""
    return {"systemMessage": words} if words else {}


def go_on(words: str) -> Reply:
    """Keeps an agent from stopping, with these words as its next prompt."""
    return {"decision": "block", "reason": words} if words else {}


def halt(ruling: Ruling) -> Reply:
    """Ends the turn, if the ruling says so."""
    return {"continue": False, "stopReason": ruling.reason} if ruling.halt else {}
