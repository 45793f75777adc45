"""When a timed job is due."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, tzinfo
from typing import Protocol

from cronsim import CronSim, CronSimError

_NAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_SOME_DAY = datetime(2024, 1, 1, tzinfo=UTC)


class Schedule(Protocol):
    def after(self, moment: float) -> Iterator[float]:
        """The occurrences later than `moment`, in order."""


def cron_fields(expression: str) -> str:
    """The five fields. Raises ValueError with the cause."""
    fields = " ".join(_NAMES.get(expression.strip().lower(), expression).split())
    if fields.count(" ") != 4:
        raise ValueError(
            f"{expression!r} is not five fields (minute, hour, day, month, weekday) "
            f"or one of {', '.join(_NAMES)}"
        )
    try:
        next(CronSim(fields, _SOME_DAY))
    except CronSimError as error:
        raise ValueError(f"{expression!r}: {str(error).lower()}") from None
    except StopIteration:
        raise ValueError(f"{expression!r} never comes round") from None
    return fields


def cron_in_words(expression: str) -> str:
    return CronSim(cron_fields(expression), _SOME_DAY).explain()


@dataclass(frozen=True)
class Cron:
    """APScheduler's own cron trigger numbers weekdays differently and doubles an autumn hour."""

    fields: str
    zone: tzinfo

    def after(self, moment: float) -> Iterator[float]:
        for occurrence in CronSim(self.fields, datetime.fromtimestamp(moment, self.zone)):
            # Asked within a repeated hour, cronsim may begin with the first of the two.
            if occurrence.timestamp() > moment:
                yield occurrence.timestamp()


@dataclass(frozen=True)
class Every:
    seconds: float
    anchor: float

    def after(self, moment: float) -> Iterator[float]:
        steps = itertools.count(math.floor((moment - self.anchor) / self.seconds))
        times = (round(self.anchor + step * self.seconds, 3) for step in steps)
        return (each for each in times if each > moment)


@dataclass(frozen=True)
class Once:
    moment: float

    def after(self, moment: float) -> Iterator[float]:
        return iter([self.moment] if self.moment > moment else [])


def next_time_of_day(wanted: time, zone: tzinfo, now: float) -> float:
    """When the clocks next show it. If they skip it, that is just after the gap, as for cron."""
    daily = next(Cron(f"{wanted.minute} {wanted.hour} * * *", zone).after(now))
    # Cron leaves out the second of two times that the clocks repeat.
    today = datetime.combine(datetime.fromtimestamp(now, zone), wanted, zone)
    first, second = today.timestamp(), today.replace(fold=1).timestamp()
    return second if first <= now < second else daily


@dataclass(frozen=True)
class Owed:
    """The occurrences that have passed. However many there are, they make at most two records."""

    missed: float | None  # the first of those that are too late to run
    due: float | None  # the latest of those that may still run; one run stands for them all


def owed(schedule: Schedule, cursor: float, now: float, lateness: float) -> Owed:
    """What is to be done about the occurrences after `cursor`."""
    earliest_allowed = now - lateness
    due = None
    # `after` leaves out the moment itself, and one that is exactly `lateness` late may still run.
    for occurrence in schedule.after(max(cursor, earliest_allowed - 0.001)):
        if occurrence > now:
            break
        due = occurrence
    first = next(schedule.after(cursor), math.inf)
    missed = first if first < earliest_allowed and first != due else None
    return Owed(missed, due)
