"""Runs the search on a cadence and after changes, and remembers what it has said."""

import asyncio
import contextlib
import json
import time
from pathlib import Path

from daemon.plugin import Context, Event, Press
from sentinels.overlap.board import ACTIVITY_EVENTS, Board
from sentinels.overlap.collisions import find_collisions
from sentinels.overlap.pairs import Memory, Step, decide
from sentinels.overlap.wording import facts, finding

SHORTEST_REST = 0.5
REST_FACTOR = 5  # times as long as a pass took, so that a slow repository is not scanned nonstop

_EVENTS = (*ACTIVITY_EVENTS, "overlap.scanned")
_SCHEMA = """
CREATE TABLE overlap_pairs (
    pair TEXT, shadow INT, state TEXT, reason TEXT, nudged REAL, told TEXT, changed REAL,
    PRIMARY KEY (pair, shadow)
);
CREATE TABLE overlap_mutes (pair TEXT PRIMARY KEY)
"""


class Sentinel:
    def __init__(self, context: Context) -> None:
        self._context, self._store, self._settings = context, context.store, context.settings
        self._board = Board(context.settings.window)
        self._heard: list[Event] = []  # the board is left alone while a thread reads it
        self._scanned: dict[tuple[str, str], object] = {}
        self._changed = asyncio.Event()
        context.migrate(_SCHEMA)
        context.action("mute", self._mute)
        context.subscribe(self._hear, *_EVENTS)

    async def run(self) -> None:
        context = self._context
        since = context.now() - self._settings.window
        async for event in context.history(since=since, names=_EVENTS):
            self._board.see(event)
        while True:
            self._changed.clear()
            began = time.monotonic()
            await self._scan_checkouts()
            await self._judge()
            context.ticked()
            rest = max(SHORTEST_REST, REST_FACTOR * (time.monotonic() - began))
            await asyncio.sleep(rest := min(rest, self._settings.cadence))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), self._settings.cadence - rest)

    def _hear(self, event: Event) -> None:
        self._heard.append(event)
        if event.event in ACTIVITY_EVENTS:
            self._changed.set()

    def _take_in(self) -> None:
        for event in self._heard:
            self._board.see(event)
        self._heard.clear()

    async def _scan_checkouts(self) -> None:
        self._take_in()
        before, self._scanned = self._scanned, {}
        for roots in self._board.checkouts(self._context.now()):
            for trial in await asyncio.to_thread(find_collisions, map(Path, roots)):
                pair = (str(trial.first), str(trial.second))
                self._scanned[pair] = trial
                if before.get(pair) != trial:
                    # A name that is not UTF-8 could be neither stored in a notice nor sent.
                    files = [name.encode(errors="replace").decode() for name in trial.files[:100]]
                    self._context.emit(
                        "overlap.scanned", pair[0], checkouts=pair, outcome=trial.outcome.value,
                        files=files, reason=trial.reason,
                    )  # fmt: skip

    async def _judge(self) -> None:
        self._take_in()
        context, store, now = self._context, self._store, self._context.now()
        overlaps = await asyncio.to_thread(self._board.overlaps, now)
        rows = await store.read(
            "SELECT * FROM overlap_pairs WHERE shadow = ? AND "
            "(state != 'cleared' OR pair IN (SELECT value FROM json_each(?)))",
            (context.shadow, json.dumps([overlap.key for overlap in overlaps])),
        )
        memories = {
            row["pair"]: Memory(
                state=row["state"],
                reason=row["reason"],
                nudged=row["nudged"],
                told=frozenset(json.loads(row["told"])),
            )
            for row in rows
        }
        muted = {row["pair"] for row in store.all("SELECT pair FROM overlap_mutes")}
        steps = list(decide(overlaps, memories, muted, self._settings.cooldown, now))
        for step in steps:
            self._take(step, now)
            await asyncio.sleep(0)
        if steps:
            store.execute(
                "DELETE FROM overlap_pairs WHERE state = 'cleared' AND changed < ?",
                (now - context.config.logs.retention,),
            )

    def _take(self, step: Step, now: float) -> None:
        context, memory = self._context, step.memory
        with self._store.transaction():
            self._store.execute(
                "REPLACE INTO overlap_pairs VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    step.key, context.shadow, memory.state, memory.reason, memory.nudged,
                    json.dumps(sorted(memory.told)), now,
                ),
            )  # fmt: skip
            if step.overlap and memory.state == "nudged":
                context.nudge(finding(step.overlap, now))
            else:
                detail = facts(step.overlap) if step.overlap else {}
                detail |= {"reason": memory.reason} if memory.reason else {}
                context.emit(
                    f"overlap.{memory.state}", step.key, step.before, memory.state, **detail
                )

    def _mute(self, press: Press) -> str:
        added = self._store.execute("INSERT OR IGNORE INTO overlap_mutes VALUES (?)", (press.id,))
        if added.rowcount:
            self._context.emit("overlap.muted", press.id, by=press.by)
            self._changed.set()
        return "Muted: you will hear no more of this pair."
