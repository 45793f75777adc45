"""A job's definition, as in a [jobs.NAME] table."""

import contextlib
import math
import os
import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from daemon.base.errors import ConfigError
from daemon.base.text import span
from daemon.budget.model import Urgency
from daemon.config.fields import (
    Duration,
    PositiveDuration,
    Table,
    Texts,
    ZoneName,
    as_list,
    check_zone,
    parse_time_of_day,
    read_table,
)
from daemon.config.model import ONLY_IN_A_CELL, Profile
from daemon.execution.arguments import too_long
from daemon.execution.sandbox import Grants
from daemon.jobs.triggers.schedule import (
    Cron,
    Every,
    Once,
    Schedule,
    cron_fields,
    cron_in_words,
    next_time_of_day,
)
from daemon.network.model import Hosts

TRIGGERS = ("cron", "every", "at", "watch")
ACTIONS = ("run", "notify", "prompt", "goal", "message")

# A script saved with CRLF line ends would pass a carriage return to each of its commands.
Script = Annotated[
    str,
    Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", max_length=100_000),
    AfterValidator(lambda text: text.replace("\r\n", "\n")),
]
Change = Literal["add", "change", "delete"]


def _variable(value: object) -> object:
    """TOML's numbers and booleans become text, spelt as they are in TOML."""
    return str(value).lower() if isinstance(value, int | float) else value


def _moment(value: object) -> datetime:
    """Stricter than pydantic, which would read "2300" as seconds since 1970."""
    text = str(value).strip().upper()
    with contextlib.suppress(ValueError):
        # Near the end of the calendar, a time cannot be converted to every zone.
        if re.match(r"\d{4}-", text) and 1970 < (found := datetime.fromisoformat(text)).year < 9999:
            return found
    raise ValueError(
        "expected a date and time such as 2026-12-31T23:00:00, from 1971 to 9998. `jobs add` also "
        "takes now, or a time on the 24-hour clock such as 23:00. For every day, use `cron`"
    )


def coming_moment(text: str, zone: tzinfo, now: float) -> datetime | None:
    """What `now` or a time of day stands for at present. None for any other text."""
    if text.strip().lower() == "now":
        return datetime.fromtimestamp(math.ceil(now), zone)
    try:
        wanted = parse_time_of_day(text)
    except ValueError:
        return None
    return datetime.fromtimestamp(next_time_of_day(wanted, zone, now), zone)


def with_fixed_time(table: Mapping[str, object], zone: tzinfo, now: float) -> dict[str, object]:
    """The keys of a job that is being added, with a date for an `at` that has none.

    The config's jobs get none: it is read again and again, and each reading would move the time.
    """
    with contextlib.suppress(ValueError):  # `read_job` names a zone that is wrong
        zone = ZoneInfo(check_zone(str(table.get("timezone", ""))))
    at = table.get("at")
    moment = coming_moment(at, zone, now) if isinstance(at, str) else None
    return {**table, "at": moment.isoformat()} if moment else dict(table)


def _paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    if any(not path.strip() or "\0" in path for path in paths):
        raise ValueError("a path cannot be empty, or hold a NUL")
    return paths


def _at_least_one(changes: tuple[Change, ...]) -> tuple[Change, ...]:
    if not changes:
        raise ValueError("expected at least one of add, change and delete")
    return changes


Paths = Annotated[Texts, AfterValidator(_paths)]
Changes = Annotated[tuple[Change, ...], BeforeValidator(as_list), AfterValidator(_at_least_one)]


