"""Keeps the list of activities in step with events, git and the topic files."""

import asyncio
import contextlib
import os
from pathlib import Path

from daemon.base.followers import ActivityFollower
from daemon.plugin import Context, Event, events
from sentinels.activities import topics
from sentinels.activities.records import Records
from sentinels.activities.settings import Settings
from sentinels.activities.tracking import TRACKED_EVENTS, is_only_a_sign_of_life, track
from sentinels.activities.work import HEARTBEAT, KEPT, Work

REST = 0.25  # seconds between two batches, which bounds the questions to git and the checkpoints
FRESH = 30  # seconds for which further signs of life do not start a batch


class Index:
    """The current activities. Events are queued as they come, and taken in a batch at a time."""

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._records = Records(context)
        self._topic_folder = context.home.root / os.path.expanduser(context.settings.intent_dir)
        # Conversations and runs. Topics are kept apart, since their files are read afresh.
        self._works = {
            key: work for key, work in self._records.announced.items() if work.kind != "topic"
        }
        self._topic_files: dict[Path, topics.TopicFile] = {}
        self._topics: list[Work] = []
        self._topics_weighed_at = 0.0
        self._queue: list[Event] = []
        self._caught_up = False
        self._refreshing = asyncio.Lock()
        self._wake = asyncio.Event()
        context.subscribe(self._hear, *TRACKED_EVENTS)
        context.subscribe(lambda _: self._wake.set(), events.PluginStarted)  # it may be a follower

    def current(self) -> list[Work]:
        return [*self._recent_works().values(), *self._topics]

    @property
    def skipped(self) -> list[str]:
        """Each topic file that cannot be read, with the cause."""
        files = self._topic_files.items()
        return [f"{path}: {file.problem}" for path, file in files if file.problem]

    async def run(self) -> None:
        while True:
            self._wake.clear()
            await self.refresh()
            await asyncio.sleep(REST)
            followers = self._context.providers(ActivityFollower).values()
            next_poll = min((follower.topic_poll for follower in followers), default=None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(next_poll):
                    await self._wake.wait()

    async def refresh(self) -> None:
        """Take in all that has happened, and record what it changed."""
        async with self._refreshing:
            if not self._caught_up:
                await self._catch_up()
            # Work on copies: if anything below fails, the batch stays queued and is tried again.
            batch = self._queue[:]
            works = self._recent_works()
            await track(self._context, works, batch)
            files = await asyncio.to_thread(topics.scan, self._topic_folder, self._topic_files)
            self._take_topics(files)
            oldest = self._context.now() - KEPT
            recent_topics = {work.id: work for work in self._topics if work.updated > oldest}
            self._records.update(works | recent_topics, batch[-1] if batch else None)
            self._report_skipped()
            self._works = works
            del self._queue[: len(batch)]

    def read_topics(self) -> None:
        """For the status, which cannot wait for a thread."""
        self._take_topics(topics.scan(self._topic_folder, self._topic_files))

    def _recent_works(self) -> dict[str, Work]:
        oldest = self._context.now() - KEPT
        return {key: work for key, work in self._works.items() if work.updated > oldest}

    def _hear(self, event: Event) -> None:
        self._queue.append(event)
        work = self._works.get(event.conversation or "")
        is_fresh = work is not None and event.ts - work.updated < FRESH
        if not (is_fresh and is_only_a_sign_of_life(event)):
            self._wake.set()

    async def _catch_up(self) -> None:
        """Queue the events that were stored while this plug-in was not running."""
        last_seq, last_time = self._records.cursor()
        since = max(last_time, self._context.now() - KEPT)
        past = [event async for event in self._context.history(since=since, names=TRACKED_EVENTS)]
        unseen = {event.seq: event for event in past + self._queue if event.seq > last_seq}
        self._queue = [unseen[seq] for seq in sorted(unseen)]
        self._caught_up = True

    def _take_topics(self, files: dict[Path, topics.TopicFile]) -> None:
        now = self._context.now()
        # Confidence decays, so even unchanged files are weighed again now and then.
        if files != self._topic_files or now - self._topics_weighed_at > HEARTBEAT:
            self._topic_files = files
            self._topics_weighed_at = now
            self._topics = [
                topics.as_work(int(path.stem), file.topic, now)
                for path, file in files.items()
                if file.topic
            ]

    def _report_skipped(self) -> None:
        context = self._context
        if skipped := self.skipped:
            title = "Some topic-intent files are skipped"
            text = "\n".join(skipped[:10])
            context.notices.incident(context.name, "topics", title, text, priority="routine")
        else:
            context.recovered("topics")
