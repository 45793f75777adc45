"""Usage as bridges report it, and the sums and limits made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from daemon.base import plain

Urgency = Literal["low", "normal", "high"]
Figures = dict[str, float]  # by the names in AMOUNTS, and "usd"

COUNTS = ("input", "output", "cache_read", "cache_write")
AMOUNTS = (*COUNTS, "cache_write_1h", "web_searches")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What is billed of one model reply. The first four counts do not overlap.

    `key` names the reply among all of its agent's. Reported again, from whichever file or
    process, it counts once, with the highest figures seen.

    `terms` are what else selects a price, in the vendor's words, such as `speed`, `service_tier`
    or `inference_geo`. `provider` names the server, for one that runs on the owner's machine.
    `stated_usd` is the agent's own figure, which counts for a model that no list knows.
    """

    key: str
    model: str
    input: int = 0
    output: int = 0  # reasoning included
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour
    web_searches: int = 0
    terms: Mapping[str, str] = field(default_factory=dict, hash=False)
    at: float | None = None  # default: now

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


@dataclass(frozen=True, kw_only=True)
class Total:
    """An agent's own sum, which also covers requests that it reports no reply for."""

    models: dict[str, Figures]
    priced: bool  # the agent knew the price of every model
    began: float = 0.0  # when it started counting, which resumes and forks keep
    forked: bool = False  # a part was spent in the conversation that this one was forked from
    at: float | None = None  # default: now


@dataclass(frozen=True, kw_only=True)
class Quota:
    """How full one window of a subscription is."""

    window: Literal["five_hour", "weekly"]
    percent: float  # 0 to 100
    resets_at: float


@dataclass(frozen=True)
class Spend:
    usd: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.usd - other.usd, self.tokens - other.tokens)


@dataclass(frozen=True, kw_only=True)
class Ceiling:
    """A limit on spend or on a quota, with how much of it is used."""

    name: str  # its config key
    unit: Literal["usd", "tokens", "percent"]
    used: float
    limit: float
    resets_at: float | None = None
    resets: str = ""  # the same, in the owner's zone
    agent: str = ""  # for a share of one agent's quota

    @property
    def reached(self) -> bool:
        return self.used >= self.limit - 1e-9

    @property
    def amounts(self) -> str:
        return f"{self.in_unit(self.used)} of {self.in_unit(self.limit)}"

    def in_unit(self, amount: float) -> str:
        form = {"usd": "${:,.2f}", "tokens": "{:,.0f} tokens", "percent": "{:.0f}%"}[self.unit]
        return form.format(amount)

    @property
    def title(self) -> str:
        """For a person. It can begin a sentence."""
        return f"The {plain.ceiling(self.name)}" + (f" for {self.agent}" if self.agent else "")

    @property
    def message(self) -> str:
        """For the JSON and for agents, by its key. `plain.sentence` words it for a person."""
        whose = f" for {self.agent}" if self.agent else ""
        when = f" It resets {self.resets}." if self.resets else ""
        return f"The ceiling {self.name}{whose} is reached: {self.amounts}.{when}"
