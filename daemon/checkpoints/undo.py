"""Takes changes back, between two checkpoints of its own, and tells those whom it concerns."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from daemon.base.calls import plain_path, within
from daemon.base.errors import Invalid, Refusal
from daemon.base.text import count, visible
from daemon.checkpoints.archive import orders
from daemon.checkpoints.archive.terms import BackTo, Whose
from daemon.checkpoints.model import Undone
from daemon.checkpoints.review import Review
from daemon.checkpoints.scanner import Scanner
from daemon.checkpoints.strays import Strays
from daemon.conversations.inbox import Inbox
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.events.kinds import CheckpointUndone
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

UNDER_WAY = "undos under way"  # the key of a fact: by checkpoint, the checkout
MOST_FILES_TOLD = 40
_FOR_AGENT = {"added": "is back", "modified": "was changed back", "deleted": "was removed"}


@dataclass(frozen=True, kw_only=True)
class Terms:
    """Who asks for an undo, and how."""

    by: str
    dry_run: bool = False
    plan: str = ""  # of the dry run that was shown: do that, or nothing
    force: bool = False  # although an agent seems to be in mid-call
    when_done: Callable[[Undone], object] = lambda _: None  # in the transaction that reports it


@dataclass(frozen=True, kw_only=True)
class _Order:
    checkout: str
    terms: Terms
    who: Conversation | None = None
    turn: int | None = None
    unattributed: bool = False
    to: str | None = None
    back_to: BackTo | None = None


@dataclass(kw_only=True)
class Undo:
    """Only the owner's routes and buttons reach this. Each method raises Refusal."""

    store: Store
    scanner: Scanner
    review: Review
    strays: Strays
    conversations: Conversations
    is_in_a_call: Callable[[str], bool]
    inbox: Inbox
    events: Events
    notices: Notices

    async def conversation(
        self, who: Conversation, terms: Terms, *, turn: int | None, unattributed: bool = False
    ) -> Undone:
        self.review.require(who)
        return await self._start(
            _Order(checkout=who.project, terms=terms, who=who, turn=turn, unattributed=unattributed)
        )

    async def back_to(
        self, checkpoint_id: str, terms: Terms, *, paths: Sequence[str] = (), cwd: str = ""
    ) -> Undone:
        """The paths are relative to `cwd` if that is in the checkout, and else to the checkout."""
        checkpoint = self.scanner.records.get(checkpoint_id)
        checkout = checkpoint.checkout
        self.scanner.require(checkout)
        relative = [_in_checkout(checkout, cwd, path) for path in paths]
        back_to = BackTo(moment=checkpoint.moment, paths=() if "" in relative else tuple(relative))
        return await self._start(
            _Order(checkout=checkout, terms=terms, to=checkpoint.id, back_to=back_to)
        )

    async def redo(self, checkpoint_id: str, terms: Terms) -> Undone:
        """Take back the undo that followed this checkpoint, and keep what was done since."""
        checkpoint = self.scanner.records.get(checkpoint_id)
        if checkpoint.why != "undo":
            raise Invalid(f"checkpoint {checkpoint.id} is not from just before an undo")
        self.scanner.require(checkpoint.checkout)
        back_to = BackTo(moment=checkpoint.moment, redo=True)
        return await self._start(
            _Order(checkout=checkpoint.checkout, terms=terms, to=checkpoint.id, back_to=back_to)
        )

    async def _start(self, order: _Order) -> Undone:
        """Once begun, it goes on even if whoever asked for it hangs up."""
        return await asyncio.shield(self.scanner.tasks.start(self._run(order)))

    async def _run(self, order: _Order) -> Undone:
        scanner, checkout, terms = self.scanner, order.checkout, order.terms
        await self.strays.end_them(checkout)
        async with scanner.lock(checkout):
            # No call that may write gets past its checkpoint while the lock is held.
            scanned = await scanner.scan(checkout, may_overfill=True)
            if not terms.force:
                self._refuse_in_mid_call(order)
            what = order.back_to or await self._whose(order)
            undone = await self._revert(order, what, dry_run=True, plan=terms.plan)
            if terms.dry_run:
                return undone
            with self.store.transaction(durable=True):
                before = scanner.name(checkout, scanned, "undo", order.who)
                self._note_under_way(before.id, checkout)
            if not undone.changes_nothing:
                undone = await self._carry_out(order, what, undone.plan, before.id)
            undone = replace(undone, checkpoint=before.id)
            self._report(order, undone, before.id)
            return undone

    async def _whose(self, order: _Order) -> Whose | None:
        assert order.who is not None
        whose = await self.review.whose(self.conversations.get(order.who.id), order.turn)
        return whose and replace(whose, unattributed=order.unattributed)

    async def _revert(
        self, order: _Order, what: Whose | BackTo | None, *, dry_run: bool, plan: str
    ) -> Undone:
        if what is None:
            return Undone(checkout=order.checkout)
        place = self.scanner.place(order.checkout)
        undone = await self.scanner.order(orders.undo, place, what, dry_run, plan)
        first_turn = self.review.first_turn(order.who, order.turn) if order.who else 1
        return replace(undone, first_turn=first_turn)

    async def _carry_out(
        self, order: _Order, what: Whose | BackTo | None, plan: str, checkpoint: str
    ) -> Undone:
        try:
            undone = await self._revert(order, what, dry_run=False, plan=plan)
        except Refusal as refusal:
            await self._scan_afterwards(order.checkout)
            self._tell_agents_of_interruption(checkpoint, order.checkout)
            raise Refusal(f"the undo broke off: {refusal}. {_way_on(checkpoint)}") from None
        await self._scan_afterwards(order.checkout)
        return undone

    async def _scan_afterwards(self, checkout: str) -> None:
        """It records the undo's work, and removes a file that was left half written."""
        with contextlib.suppress(Refusal):  # the next scan will do that as well
            await self.scanner.scan(checkout, may_overfill=True)

    def _refuse_in_mid_call(self, order: _Order) -> None:
        at_work = {span.conversation for span in self.scanner.spans.still_open(order.checkout)}
        if order.who:
            at_work &= {order.who.id}
        for conversation in filter(self.is_in_a_call, at_work):
            raise Refusal(
                f"{self.conversations.get(conversation).name} is in the middle of a call. Wait "
                "for its end. If you have interrupted it at its terminal, send it a prompt first.",
                code="BUSY",
            )

    # Telling

    def _report(self, order: _Order, undone: Undone, checkpoint: str) -> None:
        event = CheckpointUndone(
            by=order.terms.by,
            checkout=order.checkout,
            turn=order.turn,
            to=order.to,
            restored=len(undone.restored),
            conflicts=len(undone.conflicts),
        )
        own = order.who.id if order.who else None
        with self.store.transaction(durable=True):
            self._note_under_way(checkpoint, None)
            self.events.emit("checkpoints", event, checkpoint, conversation=own)
            order.terms.when_done(undone)
            if not undone.restored:
                return
            # One that has ended is told if it is resumed.
            for conversation in filter(None, self._agents_in(order.checkout) | {own}):
                words = _words_for_agent(order, undone, is_its_own=conversation == own)
                self.inbox.put(conversation, words, origin="undo", sender=order.terms.by)

    def _agents_in(self, checkout: str) -> set[str]:
        return {
            who.id for who in self.conversations.live() if (who.project, who.host) == (checkout, "")
        }

    def _note_under_way(self, checkpoint: str, checkout: str | None) -> None:
        known = {**(self.store.get(UNDER_WAY) or {}), checkpoint: checkout}
        self.store.put(UNDER_WAY, {key: value for key, value in known.items() if value} or None)

    async def report_interrupted(self) -> None:
        """At the start: tell of the undos whose end the last process did not see."""
        for checkpoint, checkout in (self.store.get(UNDER_WAY) or {}).items():
            async with self.scanner.lock(checkout):
                await self._scan_afterwards(checkout)
            notice = Notice(
                title=f"An undo in {os.path.basename(checkout)} was interrupted",
                text=f"It may not have got to its end. Nothing is lost. {_way_on(checkpoint)}",
                priority="important",
            )
            with self.store.transaction():
                self.notices.post("checkpoints", notice)
                self._tell_agents_of_interruption(checkpoint, checkout)

    def _tell_agents_of_interruption(self, checkpoint: str, checkout: str) -> None:
        words = "An undo was interrupted, so files may have changed. Read one before you edit it."
        with self.store.transaction():
            self._note_under_way(checkpoint, None)
            for conversation in self._agents_in(checkout):
                self.inbox.put(conversation, words, origin="undo", sender="")


