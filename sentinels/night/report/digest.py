"""Sorts a night's events into what waits, failed, was refused, wants review and finished."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from daemon.base import plain
from daemon.base.backlog import EndedRun
from daemon.base.clock import iso
from daemon.base.text import count, span
from daemon.gate.model import NOT_IN_THIS_FORM
from daemon.plugin import Event, EventData, events
from sentinels.night import backlog
from sentinels.night.report import outcomes, review
from sentinels.night.report.reading import Night
from sentinels.night.report.waits import seconds_waited
from sentinels.night.views import SELF, Item, Report
from sentinels.night.wording import brief, folder, one_line

QUICK_RESTART = 15  # seconds for which hooks wait for the daemon, even with the owner at the desk

D = TypeVar("D", bound=EventData)


class Ending(NamedTuple):
    """How a loop run or a conversation came out."""

    item: Item
    failed: bool


class RefusedCall(NamedTuple):
    run: str  # empty outside a run
    why: str
    summary: str


def digest(night: Night) -> Report:
    ended_tonight = {event.subject for event in night.events_of(events.LoopEnded)}
    loops = [run for run in night.runs if run.id in ended_tonight]
    # A loop run that a job started is reported as that job's.
    endings = [_loop_ending(run) for run in loops if not run.job]
    endings += _conversation_endings(night)
    worked = review.worth_telling(night.worked, loops)
    outages = _notable_outages(night)
    return Report(
        since=iso(night.since),
        until=iso(night.until),
        waiting=list(_waiting(night)),
        failed=[
            *_absences(outages, night.deaths),
            *(ending.item for ending in endings if ending.failed),
            *_failed_jobs(night),
            *_failed_outward_calls(night),
            *([_item(SELF, _deaths(night.deaths))] if night.deaths and "" not in outages else []),
            *_faults(night),
        ],
        refused=list(_refused(night, loops)),
        review=review.items(worked, night.runs, night.goals),
        changes=list(map(review.view, worked)),
        finished=[ending.item for ending in endings if not ending.failed],
        runs=[
            run for run in night.runs if run.id in ended_tonight or outcomes.has_work_to_review(run)
        ],
        tasks=list(map(backlog.view, night.tasks)),
        jobs_succeeded={job: successes.count for job, successes in night.successes.items()},
        still_working=sum(who.state == "working" for who in night.live),
        cost_usd=round(night.usd, 6),
        cost_estimated=night.estimated,
        waited_seconds=round(seconds_waited(night), 3),
        partial=night.partial,
    )


def _of_kind(night: Night, kind: type[D]) -> list[tuple[Event, D]]:
    return [(event, event.read(kind)) for event in night.events_of(kind)]


def _item(name: str, *details: str | None, run: str | None = None, goal: str | None = None) -> Item:
    detail = ", ".join(filter(None, details))
    return Item(name=one_line(name), detail=brief(detail[:600], 300), run=run, goal=goal)


def _worded(item: Item, title: str | None, *details: str | None) -> Item:
    words = _item("", *details).detail or None
    return item.model_copy(update={"title": title and brief(title), "words": words})


def _repeated(word: str, times: int) -> str:
    return f"{word} ×{times}" if times > 1 else word


def _waiting(night: Night) -> Iterator[Item]:
    """What was put off comes first, in the order in which it is best answered."""
    for approval in sorted(night.pending, key=lambda approval: not approval.put_off):
        subject = approval.subject
        what = subject.questions[0].text if subject.questions else subject.body
        state = "put off" if approval.put_off else span(night.until - approval.created)
        item = _item(f"{approval.id} {subject.label}", state, what)
        item = _worded(item, f"{approval.id} {subject.name}")
        yield item.model_copy(update={"approval": approval.id})
    asking = {approval.conversation for approval in night.pending if not approval.put_off}
    for who in night.live:
        if who.state == "waiting" and who.id not in asking:
            yield _worded(_item(who.label, "at the terminal"), who.name)
        elif question := night.questions.get(who.id):
            asks = f"asks: “{brief(question)}”"
            yield Item(name=who.label, detail=asks, title=brief(who.name), conversation=who.id)
    for task in night.tasks:
        if task.stuck or (task.wait and task.status == "paused"):
            yield _item(f"loop {task.id}", task.wait, run=task.id, goal=task.goal)


def _loop_ending(run: EndedRun) -> Ending:
    name = f"loop {run.id} {folder(run.project)}"
    item = _item(
        name, outcomes.qualified(run, run.stop_reason), run.goal, run=run.id, goal=run.goal
    )
    return Ending(item, failed=outcomes.has_failed(run))


def _conversation_endings(night: Night) -> Iterator[Ending]:
    """Of those that a person started. One has failed if its last turn has."""
    by_conversation: defaultdict[str | None, list[events.TurnEnded]] = defaultdict(list)
    for event, turn in _of_kind(night, events.TurnEnded):
        if not turn.run:
            by_conversation[event.subject].append(turn)
    for conversation, turns in reversed(by_conversation.items()):
        last = turns[-1]
        facts = (count(len(turns), "turn"), last.reply)
        item = _worded(
            _item(last.label, last.failure, *facts),
            night.names.get(conversation or ""),
            last.failure and plain.failure(last.failure, last.reply),
            *facts,
        )
        yield Ending(item, failed=last.failure not in (None, "interrupted"))


def _failed_jobs(night: Night) -> Iterator[Item]:
    by_job: defaultdict[str, list[Event]] = defaultdict(list)
    for event, run in _of_kind(night, events.RunEnded):
        # A run that was skipped counts only where that kept the job from succeeding all night.
        harmless_skip = event.after == "skipped" and run.job in night.successes
        if event.after != "cancelled" and not harmless_skip:
            by_job[run.job].append(event)
    for job, failures in by_job.items():
        last = failures[-1]
        recovered = job in night.successes and night.successes[job].latest > last.ts
        outlook = "has succeeded since" if recovered else last.read(events.RunEnded).reason
        yield _item(f"job {job}", _repeated(last.after or "", len(failures)), outlook)


def _failed_outward_calls(night: Night) -> Iterator[Item]:
    for event, call in _of_kind(night, events.ApprovalResult):
        if event.after != "succeeded":
            how = "failed" if event.after == "failed" else "outcome unknown"
            yield _item(f"{event.subject} {call.label}", how, call.summary)


def _is_notable(outage: events.GateOutage) -> bool:
    """All are, but for a quick restart with the owner at the desk, which affected no call."""
    return bool(outage.away or outage.passed or outage.refused or outage.seconds > QUICK_RESTART)


def _notable_outages(night: Night) -> dict[str, list[events.GateOutage]]:
    """By host, which is empty for this machine."""
    by_host: defaultdict[str, list[events.GateOutage]] = defaultdict(list)
    for _, outage in _of_kind(night, events.GateOutage):
        if _is_notable(outage):
            by_host[outage.host].append(outage)
    return by_host


def _absences(by_host: dict[str, list[events.GateOutage]], deaths: int) -> Iterator[Item]:
    """The daemon's deaths share a line with the time for which it was down."""
    for host, outages in by_host.items():
        if host:
            yield _item(SELF, _absence(f"out of reach from {host}", outages))
        else:
            yield _item(SELF, _deaths(deaths), _absence("down", outages))


