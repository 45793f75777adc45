"""Sorts a night's events into what waits, failed, was refused, wants review and finished."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from daemon.base.clock import iso
from daemon.base.text import shorten, span
from daemon.plugin import Event
from sentinels.night.report.reading import Night
from sentinels.night.report.waits import seconds_waited
from sentinels.night.views import Item, Report
from sentinels.night.wording import count, folder, one_line

_NO_FAULT = ("cancelled", "skipped")
RESTART = 15  # seconds for which hooks wait, even at the desk


def digest(night: Night) -> Report:
    named = _grouped(night.events, lambda event: event.event)
    loops = named["loop.ended"][::-1]
    own_turns = (event for event in named["turn.ended"] if not event.detail["run"])
    talks = list(_grouped(own_turns, lambda event: event.subject).values())[::-1]
    ends = [*map(_loop_end, (run for run in loops if not run.detail["job"])), *map(_talk, talks)]
    return Report(
        since=iso(night.since),
        until=iso(night.until),
        waiting=list(_waiting(night)),
        failed=[
            *_outages(named["gate.outage"]),
            *(item for item, failed in ends if failed),
            *_failed_jobs(named["run.ended"], night.successes),
            *_faults(night.deaths, named["plugin.failed"], named["budget.reached"]),
        ],
        refused=list(_refused(night.events, loops)),
        review=[_changes(run) for run in loops if run.detail["diffstat"]],
        finished=[item for item, failed in ends if not failed],
        jobs_succeeded={job: times for job, (times, _) in night.successes.items()},
        still_working=sum(who.state == "working" for who in night.live),
        cost_usd=round(night.usd, 6),
        cost_estimated=night.estimated,
        waited_seconds=round(seconds_waited(night), 3),
        partial=night.partial,
    )


def _grouped(events: Iterable[Event], key: Callable[[Event], object]) -> dict[object, list[Event]]:
    groups = defaultdict(list)
    for event in events:
        groups[key(event)].append(event)
    return groups


def _item(name: str, *details: str) -> Item:
    detail = ", ".join(filter(None, details))
    return Item(name=one_line(name), detail=shorten(one_line(detail[:600]), 300))


def _waiting(night: Night) -> Iterator[Item]:
    for approval in night.pending:
        subject = approval.subject
        what = subject.questions[0].text if subject.questions else subject.body
        yield _item(f"{approval.id} {subject.label}", span(night.until - approval.created), what)
    asking = {approval.conversation for approval in night.pending}
    for who in night.live:
        if who.state == "waiting" and who.id not in asking:
            yield _item(who.label, "at the terminal")
    runs = {event.subject: event for event in night.events if event.event.startswith("loop.")}
    for run, latest in runs.items():
        if latest.after == "paused":
            yield _item(f"loop {run}", "paused", latest.detail["why"])


def _loop_end(run: Event) -> tuple[Item, bool]:
    facts = run.detail
    item = _item(
        f"loop {run.subject} {folder(facts['project'])}", facts["stopReason"], facts["goal"]
    )
    return item, facts["stopReason"] not in ("done", "cancelled")


def _talk(turns: list[Event]) -> tuple[Item, bool]:
    """A conversation that a person started has failed if its last turn has."""
    last = turns[-1].detail
    item = _item(last["label"], last["failure"], count(len(turns), "turn"), last["reply"])
    return item, last["failure"] not in (None, "interrupted")


def _failed_jobs(runs: list[Event], successes: dict[str, tuple[int, float]]) -> Iterator[Item]:
    # A run that was skipped counts only where that kept the job from succeeding all night.
    bad = (
        run
        for run in runs
        if run.after not in _NO_FAULT
        or (run.after == "skipped" and run.detail["job"] not in successes)
    )
    for job, failures in _grouped(bad, lambda run: run.detail["job"]).items():
        last, times = failures[-1], f" ×{len(failures)}" * (len(failures) > 1)
        recovered = successes.get(str(job), (0, 0))[1] > last.ts
        since = "has succeeded since" if recovered else last.detail["reason"]
        yield _item(f"job {job}", f"{last.after}{times}", since)


def _is_notable(outage: Event) -> bool:
    """A quick restart at the desk, which no call slipped through, is not."""
    facts = outage.detail
    return bool(facts["away"] or facts["passed"] or facts["refused"] or facts["seconds"] > RESTART)


def _outages(outages: list[Event]) -> Iterator[Item]:
    notable = filter(_is_notable, outages)
    for host, events in _grouped(notable, lambda event: event.detail["host"]).items():
        seconds, passed, refused = (
            sum(event.detail[key] for event in events) for key in ("seconds", "passed", "refused")
        )
        yield _item(
            f"no gate on {host}" if host else "no gate",
            f"for {span(max(seconds, 1))}",
            f"{count(passed, 'call')} unjudged" if passed else "",
            f"{count(refused, 'call')} refused" if refused else "",
        )


def _faults(deaths: int, crashes: list[Event], ceilings: list[Event]) -> Iterator[Item]:
    if deaths:
        yield _item("nightdesk", f"died and was started again, {count(deaths, 'time')}")
    for name, error in {crash.subject: crash.detail["error"] for crash in crashes}.items():
        yield _item(f"plug-in {name}", error)
    for name in dict.fromkeys(ceiling.subject for ceiling in ceilings):
        yield _item("budget", f"{name} was reached")


def _refused(events: list[Event], loops: list[Event]) -> Iterator[Item]:
    calls: list[tuple[str, str, str]] = []  # the run, why, and the call
    for event in events:
        if event.event == "approval.expired":
            calls.append((event.detail["run"], "unanswered", event.detail["summary"]))
        elif event.event == "call.started" or (event.after == "denied" and event.detail["run"]):
            calls.append((event.detail["run"], "denied", event.detail["summary"]))
    for loop in loops:  # an agent also refuses calls by itself, which the gate never sees
        known = [call for run, _, call in calls if run == loop.subject]
        if len(loop.detail["denied"]) > len(set(known)):
            unseen = (c for c in loop.detail["denied"] if not any(k in c for k in known))
            calls += [(loop.subject or "", "denied", call) for call in unseen]
    for (run, why, call), times in Counter(calls).most_common():
        yield _item(f"{why}{f' ×{times}' * (times > 1)}{f' in {run}' * bool(run)}", call)


def _changes(run: Event) -> Item:
    figures = {word: n for n, word in re.findall(r"(\d+) (file|ins|del)", run.detail["diffstat"])}
    files = count(int(figures.get("file", 0)), "file")
    place = f"{folder(run.detail['project'])} {run.detail['branch'] or f'(loop {run.subject})'}"
    return _item(place, f"{files} +{figures.get('ins', 0)} −{figures.get('del', 0)}")
