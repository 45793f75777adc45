"""Building blocks for config tables, the core's and the plug-ins' alike."""

import re
from collections.abc import Mapping
from datetime import time
from typing import Annotated, Any, TypeVar, get_args
from zoneinfo import ZoneInfo, available_timezones

import durationpy
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
)

from daemon.base.errors import ConfigError
from daemon.base.text import did_you_mean

_UNIT_WORDS = re.compile(r"(?<=\d)(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay|(w)eek)s?")
_LONGEST = 10 * 366 * 86400


class Table(BaseModel):
    """A config table: unknown keys are errors, and values never show in an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
        allow_inf_nan=False,
    )


def parse_duration(value: object) -> float:
    """Seconds from a number, or from text such as "90s", "1h30m" or "15 minutes"."""
    text = str(value).lower().replace(" ", "")
    text = _UNIT_WORDS.sub(lambda word: word[word.lastindex or 0], text)  # "minutes" becomes "m"
    try:
        is_number = text.replace(".", "", 1).isdecimal()
        seconds = float(text) if is_number else durationpy.from_str(text).total_seconds()
    except (ValueError, OverflowError):
        seconds = -1
    if not text or not 0 <= seconds <= _LONGEST:
        raise ValueError('expected a duration such as "90s", "15m" or "8h", of at most ten years')
    return seconds


def check_size(value: object) -> object:
    """Pydantic reads only the start of a text, and would take "2048,5 MB" for 2,048 bytes."""
    if isinstance(value, str) and not re.fullmatch(r"\s*[\d.]+\s*[A-Za-z]*\s*", value):
        raise ValueError('expected a size such as "500MB" or "1.5GiB"')
    return value


def parse_time_of_day(value: object) -> time:
    if isinstance(value, time):
        return value
    found = re.fullmatch(r"(\d{1,2})[:.](\d\d)(?::00)?", str(value).strip())
    if found:
        hour, minute = int(found[1]), int(found[2])
        if minute < 60 and (hour, minute) <= (24, 0):
            return time(hour % 24, minute)
    raise ValueError('expected a time on the 24-hour clock, such as "06:00"')


def check_zone(name: str) -> str:
    try:
        return ZoneInfo(name.strip()).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone{did_you_mean(name, available_timezones())}") from None


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Duration = Annotated[float, BeforeValidator(parse_duration)]
PositiveDuration = Annotated[Duration, Field(gt=0)]
Size = Annotated[ByteSize, BeforeValidator(check_size)]
TimeOfDay = Annotated[time, BeforeValidator(parse_time_of_day)]
ZoneName = Annotated[str, AfterValidator(check_zone)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]

M = TypeVar("M", bound=BaseModel)


def read_table(model: type[M], values: object, name: str = "") -> M:
    """Validate `values`, or raise a ConfigError that names each wrong key and its cause."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [describe(model, problem, name) for problem in error.errors()]
        raise ConfigError("; ".join(problems)) from None


def describe(model: type[BaseModel], problem: Mapping[str, Any], name: str = "") -> str:
    """One of pydantic's errors, in the words of someone who writes TOML."""
    path = [str(part) for part in problem["loc"]]
    key = ".".join(filter(None, [name, *path]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}{did_you_mean(path[-1], _keys_at(model, path[:-1]))}"
    cause = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        cause = "it is empty, or holds characters that it cannot have"
    if problem["type"] in ("tuple_type", "list_type"):
        cause = "expected a list, in square brackets"
    if problem["type"] in ("model_type", "dict_type"):
        cause = "expected a table of keys and values"
    return f"{key}: {cause}" if key else cause


def _keys_at(model: type[BaseModel], path: list[str]) -> list[str]:
    """The keys that the table at `path` takes."""
    for part in path:
        if field := model.model_fields.get(part):
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, BaseModel):
                    model = kind
    return [field.alias or name for name, field in model.model_fields.items()]
