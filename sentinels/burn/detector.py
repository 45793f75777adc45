"""Compares the last hour's spend with that of the past week's busy hours."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo

from pydantic import Field

from daemon.base import plain
from daemon.base.text import span
from daemon.plugin import Event, Finding, Table, events
from sentinels.burn.kinds import CeilingReading, CeilingsNoted

HOUR = 3600
WEEK = 7 * 24 * HOUR
FEWEST_HOURS = 5  # with spend in them, before anything counts as usual
SHORTEST_SPAN = 600  # a rate is never drawn from less, or one reply would look like a flood
MOST_PARTS = 1000  # into which one late report is cut


class Settings(Table):
    factor: float = Field(default=3, gt=1)
    min_usd: float = Field(default=10, gt=0)


@dataclass(frozen=True, kw_only=True)
class Spent:
    at: float
    label: str
    usd: float
    tokens: float


def _spread(usage: events.UsageRecorded, now: float) -> Iterator[Spent]:
    """A transcript that is read late reports hours of spend at once. It is spread over them."""
    first = now if usage.first is None else usage.first
    last = now if usage.last is None else usage.last
    parts = min(int((last - first) / SHORTEST_SPAN) + 1, MOST_PARTS)
    for part in range(parts):
        yield Spent(
            at=last - (last - first) * part / parts,
            label=usage.label,
            usd=usage.usd / parts,
            tokens=usage.tokens / parts,
        )


class Burn:
    """Has one finding for as long as spend stays far above the usual, with a forecast."""

    events = (events.UsageRecorded, CeilingsNoted)
    interval = 300.0
    lookback = float(WEEK)

    def __init__(
        self, settings: Settings, zone: Callable[[], tzinfo | None] = lambda: None
    ) -> None:
        self._settings = settings
        self._zone = zone
        self._usd_by_hour: defaultdict[int, float] = defaultdict(float)
        self._recent: list[Spent] = []
        self._ceilings: list[CeilingReading] = []
        self._burning = False

    def see(self, event: Event) -> bool:
        if noted := event.of(CeilingsNoted):
            self._ceilings = [ceiling.copy() for ceiling in noted.ceilings]
            return False
        usage = event.read(events.UsageRecorded)
        for ceiling in self._ceilings:
            ceiling["used"] += usage.usd if ceiling["unit"] == "usd" else usage.tokens
        for spent in _spread(usage, event.ts):
            self._usd_by_hour[int(spent.at // HOUR)] += spent.usd
            self._recent.append(spent)
        return True

    def findings(self, now: float) -> Iterator[Finding]:
        self._recent = [spent for spent in self._recent if spent.at > now - HOUR]
        usd = sum(spent.usd for spent in self._recent)
        usual = self._usual(now)
        floor = self._settings.min_usd
        threshold = max(floor, self._settings.factor * (floor if usual is None else usual))
        # An episode ends well below where it began, so that spend which hovers around the
        # threshold is announced once.
        self._burning = usd >= (threshold / 2 if self._burning else threshold)
        if not self._burning:
            return
        spenders: Counter[str] = Counter()
        for spent in self._recent:
            spenders[spent.label] += round(spent.usd * 100)
        label, cents = spenders.most_common(1)[0]
        compared = (
            f"a busy hour is usually ${usual:,.2f}" if usual else "no usual rate is known yet"
        )
        reached_at, forecast = self._forecast(now)
        yield Finding(
            key="burn",
            subject="spend",
            title=f"${usd:,.2f} spent within an hour; {compared}",
            text=f"{label} spent ${cents / 100:,.2f} of it. {forecast}".strip(),
            detail={"usd": round(usd, 2), "usualUsd": usual, "ceilingAt": reached_at},
        )

    def _usual(self, now: float) -> float | None:
        """The upper quartile of the hours with spend. Idle hours would make all work unusual."""
        for hour in [hour for hour in self._usd_by_hour if hour * HOUR < now - WEEK]:
            del self._usd_by_hour[hour]
        # An hour that reaches into the last sixty minutes is being judged, and is no yardstick.
        past = sorted(usd for hour, usd in self._usd_by_hour.items() if (hour + 2) * HOUR <= now)
        return past[len(past) * 3 // 4] if len(past) >= FEWEST_HOURS else None

    def _forecast(self, now: float) -> tuple[float | None, str]:
        """When the first ceiling is reached at the present rate, if any is; and that in words."""
        seconds = max(now - min(spent.at for spent in self._recent), SHORTEST_SPAN)
        usd_rate = sum(spent.usd for spent in self._recent) / seconds
        token_rate = sum(spent.tokens for spent in self._recent) / seconds
        hits = []
        for ceiling in self._ceilings:
            rate = usd_rate if ceiling["unit"] == "usd" else token_rate
            at = now + max(ceiling["limit"] - ceiling["used"], 0) / rate
            if ceiling["resetsAt"] is None or at < ceiling["resetsAt"]:
                hits.append((at, ceiling["name"]))
        if not hits:
            return None, "At this rate no ceiling stops it."
        at, name = min(hits)
        if at <= now:
            return at, f"The {plain.ceiling(name)} is already reached."
        clock = f"{datetime.fromtimestamp(at, self._zone()):%a %H:%M}"
        which = plain.ceiling(name)
        return at, f"At this rate the {which} is reached at {clock}, in {span(at - now)}."
