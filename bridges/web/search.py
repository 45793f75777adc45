"""The event log, newest first. Each request reads a bounded stretch and says where to go on."""

import json
import re
from typing import Any

from pydantic import Field

from daemon.plugin import Context, Event, Invalid, Model, Request, Route

PAGE = 50
STRETCH = 50_000  # other slow reads queue behind this one
MOST_WORDS, LONGEST_QUERY = 10, 200

_PLAIN = (
    "source || ' ' || event || ' ' || ifnull(subject, '') || ' ' || ifnull(before, '') || ' ' || "
    "ifnull(after, '') || ' ' || ifnull(conversation, '')"
)


class Found(Model):
    events: list[dict[str, Any]] = Field(description="In the form of audit.jsonl")
    next: int | None = Field(description="Pass it as `before` to go on; null at the oldest event")


def _containing(text: str) -> str:
    return "%" + re.sub(r"[%_!]", r"!\g<0>", text) + "%"


def register(context: Context) -> None:
    async def search(request: Request) -> Found:
        query = request.raw.query.get("q", "")
        words = query.replace("\0", " ").split()
        if len(query) > LONGEST_QUERY or len(words) > MOST_WORDS:
            raise Invalid(f"a search is at most {MOST_WORDS} words and {LONGEST_QUERY} characters")
        end = context.last_seq() + 1
        before = int(request.number("before", end, end))
        # The detail is stored as JSON, where quotes and accents are escaped.
        patterns = [_containing(form) for w in words for form in (json.dumps(w)[1:-1], w)]
        tests = f" AND (detail LIKE ? ESCAPE '!' OR {_PLAIN} LIKE ? ESCAPE '!')" * len(words)
        rows = await context.store.read(
            f"SELECT * FROM events WHERE seq < ? AND seq >= ?{tests} ORDER BY seq DESC LIMIT ?",
            (before, before - STRETCH, *patterns, PAGE),
        )
        reached = rows[-1]["seq"] if len(rows) == PAGE else before - STRETCH
        more = context.store.one("SELECT 1 FROM events WHERE seq < ?", (reached,))
        return Found(
            events=[Event.from_row(row).wire() for row in rows], next=reached if more else None
        )

    context.route(
        Route("GET", "/web/events", search, "owner", "Search events", None, Found, ("q", "before"))
    )
