"""Usage, from the file to which the plug-in adds a line for each reply, subagents' included."""

from collections.abc import Iterator

from daemon.agents.fields import Json
from daemon.plugin import TranscriptFormat, Usage


def _usage_in(row: Json, memo: Json) -> Iterator[Usage]:
    tokens = row["tokens"]
    terms = {"provider": row["provider"]}
    # It also says 0 where it knows no price. Only of its own service does that mean "free".
    if row["cost"] > 0 or row["provider"] == "opencode":
        terms["stated_usd"] = str(row["cost"])
    yield Usage(
        key=row["id"],
        model=row["model"],
        input=tokens["input"],
        output=tokens["output"] + tokens["reasoning"],
        cache_read=tokens["cache"]["read"],
        cache_write=tokens["cache"]["write"],
        terms=terms,
        at=row["at"],
    )


TRANSCRIPT = TranscriptFormat(
    _usage_in, needles=(b'"tokens"',), fields=("id", "at", "provider", "model", "tokens", "cost")
)
