"""The typed side of an event: a frozen record that stands for its name and its detail.

An event is stored and sent as a name with a JSON object, and that form never changes. Each kind
in `daemon.events.kinds` says in Python what one such object holds:

    events.emit("desk", DeskPaused(by="cli"), "desk")  # writes desk.paused with {"by": "cli"}
    if paused := event.of(DeskPaused):
        print(paused.by)
"""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, fields
from typing import Any, ClassVar, Self, dataclass_transform

from pydantic.alias_generators import to_camel


@dataclass_transform(frozen_default=True, kw_only_default=True)
class EventData:
    """The base of every kind. Fields are snake_case here and camelCase in the detail.

    Give each field a default, since an event that an earlier release stored may lack it.
    """

    # A name that begins with a dot is completed by the event's source: `.nudged` stands for
    # `stall.nudged`, `repeat.nudged` and so on.
    event: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    _keys: ClassVar[dict[str, str]]
    _defaults: ClassVar[dict[str, Any]]
    _optional: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, event: str = "", optional: Iterable[str] = ()) -> None:
        """`optional` names the fields that are left out of the detail while they are None."""
        # Compiling the usual methods for a hundred kinds would slow each start, so they share ours.
        dataclass(cls, init=False, repr=False, eq=False, kw_only=True)
        cls.event = event
        cls._keys = {field.name: to_camel(field.name) for field in fields(cls)}
        cls._defaults = {f.name: f.default for f in fields(cls) if f.default is not MISSING}
        cls._optional = cls._optional.union(optional)

    def __init__(self, **values: Any) -> None:
        if unknown := values.keys() - self._keys.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
        vars(self).update(self._defaults, **values)
        if missing := self._keys.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} needs the field {min(missing)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    @classmethod
    def name_at(cls, source: str) -> str:
        return source + cls.event if cls.event.startswith(".") else cls.event

    @classmethod
    def from_detail(cls, detail: Mapping[str, Any]) -> Self:
        given = {name: detail[key] for name, key in cls._keys.items() if key in detail}
        return cls(**{name: _frozen(value) for name, value in given.items()})

    def to_detail(self) -> dict[str, Any]:
        return {
            key: getattr(self, name)
            for name, key in self._keys.items()
            if name not in self._optional or getattr(self, name) is not None
        }


# Wherever events are picked by name, a kind will do as well.
EventName = str | type[EventData]


def names_of(wanted: Iterable[EventName]) -> tuple[str, ...]:
    return tuple(name if isinstance(name, str) else name.event for name in wanted)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
