"""Reports a turn that removes a large share of its project, as soon as a scan shows that."""

import asyncio
import contextlib
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from daemon.base.calls import within
from daemon.base.errors import Refusal
from daemon.base.text import fingerprint
from daemon.checkpoints.archive.terms import Scanned
from daemon.checkpoints.messages import wording
from daemon.checkpoints.messages.errand import SOURCE, Scope
from daemon.checkpoints.model import Changes, FileChange
from daemon.checkpoints.review import Review
from daemon.checkpoints.scanner import Scanner
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.notices.board import Notices

FEWEST = 3
SHARE = 0.25
ALWAYS = 500  # so many files are worth a sound, however large the project

Turn = tuple[str, int]  # the conversation, and the turn's number


def is_large(lost: int, files_before: int) -> bool:
    return lost >= ALWAYS or lost >= max(FEWEST, SHARE * files_before)


def gone(files: Iterable[FileChange]) -> list[str]:
    """The deleted files, without those whose name has turned up in another folder.

    A file that was moved and then edited can only be told by its name.
    """
    files = list(files)
    new_names = Counter(os.path.basename(file.path) for file in files if file.change == "added")
    found = []
    for path in (file.path for file in files if file.change == "deleted"):
        if new_names[name := os.path.basename(path)]:
            new_names[name] -= 1
        else:
            found.append(path)
    return found


@dataclass
class _Tally:
    """Says from the counts of scans alone whether a turn is worth the cost of a closer look."""

    files_before: int
    most_lost: int = 0


@dataclass(kw_only=True)
class Removals:
    """It follows scans, and not checkpoints: any scan may be the first to see a file gone."""

    scanner: Scanner
    review: Review
    conversations: Conversations
    notices: Notices
    workspace: str  # where runs have their worktrees
    started: float  # when this process did
    _tallies: dict[str, dict[Turn, _Tally]] = field(default_factory=dict)  # by checkout
    _looking: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    _last_unattributed: str = ""

    def on_scan(self, checkout: str, scanned: Scanned) -> None:
        if within(checkout, self.workspace):
            return
        earlier = self._tallies.pop(checkout, {})
        open_spans = self.scanner.spans.still_open(checkout)
        for turn in {(span.conversation, span.turn) for span in open_spans}:
            tally = earlier.get(turn) or _Tally(scanned.files + scanned.deleted - scanned.added)
            self._tallies.setdefault(checkout, {})[turn] = tally
            tally.most_lost += scanned.deleted
            may_be_large = scanned.deleted and is_large(tally.most_lost, tally.files_before)
            if may_be_large or (turn not in earlier and self._began_unwatched(turn)):
                tally.most_lost = 0
                self.scanner.tasks.start(self._queue_look(checkout, turn, tally))

    def _began_unwatched(self, turn: Turn) -> bool:
        """Whether an earlier process may have counted some of its removals."""
        with contextlib.suppress(Refusal):
            return (self.conversations.get(turn[0]).turn_started or 0) < self.started
        return False

    async def _queue_look(self, checkout: str, turn: Turn, tally: _Tally) -> None:
        """One scan may call for a look at every open turn, as the first after a restart does.

        If all queued for the archive at once, the next call's checkpoint would wait for them all.
        """
        async with self._looking.setdefault(checkout, asyncio.Lock()):
            await self._look(turn, tally)

    async def _look(self, turn: Turn, tally: _Tally) -> None:
        conversation, number = turn
        key = f"removal:{conversation}:{number}"
        # A failure of a scan or of the store is reported where it happens.
        with contextlib.suppress(Refusal, sqlite3.Error):
            if self.notices.find(key):
                return
            who = self.conversations.get(conversation)
            changes = await self.review.changes_as_scanned(who, number)
            tally.files_before = changes.files_before
            tally.most_lost += self._report(who, number, changes, key)

    def _report(self, who: Conversation, turn: int, changes: Changes, key: str) -> int:
        """Tell the owner if the loss is large. Returns how many files it comes to."""
        undone = set(changes.undone)
        own = gone(file for file in changes.files if file.path not in undone)
        # With nobody at the desk, what cannot be attributed is still some agent's work.
        unsure = gone(changes.unattributed) if self.scanner.is_unattended(who.project) else []
        lost = min(changes.lost, len(own)) + len(unsure)
        if is_large(lost, changes.files_before) and not self.notices.find(key):
            is_sure = is_large(lost - len(unsure), changes.files_before)
            if is_sure or self._is_news(who.project, unsure):
                notice = wording.removal(
                    who,
                    Scope(conversation=who.id, turn=turn),
                    paths=[*own, *unsure],
                    lost=lost,
                    files_before=changes.files_before,
                    unattributed=len(unsure),
                )
                self.notices.post(SOURCE, replace(notice, key=key))
        return lost

    def _is_news(self, checkout: str, unattributed: list[str]) -> bool:
        """Each conversation that was at work finds the same files, and one message will do."""
        mark = fingerprint(checkout, unattributed)
        is_news, self._last_unattributed = mark != self._last_unattributed, mark
        return is_news