def _deaths(times: int) -> str:
    return f"died and was started again, {count(times, 'time')}" if times else ""


def _absence(how: str, outages: list[events.GateOutage]) -> str:
    facts = [f"{how} for {span(max(sum(outage.seconds for outage in outages), 1))}"]
    if passed := sum(outage.passed for outage in outages):
        facts.append(f"{count(passed, 'call')} went ahead unchecked")
    if refused := sum(outage.refused for outage in outages):
        facts.append(f"{count(refused, 'call')} refused")
    return ", ".join(facts)


def _faults(night: Night) -> Iterator[Item]:
    crashes = _of_kind(night, events.PluginFailed)
    last_errors = {event.subject: crash.error for event, crash in crashes}
    for plugin, error in last_errors.items():
        yield _item(f"plug-in {plugin}", error)
    ceilings = [event.subject for event, _ in _of_kind(night, events.BudgetReached)]
    for ceiling in dict.fromkeys(ceilings):
        item = _item("budget", f"{ceiling} was reached")
        yield _worded(item, None, f"the {plain.ceiling(ceiling or '')} was reached")


def _refused(night: Night, loops: list[EndedRun]) -> Iterator[Item]:
    calls = list(_refused_by_the_gate(night, {loop.id for loop in loops}))
    for loop in loops:
        # An agent also refuses calls by itself, which only the run's own list has.
        known = {call.summary for call in calls if call.run == loop.id}
        if len(loop.denied) > len(known):
            unseen = [line for line in loop.denied if not any(summary in line for summary in known)]
            calls += [RefusedCall(loop.id, "denied", line) for line in unseen]
    for call, times in Counter(calls).most_common():
        why = _repeated(call.why, times)
        name = f"{why} in {call.run}" if call.run else why
        goal = night.goals.get(call.run)
        yield _item(name, call.summary, run=call.run if goal else None, goal=goal)


def _refused_by_the_gate(night: Night, ended_runs: set[str]) -> Iterator[RefusedCall]:
    kinds = (events.ApprovalExpired, events.CallStarted, events.ApprovalDecided)
    for event in night.events_of(*kinds):
        if expired := event.of(events.ApprovalExpired):
            yield RefusedCall(expired.run, "unanswered", expired.summary)
        elif call := event.of(events.CallStarted):  # a night holds only those denied in a run
            # Only the run's own list says whether the agent found another form for such a call.
            if not (call.run in ended_runs and call.reason.startswith(NOT_IN_THIS_FORM)):
                yield RefusedCall(call.run, "denied", call.summary)
        elif event.after == "denied":
            decided = event.read(events.ApprovalDecided)
            if decided.run:
                yield RefusedCall(decided.run, "denied", decided.summary)
