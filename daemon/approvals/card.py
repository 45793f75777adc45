"""What an approval looks like to the person, at each point of its life."""

from datetime import datetime, tzinfo

from daemon.approvals.model import OUTDATED, PUT_OFF_FOR, Approval, Result, Subject, card_key
from daemon.base import plain
from daemon.base.text import shorten, span
from daemon.notices.model import Button, Notice

Rows = tuple[tuple[Button, ...], ...]

_WANTS = {
    "shell": "wants to run a command",
    "read": "wants to read",
    "write": "wants to change files",
    "fetch": "wants to fetch",
    "question": "has a question",
    "plan": "has a plan",
    "ask": "asks",
    "host": "wants to reach a host",
}
_RESULTS: dict[Result, str] = {
    "due": "⏳ The Allow given {} is saved. The command has not run yet.",
    "begun": "⏳ Allowed {}. The command is running.",
    "succeeded": "✅ Allowed {}, and the command succeeded.",
    "failed": "❌ Allowed {}, but it failed.",
    "unknown": "⚠️ Allowed {}, but it was cut off, and may or may not have taken effect. "
    "It is not run again.",
}
_SHOWN_OUTPUT = 1500


def card(approval: Approval, zone: tzinfo, put_off_at: float | None = None) -> Notice:
    """Who asks, the call, the agent's reason, what is at stake, and then nightdesk's own terms.

    `put_off_at` is when it will be put off, if it is still unanswered then.
    """
    subject = approval.subject
    pending = approval.status == "pending"
    terms = [subject.caution, while_put_off(approval), _result(approval)]
    if pending:
        terms += [_offered_rules(approval), _deadline(approval, zone, put_off_at)]
    paragraphs = [
        f"The agent says: “{subject.agents_reason}”" if subject.agents_reason else "",
        *subject.stakes,
        note(approval),
        "\n".join(_questions(approval) if subject.questions else _grounds(subject)),
        "\n".join(filter(None, terms)),
    ]
    return Notice(
        key=card_key(approval.id),
        title=title(subject),
        text="\n\n".join(filter(None, paragraphs)),
        block=subject.body,
        block_is_masked=True,
        block_first=True,
        language=subject.language,
        footer=_instructions(approval) if pending else f"{outcome(approval)} ({approval.id})",
        priority="approval",
        silent=approval.put_off,
        buttons=_buttons(approval) if pending else (),
        on_reply=Button("", "reply", approval.id),
        conversation=approval.conversation,
    )


def title(subject: Subject) -> str:
    wants = _WANTS.get(subject.kind, f"wants to use {subject.tool}")
    return f"{subject.name} {wants}"


def _grounds(subject: Subject) -> list[str]:
    why = f"Why you are asked: {plain.sentence(subject.why)}" if subject.why else ""
    return list(filter(None, (why, subject.cwd and f"In {subject.cwd}")))


def _result(approval: Approval) -> str:
    if approval.result == "due":
        return approval.output
    if not (approval.result and approval.output):
        return ""
    cut = "…" if len(approval.output) > _SHOWN_OUTPUT else ""
    return f"Output:\n{cut}{approval.output[-_SHOWN_OUTPUT:].strip()}"


def _deadline(approval: Approval, zone: tzinfo, put_off_at: float | None) -> str:
    if put_off_at is not None:
        return (
            f"Unanswered, it is put off on {plain.when(put_off_at, zone)}: the agent goes on, "
            f"and the card expires {span(PUT_OFF_FOR)} later."
        )
    if approval.expires - approval.created >= 6 * 86400:  # a weekday alone would be ambiguous
        return f"Expires on {datetime.fromtimestamp(approval.expires, zone):%a %d %b, %H:%M %Z}."
    return f"Expires on {plain.when(approval.expires, zone)}, and then counts as refused."


def _offered_rules(approval: Approval) -> str:
    """Several must not read as one chain, since each allows its command without the others."""
    rules = approval.subject.rules
    if not (rules and _rule_buttons(approval)):
        return ""
    if rules == (approval.subject.body.strip(),):
        return "The lower buttons allow this very command from now on."
    what = "the rule" if len(rules) == 1 else f"{len(rules)} separate rules,"
    return f"The lower buttons add {what} " + " and ".join(f"“{rule}”" for rule in rules)


def note(approval: Approval) -> str:
    """What a pinned call stands on, and what has been remarked on it while it waits."""
    pinned = approval.subject.pinned
    remark = approval.output if approval.status == "pending" else ""
    return f"{pinned.note}\n{remark}".strip() if pinned else ""


def while_put_off(approval: Approval) -> str:
    """What an answer would do now. Empty for an approval that is not put off."""
    subject = approval.subject
    if not approval.put_off or approval.status != "pending":
        return ""
    if subject.pinned:
        return "Put off: it has not run. Allow runs exactly this, outside the sandbox."
    if subject.choices and approval.delivery == "lost":
        return "The run has ended since, so only an Allow for the project still has an effect."
    if subject.choices:
        return "Put off: nothing waits for your answer."
    if not approval.is_left_to_agent:
        until = ", until its own time-out" if subject.own_deadline else ""
        return f"Put off. Whoever asked may still be waiting{until}."
    if approval.delivery == "lost":
        return "Put off, and the run has ended since: an answer can no longer reach it."
    if_it_works = " if the run still works" if subject.run else ""
    if subject.kind in ("question", "plan"):
        return f"Put off. Your answer is sent to the agent{if_it_works}."
    return f"Put off: it has not run. Allow lets the agent make this one call{if_it_works}."


