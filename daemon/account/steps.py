"""Calls: who let each one run or kept it from running, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from daemon.account.model import CallOutcome, Step
from daemon.account.records import Records
from daemon.approvals.model import Approval
from daemon.base import plain
from daemon.base.clock import iso
from daemon.base.masking import mask
from daemon.events.kinds import CallBlocked, CallFinished, CallStarted
from daemon.events.model import Event

_CARRIED_OUT: dict[str, tuple[CallOutcome, str]] = {
    "due": ("waiting", "Has not run yet"),
    "begun": ("running", "Running"),
    "succeeded": ("succeeded", "Done"),
    "failed": ("failed", "Failed"),
    "unknown": ("unknown", "Cut off; it may or may not have taken effect"),
}


@dataclass(kw_only=True)
class Fate:
    """All that is on record of a call after its announcement."""

    is_open: bool = False
    may_be_at_dialog: bool = False
    approval: Approval | None = None
    finished: Event | None = None
    blocked: CallBlocked | None = None


def read_steps(records: Records, announced: Sequence[Event]) -> list[Step]:
    """For these `call.started` events."""
    calls = [event.read(CallStarted) for event in announced]
    ids = [call.call for call in calls if call.call is not None]
    still_open = records.still_open(ids)
    at_dialog = still_open if still_open and records.has_dialog_open() else set()
    fates: dict[int | None, Fate] = {
        id: Fate(is_open=id in still_open, may_be_at_dialog=id in at_dialog) for id in ids
    }
    sequels = records.sequels(ids)
    approvals = records.approvals([e.subject or "" for e in sequels if e.source == "approvals"])
    for event in sequels:
        fate = fates[event.detail["call"]]
        if event.is_a(CallFinished):
            fate.finished = event
        elif event.is_a(CallBlocked):
            fate.blocked = event.read(CallBlocked)
        else:
            fate.approval = approvals.get(event.subject or "")
    return [
        _step(event, call, fates.get(call.call, Fate()))
        for event, call in zip(announced, calls, strict=True)
    ]


def _step(event: Event, call: CallStarted, fate: Fate) -> Step:
    by, decision = _on_card(fate.approval) if fate.approval else _at_gate(call)
    outcome, result = _result(call, fate)
    return Step(
        seq=event.seq,
        at=iso(event.ts),
        kind=call.kind,
        tool=call.tool,
        actor=call.actor,
        summary=call.summary,
        verdict=call.verdict,
        reason=plain.sentence(call.reason),
        approval=fate.approval.id if fate.approval else None,
        by=by,
        decision=decision,
        outcome=outcome,
        result=result,
        seconds=round(fate.finished.ts - event.ts, 3) if fate.finished else None,
        files=list(fate.finished.read(CallFinished).files) if fate.finished else [],
    )


def _at_gate(call: CallStarted) -> tuple[str, str]:
    """Who decided a call that has no card of its own, and the decision in words."""
    if call.is_held_back:
        return "owner", "Refused, as the work was stopped, paused or at a ceiling"
    match call.way, call.verdict:
        case "deny", _:
            return "policy", "Denied by the policy"
        case "allow" | "pass", "allow" if not call.is_retry:
            return "policy", "Allowed by the policy"
        case "allow", _:
            return "owner", "Allowed by you, on an earlier card"
        case "put-off", _:
            return "", "Put off, on an earlier card"
        case "hold", _:
            return "", "Put to you"
    return "", "Left to the agent's own permissions"


def _on_card(approval: Approval) -> tuple[str, str]:
    by = approval.by or ""
    how = plain.how(by)
    if approval.delivery == "gave-way":
        return "", "Waits at the terminal"
    if approval.delivery == "overtaken" or approval.by == "terminal":
        return "terminal", "Left to the terminal"
    if approval.status == "pending":
        return "", "Put off for your answer" if approval.put_off else "Waits for your answer"
    if approval.status == "expired":
        return "", "Expired unanswered"
    if approval.status == "cancelled":
        return "", f"Closed unanswered: {approval.reason}"
    if approval.status == "denied":
        return by, f"Denied {how}" + (f": {approval.reason}" if approval.reason else "")
    words = f"Allowed {how}"
    if approval.answers:
        pairs = zip(approval.subject.questions, approval.answers, strict=False)
        said = "; ".join(f"{asked.text} → {answer.words(asked)}" for asked, answer in pairs)
        words = f"Answered {how}: {mask(said)}"
    if approval.delivery == "lost":
        words += ", but that did not reach the agent"
    return by, words


def _result(call: CallStarted, fate: Fate) -> tuple[CallOutcome, str]:
    approval = fate.approval
    if fate.finished:
        error = fate.finished.read(CallFinished).error
        return ("failed", f"Failed: {error}") if error else ("succeeded", "Done")
    if approval and approval.result:
        return _CARRIED_OUT[approval.result]
    if approval and approval.status == "pending":
        return "put-off" if approval.put_off else "waiting", "Has not run"
    if fate.blocked:
        return "blocked", f"Refused by the agent's own check: {fate.blocked.reason}"
    if approval and approval.delivery == "gave-way":
        return "waiting", "No result yet"
    if call.way == "deny" or (approval and _kept_it_from_running(approval)):
        return "refused", "Did not run"
    if call.way == "put-off" or (approval and approval.put_off):
        return "put-off", "Did not run at this point"
    if fate.may_be_at_dialog:
        return "waiting", "No result yet"
    return ("running", "Running") if fate.is_open else ("unknown", "No result was reported")


def _kept_it_from_running(approval: Approval) -> bool:
    if approval.status == "cancelled":
        return approval.by == "owner"  # otherwise the terminal may have let it run
    return approval.status != "allowed" or approval.delivery == "lost"
