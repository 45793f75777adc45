"""What time a report covers, and when it goes out by itself."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, time, tzinfo

from daemon.notices.timing import next_time_of_day
from daemon.plugin import Context, EventData, events
from sentinels.night.passages import Passage, as_lines, as_notices
from sentinels.night.settings import Settings
from sentinels.night.views import Report

NIGHT = 12 * 3600
SHORTEST_NIGHT = 8 * 3600
DAY = 86400
LONGEST_ABSENCE = 7 * DAY
NAP = 60  # timers stand still while the machine sleeps, so the clock is read again this often

_STORE_KEY = "night:report"


class Reported(EventData, event="night.reported"):
    """The daily report was posted. The subject is the date."""

    since: str = ""  # ISO time
    title: str = ""


@dataclass(frozen=True)
class LastReport:
    covered: float  # when it went out, or else when the plug-in first ran
    sent_on: str = ""  # its date; empty before the first

    @classmethod
    def load(cls, context: Context) -> "LastReport | None":
        stored = context.store.get(_STORE_KEY)
        return None if stored is None else cls(stored["covered"], stored["sentOn"])

    def save(self, context: Context) -> None:
        context.store.put(_STORE_KEY, {"covered": self.covered, "sentOn": self.sent_on})


def tonight_ends(context: Context[Settings]) -> float:
    now = context.now()
    wake = context.settings.report_at or context.config.budget.day_starts
    return max(next_time_of_day(now, wake, context.config.zone), now + SHORTEST_NIGHT)


def night_start(morning: float, away: float | None) -> float:
    """A night before the morning, or when the owner went away if that is earlier."""
    start = min(morning - NIGHT, away or morning)
    return max(start, morning - LONGEST_ABSENCE)


async def went_away(context: Context, morning: float) -> float | None:
    """The start of the first absence that ended within a night, or else of the present one."""
    select = context.queries.events.select
    moments = [context.desk.away_since]
    if returns := await select(events.DeskBack, since=morning - NIGHT).newest():
        departures = await select(events.DeskAway, until=returns[0].ts).newest(1)
        moments += [departure.ts for departure in departures]
    return min(filter(None, moments), default=None)


def is_due(now: float, at: time, zone: tzinfo, covered: float, sent_on: str) -> bool:
    """`covered` is when the last report went out, or else when the plug-in first ran."""
    today = datetime.fromtimestamp(now, zone).date()
    hour = datetime.combine(today, at, zone).timestamp()
    return covered < hour <= now and sent_on != today.isoformat()


async def report(
    context: Context, since: float, *, whole: bool = False
) -> tuple[Report, list[Passage]]:
    from sentinels.night.report import digest, layout, reading

    found = digest.digest(await reading.read(context, since, whole=whole))
    passages = layout.passages(found, context.config.zone, whole=whole)
    found.summary = as_lines(passages)
    return found, passages


async def report_daily(context: Context, at: time) -> None:
    while True:
        now = context.now()
        zone = context.config.zone
        last = LastReport.load(context)
        # A time far in the future was stored while the clock was wrong, and would hold all reports.
        if last is None or last.covered > now + DAY:
            LastReport(covered=now).save(context)
        elif is_due(now, at, zone, last.covered, last.sent_on):
            # A late report still tells of the night before the first morning that it missed.
            morning = next_time_of_day(last.covered, at, zone)
            since = night_start(morning, await went_away(context, morning))
            if last.sent_on:
                since = max(since, last.covered)
            await _send(context, since, now)
        await asyncio.sleep(min(NAP, next_time_of_day(now, at, zone) - now))


async def _send(context: Context, since: float, now: float) -> None:
    found, passages = await report(context, since)
    today = datetime.fromtimestamp(now, context.config.zone).date().isoformat()
    with context.store.transaction():
        LastReport(covered=now, sent_on=today).save(context)
        context.emit(Reported(since=found.since, title=found.summary[0]), today)
        for notice in as_notices(passages):
            context.notify(notice)
