"""What only a session's file tells: that its turn was interrupted."""

import contextlib

from daemon.agents.transcripts import last_rows, time_of

TAIL = 2**20  # bytes; the cancelled call's row, with its output, is written again afterwards


def was_interrupted(path: str, since: float) -> bool:
    """Whether the turn begun `since` was cancelled, and the model has not replied after that."""
    cancelled = replied = since
    for row in last_rows(path, TAIL):
        with contextlib.suppress(ValueError, TypeError, LookupError):
            if row["type"] == "gemini":
                replied = max(replied, time_of(row))
            elif row["type"] == "info" and row["content"] == "Request cancelled.":
                cancelled = max(cancelled, time_of(row))
    return cancelled > replied
