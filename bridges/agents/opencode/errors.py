"""The errors with which OpenCode ends a turn: `{name, data: {message, statusCode, …}}`."""

from typing import Literal

from daemon.agents.fields import nested, text


def failure_of(error: object) -> Literal["interrupted", "login", "rate-limit", "error"]:
    status = nested(error, "data", "statusCode")
    if text(error, "name") == "MessageAbortedError":
        return "interrupted"
    if text(error, "name") == "ProviderAuthError" or status == 401:
        return "login"
    return "rate-limit" if status == 429 else "error"


def resets_at(error: object, now: float) -> float | None:
    seconds = text(nested(error, "data", "responseHeaders"), "retry-after")
    return now + int(seconds) if seconds.isdecimal() and len(seconds) < 9 else None
