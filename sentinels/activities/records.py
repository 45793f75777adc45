"""Stores the activities, and announces each change as an event."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace

from daemon.plugin import Context, Event, Table, events
from sentinels.activities.work import HEARTBEAT, KEPT, Work

_SCHEMA = "CREATE TABLE activities_work (id TEXT PRIMARY KEY, updated REAL NOT NULL, body TEXT)"
_CURSOR = "activities:cursor"


class Records:
    """Each activity as it was last announced, and the last event that has been taken in.

    Both change in one transaction, so after a crash no event is applied twice or lost.
    """

    def __init__(self, context: Context[Table]) -> None:
        self._context = context
        self._store = context.store
        context.migrate(_SCHEMA)
        rows = self._store.all(
            "SELECT body FROM activities_work WHERE updated > ?", (context.now() - KEPT,)
        )
        works = (_decode(row["body"]) for row in rows)
        self.announced = {work.id: work for work in works}
        # By activity, when its files were last listed whole.
        self._listed_whole: dict[str, float] = {}

    def cursor(self) -> tuple[int, float]:
        """The number and the time of the last event that has been taken in."""
        seq, moment = self._store.get(_CURSOR) or (0, 0)
        return seq, moment

    def update(self, listed: Mapping[str, Work], last_event: Event | None) -> None:
        """`listed` is every activity that there is now."""
        changed = [work for work in listed.values() if _is_news(work, self.announced.get(work.id))]
        gone = self.announced.keys() - listed.keys()
        if not (changed or gone or last_event):
            return
        now = self._context.now()
        oldest = now - KEPT
        recently_whole = {
            key: moment
            for key, moment in self._listed_whole.items()
            if key not in gone and now - moment < events.FILES_RESTATED
        }
        with self._store.transaction():
            stored = [self._announce(work, whole=work.id not in recently_whole) for work in changed]
            for key in gone:
                self._store.execute("DELETE FROM activities_work WHERE id = ?", (key,))
                if self.announced[key].updated > oldest:  # old work leaves without an event
                    self._context.emit(events.ActivityRemoved(), key)
            self._store.execute("DELETE FROM activities_work WHERE updated <= ?", (oldest,))
            if last_event:
                self._store.put(_CURSOR, (last_event.seq, last_event.ts))
        kept = {key: work for key, work in self.announced.items() if key not in gone}
        self.announced = kept | {work.id: work for work in stored}
        self._listed_whole = {work.id: now for work in stored} | recently_whole

    def _announce(self, work: Work, *, whole: bool) -> Work:
        """Files are told of by their changes, since a list with each event would fill the disk."""
        before = self.announced.get(work.id)
        edited = work.edits_since(None if whole else before)
        if work.kind != "topic" and edited != events.ActivityEdited():
            self._context.emit(edited, work.id, conversation=work.conversation)
        if before and _looks_the_same(work, before):
            work = replace(work, updated=before.updated)  # the heartbeat counts from there
        else:
            self._context.emit(work.as_event(), work.id, conversation=work.conversation)
        row = (work.id, work.updated, json.dumps(asdict(work)))
        self._store.execute("REPLACE INTO activities_work VALUES (?, ?, ?)", row)
        return work


def _looks_the_same(work: Work, announced: Work) -> bool:
    """Whether `activity.changed` would have nothing to say."""
    if work.kind == "topic" or work.updated - announced.updated >= HEARTBEAT:
        return False
    unmoved = replace(work, updated=announced.updated)
    return (unmoved.as_event(), work.conversation) == (announced.as_event(), announced.conversation)


def _is_news(work: Work, announced: Work | None) -> bool:
    if announced is None or work.updated - announced.updated >= HEARTBEAT:
        return True
    if work.kind == "topic":
        return work != announced
    # A conversation's time moves with every call, so a new time alone waits for the heartbeat.
    # So does how far its checkpoints have been read, since reading them again does no harm.
    unmoved = replace(work, updated=announced.updated, turn=announced.turn, edited=announced.edited)
    return work is not announced and unmoved != announced


def _decode(body: str) -> Work:
    values = json.loads(body)
    values.setdefault("named", values["files"])  # 0.1.0 knew of no other files
    return Work(**values | {key: tuple(values[key]) for key in ("files", "uncommitted", "named")})
