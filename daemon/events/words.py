"""Any event in plain words: what happened, to what, and by whom."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from daemon.base import plain
from daemon.base.text import count, shorten, span
from daemon.events.kinds import (
    BudgetRaised,
    BudgetReached,
    BudgetWarned,
    CallStarted,
    CeilingEvent,
    CheckpointTaken,
    LoopPaused,
    LoopTurn,
)
from daemon.events.model import Event

LONGEST_PART = 200

# By name, or by name and outcome: the headline, and then each part that says more. A field is a
# key of the detail, or `subject`, `after` or `source`. A part with an empty field is left out.
_TEMPLATES: dict[str, tuple[str, ...]] = {
    "approval.requested": ("Asked you", "{summary}", "{why}"),
    "approval.put_off": ("Put off", "{summary}"),
    "approval.decided": ("{after}", "{summary}", "{reason}"),
    "approval.expired": ("Expired", "{summary}"),
    "approval.cancelled": ("Request closed", "{summary}", "{reason}"),
    "approval.taken": ("The agent got the answer", "{summary}"),
    "approval.lost": ("The answer did not arrive", "{summary}"),
    "approval.overtaken": ("Ran on the terminal's answer", "{summary}"),
    "approval.closed": ("Answered at the terminal", "{summary}"),
    "approval.result": ("Allowed call {after}", "{summary}"),
    "approval.result unknown": ("Allowed call cut off, with an unknown result", "{summary}"),
    "rule.added": ("Rule added", "{rule}", "for the {scope} {target}"),
    "rule.removed": ("Rule {subject} removed", "{rule}"),
    "usage.recorded": ("Spent {usd}", "{tokens}", "{model}"),
    "usage.lowered": ("Spend corrected down by {usd}",),
    "quota.read": ("Quota of {subject} read", "{percent} of the {window} quota is used"),
    "budget.warned": ("The {ceiling} is nearly reached", "{amounts}"),
    "budget.reached": ("The {ceiling} is reached", "{amounts}"),
    "budget.raised": ("The {ceiling} was raised", "to {limit} for today"),
    "checkpoint.taken": (
        "Checkpoint taken",
        "{checkout}",
        "turn {turn}",
        "{occasion}",
        "{changes}",
    ),
    "checkpoint.undone": (
        "Changes undone",
        "{checkout}",
        "turn {turn}",
        "back to {to}",
        "{restored} restored",
        "{conflicts}",
    ),
    "conversation.started": ("Conversation began", "{cwd}"),
    "conversation.ended": ("Conversation ended", "{reason}"),
    "conversation.waiting": ("Began to wait at its terminal",),
    "conversation.resumed": ("The dialog at its terminal closed",),
    "conversation.intent": ("The agent said what it means to do", "“{text}”"),
    "conversation.halted": ("Conversation stopped",),
    "turn.started": ("Turn {turn} began", "“{prompt}”"),
    "turn.ended": ("Turn {turn} ended", "{failure}", "after {seconds}", "it said “{reply}”"),
    "turn.replied": ("The agent answered in turn {turn}, and goes on", "“{reply}”"),
    "subagent.started": ("A subagent began", "{actor}"),
    "subagent.stopped": ("A subagent is done", "{actor}"),
    "call.started": ("Call made", "{summary}", "{reason}"),
    "call.started allow": ("Call allowed", "{summary}", "{reason}"),
    "call.started deny": ("Call denied", "{summary}", "{reason}"),
    "call.started held-back": (
        "Call denied",
        "{summary}",
        "the work was stopped, paused or at a ceiling",
    ),
    "call.started pass": ("Call left to the agent's own rules", "{summary}", "{reason}"),
    "call.started hold": ("Call held for you", "{summary}", "{reason}"),
    "call.started put-off": ("Call put off", "{summary}", "{reason}"),
    "call.held": ("A call waits for the end of the pause",),
    "call.blocked": ("The agent's own check refused a call", "{summary}", "{reason}"),
    "call.finished": ("Call finished", "{tool}", "wrote {files}", "with the error “{error}”"),
    "inbox.queued": ("A message waits for the agent",),
    "inbox.delivered": ("The agent got a message",),
    "inbox.withdrawn": ("A message was taken back before the agent got it",),
    "desk.away": ("Away switched on",),
    "desk.back": ("Away switched off",),
    "desk.paused": ("All work paused",),
    "desk.resumed": ("All work resumed",),
    "desk.stopped": ("All work stopped",),
    "gate.outage": (
        "Agents had no gate for {seconds}",
        "on {host}",
        "{passed} left to the agents unjudged",
        "{refused} refused",
    ),
    "notice.posted": ("Notice posted", "{title}"),
    "daemon.started": ("The daemon started", "version {version}"),
    "daemon.stopped": ("The daemon stopped",),
    "store.recovered": ("The database can be written again", "{cause}"),
    "config.reloaded": ("The config was reloaded",),
    "config.loosened": ("The config was loosened", "{changes}"),
    "token.added": ("Token {subject} added",),
    "token.revoked": ("Token {subject} revoked",),
    "flag.set": ("Flag {subject} set to {after}",),
    "plugin.started": ("Plug-in {subject} started", "mode: {mode}"),
    "plugin.stopped": ("Plug-in {subject} stopped", "{reason}"),
    "plugin.failed": ("Plug-in {subject} failed", "{error}"),
    ".problem": ("Problem in {source}", "{title}", "{cause}"),
    ".recovered": ("A problem in {source} is over", "{subject}"),
    ".nudged": ("Sentinel {source} spoke", "{title}", "{text}"),
    ".nudged shadow": ("Sentinel {source} would have spoken", "{title}", "{text}"),
    ".cleared": ("A finding of {source} is over",),
    ".voted": ("Sentinel {source} voted not useful",),
    ".voted useful": ("Sentinel {source} voted useful",),
    "job.loaded": ("Job {subject} loaded", "{trigger}"),
    "job.paused": ("Job {subject} paused",),
    "job.resumed": ("Job {subject} resumed",),
    "job.removed": ("Job {subject} removed",),
    "run.queued": ("Job {job} queued",),
    "run.waiting": ("Job {job} waits for your approval",),
    "run.submitted": ("Job {job} handed its work to a queue",),
    "run.started": ("Job {job} began", "attempt {attempt}"),
    "run.retrying": ("Job {job} failed, and will try again", "{reason}", "in {pause}"),
    "run.ended": ("Job {job} ended: {after}", "{reason}", "after {seconds}"),
    "network.reached": ("A sandbox reached {host}", "job {job}", "run {run}"),
    "network.refused": ("A sandbox was refused {host}", "job {job}", "run {run}", "{why}"),
    "network.failed": ("A sandbox could not reach {host}", "job {job}", "run {run}", "{why}"),
    "host.withdrawn": ("Host {host} withdrawn", "{project}"),
    "loop.queued": ("Task {subject} queued", "“{goal}”"),
    "loop.moved": ("Task {subject} moved", "to place {position}"),
    "loop.held": ("Task {subject} held", "{why}"),
    "loop.released": ("Task {subject} released",),
    "loop.reassigned": ("Task {subject} went to {agent}", "in place of {insteadOf}", "{why}"),
    "loop.continued": ("Run {subject} continued", "“{text}”"),
    "loop.landing": ("Asked to {action} run {subject}",),
    "loop.landed": ("Run {subject} {after}", "{note}"),
    "loop.landed restore": ("Run {subject} restored", "{note}"),
    "loop.not_landed": ("Could not {action} run {subject}", "{why}"),
    "loop.started": ("Run {subject} began", "“{goal}”", "{agent}"),
    "loop.paused": ("Run {subject} paused", "{pausedFor}"),
    "loop.resumed": ("Run {subject} goes on",),
    "loop.steered": ("Run {subject} got a message", "“{text}”"),
    "loop.turn": ("Turn {turn} of run {subject} ended", "{checked}", "{error}", "{costUsd}"),
    "loop.ended": ("Run {subject} ended: {stopReason}", "“{goal}”", "{stopDetail}", "{costUsd}"),
    "activity.changed": ("Work in progress noted", "“{focus}”"),
    "activity.edited": ("Edited files noted", "{uncommitted}"),
    "activity.removed": ("Work is no longer followed",),
    "web.login": ("A browser logged in",),
    "web.logout": ("Logged out", "{browsers}"),
    "web.dismissed": ("Notices dismissed on the page",),
}
# What is said of an event that has no template, such as a plug-in's own.
_TELLING = ("{subject}", "{after}", "{title}", "{summary}", "{reason}", "{cause}", "{error}")

_OCCASIONS = {
    "turn-start": "at its start",
    "turn-end": "at its end",
    "before-call": "before a call",
    "after-call": "after a call",
    "bedtime": "at bedtime",
    "undo": "for an undo",
}
_PAUSED_FOR = {
    "retry": "it will try again",
    "ceiling": "a ceiling is reached",
    "pause": "all work is paused",
    "place": "it waits for room",
}
_WORDED: dict[str, Callable[[Any], str]] = {
    "usd": plain.usd,
    "costUsd": plain.usd,
    "seconds": span,
    "pause": span,
    "failure": plain.failure,
    "stopReason": plain.failure,
    "checkout": os.path.basename,
    "after": lambda state: state.replace("-", " "),
    "window": lambda name: name.replace("_", "-"),
    "percent": lambda share: f"{share:.0f}%",
    "tokens": lambda number: count(number, "token"),
    "restored": lambda number: count(number, "file"),
    "conflicts": lambda number: count(number, "conflict"),
    "browsers": lambda number: count(number, "browser"),
    **dict.fromkeys(("reason", "why", "stopDetail"), plain.sentence),
}


@dataclass(frozen=True)
class Told:
    what: str  # "Denied", "Flag burn set to on"
    thing: str  # what it concerns, and why; may be empty
    by: str  # to follow `what`: "on Telegram", "by the policy"; empty if nobody is named


def told(event: Event) -> Told:
    """The parts quote agents and people, so they are to be shown as text."""
    own = {"subject": event.subject, "after": event.after, "source": event.source}
    fields = event.detail | own | _derived(event)
    words = defaultdict(str, {key: _word(key, value) for key, value in fields.items()})
    if template := _template(event):
        what, parts = template[0].format_map(words), template[1:]
    else:
        what, parts = event.event.replace(".", ": ").replace("_", " "), _TELLING
    said = [part.format_map(words) for part in parts if _is_filled(part, fields)]
    by = fields.get("by")
    return Told(what[:1].upper() + what[1:], " · ".join(said), plain.how(str(by)) if by else "")


def _template(event: Event) -> tuple[str, ...] | None:
    detail, call = event.detail, event.of(CallStarted)
    outcomes = (
        call and call.is_held_back and "held-back",
        detail.get("way"),
        detail.get("action"),
        event.after,
        event.shadow and "shadow",
        detail.get("useful") and "useful",
    )
    for name in (event.event, event.event.removeprefix(event.source)):
        for key in (*(f"{name} {outcome}" for outcome in outcomes if outcome), name):
            if key in _TEMPLATES:
                return _TEMPLATES[key]
    return None


def _is_filled(part: str, fields: dict[str, Any]) -> bool:
    return all(fields.get(piece.partition("}")[0]) for piece in part.split("{")[1:])


def _word(key: str, value: object) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    elif value is not None and key in _WORDED:
        # A plug-in's event may hold anything under one of these keys.
        with contextlib.suppress(TypeError, ValueError, AttributeError):
            value = _WORDED[key](value)
    return "" if value is None else shorten(" ".join(str(value).split()), LONGEST_PART)


def _derived(event: Event) -> dict[str, Any]:
    """Fields that take more than one value to word."""
    if event.is_a(BudgetWarned, BudgetReached, BudgetRaised):
        name, gauge = event.subject or "", event.read(CeilingEvent)
        used, limit = _amount(name, gauge.used), _amount(name, gauge.limit)
        return {"ceiling": plain.ceiling(name), "amounts": f"{used} of {limit}", "limit": limit}
    if taken := event.of(CheckpointTaken):
        numbers = {"added": taken.added, "modified": taken.modified, "deleted": taken.deleted}
        changes = ", ".join(f"{number:,} {how}" for how, number in numbers.items() if number)
        return {"changes": changes or "no file changed", "occasion": _OCCASIONS.get(taken.why)}
    if call := event.of(CallStarted):
        is_policys = call.way == call.verdict and not (call.is_held_back or call.is_retry)
        return {"by": "policy"} if is_policys else {}
    if paused := event.of(LoopPaused):
        return {"pausedFor": _PAUSED_FOR.get(paused.why) or plain.failure(paused.why)}
    if (turn := event.of(LoopTurn)) and turn.passed is not None:
        return {"checked": "the check passed" if turn.passed else "the check failed"}
    return {}


def _amount(ceiling: str, number: float) -> str:
    if "usd" in ceiling.lower():
        return plain.usd(number)
    return f"{number:.0f}%" if ceiling.endswith("percent") else f"{number:,.0f} tokens"
