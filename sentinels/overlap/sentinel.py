"""Runs the search on a cadence and after changes, and announces what it finds."""

import asyncio
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from daemon.base.comparing import Likeness, RunGoal
from daemon.base.tasks import wait_at_most
from daemon.plugin import Context, Event, Press
from sentinels.overlap import newcomer
from sentinels.overlap.board import BOARD_EVENTS, Board
from sentinels.overlap.collisions import TrialMerge, find_collisions
from sentinels.overlap.kinds import (
    MergeTried,
    PairCleared,
    PairDetected,
    PairMuted,
    PairSuppressed,
)
from sentinels.overlap.pairs import Step, decide
from sentinels.overlap.records import PairRecords
from sentinels.overlap.settings import Settings
from sentinels.overlap.wording import facts, finding, likeness

SHORTEST_REST = 0.5
REST_FACTOR = 5  # times as long as a pass took, so that a slow repository is not scanned nonstop
MOST_FILES = 100  # of a conflict, in its event


class Sentinel:
    """Each pass merges the checkouts on trial, and then nudges about the overlaps that are news.

    The result of a merge reaches the board as an event, like all else that the board knows. That
    is what lets `Replay` come to the same decisions without git.
    """

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._settings = context.settings
        self._records = PairRecords(context)
        self._board = Board(context.settings.window)
        # Events wait here, because the board must not change while a thread reads it.
        self._queue: list[Event] = []
        self._last_trials: dict[tuple[Path, Path], TrialMerge] = {}
        self._changed = asyncio.Event()
        self._deciding = asyncio.Lock()  # held by whoever reads the board or moves a pair
        context.action("mute", self._mute)
        context.subscribe(self._hear, *BOARD_EVENTS)

    async def run(self) -> None:
        context = self._context
        since = context.now() - self._board.lookback
        async with self._deciding:
            async for event in context.history(since=since, names=BOARD_EVENTS):
                self._board.see(event)
        while True:
            self._changed.clear()
            began = time.monotonic()
            await self._try_merges()
            async with self._deciding:
                await self._announce_overlaps()
            context.ticked()
            await self._wait_for_next_pass(took=time.monotonic() - began)

    async def compare(
        self, run: RunGoal, project: str, others: Sequence[RunGoal], exempt: Collection[str]
    ) -> list[Likeness]:
        """Its pairs are remembered like any other, so a later pass does not announce them again."""
        async with self._deciding:
            self._update_board()
            now = self._context.now()
            side = newcomer.as_side(run, project)
            company = newcomer.company(self._board.sides(now), run, project, others, exempt)
            found = await asyncio.to_thread(newcomer.overlaps, side, company)
            own = {overlap.key: overlap for overlap in found if overlap.later is side}
            memories = await self._records.memories([overlap.key for overlap in found])
            muted = self._records.muted()
            for step in decide(found, memories, muted, cooldown=self._settings.cooldown, now=now):
                if step.key in own:
                    self._take(step, now, tells_agent=False)
        if self._context.shadow:
            return []
        return [likeness(overlap) for key, overlap in own.items() if key not in muted]

    async def _wait_for_next_pass(self, took: float) -> None:
        cadence = self._settings.cadence
        rest = min(max(SHORTEST_REST, REST_FACTOR * took), cadence)
        await asyncio.sleep(rest)
        await wait_at_most(self._changed.wait(), cadence - rest)

    def _hear(self, event: Event) -> None:
        self._queue.append(event)
        if not event.is_a(MergeTried):  # that one comes from the pass that is under way
            self._changed.set()

    def _update_board(self) -> None:
        for event in self._queue:
            self._board.see(event)
        self._queue.clear()

    async def _try_merges(self) -> None:
        self._update_board()
        earlier = self._last_trials
        self._last_trials = {}
        for roots in self._board.checkouts(self._context.now()):
            for trial in await asyncio.to_thread(find_collisions, map(Path, roots)):
                pair = (trial.first, trial.second)
                self._last_trials[pair] = trial
                if earlier.get(pair) != trial:
                    self._context.emit(_as_event(trial), str(trial.first))

    async def _announce_overlaps(self) -> None:
        self._update_board()
        now = self._context.now()
        overlaps = await asyncio.to_thread(self._board.overlaps, now)
        memories = await self._records.memories([overlap.key for overlap in overlaps])
        muted = self._records.muted()
        steps = list(decide(overlaps, memories, muted, cooldown=self._settings.cooldown, now=now))
        for step in steps:
            self._take(step, now)
            await asyncio.sleep(0)  # a crowded board must not hold up the gate
        if steps:
            self._records.forget_cleared(before=now - self._context.config.logs.retention)

    def _take(self, step: Step, now: float, *, tells_agent: bool = True) -> None:
        context = self._context
        state = step.memory.state
        with context.store.transaction():
            self._records.remember(step.key, step.memory, now)
            if step.overlap is None:
                context.emit(PairCleared(), step.key, step.before, state)
            elif state == "nudged":
                nudge = finding(step.overlap, now)
                context.nudge(nudge if tells_agent else replace(nudge, conversation=None))
            elif state == "detected":
                context.emit(PairDetected(**facts(step.overlap)), step.key, step.before, state)
            else:
                suppressed = PairSuppressed(**facts(step.overlap), reason=step.memory.reason)
                context.emit(suppressed, step.key, step.before, state)

    def _mute(self, press: Press) -> str:
        if self._records.mute(press.id):
            self._context.emit(PairMuted(by=press.by), press.id)
            self._changed.set()
        return "Muted: you will hear no more of this pair."


def _as_event(trial: TrialMerge) -> MergeTried:
    return MergeTried(
        checkouts=(str(trial.first), str(trial.second)),
        outcome=trial.outcome.value,
        # A name that is not UTF-8 could be neither stored in a notice nor sent.
        files=tuple(name.encode(errors="replace").decode() for name in trial.files[:MOST_FILES]),
        reason=trial.reason,
    )