class JobSpec(Table):
    """One trigger, one action, and how to run it. docs/jobs.md says what each key does."""

    # The trigger
    cron: Annotated[str, AfterValidator(cron_fields)] | None = None
    every: Annotated[Duration, Field(ge=0.1)] | None = None
    at: Annotated[datetime, BeforeValidator(_moment)] | None = None
    watch: Paths = ()
    timezone: ZoneName | None = None
    lateness: Annotated[Duration, Field(ge=1, le=31 * 86400)] = 3600
    ignore: Paths = ()
    gitignore: bool = True
    events: Changes = ("add", "change", "delete")
    debounce: Duration = 1
    poll: PositiveDuration | None = None

    # The action
    run: Script | None = None
    notify: Script | None = None
    prompt: Script | None = None
    goal: Script | None = None
    message: Script | None = None  # only in an agent's job
    ring: bool = False

    # Running it
    cwd: str = ""
    timeout: PositiveDuration = 3600
    retries: int = Field(default=0, ge=0, le=100)
    backoff: Duration = 2
    overlap: Literal["skip", "queue", "replace"] = "skip"
    gate: Script | None = None
    approve: bool = False

    # What its scripts are granted
    sandbox: bool | None = None
    network: bool = False
    hosts: Hosts = ()
    read: Paths = ()
    write: Paths = ()
    env: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")],
        Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_variable)],
    ] = Field(default_factory=dict)

    # For `prompt` and `goal`
    agent: str | None = None
    model: str | None = None
    profile: Profile | None = None
    check: Script | None = None
    setup: Script | None = None
    max_turns: int | None = None
    max_usd: float | None = Field(default=None, ge=0)
    worktree: bool = False
    priority: Urgency = "normal"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._check_exactly_one("trigger", TRIGGERS)
        self._check_exactly_one("action", ACTIONS)
        if self.cwd and (not os.path.isabs(self.directory) or "\0" in self.cwd):
            raise ValueError("cwd must be an absolute path, or begin with ~")
        if not self.cwd and (self.watch or self.prompt or self.goal):
            raise ValueError("it needs a cwd")
        if self.profile == "confined" and not self.worktree:
            raise ValueError(ONLY_IN_A_CELL)
        if cause := too_long((), self.env):
            raise ValueError(f"env: {cause}")
        self._check_patterns()
        return self

    def _check_exactly_one(self, what: str, keys: tuple[str, ...]) -> None:
        given = [key for key in keys if getattr(self, key)]
        if len(given) != 1:
            choices = ", ".join(key for key in keys if key != "message")
            found = " and ".join(given) or "none"
            raise ValueError(f"it needs one {what} ({choices}), and has {found}")

    def _check_patterns(self) -> None:
        for pattern in (*self.patterns, *self.ignore):
            from daemon.jobs.triggers.tree import is_pattern  # only watches need pathspec

            if not is_pattern(pattern):
                raise ValueError(f"{pattern!r} is not a pattern")
        for pattern in self.patterns:
            if pattern.startswith("!") or ".." in pattern.split("/"):
                raise ValueError(
                    f"watch: {pattern!r} does not lie under cwd; `ignore` leaves paths out"
                )

    @property
    def action(self) -> str:
        return next(name for name in ACTIONS if getattr(self, name))

    @property
    def text(self) -> str:
        return str(getattr(self, self.action))

    @property
    def directory(self) -> str:
        return os.path.expanduser(self.cwd)

    @property
    def patterns(self) -> list[str]:
        """`watch`, as lines of a .gitignore in cwd would say it."""
        patterns = []
        for pattern in map(os.path.expanduser, self.watch):
            if os.path.isabs(pattern) or pattern.startswith("./") or pattern == ".":
                inner = os.path.relpath(os.path.join(self.directory, pattern), self.directory)
                pattern = "*" if inner == "." else f"/{inner}"
            patterns.append(pattern)
        return patterns

    def grants(self, sandbox_by_default: bool) -> Grants:
        return Grants(
            sandbox=sandbox_by_default if self.sandbox is None else self.sandbox,
            network=self.network,
            hosts=self.hosts,
            read=self.read,
            write=self.write,
            env=self.env,
        )

    def schedule(self, zone: tzinfo, anchor: float) -> Schedule | None:
        """None for a watch. `anchor` is the moment from which `every` counts."""
        zone = ZoneInfo(self.timezone) if self.timezone else zone
        if self.cron:
            return Cron(self.cron, zone)
        if self.at:
            moment = self.at if self.at.tzinfo else self.at.replace(tzinfo=zone)
            return Once(moment.timestamp())
        return Every(self.every, anchor) if self.every else None

    @property
    def trigger_in_words(self) -> str:
        zone = f" ({self.timezone})" if self.timezone else ""
        if self.cron:
            return cron_in_words(self.cron) + zone
        if self.at:
            return f"Once, on {self.at:%a %d %b %Y at %H:%M %Z}".rstrip() + zone
        return f"Every {span(self.every)}" if self.every else f"On {', '.join(self.watch)}"


def read_job(name: str, table: object) -> JobSpec:
    """One of the owner's jobs. Raises ConfigError."""
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ConfigError(f"jobs.{name}: a name is up to 64 letters, digits, spaces and . _ -")
    spec = read_table(JobSpec, table, f"jobs.{name}")
    if spec.message:
        raise ConfigError(f"jobs.{name}.message: only an agent's job has one; use `notify`")
    for pattern in (*spec.watch, *spec.ignore):
        if re.search(r"(?<!\\)\{[^{}]*,[^{}]*\}", pattern):
            raise ConfigError(
                f"jobs.{name}: {pattern!r}: braces are not expanded; list each pattern, "
                "or write \\{ for a brace in a name"
            )
    return spec
