"""Reads the usage out of a reply at the model's door."""

from collections.abc import Iterator

from daemon.agents.confined.model_api import Tally
from daemon.agents.fields import Json, nested, objects
from daemon.plugin import Usage


class CompletionTally(Tally):
    """Some servers count in every chunk, and some only after the one that ends the reply."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._finished = False

    def see(self, event: Json) -> Iterator[Usage]:
        self._finished |= any(choice.get("finish_reason") for choice in objects(event, "choices"))
        if not (counts := event.get("usage") or nested(event, "x_groq", "usage")):
            return
        prompt = int(counts["prompt_tokens"])
        read = int(nested(counts, "prompt_tokens_details", "cached_tokens") or 0)
        written = int(nested(counts, "prompt_tokens_details", "cache_write_tokens") or 0)
        # Not every server counts reasoning among the completion's tokens.
        output = max(int(counts["completion_tokens"]), (counts.get("total_tokens") or 0) - prompt)
        self.complete = self._finished
        yield Usage(
            key="reply",
            model=self.model,
            input=max(prompt - read - written, 0),
            output=output,
            cache_read=read,
            cache_write=written,
        )
