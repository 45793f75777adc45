"""A report as lines that fit one phone screen. The first is the title."""

from datetime import datetime, tzinfo

from daemon.base.text import count, shorten, span
from sentinels.night.views import Item, Report

MOST_ITEMS = 10
WIDTH = 64


def lines(report: Report, zone: tzinfo, *, whole: bool = False) -> list[str]:
    since = _start(report, zone)
    if not (report.waiting or report.failed or report.refused or report.review or report.finished):
        facts = _totals(report)
        if runs := sum(report.jobs_succeeded.values()):
            facts.insert(0, f"{count(runs, 'job run')} succeeded")
        return [f"Quiet since {since}: {', '.join(facts) or 'nothing happened'}."]

    jobs = [
        Item(name=f"job {job}", detail=count(times, "run"))
        for job, times in report.jobs_succeeded.items()
    ]
    sections = {
        "Waits for you": report.waiting,
        "Failed": report.failed,
        "Did not run": report.refused,
        "To review": report.review,
        "Finished": report.finished + jobs,
    }
    sizes = [len(items) for items in sections.values()]
    shown = sizes if whole else _shares(sizes)
    result = [f"Since {since}: {', '.join(_totals(report)) or 'nothing spent'}"]
    for (heading, items), room in zip(sections.items(), shown, strict=True):
        if items:
            result.append(f"{heading} ({room} of {len(items):,})" if room < len(items) else heading)
            uncut = whole or items is report.review  # a branch or a command is of use only in full
            result += [_line(item, uncut) for item in items[:room]]
    if shown != sizes:
        result.append("The rest: nightdesk report --all")
    return result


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


def _line(item: Item, uncut: bool) -> str:
    if uncut:
        return f"• {item.name}: {item.detail}"
    return shorten(f"• {shorten(item.name, WIDTH // 2)}: {item.detail}", WIDTH)
