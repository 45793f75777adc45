"""What a button or a chat command asks for."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from daemon.notices.model import Button

SOURCE = "checkpoints"

# `undo` only shows the plan, which `confirm` then carries out.
Action = Literal["changes", "diff", "undo", "confirm"]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The changes of a conversation or of one turn; or, with `redo`, those of an undo."""

    conversation: str
    turn: int | None = None
    unattributed: bool = False
    redo: str = ""  # the checkpoint just before that undo
    plan: str = ""  # that was shown

    def button(self, label: str, action: Action) -> Button:
        return Button(label, action, json.dumps(asdict(self)), plugin=SOURCE)

    @classmethod
    def of_button(cls, button_id: str) -> "Scope":
        return cls(**json.loads(button_id))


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
