"""Following the events. They are read from the database, so this works without a daemon too."""

import fnmatch
import itertools
import json as jsonlib
import sqlite3
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console
from rich.text import Text

from daemon.base.home import Home
from daemon.base.text import visible
from daemon.events.kinds import CheckpointTaken
from daemon.events.model import Event, select_events
from daemon.events.words import told
from daemon.store.database import open_read_only

_COLOURS = {
    "green": ("allowed", "succeeded", "running", "done", "delivered"),
    "yellow": ("pending", "waiting", "open", "paused", "skipped", "away"),
    "red": ("denied", "failed", "expired", "timed-out", "missed", "interrupted"),
}


def tail(
    *,
    lines: Annotated[int, Parameter(alias="-n")] = 20,
    follow: Annotated[bool, Parameter(alias="-f", negative="--no-follow")] = True,
    sentinels: bool = False,
    source: str = "*",
    event: str = "*",
    conversation: str | None = None,
    json: bool = False,
) -> None:
    """Follow the events.

    Args:
        lines: How many past events to show first.
        sentinels: Only what sentinel-events.jsonl holds.
        source: Only this plug-in or part of the core.
        event: Only events of this name; "approval" and "approval.*" match a family.
        conversation: Only this conversation's.
    """
    console = Console(highlight=False, soft_wrap=True)

    def matching(rows: Iterator[sqlite3.Row]) -> Iterator[Event]:
        for row in rows:
            named = any(fnmatch.fnmatch(row["event"], form) for form in (event, f"{event}.*"))
            of_conversation = conversation in (None, row["conversation"])
            in_log = row["sentinel"] or not sentinels
            if named and of_conversation and in_log and fnmatch.fnmatch(row["source"], source):
                found = Event.from_row(row)
                if json or event != "*" or not _is_routine(found):
                    yield found

    def show(found: Event) -> None:
        if json:
            print(jsonlib.dumps(found.wire()), flush=True)
        else:
            console.print(_line(found))

    with open_read_only(Home.locate().database) as db:
        sql = "SELECT id FROM conversations WHERE session = ? ORDER BY seen DESC"
        if of_session := db.execute(sql, (conversation,)).fetchone():
            conversation = of_session["id"]
        position = db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]
        past = db.execute("SELECT * FROM events WHERE seq <= ? ORDER BY seq DESC", (position,))
        recent = list(itertools.islice(matching(past), max(lines, 0)))
        past.close()
        for found in reversed(recent):
            show(found)
        while follow:
            rows = db.execute(*select_events(after_seq=position, limit=1000)).fetchall()
            for found in matching(iter(rows)):
                show(found)
            if rows:
                position = rows[-1]["seq"]
            else:
                time.sleep(0.2)


def _line(event: Event) -> Text:
    colour = next((name for name, states in _COLOURS.items() if event.after in states), "")
    words = told(event)
    parts = (
        (_timestamp(event), "dim"),
        ("(shadow)" if event.shadow else "", "magenta"),
        (event.event, "bold cyan"),
        (event.subject or "", "dim"),
        (words.what, colour),
        (words.by, ""),
        (f"· {words.thing}" if words.thing else "", ""),
    )
    return Text(" ").join(
        Text(visible(" ".join(text.split("\n"))), style) for text, style in parts if text
    )


def _timestamp(event: Event) -> str:
    return f"{datetime.fromtimestamp(event.ts).astimezone():%Y-%m-%d %H:%M:%S}"


def _is_routine(event: Event) -> bool:
    """A checkpoint that found no file changed says nothing that the events around it do not."""
    taken = event.of(CheckpointTaken)
    if taken is None or taken.why == "bedtime":
        return False
    return not (taken.added or taken.modified or taken.deleted)
