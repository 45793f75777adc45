"""Reads the usage out of a reply at the model's door."""

from collections.abc import Iterator

from daemon.agents.confined.model_api import Tally
from daemon.agents.fields import Json, text
from daemon.plugin import Usage

_CODE_ASSIST_NAMES = {"gemini-3-flash": "gemini-3.5-flash"}  # as the price list knows them


class ReplyTally(Tally):
    """One reply at the model's door. Each of its events tells the usage so far."""

    def __init__(self, model: str, searches: bool) -> None:
        super().__init__(_CODE_ASSIST_NAMES.get(model, model))
        self._searches = int(searches)
        self._finished = self._counted = False

    def see(self, event: Json) -> Iterator[Usage]:
        reply = event.get("response", event)  # Code Assist wraps it
        candidates = reply.get("candidates") or ()
        if name := text(reply, "modelVersion"):
            self.model = _CODE_ASSIST_NAMES.get(name, name)
        if not self.model.startswith("gemini-2"):  # later models are billed by the query
            for candidate in candidates:
                queries = candidate.get("groundingMetadata", {}).get("webSearchQueries", ())
                self._searches = max(self._searches, len(queries))
        counts = reply.get("usageMetadata") or {}
        self._counted |= "promptTokenCount" in counts
        self._finished |= any("finishReason" in each for each in candidates)
        self._finished |= "blockReason" in reply.get("promptFeedback", ())
        self.complete = self._counted and self._finished
        if "promptTokenCount" not in counts:
            return
        cached = counts.get("cachedContentTokenCount", 0)
        fresh = max(counts["promptTokenCount"] - cached, 0)
        yield Usage(
            key="reply",
            model=self.model,
            input=fresh + counts.get("toolUsePromptTokenCount", 0),
            output=counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0),
            cache_read=cached,
            web_searches=self._searches,
        )
