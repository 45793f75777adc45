"""What a button or a chat command asks for."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from daemon.notices.model import Button

SOURCE = "checkpoints"
MOST_PATHS = 200

# `undo` only shows the plan, which `confirm` then carries out.
Action = Literal["changes", "diff", "undo", "confirm"]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The changes of a conversation or of one turn; or, with `back_to`, those of an undo."""

    conversation: str
    turn: int | None = None
    unattributed: bool = False
    back_to: str = ""  # the checkpoint just before that undo
    paths: tuple[str, ...] = ()  # around what that undo changed; none for the whole checkout
    plan: str = ""  # that was shown

    def button(self, label: str, action: Action) -> Button:
        return Button(label, action, json.dumps(asdict(self)), plugin=SOURCE)

    @classmethod
    def of_button(cls, button_id: str) -> "Scope":
        values: dict[str, Any] = json.loads(button_id)
        scope = cls(**values)
        return replace(scope, paths=tuple(scope.paths))


@dataclass(frozen=True, kw_only=True)
class Errand:
    """One press of a button, until it has been answered."""

    action: Action
    button_id: str
    by: str
    address: str
    notice_key: str = ""  # of the notice that has the button

    @property
    def scope(self) -> Scope:
        return Scope.of_button(self.button_id)


def paths_around(paths: Iterable[str]) -> tuple[str, ...]:
    """These paths or, if they are too many, the folders that they lie in. None for the root."""
    split = {tuple(path.split("/")) for path in paths}
    while len(split) > MOST_PATHS:
        depth = max(map(len, split)) - 1
        split = {parts[:depth] for parts in split}
    return tuple(sorted("/".join(parts) for parts in split if parts))
