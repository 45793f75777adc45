"""Puts the diffstat, with Diff and Undo, into the message for a finished turn."""

import contextlib
import sqlite3
from dataclasses import dataclass, replace

from daemon.base.errors import Refusal
from daemon.checkpoints.messages import wording
from daemon.checkpoints.messages.errand import Scope
from daemon.checkpoints.model import Changes
from daemon.checkpoints.review import Review
from daemon.checkpoints.scanner import Scanner
from daemon.conversations.model import Conversation
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

AUTHOR = "conversations"
PATIENCE = 10.0  # after this the message goes out as it is, and the diffstat is edited in later


@dataclass(kw_only=True)
class TurnMessages:
    store: Store
    notices: Notices
    scanner: Scanner
    review: Review

    def post(self, who: Conversation, notice: Notice) -> None:
        """Call this in the transaction that ends the turn, once its checkpoint is asked for.

        The notice is stored at once and only held back, so it goes out whatever happens next.
        It needs a key.
        """
        if not (who.turn and self.review.covers(who)):
            self.notices.post(AUTHOR, notice)
            return
        scope = Scope(conversation=who.id, turn=who.turn)
        unknown = replace(notice, buttons=(wording.offers(scope, None),))
        self.notices.post(AUTHOR, unknown, delay=PATIENCE)
        self.store.after_commit(
            lambda: self.scanner.tasks.start(self._complete(who, scope, notice))
        )

    async def _complete(self, who: Conversation, scope: Scope, notice: Notice) -> None:
        with contextlib.suppress(sqlite3.Error):  # the store reports its own failures
            if changes := await self._changes(who):
                text = f"Turn {who.turn}: {wording.summary(changes)}\n\n{notice.text}".strip()
                notice = replace(notice, text=text, buttons=(wording.offers(scope, changes),))
            with self.store.transaction():
                self.notices.post(AUTHOR, notice)
                self.notices.send_at(notice.key, 0)

    async def _changes(self, who: Conversation) -> Changes | None:
        """None if the turn lacks a checkpoint at either end, and so may have done more."""
        try:
            changes = await self.review.changes(who, who.turn)
        except Refusal:
            return None
        is_whole = any(
            (span.conversation, span.turn) == (who.id, who.turn)
            and not (span.is_call or span.doubtful)
            for span in await self.scanner.spans.around(who, who.turn)
        )
        return changes if is_whole else None
