"""Shows what a conversation has changed."""

from dataclasses import replace

from daemon.base.errors import NotFound, Refusal
from daemon.checkpoints.archive import orders
from daemon.checkpoints.archive.terms import Whose
from daemon.checkpoints.model import Changes, Checkpoint
from daemon.checkpoints.scanner import Scanner
from daemon.conversations.model import Conversation


class Review:
    """`context.checkpoints`: all that plug-ins may do with checkpoints. None can undo."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def covers(self, who: Conversation) -> bool:
        return self._scanner.covers(who)

    async def take_at_bedtime(self, checkout: str) -> Checkpoint:
        """Raises Refusal, with the cause."""
        return await self._scanner.take(checkout, "bedtime")

    async def changes(
        self, who: Conversation, turn: int | None = None, *, with_diff: bool = False
    ) -> Changes:
        """Raises Refusal where they are not known, with the cause."""
        scanner = self._scanner
        scanner.require(who.project, who.host)
        async with scanner.lock(who.project):
            if any(span.conversation == who.id for span in scanner.spans.still_open(who.project)):
                await scanner.scan(who.project)
            whose = await self.whose(who, turn)
            if whose is None:
                return Changes(checkout=who.project)
            found = await scanner.order(
                orders.changes, scanner.place(who.project), whose, with_diff
            )
        return replace(found, first_turn=self.first_turn(who, turn))

    async def whose(self, who: Conversation, turn: int | None) -> Whose | None:
        """None for a conversation that has had no turn."""
        if turn is not None and not 1 <= turn <= who.turn:
            has = f"turns 1 to {who.turn}" if who.turn > 1 else f"{who.turn or 'no'} turn"
            raise NotFound(f"{who.label} has no turn {turn}; it has had {has}")
        spans = await self._scanner.spans.around(who, turn)
        if spans:
            return Whose(conversation=who.id, turn=turn, spans=spans)
        if who.turn:
            what = who.label if turn is None else f"turn {turn} of {who.label}"
            raise Refusal(f"{what} has no checkpoints: none were taken, or they are no longer kept")
        return None

    def first_turn(self, who: Conversation, turn: int | None) -> int:
        """Above 1 if the whole conversation is asked for, and its beginning is not known."""
        return max(self._scanner.spans.first_turn(who.id) or 1, 1) if turn is None else 1
