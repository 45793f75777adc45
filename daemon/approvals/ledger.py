"""Stores approvals and moves them. Each leaves `pending` exactly once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from daemon.approvals.card import card, card_key, outcome
from daemon.approvals.model import Answer, Approval, Delivery, Hold, Status, Subject, dump_answers
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Invalid, NotFound, Refusal
from daemon.base.masking import excerpt
from daemon.base.text import new_id
from daemon.config.model import Live
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.timing import quiet_until
from daemon.store.database import Store


class Approvals:
    def __init__(
        self,
        store: Store,
        events: Events,
        notices: Notices,
        owner_is_away: Callable[[], bool],
        live: Live,
        clock: Clock,
    ) -> None:
        self._store, self._events, self._notices = store, events, notices
        self._owner_is_away, self._live, self._clock = owner_is_away, live, clock
        self._bells: dict[str, Bell] = {}
        self._opened = Bell(clock)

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

    def awaited(self) -> list[Approval]:
        return self._where("delivery = 'awaited'")

    def denied_in_turn(self, conversation: str, turn: int) -> list[Approval]:
        where = "status = 'denied' AND conversation = ? AND turn = ? AND delivery != 'overtaken'"
        return self._where(f"{where} AND \"by\" != 'policy'", conversation, turn)

    def _where(self, test: str, *values: object) -> list[Approval]:
        rows = self._store.all(f"SELECT * FROM approvals WHERE {test}", values)
        return [Approval.from_row(row) for row in rows]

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
        settled: tuple[Status, str, str] | None = None,
    ) -> Approval:
        """Ask a person. With `settled` (status, by, reason), only record what needed none."""
        now, settings = self._clock(), self._live.core.approvals
        status, by, reason = settled or ("pending", None, None)
        approval_id = new_id()
        while self._store.one("SELECT 1 FROM approvals WHERE id = ?", (approval_id,)):
            approval_id = new_id()
        approval = Approval(
            id=approval_id,
            status=status,
            delivery="awaited" if hooked else "none",
            by=by,
            reason=reason,
            conversation=conversation,
            turn=turn,
            fingerprint=fingerprint,
            asker=asker,
            key=key,
            created=now,
            expires=now + (settings.timeout if timeout is None else timeout),
            decided=now if settled else None,
            answers=(Answer(),) * len(subject.questions),
            subject=subject,
        )
        columns = vars(approval) | {"answers": dump_answers(approval.answers)}
        with self._store.transaction():
            self._store.insert("approvals", **columns | {"subject": subject.dump()})
            self._emit(
                approval,
                "approval.decided" if settled else "approval.requested",
                None,
                status,
                **({"by": by, "reason": reason} if settled else {"why": subject.why}),
            )
            if not settled:
                if subject.hold != "pause":  # the owner paused; that is no news to them
                    grace = 0 if at_once or self._owner_is_away() else settings.grace
                    self._notices.post("approvals", card(approval), delay=grace)
                self._store.after_commit(self._opened.ring)
        return approval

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

    def held_by(self, hold: Hold) -> list[Approval]:
        """Pending only because of this state of the desk."""
        return self._where("status = 'pending' AND json_extract(subject, '$.hold') = ?", hold)

    def end_pause(self) -> None:
        """Allow the scripts' calls that the policy had allowed and only the pause kept waiting."""
        for approval in self.held_by("pause"):
            self._settle(approval, "allowed", "policy", "the pause has ended")

    def taken(self, approval: Approval) -> None:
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
            for approval in self._where(
                f"delivery = '{delivery}' AND conversation = ?", conversation
            ):
                if actor in (None, approval.subject.actor):
                    self.abandon(approval.id, by, reason)

    def call_ran(self, approval_id: str) -> None:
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

    def _expire(self, approval: Approval) -> Approval:
        return self._settle(approval, "expired", "timeout", "nobody answered in time")

    def _settle(self, approval: Approval, status: Status, by: str, reason: str | None) -> Approval:
        now = self._clock()
        approval = replace(approval, status=status, by=by, reason=reason, decided=now)
        event = "approval.decided" if status in ("allowed", "denied") else f"approval.{status}"
        with self._store.transaction():
            self._save(approval)
            waited = round(now - approval.created, 3)
            self._emit(approval, event, "pending", status, by=by, reason=reason, waited=waited)
        return approval

    def _delivered(self, approval: Approval, delivery: Delivery) -> None:
        if approval.delivery != delivery:
            with self._store.transaction():
                self._save(replace(approval, delivery=delivery))
                event = "approval.closed" if delivery == "none" else f"approval.{delivery}"
                self._emit(approval, event, None, None)

    def _save(self, approval: Approval) -> None:
        changing = ("status", "delivery", "by", "reason", "decided")
        self._store.update("approvals", approval.id, **{k: getattr(approval, k) for k in changing})
        if approval.subject.hold != "pause":
            self._notices.post("approvals", card(approval), closed=True)
        self._store.after_commit(lambda: self._bells.pop(approval.id, self._opened).ring())

    def _emit(
        self, approval: Approval, event: str, before: str | None, after: str | None, **detail: Any
    ) -> None:
        subject = approval.subject
        self._events.emit(
            "approvals", event, approval.id, before, after, conversation=approval.conversation,
            kind=subject.kind, summary=excerpt(subject.body, 300), label=subject.label,
            project=subject.project, run=subject.run, rules=subject.rules, call=subject.call,
            **detail,
        )  # fmt: skip

    def bell(self, approval_id: str) -> Bell:
        """Rings when this pending approval is settled."""
        return self._bells.setdefault(approval_id, Bell(self._clock))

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
            soonest = self._store.value(
                "SELECT min(expires) FROM approvals WHERE status = 'pending'"
            )
            morning = self._ring_after_quiet_hours(now, waiting=soonest is not None)
            await self._opened.wait(soonest and min(soonest, morning or soonest))

    def _ring_after_quiet_hours(self, now: float, *, waiting: bool) -> float | None:
        core = self._live.core
        ends = quiet_until(now, core.notices.quiet_hours, core.zone) if waiting else None
        if bool(ends) != bool(self._store.get("hushed")):
            with self._store.transaction():
                self._store.put("hushed", bool(ends) or None)
                for approval in () if ends else self.pending():
                    self._notices.send_again(card_key(approval.id))
        return ends
