"""Reads JSON that an agent wrote, whose shape no version of it promises."""

from collections.abc import Mapping
from typing import Any

Json = Mapping[str, Any]


def text(values: object, key: str) -> str:
    """The string under this key; empty if there is anything else, or nothing."""
    value = nested(values, key)
    return value if isinstance(value, str) else ""


def nested(values: object, *keys: str) -> Any:
    """The value at the end of these keys; None if one of them leads nowhere."""
    for key in keys:
        values = values.get(key) if isinstance(values, Mapping) else None
    return values


def objects(values: object, key: str) -> list[Json]:
    """The objects in the list under this key."""
    listed = nested(values, key)
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []


def merged(content: Json, changes: Json) -> dict[str, Any]:
    """Objects are merged at every depth, so that no field is lost."""
    result = dict(content)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(content.get(key), dict)
        result[key] = merged(content[key], value) if both else value
    return result


def string(value: object) -> str:
    """Raises TypeError for anything else."""
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def filled(value: object) -> str:
    """A string that is not empty. Raises TypeError for anything else."""
    if not string(value):
        raise TypeError("empty text")
    return string(value)
