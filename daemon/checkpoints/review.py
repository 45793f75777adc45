"""Shows what a conversation has changed, and what the checkpoints of a checkout hold."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from daemon.base.errors import NotFound, Refusal
from daemon.checkpoints.archive import orders
from daemon.checkpoints.archive.terms import Whose
from daemon.checkpoints.messages import wording
from daemon.checkpoints.messages.errand import Scope
from daemon.checkpoints.model import Changes, Checkpoint, Edit
from daemon.checkpoints.scanner import Scanner, needed_for
from daemon.conversations.model import Conversation
from daemon.notices.model import Button
from daemon.policy.model import Stake


class Review:
    """`context.checkpoints`: all that plug-ins may do with checkpoints. None can undo.

    What is awaited raises Refusal, with the cause, where the answer is not known. It may have to
    wait for a long scan of the same checkout.
    """

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def covers(self, who: Conversation) -> bool:
        return self._scanner.covers(who)

    def why_not_covered(self, checkout: str, host: str = "") -> str:
        """Empty if checkpoints are taken of it."""
        return self._scanner.why_not_covered(checkout, host)

    def is_a_runs_worktree(self, checkout: str) -> bool:
        return self._scanner.is_a_runs_worktree(checkout)

    # Checkouts

    async def take_at_bedtime(self, checkout: str) -> Checkpoint:
        """It is finished even if the caller stops waiting."""
        return await self._scanner.take(checkout, "bedtime")

    async def left_out(self, checkout: str) -> dict[str, list[str]]:
        """The paths that its latest checkpoint does not hold, by cause, as in "ignored by git"."""
        async with self._scanner.lock(checkout):
            self._require_a_checkpoint(checkout)
            return await self._scanner.order(orders.left_out, self._scanner.place(checkout))

    async def why_unheld(self, checkout: str, stakes: Iterable[Stake]) -> str:
        """Empty if its latest checkpoint holds those of a verdict's stakes that exist now."""
        scanner = self._scanner
        needed = needed_for(stakes)
        async with scanner.lock(checkout):
            self._require_a_checkpoint(checkout)
            return await scanner.order(orders.why_unheld, scanner.place(checkout), needed)

    def _require_a_checkpoint(self, checkout: str) -> None:
        self._scanner.require(checkout)
        if not self._scanner.records.last_scan(checkout):
            raise Refusal(f"there is no checkpoint of {checkout} yet")

    async def forget_worktree(self, worktree: str, conversations: Iterable[str]) -> None:
        """Free the room of a run's checkpoints, once its branch has all its work.

        They stay if any but the run's own conversations have worked there.
        """
        scanner = self._scanner
        if not self.is_a_runs_worktree(worktree):
            raise Refusal(f"{worktree} is not the worktree of a run")
        async with scanner.lock(worktree):
            taken = await scanner.records.newest_first(worktree, -1)
            if taken and {one.conversation for one in taken} <= {None, *conversations}:
                await scanner.order(orders.remove, scanner.place(worktree))
                scanner.records.forget(worktree)

    # Conversations

    def require(self, who: Conversation) -> None:
        """Raises Refusal, with the cause, unless its changes are followed."""
        if self._scanner.has_own_branch(who):
            raise Refusal(
                f"run {who.run} has worked on a branch of its own, in the worktree {who.project}. "
                f"`nightdesk loop show {who.run}` tells where that stands. Once it is merged, "
                "`git revert` takes it back."
            )
        self._scanner.require(who.project, who.host)

    def buttons(self, conversation: str) -> tuple[Button, ...]:
        """Diff and Undo for all its turns, as a row for a notice. Undo shows its plan first."""
        return wording.offers(Scope(conversation=conversation), None)

    async def changes(
        self,
        who: Conversation,
        turn: int | None = None,
        *,
        from_turn: int = 1,
        with_diff: bool = False,
    ) -> Changes:
        """Those of one turn, or else of all from `from_turn` on."""
        scanner = self._scanner
        self.require(who)
        if scanner.spans.reaches_past(who.id, scanner.records.last_scan(who.project)):
            await asyncio.shield(scanner.tasks.start(self._catch_up(who.project)))
        return await self.changes_as_scanned(who, turn, from_turn=from_turn, with_diff=with_diff)

    async def changes_as_scanned(
        self, who: Conversation, turn: int | None, *, from_turn: int = 1, with_diff: bool = False
    ) -> Changes:
        """Without what has happened since the checkout's latest scan."""
        scanner = self._scanner
        self.require(who)
        async with scanner.lock(who.project):
            whose = await self.whose(who, turn, from_turn)
            if whose is None:
                return Changes(checkout=who.project)
            found = await scanner.order(
                orders.changes, scanner.place(who.project), whose, with_diff
            )
        return replace(found, first_turn=self.first_turn(who, turn))

    async def _catch_up(self, checkout: str) -> None:
        """A task of its own, so that a caller who gives up does not end a scan half way."""
        async with self._scanner.lock(checkout):
            await self._scanner.scan(checkout)

    async def edits(self, who: Conversation, *, from_turn: int = 1) -> tuple[Edit, ...]:
        """Oldest first, as of the latest checkpoint. It scans nothing and compares no lines."""
        scanner = self._scanner
        self.require(who)
        async with scanner.lock(who.project):
            whose = await self.whose(who, None, from_turn)
            if whose is None:
                return ()
            return await scanner.order(orders.edits, scanner.place(who.project), whose)

    async def whose(self, who: Conversation, turn: int | None, from_turn: int = 1) -> Whose | None:
        """None for a conversation that has had no turn."""
        if turn is not None and not 1 <= turn <= who.turn:
            has = f"turns 1 to {who.turn}" if who.turn > 1 else f"{who.turn or 'no'} turn"
            raise NotFound(f"{who.name} has no turn {turn}; it has had {has}")
        # A subagent may be heard before the first turn, and its calls then have turn 0.
        first = from_turn if from_turn > 1 else 0
        around = await self._scanner.spans.around(who, turn, first)
        spans = tuple(span for span in around if span.conversation != who.id or span.turn >= first)
        if spans and self.is_a_runs_worktree(who.project):
            spans += await self._scanner.spans.of_runs_in(who.project)
        if spans:
            return Whose(conversation=who.id, turn=turn, spans=spans)
        if who.turn:
            what = who.name if turn is None else f"turn {turn} of {who.name}"
            raise Refusal(f"{what} has no checkpoints: none were taken, or they are no longer kept")
        return None

    def first_turn(self, who: Conversation, turn: int | None) -> int:
        """Above 1 if the whole conversation is asked for, and its beginning is not known."""
        return max(self._scanner.spans.first_turn(who.id) or 1, 1) if turn is None else 1
