"""What a sentinel has said, or in shadow would have said, and to whom."""

from daemon.base.clock import iso
from daemon.base.wire import Model
from daemon.conversations.model import Conversation
from daemon.events.kinds import Nudged
from daemon.events.model import Event
from daemon.store.database import Store

# The inner query is answered from the index of names. The plus keeps SQLite from walking the table.
_NEWEST = (
    "SELECT * FROM events WHERE seq IN "
    "(SELECT seq FROM events WHERE event = ? AND +seq < ? ORDER BY +seq DESC LIMIT ?) "
    "ORDER BY seq DESC"
)
_NO_BOUND = 2**62


class Telling(Model):
    to: str  # "owner" or "agent"
    lead: str  # such as "Would have told you"
    text: str


class Said(Model):
    seq: int
    at: str
    shadow: bool
    conversation: str | None
    name: str  # the conversation's; empty if there is none, or it is no longer kept
    words: list[Telling]


class Record(Model):
    """A page of it, newest first."""

    said: list[Said]
    total: int
    older: int  # how many follow this page. Ask for them with `before` set to its last `seq`
    summary: str  # in words, how much of the whole this page is


def size(store: Store, sentinel: str, before: int = _NO_BOUND) -> int:
    sql = "SELECT count(*) FROM events WHERE event = ? AND +seq < ?"
    return int(store.value(sql, (Nudged.name_at(sentinel), before)))


def page(store: Store, sentinel: str, *, before: int, limit: int) -> Record:
    """A `before` of 0 gives the newest."""
    before = before or _NO_BOUND
    rows = store.all(_NEWEST, (Nudged.name_at(sentinel), before, limit))
    total = size(store, sentinel)
    newer = total - size(store, sentinel, before)
    if rows:
        summary = f"Showing {newer + 1:,} to {newer + len(rows):,} of {total:,}, newest first."
    else:
        summary = f"No {'older ' if total else ''}finding of {sentinel} is on record."
    said = [_said(store, Event.from_row(row)) for row in rows]
    return Record(said=said, total=total, older=total - newer - len(rows), summary=summary)


def _said(store: Store, event: Event) -> Said:
    row = store.one("SELECT * FROM conversations WHERE id = ?", (event.conversation,))
    return Said(
        seq=event.seq,
        at=iso(event.ts),
        shadow=event.shadow,
        conversation=event.conversation,
        name=Conversation.from_row(row).name if row else "",
        words=_words(event),
    )


def _words(event: Event) -> list[Telling]:
    """An event of an earlier release lacks the words for the agent."""
    nudged = event.read(Nudged)
    told = "Would have told" if event.shadow else "Told"
    words = []
    if nudged.title:
        text = f"{nudged.title}\n{nudged.text}".strip()
        words.append(Telling(to="owner", lead=f"{told} you", text=text))
    if nudged.to_agent or (event.conversation and not nudged.title):
        text = nudged.to_agent or "(The words are not on record.)"
        words.append(Telling(to="agent", lead=f"{told} the agent", text=text))
    return words
