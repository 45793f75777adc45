"""When a notice may go out, and whether it makes a sound."""

from datetime import datetime, time, timedelta, tzinfo

from daemon.config.model import NoticeSettings
from daemon.notices.model import FINDING, Notice, Priority

BURST = 20.0  # approvals that follow one another this closely share one buzz, as do findings


def next_time_of_day(now: float, at: time, zone: tzinfo) -> float:
    today = datetime.combine(datetime.fromtimestamp(now, zone).date(), at, zone)
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def quiet_until(now: float, hours: tuple[time, time] | None, zone: tzinfo) -> float | None:
    """The end of the quiet hours, if `now` lies within them."""
    if hours is None:
        return None
    start, end = hours
    local = datetime.fromtimestamp(now, zone).time()
    spans_midnight = start > end
    inside = (local >= start or local < end) if spans_midnight else start <= local < end
    return next_time_of_day(now, end, zone) if inside else None


def burst_kind(notice: Notice) -> str:
    """Notices of one kind share a buzz. Empty for one that always has its own."""
    if notice.priority == "approval":
        return "approval"
    return "finding" if notice.key.startswith(FINDING) else ""


def is_silent(priority: Priority, settings: NoticeSettings, *, quiet: bool, in_burst: bool) -> bool:
    if priority == "approval":
        return in_burst or (quiet and not settings.wake)
    return in_burst or quiet or priority != "important"
