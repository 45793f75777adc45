"""What the agent and the owner are told of a call that was put off."""

import json
from typing import Literal

from daemon.base.text import shorten
from daemon.plugin import Approval, Context, Model, Notice
from sentinels.loop.model import Run
from sentinels.loop.outward.model import Errand
from sentinels.loop.settings import Settings

TOLD_OUTPUT = 4000

State = Literal[
    "pending",
    "denied",
    "expired",
    "cancelled",
    "due",
    "begun",
    "succeeded",
    "failed",
    "unknown",
    # These two are of a call that is left to the agent.
    "taken",
    "unused",
]

_IN_WORDS: dict[State, str] = {
    "pending": "waits for your answer",
    "denied": "denied",
    "expired": "expired unanswered",
    "due": "allowed, and not run yet",
    "begun": "running",
    "succeeded": "allowed, and done",
    "failed": "allowed, but failed",
    "unknown": "allowed, but cut off: it may or may not have taken effect",
    "taken": "allowed, and the agent has made it",
    "unused": "not run, and no answer can change that now",
}
_FOR_THE_AGENT: dict[State, str] = {
    "denied": "was denied, and has not run. Do not try it again or by another route.",
    "expired": "was not answered, and has not run.",
    "succeeded": "was allowed, and has succeeded.",
    "failed": "was allowed, but has failed.",
    "unknown": "was allowed, but cut off. It may or may not have taken effect. Do not repeat it.",
}


class PutOffView(Model):
    id: str  # of its approval
    command: str
    state: State
    text: str  # all this in one line


def asked_by(context: Context[Settings], run_id: str) -> list[Approval]:
    """The run's outward calls that were put off, settled or not, in their order."""
    return [one for one in context.approvals.put_off_in(run_id) if one.subject.pinned]


def pushed_to(context: Context[Settings], run_id: str) -> set[str]:
    """The remote branches that the run's allowed pushes may have moved, as origin/fix."""
    allowed = (Errand.of(one) for one in asked_by(context, run_id) if one.result)
    return {f"{push.remote}/{push.target}" for errand in allowed for push in errand.transfers}


def state(approval: Approval) -> State:
    if approval.status == "allowed":
        return approval.result or "due"
    return approval.status


def is_over(approval: Approval) -> bool:
    return state(approval) not in ("pending", "due", "begun")


def listed(context: Context[Settings], run: Run) -> list[PutOffView]:
    """Its outward calls, and those that the agent has had to go on without, as after Later."""
    return [
        _view(one, state(one) if one.subject.pinned else _state_with_agent(one, run))
        for one in context.approvals.put_off_in(run.id)
        if one.subject.pinned or one.is_left_to_agent
    ]


def _view(approval: Approval, now: State) -> PutOffView:
    words = f"closed: {approval.reason}" if now == "cancelled" else _IN_WORDS[now]
    if now == "pending" and approval.output:
        words += ", but lacks the run's later changes"
    text = f"Put off ({approval.id}): {_brief(approval)} [{words}]"
    return PutOffView(id=approval.id, command=approval.subject.body, state=now, text=text)


def _state_with_agent(approval: Approval, run: Run) -> State:
    if approval.delivery == "taken":
        return "taken"
    is_too_late = run.status == "ended" or approval.delivery == "lost"
    return "unused" if is_too_late and not is_over(approval) else state(approval)


def tell(context: Context[Settings], run: Run | None, approval: Approval) -> None:
    """Say how it ended: to the agent if it still works, and to the owner if it went wrong."""
    conversation = run.conversation if run and not run.ending else None
    if conversation and (words := _for_the_agent(approval)):
        context.tell_agent(conversation, words)
    if approval.result in ("failed", "unknown"):
        # Nobody has tapped for what a rule allowed, and the agent can still mend it.
        harmless = approval.by == "policy" and conversation
        context.notify(
            Notice(
                title=f"{approval.subject.name}: {_IN_WORDS[state(approval)]}",
                text=f"{_brief(approval)} ({approval.id})",
                block=approval.output[-1000:],
                priority="routine" if harmless else "important",
            )
        )


def waits_for(first: Approval) -> str:
    return f"It runs once {first.id} is answered, which was asked for before it: {_brief(first)}"


def lacks(push: Approval) -> str:
    return (
        f"It was not run, since the remote may lack the commits that it is meant for. The push "
        f"{push.id} before it is {_IN_WORDS[state(push)]}."
    )


def _for_the_agent(approval: Approval) -> str:
    if not (ending := _FOR_THE_AGENT.get(state(approval))):
        return ""
    command = json.dumps(_brief(approval), ensure_ascii=False)
    lines = [f"Your call {command} that was put off ({approval.id}) {ending}"]
    if approval.status == "denied" and approval.reason:
        lines.append(f"The owner's reason: {approval.reason}")
    if approval.output:
        lines += ["Its output:", approval.output[-TOLD_OUTPUT:]]
    return "\n".join(lines)


def _brief(approval: Approval) -> str:
    return shorten(" ".join(approval.subject.body.split()), 200)
