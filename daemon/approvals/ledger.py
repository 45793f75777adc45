"""Stores approvals and moves them. Each leaves `pending` exactly once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from daemon.approvals.card import card, outcome
from daemon.approvals.model import (
    Answer,
    Approval,
    Delivery,
    Hold,
    Settlement,
    Status,
    Subject,
    card_key,
    dump_answers,
)
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Invalid, NotFound, Refusal
from daemon.base.masking import excerpt
from daemon.base.text import new_id
from daemon.config.model import Live
from daemon.events.kinds import (
    ApprovalCancelled,
    ApprovalClosed,
    ApprovalDecided,
    ApprovalEvent,
    ApprovalExpired,
    ApprovalLost,
    ApprovalOvertaken,
    ApprovalRequested,
    ApprovalSettled,
    ApprovalTaken,
)
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.timing import quiet_until
from daemon.store.database import Store

_EVENT_OF_STATUS: dict[Status, type[ApprovalSettled]] = {
    "allowed": ApprovalDecided,
    "denied": ApprovalDecided,
    "expired": ApprovalExpired,
    "cancelled": ApprovalCancelled,
}
_EVENT_OF_DELIVERY: dict[Delivery, type[ApprovalEvent]] = {
    "taken": ApprovalTaken,
    "lost": ApprovalLost,
    "overtaken": ApprovalOvertaken,
    "none": ApprovalClosed,
}


class Approvals:
    """All that waits for the owner, or once did.

    Each move of an approval's status or delivery is one transaction with its event and the new
    text of its card. Whoever waits on the approval is woken after the commit.
    """

    def __init__(
        self,
        *,
        store: Store,
        events: Events,
        notices: Notices,
        owner_is_away: Callable[[], bool],
        live: Live,
        clock: Clock,
    ) -> None:
        self._store = store
        self._events = events
        self._notices = notices
        self._owner_is_away = owner_is_away
        self._live = live
        self._clock = clock
        self._bells: dict[str, Bell] = {}  # of the pending approvals that somebody waits on
        self._deadlines_changed = Bell(clock)

    # Finding them

    def get(self, approval_id: str) -> Approval:
        found = self._where("id = ?", approval_id.strip().lower())
        if not found:
            raise NotFound(f"there is no approval {excerpt(approval_id, 40)!r}")
        return found[0]

    def by_key(self, asker: str, key: str) -> Approval | None:
        return next(iter(self._where("asker = ? AND key = ?", asker, key)), None)

    def pending(self) -> list[Approval]:
        """Oldest first."""
        return sorted(self._where("status = 'pending'"), key=lambda approval: approval.created)

    def count_pending(self) -> int:
        return int(self._store.value("SELECT count(*) FROM approvals WHERE status = 'pending'"))

    async def latest(self, status: str | None, limit: int) -> list[Approval]:
        """Newest first, with this status or with any."""
        rows = await self._store.read(
            "SELECT * FROM approvals WHERE status = coalesce(?, status) "
            "ORDER BY rowid DESC LIMIT ?",
            (status, limit),
        )
        return [Approval.from_row(row) for row in rows]

    def held_by(self, hold: Hold) -> list[Approval]:
        """Pending only because of this state of the desk."""
        return self._where("status = 'pending' AND json_extract(subject, '$.hold') = ?", hold)

    def awaited(self) -> list[Approval]:
        return self._where("delivery = 'awaited'")

    def denied_in_turn(self, conversation: str, turn: int) -> list[Approval]:
        """What a person has denied in this turn, and did not run all the same."""
        return self._where(
            "status = 'denied' AND conversation = ? AND turn = ? AND delivery != 'overtaken' "
            "AND \"by\" != 'policy'",
            conversation,
            turn,
        )

    def _where(self, test: str, *values: object) -> list[Approval]:
        rows = self._store.all(f"SELECT * FROM approvals WHERE {test}", values)
        return [Approval.from_row(row) for row in rows]

    # Asking, and the moves of the status

    def open(
        self,
        subject: Subject,
        *,
        timeout: float | None = None,
        conversation: str | None = None,
        turn: int = 0,
        fingerprint: str = "",
        asker: str = "",
        key: str | None = None,
        hooked: bool = False,
        at_once: bool = False,
        settled: Settlement | None = None,
    ) -> Approval:
        """Ask a person. With `settled`, only record what needed none.

        `hooked` says that a hook waits for the answer. `at_once` skips the grace period, in which
        the terminal may answer before the card is sent.
        """
        now = self._clock()
        settings = self._live.core.approvals
        approval = Approval(
            id=self._unused_id(),
            status=settled.status if settled else "pending",
            delivery="awaited" if hooked else "none",
            by=settled.by if settled else None,
            reason=settled.reason if settled else None,
            conversation=conversation,
            turn=turn,
            fingerprint=fingerprint,
            asker=asker,
            key=key,
            created=now,
            expires=now + (settings.timeout if timeout is None else timeout),
            decided=now if settled else None,
            answers=tuple(Answer() for _ in subject.questions),
            subject=subject,
        )
        with self._store.transaction():
            self._store.insert("approvals", **approval.to_row())
            if settled:
                decided = ApprovalDecided(**_about(subject), by=settled.by, reason=settled.reason)
                self._emit(approval, decided, after=settled.status)
                return approval
            requested = ApprovalRequested(**_about(subject), why=subject.why)
            self._emit(approval, requested, after="pending")
            if _has_card(approval):
                grace = 0 if at_once or self._owner_is_away() else settings.grace
                self._notices.post("approvals", card(approval), delay=grace)
            self._store.after_commit(self._deadlines_changed.ring)
        return approval

    def _unused_id(self) -> str:
        while True:
            approval_id = new_id()
            if not self._store.one("SELECT 1 FROM approvals WHERE id = ?", (approval_id,)):
                return approval_id

    def decide(self, approval_id: str, *, allow: bool, by: str, reason: str = "") -> Approval:
        """A person's answer. It is on disk before anyone hears of it."""
        approval = self._still_pending(approval_id)
        if allow and approval.open_question is not None:
            raise Invalid(f"{approval.id} is a question: it takes an answer, not an allow")
        status: Status = "allowed" if allow else "denied"
        with self._store.transaction(durable=True):
            return self._settle(approval, status, by, excerpt(reason, 4000) or None)

    def answer(self, approval_id: str, question: int, answer: Answer, by: str) -> Approval:
        """Store the answer to one question. The last complete one settles the approval."""
        approval = self._still_pending(approval_id)
        answers = (*approval.answers[:question], answer, *approval.answers[question + 1 :])
        approval = replace(approval, answers=answers)
        with self._store.transaction(durable=True):
            self._store.update("approvals", approval.id, answers=dump_answers(answers))
            if approval.open_question is None:
                return self._settle(approval, "allowed", by, None)
            self._notices.post("approvals", card(approval))
        return approval

    def _still_pending(self, approval_id: str) -> Approval:
        approval = self.get(approval_id)
        if approval.status == "pending" and approval.expires <= self._clock():
            approval = self._expire(approval)
        if approval.status != "pending":
            raise Refusal(f"Already settled. {outcome(approval)}", code="ALREADY_SETTLED")
        return approval

    def cancel(self, approval_id: str, by: str, reason: str, delivery: Delivery = "none") -> None:
        """Close an approval that nobody needs to answer any more, if it is still pending."""
        if (approval := self.get(approval_id)).status == "pending":
            self._settle(replace(approval, delivery=delivery), "cancelled", by, reason)

    def end_pause(self) -> None:
        """Allow the scripts' calls that the policy had allowed and only the pause kept waiting."""
        for approval in self.held_by("pause"):
            self._settle(approval, "allowed", "policy", "the pause has ended")

    def _expire(self, approval: Approval) -> Approval:
        return self._settle(approval, "expired", "timeout", "nobody answered in time")

    def _settle(self, approval: Approval, status: Status, by: str, reason: str | None) -> Approval:
        now = self._clock()
        approval = replace(approval, status=status, by=by, reason=reason, decided=now)
        waited = round(now - approval.created, 3)
        kind = _EVENT_OF_STATUS[status]
        event = kind(**_about(approval.subject), by=by, reason=reason, waited=waited)
        with self._store.transaction():
            self._save(approval)
            self._emit(approval, event, before="pending", after=status)
        return approval

    # The moves of the delivery

    def taken(self, approval: Approval) -> None:
        """Its hook is handing the answer to the agent."""
        self._delivered(approval, "taken")

    def abandon(self, approval_id: str, by: str, reason: str) -> None:
        """Its hook will not take an answer."""
        approval = self.get(approval_id)
        if approval.status == "pending":
            self.cancel(approval_id, by, reason)
        elif approval.delivery == "awaited":
            self._delivered(approval, "lost")
        elif approval.delivery == "gave-way":
            self._delivered(replace(approval, reason=reason), "none")

    def withdraw(self, conversation: str, actor: str | None, by: str, reason: str) -> None:
        """Abandon what one actor of a conversation waits for, or with None what any does."""
        for delivery in ("awaited", "gave-way"):
            # The delivery is spelled out, since SQLite then uses its index of the open ones.
            test = f"delivery = '{delivery}' AND conversation = ?"
            for approval in self._where(test, conversation):
                if actor is None or actor == approval.subject.actor:
                    self.abandon(approval.id, by, reason)

    def call_ran(self, approval_id: str) -> None:
        """The call's result has come. Unless its hook took an Allow, the terminal said yes."""
        approval = self.get(approval_id)
        if approval.status in ("denied", "expired") or approval.delivery == "lost":
            self._delivered(approval, "overtaken")
        else:
            self.abandon(approval_id, "terminal", "answered elsewhere, at the terminal")

    def call_refused(self, approval_id: str) -> None:
        """The agent has refused the call itself, so an Allow, given or to come, runs nothing."""
        if (approval := self.get(approval_id)).status == "allowed":
            self._delivered(approval, "lost")
        else:
            self.abandon(approval_id, "agent", "the agent has refused the call itself")

    def _delivered(self, approval: Approval, delivery: Delivery) -> None:
        if approval.delivery == delivery:
            return
        with self._store.transaction():
            self._save(replace(approval, delivery=delivery))
            self._emit(approval, _EVENT_OF_DELIVERY[delivery](**_about(approval.subject)))

    def _save(self, approval: Approval) -> None:
        """Store an approval that is no longer pending, and close its card."""
        self._store.update(
            "approvals",
            approval.id,
            status=approval.status,
            delivery=approval.delivery,
            by=approval.by,
            reason=approval.reason,
            decided=approval.decided,
        )
        if _has_card(approval):
            self._notices.post("approvals", card(approval), closed=True)
        self._store.after_commit(lambda: self._wake(approval.id))

    def _emit(
        self,
        approval: Approval,
        event: ApprovalEvent,
        *,
        before: Status | None = None,
        after: Status | None = None,
    ) -> None:
        self._events.emit(
            "approvals", event, approval.id, before, after, conversation=approval.conversation
        )

    # Waiting

    def bell(self, approval_id: str) -> Bell:
        """Rings when this pending approval is settled."""
        return self._bells.setdefault(approval_id, Bell(self._clock))

    def _wake(self, approval_id: str) -> None:
        if bell := self._bells.pop(approval_id, None):
            bell.ring()
        else:
            self._deadlines_changed.ring()

    def wake_all(self) -> None:
        """Have every waiter look again: whether a hook may go on holding depends on `away`."""
        for bell in self._bells.values():
            bell.ring()

    async def settled(self, approval_id: str, patience: float | None = None) -> Approval:
        """The approval as soon as it is not pending, or as it stands after `patience` seconds."""
        until = None if patience is None else self._clock() + patience
        while (approval := self.get(approval_id)).status == "pending":
            if until is not None and self._clock() >= until:
                break
            await self.bell(approval.id).wait(until)
        return approval

    async def keep_time(self) -> None:
        """Expire approvals, and ring again for those that sat through the quiet hours."""
        while True:
            now = self._clock()
            for approval in self._where("status = 'pending' AND expires <= ?", now):
                self._expire(approval)
            next_expiry = self._store.value(
                "SELECT min(expires) FROM approvals WHERE status = 'pending'"
            )
            quiet_ends = self._ring_after_quiet_hours(now, any_pending=next_expiry is not None)
            deadlines = filter(None, (next_expiry, quiet_ends))
            await self._deadlines_changed.wait(min(deadlines, default=None))

    def _ring_after_quiet_hours(self, now: float, *, any_pending: bool) -> float | None:
        """Returns when the quiet hours end, if cards are sitting through them."""
        core = self._live.core
        ends = quiet_until(now, core.notices.quiet_hours, core.zone) if any_pending else None
        was_hushed = self._store.get("hushed")
        if ends and not was_hushed:
            self._store.put("hushed", True)
        elif was_hushed and not ends:
            with self._store.transaction():
                self._store.put("hushed", None)
                for approval in self.pending():
                    self._notices.send_again(card_key(approval.id))
        return ends


def _has_card(approval: Approval) -> bool:
    """That a call waits for the end of their own pause is no news to the owner."""
    return approval.subject.hold != "pause"


def _about(subject: Subject) -> dict[str, Any]:
    """The fields that every `ApprovalEvent` has."""
    return {
        "kind": subject.kind,
        "summary": excerpt(subject.body, 300),
        "label": subject.label,
        "project": subject.project,
        "run": subject.run,
        "rules": subject.rules,
        "call": subject.call,
    }
