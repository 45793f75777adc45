"""Calls that wait for the owner while their agent goes on.

An outward call of a run is pinned and queued, and a plug-in carries it out once it is allowed. Any
other call that is put off is left to its agent, which makes it again after a late Allow.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Pinned, Settlement, Subject
from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.conversations.model import Conversation
from daemon.gate.desk import Desk
from daemon.gate.model import GateRequest, Ruling, StillWaiting
from daemon.policy.model import Verdict

Pin = Callable[[Call], Awaitable[Pinned]]

LONGEST_PIN = 40.0  # less than the hook client waits for the reply to a poll

_NOT_AGAIN = "Do not try it again or by another route."
_GO_ON = "Go on with whatever does not depend on it, and end your turn when that is done."


class NeedsPin(Exception):
    """The call cannot be queued until it is pinned. Raised inside a transaction."""

    def __init__(self, pin: Pin) -> None:
        self.pin = pin


async def pinned_or_refused(pin: Pin, request: GateRequest) -> Pinned | Refusal:
    if request.id and not request.hook.connection.polling:
        raise StillWaiting  # once it polls, the client is patient and outlasts a restart
    try:
        async with asyncio.timeout(LONGEST_PIN):
            return await pin(request.call)
    except Refusal as refusal:
        return refusal
    except TimeoutError:
        return Refusal("It took too long to queue this for the owner. It has not run.")


@dataclass(kw_only=True)
class PuttingOff:
    """Sees to it that one thing has one card, however often its agent asks for it."""

    approvals: Approvals
    desk: Desk

    def queue(
        self,
        request: GateRequest,
        who: Conversation,
        subject: Subject,
        pinned: Pinned,
        verdict: Verdict,
    ) -> Approval:
        """Put off a pinned call, or record that the policy allows it."""
        # It is not the agent that will run it, so what its bridge says of an Allow does not hold.
        subject = replace(subject, caution="", paths=(), races_terminal=False)
        subject = replace(subject, pinned=replace(pinned, stakes=()), stakes=pinned.stakes)
        # Where an allowed call asks for permission, the agent's own settings want a person.
        wants_person = request.prompting or request.hook.own_rules in ("some", "asks")
        is_allowed = verdict.verdict == "allow" and not (wants_person or pinned.needs_person)
        fingerprint = request.call.fingerprint
        queued = [each for each in self.approvals.put_off_in(who.run) if each.subject.pinned]
        latest = max(queued, key=lambda each: each.created, default=None)
        place = None
        for earlier in queued:
            assert earlier.subject.pinned
            said = (earlier.fingerprint, earlier.subject.cwd, dict(earlier.subject.pinned.data))
            is_same = said == (fingerprint, subject.cwd, dict(pinned.data))
            if is_same and _still_stands(earlier, is_latest=earlier is latest):
                return earlier
            if earlier.status == "pending" and earlier.subject.pinned.aim == pinned.aim:
                place = earlier.place
                self.approvals.cancel(earlier.id, "agent", "a newer card has replaced it")
        allowed = Settlement(status="allowed", by="policy", reason=verdict.reason)
        return self.approvals.open(
            subject,
            conversation=who.id,
            turn=who.turn,
            fingerprint=fingerprint,
            asker=request.hook.connection.asker,
            put_off=True,
            place=place,
            settled=allowed if is_allowed else None,
        )

    def earlier(
        self,
        request: GateRequest,
        who: Conversation,
        shown: Callable[[], Subject],
        *,
        needs_person: bool,
    ) -> Approval | None:
        """What this very call was put off as, if that decides it: a late Allow, or an open card."""
        approval = self._find(request.call, who, shown)
        if approval is None or approval.status == "allowed":
            return approval
        if not needs_person:
            return None
        if self.desk.away or who.run or approval.turn == who.turn:
            return approval
        # The owner is back and has given the agent a new turn, so they are asked as usual.
        self.approvals.cancel(approval.id, "agent", "the agent has asked again")
        return None

    def _find(self, call: Call, who: Conversation, shown: Callable[[], Subject]) -> Approval | None:
        for approval in self.approvals.left_to_agent(who.id, call.fingerprint):
            subject = approval.subject
            # Some agents keep the text of a plan outside the call.
            is_other_plan = call.kind == "plan" and shown().body != subject.body
            asks_for_more = not set(switches(call)) <= set(subject.switches)
            if subject.cwd == call.cwd and not (is_other_plan or asks_for_more):
                return approval
        return None


def switches(call: Call) -> tuple[str, ...]:
    """What a command's fingerprint leaves out, such as that it is to leave the agent's sandbox."""
    return tuple(name for name, value in call.arguments.items() if value is True)


def _still_stands(earlier: Approval, *, is_latest: bool) -> bool:
    """One that has succeeded may be needed again once another has come after it."""
    if earlier.result == "succeeded":
        return is_latest
    return earlier.status == "pending" or earlier.result in ("due", "begun")


def ruling_on_put_off(approval: Approval) -> Ruling:
    """To the agent's hook this is a refusal, since that is the only way to keep a call back."""
    pinned = approval.subject.pinned
    return Ruling(
        outcome="deny",
        reason=f"{_words(approval)} {pinned.advice if pinned else ''}".rstrip(),
        by="put-off",
        halt=bool(approval.subject.hold),  # its next call would only be held in the same way
        conversation=approval.conversation or "",
    )


def _words(approval: Approval) -> str:
    subject = approval.subject
    queued = f"put off and queued for the owner as {approval.id}"
    if approval.result == "succeeded":
        return f"This has already been carried out for you, as {approval.id}. {_NOT_AGAIN} Go on."
    if approval.result:
        return (
            f"This is allowed, and queued as {approval.id} to be carried out for you now. "
            f"Its output follows in a message. {_NOT_AGAIN} {_GO_ON}"
        )
    if subject.hold:
        return f"A ceiling is reached, so this call is {queued}. It has not run. Stop for now."
    if subject.kind == "question":
        return (
            f"Your question is {queued}. Any answer comes in a message. Do not ask again. {_GO_ON}"
        )
    if subject.kind == "plan":
        return (
            f"Your plan is {queued}. It is not approved: do not carry it out or present it again "
            "until a message says so. End your turn."
        )
    then = "it is run for you" if subject.pinned else "a message tells you to make it again"
    return (
        f"This call is {queued}. It has not run, and this is no error. "
        f"If they allow it, {then}. Until then, do not retry it or take another route. {_GO_ON}"
    )
