"""Stores approvals and moves them. Each leaves `pending` exactly once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from daemon.approvals.card import card, outcome
from daemon.approvals.finding import StoredApprovals
from daemon.approvals.late_words import late_word
from daemon.approvals.model import (
    OFFERED_FOR,
    OUTDATED,
    PUT_OFF_FOR,
    Answer,
    Approval,
    Delivery,
    Result,
    Settlement,
    Status,
    Subject,
    card_key,
    dump_answers,
)
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Invalid, NotFound, Refusal
from daemon.base.masking import excerpt, mask
from daemon.base.text import new_id
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.events.kinds import (
    ApprovalCancelled,
    ApprovalClosed,
    ApprovalDecided,
    ApprovalEvent,
    ApprovalExpired,
    ApprovalLost,
    ApprovalOvertaken,
    ApprovalPutOff,
    ApprovalRequested,
    ApprovalResult,
    ApprovalSettled,
    ApprovalTaken,
)
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.notices.timing import quiet_until
from daemon.store.database import Store

LONGEST_OUTPUT = 8000  # of a call that was carried out; its end is kept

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


class Approvals(StoredApprovals):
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
        inbox: Inbox,
        owner_is_away: Callable[[], bool],
        live: Live,
        clock: Clock,
    ) -> None:
        super().__init__(store, clock)
        self._events = events
        self._notices = notices
        self._inbox = inbox
        self._owner_is_away = owner_is_away
        self._live = live
        self._bells: dict[str, Bell] = {}  # of the pending approvals that somebody waits on
        self._deadlines_changed = Bell(clock)
        self.is_outdated: Callable[[Approval], bool] = lambda approval: False
        self._cut_off = [approval.id for approval in self._with_result("begun")]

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
        put_off: bool = False,
        place: float | None = None,
        settled: Settlement | None = None,
    ) -> Approval:
        """Ask a person. With `settled`, only record what needed none.

        `hooked` says that a hook waits for the answer. `at_once` skips the grace period, in which
        the terminal may answer before the card is sent. `place` is that of an approval which this
        one replaces.
        """
        now = self._clock()
        settings = self._live.core.approvals
        if timeout is None:
            timeout = PUT_OFF_FOR if put_off else settings.timeout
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
            expires=now + timeout,
            decided=now if settled else None,
            answers=tuple(Answer() for _ in subject.questions),
            subject=subject,
            put_off=put_off,
            place=now if place is None else place,
            result=_first_result(subject, settled.status) if settled else None,
        )
        with self._store.transaction():
            self._store.insert("approvals", **approval.to_row())
            if settled:
                decided = ApprovalDecided(**_about(approval), by=settled.by, reason=settled.reason)
                self._emit(approval, decided, after=settled.status)
                return approval
            requested = ApprovalRequested(**_about(approval), why=subject.why)
            self._emit(approval, requested, after="pending")
            if _has_card(approval):
                grace = 0 if at_once or put_off or self._owner_is_away() else settings.grace
                self._notices.post("approvals", self._card(approval), delay=grace)
            self._store.after_commit(self._deadlines_changed.ring)
        return approval

    def _unused_id(self) -> str:
        while True:
            approval_id = new_id()
            if not self._store.one("SELECT 1 FROM approvals WHERE id = ?", (approval_id,)):
                return approval_id

    def put_off(self, approval_id: str, by: str) -> Approval:
        """Leave it pending, with no sound and no hook that waits. This approves nothing."""
        with self._store.transaction(durable=True):
            return self._put_off(self._still_pending(approval_id), by)

    def _put_off(self, approval: Approval, by: str) -> Approval:
        if approval.put_off:
            return approval
        now = self._clock()
        expires = approval.expires
        if not approval.subject.own_deadline:
            expires = max(expires, now + PUT_OFF_FOR)
        approval = replace(approval, put_off=True, delivery="none", expires=expires)
        waited = round(now - approval.created, 3)
        with self._store.transaction():
            self._save(approval)
            self._emit(approval, ApprovalPutOff(**_about(approval), by=by, waited=waited))
        return approval

    def decide(
        self, approval_id: str, *, allow: bool, by: str, reason: str = "", choice: str = ""
    ) -> Approval:
        """A person's answer. It is on disk before anyone hears of it."""
        approval = self._still_pending(approval_id)
        if allow and approval.open_question is not None:
            raise Invalid(f"{approval.id} is a question: it takes an answer, not an allow")
        if allow and self.is_outdated(approval):
            self.cancel(approval.id, "asker", OUTDATED)
            return self.get(approval.id)
        if allow:
            approval = replace(approval, choice=_chosen(approval, choice))
        if approval.choice == "project":  # that counts whether or not its run still works
            approval = replace(approval, delivery="none")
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
            self._notices.post("approvals", self._card(approval))
        return approval

    def _still_pending(self, approval_id: str) -> Approval:
        approval = self.get(approval_id)
        if approval.status == "pending" and approval.expires <= self._clock():
            approval = self._run_out(approval)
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

    def _run_out(self, approval: Approval) -> Approval:
        """Its time is up. One that was to be put off is not lost because its hook cannot wait."""
        if self.put_off_at(approval) is not None:
            return self._put_off(approval, "timeout")
        return self._settle(approval, "expired", "timeout", "nobody answered in time")

    def _settle(self, approval: Approval, status: Status, by: str, reason: str | None) -> Approval:
        now = self._clock()
        result = _first_result(approval.subject, status)
        approval = replace(
            approval, status=status, by=by, reason=reason, decided=now, result=result, output=""
        )
        waited = round(now - approval.created, 3)
        kind = _EVENT_OF_STATUS[status]
        event = kind(**_about(approval), by=by, reason=reason, waited=waited)
        with self._store.transaction():
            if approval.is_left_to_agent and approval.delivery == "none":
                approval = self._tell_agent(approval)
            self._save(approval)
            self._emit(approval, event, before="pending", after=status)
        return approval

    def _tell_agent(self, approval: Approval) -> Approval:
        """No hook waits for what was put off, so its answer goes to the agent's inbox."""
        word = late_word(approval)
        if not (word and approval.conversation):
            return approval
        try:
            self._inbox.put_from_owner(approval.conversation, word, approval.by or "")
        except NotFound:  # the conversation is older than the retention
            return replace(approval, delivery="lost")
        if approval.status != "allowed" or approval.answers:
            return approval
        self._store.after_commit(self._deadlines_changed.ring)
        return replace(approval, delivery="offered", expires=self._clock() + OFFERED_FOR)

    # What comes of a pinned call, which a plug-in carries out

    def begin(self, approval_id: str) -> bool:
        """True exactly once for an approval that is due. Only then may its call be carried out."""
        if (approval := self.get(approval_id)).result != "due":
            return False
        self._set_result(approval, "begun", "")
        return True

    def remark(self, approval_id: str, text: str) -> None:
        """Add a line to the card of one that is pending or due, until it moves on."""
        approval = self.get(approval_id)
        if approval.status == "pending" or approval.result == "due":
            with self._store.transaction():
                self._save(replace(approval, output=excerpt(text, 300)))

    def finish(
        self, approval_id: str, result: Literal["succeeded", "failed", "unknown"], output: str = ""
    ) -> Approval:
        """Record how it ended, or that it failed without being begun. The first word stands."""
        if (approval := self.get(approval_id)).result not in ("due", "begun"):
            return approval
        # More is masked than is kept, since a secret that is cut in two would not be recognised.
        kept = mask(output[-4 * LONGEST_OUTPUT :])[-LONGEST_OUTPUT:]
        return self._set_result(approval, result, kept)

    def _set_result(self, approval: Approval, result: Result, output: str) -> Approval:
        before = approval.result
        approval = replace(approval, result=result, output=output)
        with self._store.transaction(durable=True):
            self._save(approval)
            self._emit(approval, ApprovalResult(**_about(approval)), before, result)
        return approval

    # The moves of the delivery

    def taken(self, approval: Approval) -> None:
        """Its hook is handing the answer to the agent."""
        with self._store.transaction():
            if approval.is_left_to_agent and approval.delivery != "taken":
                for entry in self._unread_words(approval):
                    self._inbox.hand_over(entry)
            self._delivered(approval, "taken")

    def _unread_words(self, approval: Approval) -> list[int]:
        entries = self._inbox.entries(approval.conversation or "", "owner")
        word = late_word(approval)
        return [entry.id for entry in entries if entry.text == word and entry.delivered is None]

    def made_anyway(self, conversation: str, fingerprint: str, cwd: str) -> None:
        """A call has run. If it had been put off, no Allow must have it made a second time."""
        for approval in self.left_to_agent(conversation, fingerprint):
            if approval.subject.cwd != cwd:
                continue
            if approval.status == "pending":
                self.cancel(approval.id, "terminal", "the call has been made since")
            else:
                self.taken(approval)

    def take_back_offers(self, conversation: str) -> None:
        """No late Allow that this conversation has yet to use counts any longer."""
        for approval in self._where("delivery = 'offered' AND conversation = ?", conversation):
            self._take_back(approval)

    def outdated(self, approval: Approval) -> None:
        """Its call would no longer do what the card said, so its Allow lets nothing run."""
        self._take_back(replace(approval, reason=OUTDATED))

    def _take_back(self, approval: Approval) -> None:
        with self._store.transaction():
            for entry in self._unread_words(approval):
                self._inbox.withdraw(entry)
            self._delivered(approval, "lost")

    def run_ended(self, run: str) -> None:
        """No answer can reach its agent any more. The cards say so, and stay open."""
        with self._store.transaction():
            for approval in self.put_off_in(run):
                is_for_the_run = approval.is_left_to_agent or approval.subject.choices
                if approval.delivery == "offered":
                    self._take_back(approval)
                elif approval.status == "pending" and is_for_the_run:
                    self._save(replace(approval, delivery="lost"))

    def run_continued(self, run: str) -> None:
        """What is still unanswered can reach its agent again. An Allow that was lost stays so."""
        with self._store.transaction():
            for approval in self.put_off_in(run):
                if approval.status == "pending" and approval.delivery == "lost":
                    self._save(replace(approval, delivery="none"))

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
        if approval.delivery == "offered":
            self.taken(approval)
        elif approval.status in ("denied", "expired") or approval.delivery == "lost":
            self._delivered(approval, "overtaken")
        else:
            self.abandon(approval_id, "terminal", "answered elsewhere, at the terminal")

    def call_refused(self, approval_id: str, *, at_terminal: bool = False) -> None:
        """The agent has refused the call itself, so an Allow, given or to come, runs nothing."""
        approval = self.get(approval_id)
        if approval.put_off and approval.delivery != "taken":
            return  # it was told to refuse it
        if approval.status == "allowed":
            self._delivered(approval, "lost")
        elif at_terminal:
            self.abandon(approval_id, "terminal", "answered elsewhere, at the terminal")
        else:
            self.abandon(approval_id, "agent", "the agent has refused the call itself")

    def _delivered(self, approval: Approval, delivery: Delivery) -> None:
        if approval.delivery == delivery:
            return
        with self._store.transaction():
            self._save(replace(approval, delivery=delivery))
            self._emit(approval, _EVENT_OF_DELIVERY[delivery](**_about(approval)))

    def _save(self, approval: Approval) -> None:
        """Store a move, and revise the card."""
        self._store.update(
            "approvals",
            approval.id,
            status=approval.status,
            delivery=approval.delivery,
            by=approval.by,
            reason=approval.reason,
            decided=approval.decided,
            expires=approval.expires,
            put_off=approval.put_off,
            choice=approval.choice,
            result=approval.result,
            output=approval.output,
        )
        if _has_card(approval):
            closed = approval.status != "pending"
            self._notices.post("approvals", self._card(approval), closed=closed)
        self._store.after_commit(lambda: self._wake(approval.id))

    def _card(self, approval: Approval) -> Notice:
        return card(approval, self._live.core.zone, self.put_off_at(approval))

    def redraw_cards(self) -> None:
        """What becomes of an unanswered call depends on `away` and on the settings."""
        with self._store.transaction():
            for approval in filter(_has_card, self._outward_and_awaited()):
                self._notices.post("approvals", self._card(approval))

    def _emit(
        self,
        approval: Approval,
        event: ApprovalEvent,
        before: Status | Result | None = None,
        after: Status | Result | None = None,
    ) -> None:
        self._events.emit(
            "approvals", event, approval.id, before, after, conversation=approval.conversation
        )

    # Waiting

    def bell(self, approval_id: str) -> Bell:
        """Rings when this pending approval is settled or put off."""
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
        self._deadlines_changed.ring()

    async def settled(self, approval_id: str, patience: float | None = None) -> Approval:
        """The approval as soon as it is not pending, or as it stands after `patience` seconds."""
        until = None if patience is None else self._clock() + patience
        while (approval := self.get(approval_id)).status == "pending":
            if until is not None and self._clock() >= until:
                break
            await self.bell(approval.id).wait(until)
        return approval

    async def keep_time(self) -> None:
        """Expire approvals or put them off, and ring again after the quiet hours."""
        for approval_id in self._cut_off:  # the daemon died while they were being carried out
            self.finish(approval_id, "unknown")
        while True:
            now = self._clock()
            for approval in self._where("status = 'pending' AND expires <= ?", now):
                self._run_out(approval)
            next_expiry = self._store.value(
                "SELECT min(expires) FROM approvals WHERE status = 'pending'"
            )
            quiet_ends = self._ring_after_quiet_hours(now, any_pending=next_expiry is not None)
            deadlines = (
                next_expiry,
                quiet_ends,
                self._put_off_unanswered(now),
                self._end_offers(now),
            )
            await self._deadlines_changed.wait(min(filter(None, deadlines), default=None))

    def put_off_at(self, approval: Approval) -> float | None:
        """Set for an outward call that keeps the owner's own conversation waiting while away."""
        settings = self._live.core.approvals
        if not self._owner_is_away() or settings.timeout < settings.put_off_after:
            return None
        subject = approval.subject
        waits = (approval.status, approval.delivery) == ("pending", "awaited")
        if not (waits and subject.outward) or subject.run or subject.hold:
            return None
        return min(approval.created + settings.put_off_after, approval.expires)

    def _outward_and_awaited(self) -> list[Approval]:
        return self._where(
            "status = 'pending' AND delivery = 'awaited' AND json_extract(subject, '$.outward')"
        )

    def _put_off_unanswered(self, now: float) -> float | None:
        """Returns when the next is due."""
        coming = []
        for approval in self._outward_and_awaited():
            due = self.put_off_at(approval)
            if due is None:
                continue
            if due <= now:
                self._put_off(approval, "timeout")
            else:
                coming.append(due)
        return min(coming, default=None)

    def _end_offers(self, now: float) -> float | None:
        """Take back the late Allows that no agent came for. Returns when the next is due."""
        for approval in self._where("delivery = 'offered' AND expires <= ?", now):
            self._take_back(approval)
        sql = "SELECT min(expires) FROM approvals WHERE delivery = 'offered'"
        soonest: float | None = self._store.value(sql)
        return soonest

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
                    if not approval.put_off:
                        self._notices.send_again(card_key(approval.id))
        return ends


def _has_card(approval: Approval) -> bool:
    """That a call waits for the end of their own pause is no news to the owner."""
    return approval.subject.hold != "pause"


def _first_result(subject: Subject, status: Status) -> Result | None:
    return "due" if subject.pinned and status == "allowed" else None


def _chosen(approval: Approval, wanted: str) -> str:
    names = [choice.name for choice in approval.subject.choices]
    if wanted and wanted not in names:
        offered = " or ".join(names) or "none"
        raise Invalid(f"{approval.id} has no choice {excerpt(wanted, 40)!r}; it offers {offered}")
    return wanted or next(iter(names), "")


def _about(approval: Approval) -> dict[str, Any]:
    """The fields that every `ApprovalEvent` has."""
    subject = approval.subject
    return {
        "kind": subject.kind,
        "summary": excerpt(subject.body, 300),
        "label": subject.label,
        "project": subject.project,
        "run": subject.run,
        "rules": subject.rules,
        "call": subject.call,
        "put_off": approval.put_off,
    }