def outcome(approval: Approval) -> str:
    """Never says more than is known: an answer counts only once the agent has it."""
    how = plain.how(approval.by)
    reason = approval.reason
    asker = "the script" if approval.subject.call is None else "the agent"
    if approval.result:
        return _RESULTS[approval.result].format(how)
    if approval.delivery == "gave-way":
        return "⌨️ Now waiting at the terminal; answer it there."
    if approval.delivery == "overtaken":
        return "⚠️ Answered at the terminal first, and the call ran. The answer here came too late."
    if approval.status == "expired":
        return "⌛ Expired unanswered" + (
            "." if approval.put_off else ", so the agent was refused."
        )
    if approval.status == "cancelled":
        return f"➖ Closed: {reason}."
    if approval.delivery == "awaited":
        given = "Deny" if approval.status == "denied" else "answer" if approval.answers else "Allow"
        return f"⏳ The {given} given {how} is saved and waits for {asker} to take it."
    if approval.delivery == "offered":
        return (
            f"⏳ The Allow given {how} is saved. The call has not run: "
            "it goes through once, if the agent makes it again within a day."
        )
    if approval.delivery == "lost" and reason == OUTDATED:
        return f"⚠️ The Allow given {how} was not used: {OUTDATED}. Nothing ran."
    if approval.delivery == "lost" and approval.put_off and approval.status == "allowed":
        gone = "the run has ended, or" if approval.subject.run else "the agent"
        return (
            f"⚠️ The answer given {how} was not used: {gone} did not come back to it. Nothing ran."
        )
    if approval.delivery == "lost" and not approval.put_off:
        return f"⚠️ The answer given {how} did not arrive: {asker} has gone. Nothing was granted."
    if approval.choice:
        labels = {choice.name: choice.label for choice in approval.subject.choices}
        return f"✅ Allowed {how}: {labels[approval.choice]}."
    if approval.answers and approval.is_left_to_agent and approval.status == "allowed":
        return f"✅ Answered {how}. The agent gets that as a message."
    if approval.status == "allowed":
        return f"✅ {'Answered' if approval.answers else 'Allowed'} {how}."
    text = f"🚫 Denied {how}" + (f": {reason}" if reason else ".")
    if approval.subject.races_terminal and not approval.put_off:
        text += "\nIf the terminal answered first, its answer stands."
    return text


def _instructions(approval: Approval) -> str:
    if approval.subject.questions:
        return f"Tap, or reply in your own words. /deny {approval.id} declines."
    reply = "say what to revise" if approval.subject.kind == "plan" else "deny with a reason"
    return f"/allow {approval.id} · /deny {approval.id} · or reply to {reply}"


def _buttons(approval: Approval) -> Rows:
    later = () if approval.put_off else (Button("Later", "later", approval.id),)
    return (*_answer_buttons(approval), later)


def _answer_buttons(approval: Approval) -> Rows:
    subject = approval.subject
    if subject.choices:
        ways = (Button(c.label, "choose", f"{approval.id}:{c.name}") for c in subject.choices)
        return tuple(ways), (Button("Deny", "deny", approval.id),)
    if subject.questions:
        return _options(approval)
    if subject.kind == "plan":
        approve = Button("Allow: approve", "allow", approval.id)
        return ((approve, Button("Deny: revise", "deny", approval.id)),)
    once = (Button("Allow", "allow", approval.id), Button("Deny", "deny", approval.id))
    return once, *_rule_buttons(approval)


def _rule_buttons(approval: Approval) -> Rows:
    subject = approval.subject
    rows = []
    if subject.rules and approval.conversation:
        rows.append((Button("For this conversation", "conversation", approval.id),))
    if subject.rules and subject.project:
        rows.append((Button("Always in this project", "project", approval.id),))
    return tuple(rows)


def _questions(approval: Approval) -> list[str]:
    lines = []
    for index, (question, answer) in enumerate(
        zip(approval.subject.questions, approval.answers, strict=True)
    ):
        lines.append(question.text)
        if answer.complete:
            lines.append(f"→ {answer.words(question)}")
        elif index == approval.open_question and approval.status == "pending":
            notes = zip(question.options, question.notes, strict=False)
            lines += [f"• {option}: {note}" for option, note in notes if note]
    return lines


def _options(approval: Approval) -> Rows:
    index = approval.open_question or 0
    question = approval.subject.questions[index]
    picked = approval.answers[index].picked
    rows = []
    for position, option in enumerate(question.options[:50]):
        box = ""
        if question.multiple:
            box = "☑ " if position in picked else "☐ "
        ref = f"{approval.id}:{index}:{position}"
        rows.append((Button(box + shorten(option, 60), "pick", ref),))
    if question.multiple:
        rows.append((Button("Done", "pick", f"{approval.id}:{index}:done"),))
    return tuple(rows)
