"""Stores what the owner asks for with a button or a command, and carries it out.

A press is handled inside a transaction, and a diff or an undo has to be awaited. So the press only
stores an errand. A chore carries that out, and removes it in the transaction that posts the answer.
An errand thus survives a restart, and is answered once.
"""

import asyncio
import sqlite3
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, get_args

from daemon.base.clock import Bell, Clock
from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.base.text import fingerprint
from daemon.checkpoints.messages import wording
from daemon.checkpoints.messages.errand import SOURCE, Action, Errand, Scope
from daemon.checkpoints.model import Undone
from daemon.checkpoints.review import Review
from daemon.checkpoints.undo import Terms, Undo
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.diffs import Diffs
from daemon.notices.model import NO_CHAT, Notice, Press
from daemon.store.database import Store

WAITING = "errands"  # the key of a fact: by id, those that have not been answered
DOUBLE_TAP = 2.0  # a tap that would get the same answer again this soon gets none

log = logger(SOURCE)


@dataclass(kw_only=True)
class Errands:
    store: Store
    notices: Notices
    diffs: Diffs
    conversations: Conversations
    review: Review
    undo: Undo
    clock: Clock
    _news: Bell = field(init=False)
    _last_answer: tuple[str, float] = ("", 0.0)  # its fingerprint, and when it was posted

    def __post_init__(self) -> None:
        self._news = Bell(self.clock)

    # Taking them

    def add_to_chat(self, chat: Chat) -> None:
        for action in get_args(Action):
            chat.add_action(SOURCE, action, partial(self._pressed, action))

    def _pressed(self, action: Action, press: Press) -> str:
        errand = Errand(
            action=action,
            button_id=press.id,
            by=press.by,
            address=press.address,
            notice_key=press.notice_key,
        )
        if action == "confirm" and not self._is_on_offer(errand):
            return "That has been answered already."
        self.add(errand)
        return "Undoing. The message will show the result." if action == "confirm" else "Looking…"

    def _is_on_offer(self, errand: Errand) -> bool:
        """A phone that lags may still show a button which its notice no longer has."""
        notice = self._notice_of(errand)
        rows = notice.buttons if notice else ()
        return any(button.action == errand.action for row in rows for button in row)

    def _notice_of(self, errand: Errand) -> Notice | None:
        return self.notices.get(self.notices.find(errand.notice_key) or 0)

    def add(self, errand: Errand) -> None:
        with self.store.transaction(durable=True):
            self.store.put(WAITING, {_id_of(errand): asdict(errand)} | self._waiting())
            self.store.after_commit(self._news.ring)

    def _waiting(self) -> dict[str, dict[str, Any]]:
        return self.store.get(WAITING) or {}

    # Carrying them out

    async def keep_running(self) -> None:
        """Each has a task of its own, so that a large checkout keeps no other waiting."""
        running: dict[str, asyncio.Task[None]] = {}
        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    running = {key: task for key, task in running.items() if not task.done()}
                    for key, values in self._waiting().items():
                        if key not in running:
                            running[key] = group.create_task(self._run(Errand(**values)))
                            running[key].add_done_callback(lambda _: self._news.ring())
                    await self._news.wait()
        except* sqlite3.OperationalError as failures:
            raise failures.exceptions[0] from None

    async def _run(self, errand: Errand) -> None:
        try:
            await self._carry_out(errand, self.conversations.get(errand.scope.conversation))
        except Refusal as refusal:
            self._answer(errand, Notice(title="", text=str(refusal)))
        except sqlite3.OperationalError:
            raise  # it stays stored, and the chore is started again
        except Exception:
            log.exception("a button or a command failed", action=errand.action)
            self._answer(errand, Notice(title="", text="That failed; see the daemon's log."))

    async def _carry_out(self, errand: Errand, who: Conversation) -> None:
        scope = errand.scope
        if errand.action in ("changes", "diff"):
            with_diff = errand.action == "diff"
            changes = await self.review.changes(who, scope.turn, with_diff=with_diff)
            if with_diff:
                notice = self.diffs.shown_in(wording.diff(who, scope, changes), changes.diff)
            else:
                notice = wording.changes_listed(who, scope, changes)
            self._answer(errand, notice)
            return
        try:
            if errand.action == "confirm":
                await self._confirm(errand, who)
            else:
                undone = await self._undo(who, scope, Terms(by=errand.by, dry_run=True))
                self._answer(errand, wording.plan(who, scope, undone))
        except Refusal as refusal:
            if refusal.code != "BUSY":
                raise
            self._answer(errand, wording.busy(who, scope))

    async def _confirm(self, errand: Errand, who: Conversation) -> None:
        scope = errand.scope

        def show_result(undone: Undone) -> None:
            self._replace_plan(errand, wording.result(who, scope, undone))

        try:
            await self._undo(
                who, scope, Terms(by=errand.by, plan=scope.plan, when_done=show_result)
            )
        except Refusal as refusal:
            if refusal.code != "OUTDATED":
                raise
            # The new plan gets a new message, where no tap that was meant for the old one lands.
            again = replace(scope, plan="").button("", "undo")
            with self.store.transaction():
                if self._replace_plan(errand, wording.outdated(who, scope)):
                    self.add(replace(errand, action="undo", button_id=again.id))

    async def _undo(self, who: Conversation, scope: Scope, terms: Terms) -> Undone:
        if scope.redo:
            return await self.undo.redo(scope.redo, terms)
        return await self.undo.conversation(
            who, terms, turn=scope.turn, unattributed=scope.unattributed
        )

    # Answering

    def _answer(self, errand: Errand, notice: Notice) -> None:
        """In a new message."""
        mark, now = fingerprint(_id_of(errand), notice), self.clock()
        last_mark, last_time = self._last_answer
        is_double_tap = errand.notice_key and mark == last_mark and now - last_time < DOUBLE_TAP
        with self.store.transaction():
            if self._strike_off(errand) and not is_double_tap:
                self.notices.post(SOURCE, _addressed(notice, errand))
        self._last_answer = (mark, now)

    def _replace_plan(self, errand: Errand, notice: Notice) -> bool:
        """In place of the message that showed the plan. False if it has been answered already."""
        self._last_answer = ("", 0.0)
        with self.store.transaction():
            if was_waiting := self._strike_off(errand):
                self.notices.post(
                    SOURCE, replace(_addressed(notice, errand), key=errand.notice_key)
                )
        return was_waiting

    def _strike_off(self, errand: Errand) -> bool:
        waiting = self._waiting()
        was_waiting = waiting.pop(_id_of(errand), None) is not None
        self.store.put(WAITING, waiting or None)
        return was_waiting


def _id_of(errand: Errand) -> str:
    """The same for two presses of one button. A plan is carried out once, wherever it is shown."""
    place = "" if errand.action == "confirm" else errand.address
    return fingerprint(errand.action, errand.button_id, errand.notice_key, place)


def _addressed(notice: Notice, errand: Errand) -> Notice:
    """A reply reaches only a chat, so whoever pressed over HTTP gets a notice that is listed."""
    return replace(
        notice,
        priority="routine" if errand.address == NO_CHAT else "reply",
        address=errand.address,
        conversation=errand.scope.conversation,
    )
