"""Notices spend far above the usual rate, and says when it will reach a ceiling."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from pydantic import Field

from daemon.base.text import span
from daemon.plugin import Context, Event, Finding, Table

HOUR = 3600
WEEK = 7 * 24 * HOUR
FEWEST_HOURS = 5  # with spend in them, before anything counts as usual
SHORTEST_SPAN = 600  # a rate is never drawn from less, or one reply would look like a flood


class Settings(Table):
    factor: float = Field(default=3, gt=1)
    min_usd: float = Field(default=10, gt=0)


@dataclass(frozen=True)
class Spent:
    at: float
    label: str
    usd: float
    tokens: float


class Burn:
    events = ("usage.recorded", "burn.ceilings")
    interval = 300.0
    lookback = float(WEEK)

    def __init__(
        self, settings: Settings, zone: Callable[[], tzinfo | None] = lambda: None
    ) -> None:
        self._settings, self._zone = settings, zone
        self._hours: defaultdict[int, float] = defaultdict(float)
        self._recent: list[Spent] = []
        self._ceilings: list[dict[str, Any]] = []
        self._burning = False

    def see(self, event: Event) -> bool:
        detail = event.detail
        if event.event == "burn.ceilings":
            self._ceilings = [dict(ceiling) for ceiling in detail["ceilings"]]
            return False
        for ceiling in self._ceilings:
            ceiling["used"] += detail[ceiling["unit"]]
        # A transcript that is read late reports hours of spend at once. It is spread over them.
        first, last = detail["first"], detail["last"]
        parts = min(int((last - first) / SHORTEST_SPAN) + 1, 1000)
        for part in range(parts):
            at = last - (last - first) * part / parts
            self._hours[int(at // HOUR)] += detail["usd"] / parts
            self._recent.append(
                Spent(at, detail["label"], detail["usd"] / parts, detail["tokens"] / parts)
            )
        return True

    def findings(self, now: float) -> Iterator[Finding]:
        self._recent = [spent for spent in self._recent if spent.at > now - HOUR]
        usd, usual = sum(spent.usd for spent in self._recent), self._usual(now)
        factor, floor = self._settings.factor, self._settings.min_usd
        line = max(floor, factor * (floor if usual is None else usual))
        # It ends well below where it began, so that spend which hovers there is one episode.
        self._burning = usd >= (line / 2 if self._burning else line)
        if not self._burning:
            return
        spenders: Counter[str] = Counter()
        for spent in self._recent:
            spenders[spent.label] += round(spent.usd * 100)
        label, cents = spenders.most_common(1)[0]
        compared = (
            f"a busy hour is usually ${usual:,.2f}" if usual else "no usual rate is known yet"
        )
        hit, forecast = self._forecast(now)
        yield Finding(
            key="burn",
            subject="spend",
            title=f"${usd:,.2f} spent within an hour; {compared}",
            text=f"{label} spent ${cents / 100:,.2f} of it. {forecast}".strip(),
            detail={"usd": round(usd, 2), "usualUsd": usual, "ceilingAt": hit},
        )

    def _usual(self, now: float) -> float | None:
        """The upper quartile of the hours with spend. Idle hours would make all work unusual."""
        for hour in [hour for hour in self._hours if hour * HOUR < now - WEEK]:
            del self._hours[hour]
        past = sorted(usd for hour, usd in self._hours.items() if (hour + 2) * HOUR <= now)
        return past[len(past) * 3 // 4] if len(past) >= FEWEST_HOURS else None

    def _forecast(self, now: float) -> tuple[float | None, str]:
        took = max(now - min(spent.at for spent in self._recent), SHORTEST_SPAN)
        hits = []
        for ceiling in self._ceilings:
            rate = sum(getattr(spent, ceiling["unit"]) for spent in self._recent) / took
            at = now + max(ceiling["limit"] - ceiling["used"], 0) / rate
            if at < ceiling["resetsAt"]:
                hits.append((at, ceiling["name"]))
        if not hits:
            return None, "At this rate no ceiling stops it."
        at, name = min(hits)
        if at <= now:
            return at, f"{name} is already reached."
        clock = f"{datetime.fromtimestamp(at, self._zone()):%a %H:%M}"
        return at, f"At this rate {name} is reached at {clock}, in {span(at - now)}."


async def setup(context: Context) -> None:
    noted: object = None

    def note_ceilings(event: Event | None = None) -> None:
        """Store the ceilings when they change. The detector adds later spend to them itself."""
        nonlocal noted
        ceilings = [each for each in context.budget.ceilings() if each.unit != "percent"]
        limits = [(each.name, each.limit, each.resets_at) for each in ceilings]
        late = event and event.detail.get("first", event.ts) < context.budget.today().start
        if limits != noted or late:
            noted = limits
            readings = [
                {
                    "name": c.name,
                    "unit": c.unit,
                    "used": c.used,
                    "limit": c.limit,
                    "resetsAt": c.resets_at,
                }
                for c in ceilings
            ]
            context.emit("burn.ceilings", "spend", ceilings=readings)

    note_ceilings()
    context.subscribe(note_ceilings, "usage.recorded", "budget.raised", "config.reloaded")
    context.watch(Burn(context.settings, lambda: context.config.zone))
