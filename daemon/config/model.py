"""The core's tables in config.toml. docs/config.md says what each key does."""

import re
from dataclasses import dataclass
from datetime import time, tzinfo
from functools import cached_property
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import tzlocal
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

from daemon.config.fields import (
    Duration,
    PositiveDuration,
    Size,
    Table,
    Texts,
    TimeOfDay,
    ZoneName,
    parse_time_of_day,
)
from daemon.config.rules import parse_rules

Mode = Literal["off", "shadow", "on"]
BareProfile = Literal["read", "test", "edit", "commit"]  # for calls that no sandbox contains
Profile = Literal["read", "test", "edit", "commit", "confined"]
Guard = Literal["force-push", "pipe-to-shell", "root", "credential-write"]
Dollars = Annotated[float, Field(ge=0)] | None
Tokens = Annotated[int, Field(ge=0)] | None
Percent = Annotated[float, Field(ge=0, le=100)]


def _mode(value: object) -> object:
    word = str(value).strip().lower()
    return {"true": "on", "false": "off"}.get(word, word)


def _hours(value: object) -> object:
    if value in ("", None):
        return None
    ends = re.split("[-–—]", str(value))
    if len(ends) != 2:
        raise ValueError('expected two times, such as "23:00-07:00"')
    return tuple(parse_time_of_day(end) for end in ends)


def _rules(texts: tuple[str, ...]) -> tuple[str, ...]:
    for text in texts:
        parse_rules(text)
    return texts


def _folder(key: str) -> str:
    if not re.match(r"[/~]|[^/:]+:/", key):
        raise ValueError('a project is named by its absolute path, or as "HOST:/path"')
    return key


ONLY_IN_A_CELL = (
    "the profile `confined` is only for a run with `worktree`, which a sandbox contains"
)


def _not_confined(profile: object) -> object:
    if profile == "confined":
        raise ValueError(ONLY_IN_A_CELL)
    return profile


Rules = Annotated[Texts, AfterValidator(_rules)]
BareProfileSetting = Annotated[BareProfile, BeforeValidator(_not_confined)]


class ServerSettings(Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=7788, ge=0, le=65535)


class ApprovalSettings(Table):
    grace: Duration = 10
    timeout: PositiveDuration = 8 * 3600
    desk_hold: Duration = 20
    away_again: PositiveDuration = 300
    put_off_after: PositiveDuration = 900


class NoticeSettings(Table):
    quiet_hours: Annotated[tuple[time, time] | None, BeforeValidator(_hours)] = None
    wake: bool = False
    long_turn: Duration = 120


class ProjectPolicy(Table):
    profile: BareProfileSetting | None = None
    allow: Rules = ()
    ask: Rules = ()
    deny: Rules = ()
    relax: tuple[Guard, ...] = ()


class PolicySettings(ProjectPolicy):
    profile: BareProfileSetting = "read"
    judge_all: bool = False
    projects: dict[Annotated[str, AfterValidator(_folder)], ProjectPolicy] = Field(
        default_factory=dict
    )


PRICES_URL = "https://genai-prices.pydantic.dev/v1/prices"


def _web_address(address: str) -> str:
    url = urlsplit(address)
    if url.scheme not in ("http", "https") or not url.hostname or url.username:
        raise ValueError("expected an address that begins with https:// or http://, with no user")
    return address


class Price(Table):
    """Dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: Dollars = None
    cache_write: Dollars = None
    cache_write_1h: Dollars = None
    web_search: float = Field(default=0.01, ge=0)  # dollars for one search


class BudgetSettings(Table):
    daily_usd: Dollars = None
    weekly_usd: Dollars = None
    run_usd: Dollars = None
    turn_usd: Dollars = None
    daily_tokens: Tokens = None
    weekly_tokens: Tokens = None
    run_tokens: Tokens = None
    turn_tokens: Tokens = None
    five_hour_percent: Percent | None = None
    weekly_percent: Percent | None = None
    reserve_percent: Percent = 0
    day_starts: TimeOfDay = time(6)
    prices: dict[str, Price] = Field(default_factory=dict)
    update_prices: bool = False
    prices_url: Annotated[str, AfterValidator(_web_address)] = PRICES_URL


class JobDefaults(Table):
    """The plain keys of [jobs]; its sub-tables are the jobs themselves."""

    max_concurrent: int = Field(default=4, ge=1)
    sandbox: bool = True


class CheckpointSettings(Table):
    enabled: bool = True
    keep: Annotated[Duration, Field(ge=86400)] = 14 * 86400
    max_size: Size = Field(default=ByteSize(5 * 2**30), ge=2**20)
    max_file_size: Size = Field(default=ByteSize(10 * 2**20), ge=1024, le=256 * 2**20)


class LogSettings(Table):
    level: Literal["debug", "info", "warning", "error"] = "info"
    max_size: Size = Field(default=ByteSize(20 * 2**20), ge=1024)
    keep: int = Field(default=5, ge=1, le=1000)
    retention: Annotated[Duration, Field(ge=8 * 86400)] = 90 * 86400


class CoreSettings(Table):
    """All of config.toml except the jobs and the plug-ins' tables."""

    timezone: ZoneName | None = None
    development: bool = False
    server: ServerSettings = Field(default_factory=ServerSettings)
    flags: dict[str, Annotated[Mode, BeforeValidator(_mode)]] = Field(default_factory=dict)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    notices: NoticeSettings = Field(default_factory=NoticeSettings)
    policy: PolicySettings = Field(default_factory=PolicySettings)
    checkpoints: CheckpointSettings = Field(default_factory=CheckpointSettings)
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    jobs: JobDefaults = Field(default_factory=JobDefaults)
    logs: LogSettings = Field(default_factory=LogSettings)

    @cached_property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else tzlocal.get_localzone()


@dataclass(frozen=True)
class Config:
    """One reading of the settings. Jobs and plug-in tables are checked by their owners."""

    core: CoreSettings
    modes: dict[str, Mode]  # by plug-in
    tables: dict[str, Any]  # by plug-in
    jobs: dict[str, dict[str, Any]]


@dataclass
class Live:
    """The settings in force. Parts of the daemon hold this and look at it on each use."""

    current: Config

    @property
    def core(self) -> CoreSettings:
        return self.current.core
