"""Reads the usage out of a reply at the model's door."""

from collections.abc import Iterable

from bridges.model_apis.messages.usage import usages_of
from daemon.agents.confined.model_api import Tally
from daemon.agents.fields import Json, text
from daemon.plugin import Usage


class MessageTally(Tally):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._counts: Json = {}

    def see(self, event: Json) -> Iterable[Usage]:
        kind = event.get("type")
        if kind == "error" and not self._counts:
            self.complete = True  # the reply never began
        message = event["message"] if kind == "message_start" else event
        if not (counts := message.get("usage")):
            return ()
        self.model = text(message, "model") or self.model
        self._counts = {**self._counts, **{k: v for k, v in counts.items() if v is not None}}
        self.complete = kind != "message_start" and counts.get("output_tokens") is not None
        return list(usages_of({"id": "reply", "model": self.model, "usage": self._counts}))