def _way_on(checkpoint: str) -> str:
    return f"Run it again to finish it, or go back with `nightdesk undo --to {checkpoint}`."


def _in_checkout(checkout: str, cwd: str, path: str) -> str:
    """A link is meant itself, and not what it points to."""
    if not path or "\0" in path + cwd:
        raise Invalid("a path must not be empty, or hold a null character")
    start = os.path.realpath(cwd) if cwd else checkout
    full = plain_path(start if within(start, checkout) else checkout, path)
    if not within(full, checkout):
        folder, name = os.path.split(plain_path(start, path))
        full = os.path.join(os.path.realpath(folder), name)
    if not within(full, checkout):
        raise Invalid(f"{path} lies outside {checkout}, which that checkpoint is of")
    return full[len(checkout) + 1 :]


def _words_for_agent(order: _Order, undone: Undone, *, is_its_own: bool) -> str:
    if not is_its_own:
        opening = "Files in this checkout were put back to an earlier state."
    elif order.turn:
        opening = f"The changes of your turn {order.turn} were taken back."
    else:
        opening = "Your changes were taken back."
    told = undone.restored[:MOST_FILES_TOLD]
    lines = [opening, *(f"{visible(repr(file.path))} {_FOR_AGENT[file.change]}" for file in told)]
    if rest := len(undone.restored) - len(told):
        lines.append(f"and {count(rest, 'more file')}")
    lines.append("Read a file again before you edit it, and do not redo this work unless asked to.")
    return "\n".join(lines)
