"""Reads the usage out of the Responses API's replies."""

from collections.abc import Iterator
from dataclasses import replace

from bridges.model_apis.responses.usage import reply_usage
from daemon.agents.confined.model_api import Tally
from daemon.agents.fields import Json, nested, objects, text
from daemon.plugin import Usage


class ResponseTally(Tally):
    def __init__(self, request: Json, provider: str) -> None:
        super().__init__(text(request, "model"))
        self._tier = text(request, "service_tier")
        self._provider = provider
        self._searches = 0
        self._has_output = False

    def see(self, event: Json) -> Iterator[Usage]:
        kind = text(event, "type")
        response = event.get("response", event)
        self._has_output |= kind.startswith("response.output")
        if kind == "response.output_item.done" and _is_search(event["item"]):
            self._searches += 1
            yield self._usage({}, response)
        elif isinstance(counts := nested(response, "usage"), dict):
            self._searches = max(self._searches, sum(map(_is_search, objects(response, "output"))))
            self.complete = kind not in ("response.created", "response.in_progress")
            yield self._usage(counts, response)
        elif kind in ("response.failed", "error") and not self._has_output:
            self.complete = True  # a refusal, though in a stream

    def _usage(self, counts: Json, response: Json) -> Usage:
        details = counts.get("input_tokens_details")
        flat = {
            **counts,
            "cached_input_tokens": nested(details, "cached_tokens"),
            "cache_write_input_tokens": nested(details, "cache_write_tokens"),
        }
        tier = self._tier or text(response, "service_tier") or "default"
        terms = {"service_tier": tier, "provider": self._provider}
        (usage,) = reply_usage({"response_id": "reply", "model": self.model}, flat, terms)
        return replace(usage, web_searches=self._searches)


def _is_search(item: Json) -> bool:
    """Opening a page that a search has found is not billed."""
    return item.get("type") == "web_search_call" and nested(item, "action", "type") == "search"


class SearchTally(Tally):
    """For the search that Codex asks for in a request of its own. Its reply has no count."""

    def __init__(self, request: Json, provider: str) -> None:
        super().__init__(text(request, "model"))
        self._usage = Usage(
            key="search",
            model=self.model,
            web_searches=len(objects(request.get("commands"), "search_query")),
            terms={"provider": provider},
        )

    def see(self, event: Json) -> Iterator[Usage]:
        self.complete = True
        yield self._usage
