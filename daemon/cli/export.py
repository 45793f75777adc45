"""Writing a conversation or a time span out. It reads the database, and so needs no daemon."""

import json as jsonlib
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from daemon.base.errors import NotFound
from daemon.base.home import Home
from daemon.cli.arguments import moment
from daemon.cli.document import Document
from daemon.conversations.model import Conversation
from daemon.events.model import Event, select_events
from daemon.store.database import open_read_only


def export(
    conversation: str | None = None,
    *,
    since: str | None = None,
    until: str | None = None,
    format: Literal["markdown", "json"] = "markdown",
    json: bool = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
) -> None:
    """Write a conversation or a time span: its account as Markdown, or its events as JSON.

    Args:
        conversation: Its id from `agents`, or the agent's own session id.
        since: A duration ago, such as 8h, or an ISO time. Default: 24h, or a whole conversation.
        until: Likewise.
        json: The same as --format json.
        output: A file to write in place of standard output.
    """
    with open_read_only(Home.locate().database) as db:
        db.execute("BEGIN")  # all is read as of one moment, while the daemon writes on
        who = _named(db, conversation) if conversation else None
        if not (since or who):
            since = "24h"
        start = moment(since) if since else None
        end = moment(until) if until else None
        if json or format == "json":
            if who and start is None:
                start = who.started  # so that no older event is looked at
            query = select_events(since=start, until=end, conversation=who.id if who else None)
            text = _json(map(Event.from_row, db.execute(*query)))
        else:
            document = Document(db, start, end)
            paragraphs = document.of_conversation(who) if who else document.of_span()
            text = _spaced(paragraphs)
        if output:
            with output.open("w", encoding="utf-8") as file:
                file.writelines(text)
        else:
            sys.stdout.writelines(text)


def _named(db: sqlite3.Connection, given: str) -> Conversation:
    sql = "SELECT * FROM conversations WHERE ? IN (id, session)"
    if (row := db.execute(sql, (given,)).fetchone()) is None:
        raise NotFound(f"there is no conversation {given}")
    return Conversation.from_row(row)


def _spaced(paragraphs: Iterator[str]) -> Iterator[str]:
    for index, paragraph in enumerate(filter(None, paragraphs)):
        yield f"\n{paragraph}\n" if index else f"{paragraph}\n"


def _json(events: Iterator[Event]) -> Iterator[str]:
    yield "["
    for index, event in enumerate(events):
        yield ("," if index else "") + "\n" + jsonlib.dumps(event.wire())
    yield "\n]\n"
