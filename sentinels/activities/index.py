"""Keeps the list of activities in step with events, git and the topic files."""

import asyncio
import contextlib
import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from daemon.conversations.model import find_project
from daemon.plugin import Context, Event, NotFound
from sentinels.activities import topics
from sentinels.activities.project import Checkout, look_at
from sentinels.activities.work import Work, advance

KEPT = 86400  # work that has been silent for longer is no longer listed
HEARTBEAT = 300  # work that goes on unchanged is recorded this often
REST = 0.25  # between two batches, which bounds the calls to git
TOPIC_POLL = 2.0  # only while the overlap sentinel is there to hear of a change

_EVENTS = (
    "conversation.started", "conversation.intent", "conversation.ended", "turn.started",
    "turn.ended", "call.finished", "loop.started", "loop.paused", "loop.resumed", "loop.ended",
)  # fmt: skip
_SCHEMA = "CREATE TABLE activities_work (id TEXT PRIMARY KEY, updated REAL NOT NULL, body TEXT)"


class Index:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        context.migrate(_SCHEMA)
        rows = self._store.all(
            "SELECT body FROM activities_work WHERE updated > ?", (context.now() - KEPT,)
        )
        self._recorded = {work.id: work for work in (_decode(row["body"]) for row in rows)}
        self._works = {key: work for key, work in self._recorded.items() if work.kind != "topic"}
        self._readings: dict[Path, topics.Reading] = {}
        self._topics: list[Work] = []
        self._topics_at = 0.0
        self._queue: list[Event] = []
        self._caught_up = False
        self._turn, self._wake = asyncio.Lock(), asyncio.Event()
        context.subscribe(self._hear, *_EVENTS)
        context.subscribe(lambda _: self._wake.set(), "config.reloaded", "plugin.started")

    def current(self) -> list[Work]:
        oldest = self._context.now() - KEPT
        return [work for work in self._works.values() if work.updated > oldest] + self._topics

    @property
    def skipped(self) -> list[str]:
        return [f"{path}: {each.problem}" for path, each in self._readings.items() if each.problem]

    async def run(self) -> None:
        while True:
            self._wake.clear()
            await self.refresh()
            await asyncio.sleep(REST)
            overlap = (self._context.status.section("flags") or {}).get("overlap", {})
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    None if overlap.get("mode", "off") == "off" else TOPIC_POLL
                ):
                    await self._wake.wait()

    async def refresh(self) -> None:
        """Take in all that has happened, and record what it changed."""
        async with self._turn:
            if not self._caught_up:
                await self._catch_up()
            batch = self._queue[:]
            works = await self._after(batch)
            readings = await asyncio.to_thread(topics.scan, self._folder(), self._readings)
            self._take_topics(readings)
            self._record(works, batch[-1] if batch else None)
            self._works = works
            del self._queue[: len(batch)]

    def read_topics(self) -> None:
        """For the status, which cannot wait for a thread."""
        self._take_topics(topics.scan(self._folder(), self._readings))

    def _hear(self, event: Event) -> None:
        self._queue.append(event)
        # A call that edits nothing is only a sign of life, which can wait for company.
        work = self._works.get(event.conversation or "")
        routine = event.event == "call.finished" and not event.detail["files"]
        if not (routine and work and event.ts - work.updated < 30):
            self._wake.set()

    async def _catch_up(self) -> None:
        seq, moment = self._store.get("activities:cursor") or (0, 0)
        since = max(moment, self._context.now() - KEPT)
        past = [event async for event in self._context.history(since=since, names=_EVENTS)]
        events = {event.seq: event for event in past + self._queue if event.seq > seq}
        self._queue = [events[number] for number in sorted(events)]
        self._caught_up = True

    async def _after(self, batch: list[Event]) -> dict[str, Work]:
        oldest = self._context.now() - KEPT
        works = {key: work for key, work in self._works.items() if work.updated > oldest}
        looked: dict[str, Checkout] = {}
        for event in batch:
            if (work := self._whose(event, works)) is None:
                continue
            works[work.id] = work
            routine = event.event == "call.finished" and not event.detail["files"]
            if work.checkout and not work.host and not routine:
                if work.checkout not in looked:
                    looked[work.checkout] = await _look(work.checkout, works)
                seen = looked[work.checkout]
                work = replace(
                    works[work.id], project=seen.project, branch=seen.branch, head=seen.head
                )
                if files := event.detail.get("files"):  # the checkout's own path is a real one
                    event = replace(event, detail={"files": list(map(os.path.realpath, files))})
            works[work.id] = advance(work, event)
        return works

    def _whose(self, event: Event, works: dict[str, Work]) -> Work | None:
        """The work that an event belongs to. A loop run and its conversations are one."""
        if event.event == "loop.started":
            checkout = find_project(event.detail["cwd"])
            label = f"{os.path.basename(checkout)} · loop {event.subject}"
            run = Work(
                id=str(event.subject), kind="run", number=-event.seq, label=label,
                updated=event.ts, checkout=checkout,
            )  # fmt: skip
            return works.get(run.id, run)
        if event.event.startswith("loop."):
            return works.get(str(event.subject))
        try:
            who = self._context.conversations.get(event.conversation or "")
        except NotFound:
            return None
        if who.run in works:
            return replace(works[who.run], conversation=who.id, checkout=who.project)
        return works.get(who.id) or Work(
            id=who.id,
            kind="conversation",
            number=-event.seq,
            label=who.label,
            updated=event.ts,
            since=event.ts,
            conversation=who.id,
            host=who.host,
            checkout=who.project,
            project=f"{who.host}:{who.project}" if who.host and who.project else who.project,
        )

    def _folder(self) -> Path:
        name = self._context.table("overlap").get("intent_dir", "topic-intent")
        return self._context.home.root / os.path.expanduser(str(name))

    def _take_topics(self, readings: dict[Path, topics.Reading]) -> None:
        now = self._context.now()
        if readings != self._readings or now - self._topics_at > HEARTBEAT:  # confidence decays
            self._readings, self._topics_at = readings, now
            self._topics = [
                topics.as_work(int(path.stem), reading.topic, now)
                for path, reading in readings.items()
                if reading.topic
            ]

    def _record(self, works: dict[str, Work], last: Event | None) -> None:
        context, store = self._context, self._store
        oldest = context.now() - KEPT
        listed = works | {work.id: work for work in self._topics if work.updated > oldest}
        changed = [work for key, work in listed.items() if _news(work, self._recorded.get(key))]
        gone = self._recorded.keys() - listed.keys()
        if changed or gone or last:
            with store.transaction():
                for work in changed:
                    row = (work.id, work.updated, json.dumps(asdict(work)))
                    store.execute("REPLACE INTO activities_work VALUES (?, ?, ?)", row)
                    context.emit(
                        "activity.changed", work.id, conversation=work.conversation,
                        updated=work.updated, **work.report(),
                    )  # fmt: skip
                for key in gone:
                    store.execute("DELETE FROM activities_work WHERE id = ?", (key,))
                    if self._recorded[key].updated > oldest:
                        context.emit("activity.removed", key)
                store.execute("DELETE FROM activities_work WHERE updated <= ?", (oldest,))
                if last:
                    store.put("activities:cursor", (last.seq, last.ts))
            kept = {key: work for key, work in self._recorded.items() if key not in gone}
            self._recorded = kept | {work.id: work for work in changed}
        if skipped := self.skipped:
            title, text = "Some topic-intent files are skipped", "\n".join(skipped[:10])
            context.notices.incident(context.name, "topics", title, text, priority="routine")
        else:
            context.recovered("topics")


async def _look(root: str, works: dict[str, Work]) -> Checkout:
    """Ask git about a checkout, and strike what has been committed from all work in it."""
    here = [work for work in works.values() if work.checkout == root and not work.host]
    known = max(here, key=lambda work: bool(work.head))
    before = Checkout(project=known.project, head=known.head) if known.head or known.files else None
    seen = await asyncio.to_thread(look_at, root, before)
    for work in here:
        left = tuple(path for path in work.uncommitted if path not in seen.committed)
        works[work.id] = replace(work, head=seen.head, uncommitted=left)
    return seen


def _news(work: Work, recorded: Work | None) -> bool:
    if recorded is None or work.updated - recorded.updated >= HEARTBEAT:
        return True
    if work.kind == "topic":
        return work != recorded
    return work is not recorded and replace(work, updated=recorded.updated) != recorded


def _decode(body: str) -> Work:
    values = json.loads(body)
    return Work(**values | {key: tuple(values[key]) for key in ("files", "uncommitted")})
