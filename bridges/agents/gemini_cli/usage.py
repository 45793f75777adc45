"""Token counts, from Gemini CLI's session files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from daemon.agents.transcripts import time_of
from daemon.plugin import TranscriptFormat, Usage


def parse(row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage]:
    """A reply is written again whenever it changes, and into forks, but always under its id."""
    for message in row.get("$set", row).get("messages", [row]):
        if message.get("type") == "gemini" and (tokens := message.get("tokens")):
            memo["model"] = str(message.get("model") or memo.get("model", "unknown"))
            counts = {name: max(int(count or 0), 0) for name, count in tokens.items()}
            cached = counts.get("cached", 0)
            yield Usage(
                key=str(message["id"]),
                model=memo["model"],
                input=max(counts["input"] - cached, 0) + counts.get("tool", 0),
                output=counts["output"] + counts.get("thoughts", 0),
                cache_read=cached,
                web_searches=sum(map(_is_search, message.get("toolCalls") or ())),
                at=time_of(message),
            )


def _is_search(call: dict[str, Any]) -> bool:
    return (call.get("name"), call.get("status")) == ("google_web_search", "success")


_FIELDS = ("id", "type", "timestamp", "model", "tokens", "toolCalls.name", "toolCalls.status")

TRANSCRIPT = TranscriptFormat(
    parse,
    needles=(b'"tokens"',),
    fields=tuple(place + name for place in ("", "messages.", "$set.messages.") for name in _FIELDS),
    companions=("{session}/*.jsonl",),
)


class Replies:
    """Remembers the replies of one headless turn as they are read, to set against its totals."""

    def __init__(self) -> None:
        self.by_key: dict[str, Usage] = {}
        self.format = replace(TRANSCRIPT, parse=self._parse)

    def _parse(self, row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage]:
        for reply in parse(row, memo):
            self.by_key[reply.key] = reply
            yield reply


def unrecorded(key: str, stats: Mapping[str, Any], replies: Iterable[Usage]) -> Iterator[Usage]:
    """What a headless turn's totals hold beyond its replies.

    Routing, compression and replies that were discarded reach no session file.
    """
    known = list(replies)
    for model, total in stats.get("models", {}).items():
        own = [reply for reply in known if reply.model == model]
        left = total["total_tokens"] - sum(reply.tokens for reply in own)
        # Where the totals name a model otherwise than its replies do, nothing counts twice.
        left = min(left, stats["total_tokens"] - sum(reply.tokens for reply in known))
        if left > 0:
            cached = min(max(total["cached"] - sum(reply.cache_read for reply in own), 0), left)
            fresh = min(max(total["input"] - sum(reply.input for reply in own), 0), left - cached)
            rest = Usage(
                key=f"{key}:{model}",
                model=model,
                input=fresh,
                cache_read=cached,
                output=left - cached - fresh,
            )
            known.append(rest)
            yield rest
