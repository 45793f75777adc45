"""What time a report covers, and when it goes out by itself."""

import asyncio
from datetime import datetime, time, tzinfo

from daemon.notices.timing import next_time_of_day
from daemon.plugin import Context
from sentinels.night.views import Report, as_notice

NIGHT = 12 * 3600
SHORTEST_NIGHT = 8 * 3600
DAY = 86400
LONGEST_ABSENCE = 7 * DAY
NAP = 60  # timers stand still while the machine sleeps, so the clock is read again this often

_STATE = "night:report"


def tonight_ends(context: Context) -> float:
    now, config = context.now(), context.config
    wake = context.settings.report_at or config.budget.day_starts
    return max(next_time_of_day(now, wake, config.zone), now + SHORTEST_NIGHT)


def night_start(morning: float, away: float | None) -> float:
    return max(min(morning - NIGHT, away or morning), morning - LONGEST_ABSENCE)


def went_away(context: Context, morning: float) -> float | None:
    """The start of the present absence, or of the last one if that ended within a night."""
    sql = (
        "SELECT max(ts) FROM events WHERE event = 'desk.away' AND ts < "
        "(SELECT min(ts) FROM events WHERE event = 'desk.back' AND ts >= ?)"
    )
    moments = (context.desk.away_since, context.store.value(sql, (morning - NIGHT,)))
    return min(filter(None, moments), default=None)


def is_due(now: float, at: time, zone: tzinfo, covered: float, sent_on: str) -> bool:
    """`covered` is when the last report went out, or else when the plug-in first ran."""
    today = datetime.fromtimestamp(now, zone).date()
    hour = datetime.combine(today, at, zone).timestamp()
    return covered < hour <= now and sent_on != today.isoformat()


async def report(context: Context, since: float, *, whole: bool = False) -> Report:
    from sentinels.night.report import digest, layout, reading

    found = digest.digest(await reading.read(context, since))
    found.summary = layout.lines(found, context.config.zone, whole=whole)
    return found


async def report_daily(context: Context, at: time) -> None:
    while True:
        now, zone, state = context.now(), context.config.zone, context.store.get(_STATE)
        if state is None or state["covered"] > now + DAY:  # or the clock was far ahead then
            context.store.put(_STATE, {"covered": now, "sentOn": ""})
        elif is_due(now, at, zone, state["covered"], state["sentOn"]):
            # A late report still tells of the night before the first morning that it missed.
            morning = next_time_of_day(state["covered"], at, zone)
            since = night_start(morning, went_away(context, morning))
            await _send(context, max(since, state["covered"]) if state["sentOn"] else since, now)
        await asyncio.sleep(min(NAP, next_time_of_day(now, at, zone) - now))


async def _send(context: Context, since: float, now: float) -> None:
    found = await report(context, since)
    today = datetime.fromtimestamp(now, context.config.zone).date().isoformat()
    with context.store.transaction():
        context.store.put(_STATE, {"covered": now, "sentOn": today})
        context.emit("night.reported", today, since=found.since, title=found.summary[0])
        context.notify(as_notice(found.summary))
