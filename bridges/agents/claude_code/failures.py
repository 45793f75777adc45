"""Why a turn has failed, from its StopFailure hook or, without one, from the transcript."""

import contextlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bridges.agents.claude_code.calls import Json, text
from bridges.agents.claude_code.stream import ACCOUNT_ERRORS

TAIL = 2**18  # bytes; only a few short rows of bookkeeping follow an error

Kind = Literal["rate-limit", "login", "error"]
_KINDS: dict[str, Kind] = {"rate_limit": "rate-limit", **dict.fromkeys(ACCOUNT_ERRORS, "login")}


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str


def of_hook(payload: Json) -> Failure:
    return _failure(text(payload, "error"), text(payload, "last_assistant_message"))


def of_transcript(path: str, since: float) -> Failure | None:
    with contextlib.suppress(OSError):
        if os.path.isabs(path) and os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(os.path.getsize(path) - TAIL, 0))
                return of_rows(file.read(TAIL).splitlines(), since)
    return None


def of_rows(lines: Sequence[bytes], since: float) -> Failure | None:
    """An error counts if it is the main agent's last word, and not that of an earlier turn."""
    for line in reversed(lines):
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            row = json.loads(line)
            if row["type"] != "assistant" or row.get("isSidechain"):
                continue
            if not row.get("isApiErrorMessage"):
                return None
            if datetime.fromisoformat(row["timestamp"]).timestamp() < since:
                return None
            return _failure(text(row, "error"), str(row["message"]["content"][0]["text"]))
    return None


def _failure(error: str, message: str) -> Failure:
    return Failure(_KINDS.get(error, "error"), message)
