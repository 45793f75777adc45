"""A report as lines that fit one phone screen. The first is the title."""

from datetime import datetime, tzinfo

from daemon.base.text import shorten, span
from sentinels.night.views import Item, Report
from sentinels.night.wording import count

MOST_ITEMS = 10
WIDTH = 64


def lines(report: Report, zone: tzinfo, *, whole: bool = False) -> list[str]:
    start = datetime.fromisoformat(report.since).astimezone(zone)
    long_ago = (datetime.fromisoformat(report.until) - start).days >= 6
    since = f"{start:%d %b %Y %H:%M}" if long_ago else f"{start:%a %H:%M}"
    sections = {
        "Waits for you": report.waiting,
        "Failed": report.failed,
        "Did not run": report.refused,
        "To review": report.review,
        "Finished": report.finished,
    }
    if not any(sections.values()):
        runs = sum(report.jobs_succeeded.values())
        facts = [f"{count(runs, 'job run')} succeeded"] * bool(runs) + _totals(report)
        return [f"Quiet since {since}: {', '.join(facts) or 'nothing happened'}."]

    sections["Finished"] = report.finished + [
        Item(name=f"job {job}", detail=count(times, "run"))
        for job, times in report.jobs_succeeded.items()
    ]
    sizes = [len(items) for items in sections.values()]
    shown = sizes if whole else _shares(sizes)
    result = [f"Since {since}: {', '.join(_totals(report)) or 'nothing spent'}"]
    for (heading, items), room in zip(sections.items(), shown, strict=True):
        if items:
            result.append(heading + f" ({room} of {len(items):,})" * (room < len(items)))
            result += [_line(item, whole or items is report.review) for item in items[:room]]
    if shown != sizes:
        result.append("The rest: nightdesk report --all")
    return result


def _totals(report: Report) -> list[str]:
    about = "about " * report.cost_estimated
    facts = {
        f"{about}${report.cost_usd:,.2f} spent": report.cost_usd,
        f"agents waited {span(report.waited_seconds)} for you": report.waited_seconds >= 1,
        f"{report.still_working} still working": report.still_working,
        "only the newest events were read": report.partial,
    }
    return [fact for fact, applies in facts.items() if applies]


def _shares(sizes: list[int]) -> list[int]:
    """Lines are dealt out in turn, so that a long section does not crowd out a short one."""
    turns = [index for row in range(MOST_ITEMS) for index, size in enumerate(sizes) if row < size]
    return [turns[:MOST_ITEMS].count(index) for index in range(len(sizes))]


def _line(item: Item, whole: bool) -> str:
    if whole:
        return f"• {item.name}: {item.detail}"
    return shorten(f"• {shorten(item.name, WIDTH // 2)}: {item.detail}", WIDTH)
