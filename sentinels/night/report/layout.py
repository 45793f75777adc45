"""A report as passages: the title, all that needs the owner, and one phone screen of the rest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo

from daemon.base import plain
from daemon.base.backlog import EndedRun
from daemon.base.text import count, shorten, span
from daemon.plugin import Button
from sentinels.night.passages import LONGEST_LABEL, Passage
from sentinels.night.report import entries, outcomes
from sentinels.night.views import SELF, Item, Report
from sentinels.night.wording import brief

MOST_NEEDS = 50  # in one section
MOST_ITEMS = 10  # of the rest, in all sections together
WIDTH = 64


@dataclass(frozen=True)
class Section:
    heading: str
    needs: list[Passage] = field(default_factory=list)  # the owner has to act on each
    rest: list[Passage] = field(default_factory=list)


def passages(report: Report, zone: tzinfo, *, whole: bool = False) -> list[Passage]:
    since = _start(report, zone)
    parts = (report.waiting, report.failed, report.refused, report.review, report.finished)
    if not (any(parts) or report.tasks):
        facts = _totals(report)
        if runs := sum(report.jobs_succeeded.values()):
            facts.insert(0, f"{count(runs, 'job run')} succeeded")
        return [Passage(f"Quiet since {since}: {', '.join(facts) or 'nothing happened'}.")]

    sections = list(_sections(report, whole))
    shares = _shares([len(section.rest) for section in sections])
    result = [Passage(f"Since {since}: {', '.join(_totals(report)) or 'nothing spent'}")]
    is_cut = False
    for section, share in zip(sections, shares, strict=True):
        everything = section.needs + section.rest
        shown = everything if whole else section.needs[:MOST_NEEDS] + section.rest[:share]
        heading = section.heading
        if len(shown) < len(everything):
            heading += f" ({len(shown)} of {len(everything):,})"
            is_cut = True
        if shown:
            result += [Passage(heading, is_heading=True), *shown]
    if is_cut:
        result.append(Passage("The rest: nightdesk report --all"))
    return result


def _sections(report: Report, whole: bool) -> Iterator[Section]:
    """A run is in one of them only, although the report may have it in several lists."""
    changes: defaultdict[str | None, list[Item]] = defaultdict(list)
    for item in report.review:
        changes[item.run].append(item)
    in_checkout = {one.run for one in report.changes if one.known}
    failed_ids = {item.run for item in report.failed}
    # Oldest first, which is the order in which to merge work that builds on other work.
    open_runs = [run for run in reversed(report.runs) if not run.landed]
    failed = [
        run
        for run in open_runs
        if outcomes.has_failed(run) and (run.id in failed_ids or run.id in changes)
    ]
    to_review = [run for run in open_runs if run.id in changes and not outcomes.has_failed(run)]
    to_review.sort(key=lambda run: (not outcomes.has_weakened_tests(run), not run.warnings))
    idle = [run for run in open_runs if run.changed_nothing and run.id not in changes]
    told = {run.id for run in (*failed, *idle, *to_review)}

    def in_full(runs: list[EndedRun]) -> list[Passage]:
        return [
            entries.of_run(run, changes[run.id] if run.id in in_checkout else (), whole=whole)
            for run in runs
        ]

    def listed(items: list[Item], *, uncut: bool = whole) -> list[Passage]:
        return [_line(item, uncut) for item in items]

    def without_runs(items: list[Item]) -> list[Item]:
        return [item for item in items if not item.run]

    yield Section("Waits for you", needs=_waiting(report, whole))
    yield Section("Failed runs", needs=in_full(failed))
    yield Section("Changed nothing", needs=in_full(idle))
    others = [item for item in report.review if item.run not in told]
    # A command is of use only in full.
    yield Section("To review", in_full(to_review), listed(others, uncut=True))
    yield Section("Failed", rest=listed(without_runs(report.failed)))
    yield Section("Did not run", rest=listed(report.refused))
    moving = entries.by_cause((task for task in report.tasks if not task.needs_owner), whole=whole)
    yield Section(_still_to_do(report), rest=moving)
    over = [
        Passage(entries.headline(run, whole=whole))
        for run in report.runs
        if run.id not in told and not run.job
    ]
    jobs = [
        Item(name=f"job {job}", detail=count(times, "run"))
        for job, times in report.jobs_succeeded.items()
    ]
    yield Section("Finished", rest=over + listed(without_runs(report.finished) + jobs))


def _waiting(report: Report, whole: bool) -> list[Passage]:
    """Tasks that one step would set going, such as a login, share a line."""
    stuck = [task for task in report.tasks if task.needs_owner]
    return [
        *(_with_card(item) for item in report.waiting if not item.run),
        *entries.by_cause((task for task in stuck if not task.release), whole=whole),
        *(entries.of_task(task, whole=whole) for task in stuck if task.release),
    ]


def _with_card(item: Item) -> Passage:
    line = _line(item, uncut=True)
    if item.conversation:
        label = brief(f"Answer {item.title}", LONGEST_LABEL)
        commands = [f"nightdesk tell {item.conversation} TEXT"]
        button = Button(label, "write", item.conversation, plugin="desk")
        return replace(line, commands=commands, button=button)
    if not item.approval:
        return line
    label = brief(f"{item.approval}: {item.detail}", LONGEST_LABEL)
    return replace(line, button=Button(label, "show", item.approval, plugin="approvals"))


def _still_to_do(report: Report) -> str:
    statuses = [task.status for task in report.tasks if not task.needs_owner]
    queued = statuses.count("queued")
    counts = {"under way": len(statuses) - queued, "queued": queued}
    return "Still to do: " + ", ".join(f"{n:,} {what}" for what, n in counts.items() if n)


def _start(report: Report, zone: tzinfo) -> str:
    start = datetime.fromisoformat(report.since).astimezone(zone)
    weekday_is_ambiguous = (datetime.fromisoformat(report.until) - start).days >= 6
    return f"{start:%d %b %Y %H:%M}" if weekday_is_ambiguous else f"{start:%a %H:%M}"


def _totals(report: Report) -> list[str]:
    facts = []
    if report.cost_usd:
        spent = f"${report.cost_usd:,.2f} spent"
        facts.append(f"about {spent}" if report.cost_estimated else spent)
    if report.waited_seconds >= 1:
        facts.append(f"agents waited {span(report.waited_seconds)} for you")
    if report.still_working:
        facts.append(f"{report.still_working} still working")
    if report.partial:
        facts.append("only the newest events were read")
    return facts


def _shares(sizes: list[int]) -> list[int]:
    """Lines are dealt out in turn, so that a long section does not crowd out a short one."""
    shares = [0] * len(sizes)
    for _ in range(MOST_ITEMS):
        for section, size in enumerate(sizes):
            if shares[section] < size and sum(shares) < MOST_ITEMS:
                shares[section] += 1
    return shares


def _line(item: Item, uncut: bool) -> Passage:
    name = item.title or item.name
    detail = item.words or plain.sentence(item.detail)
    if item.run and item.goal:
        name = name.replace(item.run, f"“{brief(item.goal, WIDTH if uncut else WIDTH // 4)}”")
    if uncut or name == SELF:
        return Passage(f"• {name}: {detail}")
    return Passage(shorten(f"• {shorten(name, WIDTH // 2)}: {detail}", WIDTH))
