"""The event log, newest first. Each request reads a bounded stretch and says where to go on."""

from typing import Any

from pydantic import Field

from daemon.events.words import told
from daemon.plugin import Context, Conversation, Event, Invalid, Model, Request, Route

PAGE = 50
STRETCH = 50_000  # events that one request looks at; other slow reads queue behind it
MOST_WORDS = 10
LONGEST_QUERY = 200


class EventWords(Model):
    what: str
    thing: str
    by: str
    name: str = Field(description="Of its conversation, if that is still kept")


class Found(Model):
    events: list[dict[str, Any]] = Field(description="In the form of audit.jsonl")
    next: int | None = Field(description="Pass it as `before` to go on; null at the oldest event")
    words: list[EventWords] = Field(description="For each of the events")
    newest: int = Field(description="The last event that was looked at")


def register(context: Context) -> None:
    async def search(request: Request) -> Found:
        query = request.raw.query.get("q", "")
        words = query.replace("\0", " ").split()
        if len(query) > LONGEST_QUERY or len(words) > MOST_WORDS:
            raise Invalid(f"a search is at most {MOST_WORDS} words and {LONGEST_QUERY} characters")
        end = context.last_seq() + 1
        before = int(request.number("before", end, end))
        page = await context.queries.events.search(words, before=before, among=STRETCH, limit=PAGE)
        named = filter(None, (event.conversation for event in page.events))
        conversations = await context.queries.conversations.by_id(named)
        return Found(
            events=[event.wire() for event in page.events],
            next=page.next,
            words=[_words(one, conversations.get(one.conversation or "")) for one in page.events],
            newest=before - 1,
        )

    context.route(
        Route(
            "GET",
            "/web/events",
            search,
            summary="Search events",
            reply=Found,
            query=("q", "before"),
        )
    )


def _words(event: Event, who: Conversation | None) -> EventWords:
    return EventWords(**vars(told(event)), name=who.name if who else "")
