"""Has an agent's Markdown parsed for the page, off the event loop."""

import asyncio
from typing import Annotated

from pydantic import Field

from daemon.plugin import Context, Model, Request, Route

LONGEST = 50_000
MOST_TEXTS = 5
LARGEST_BODY = 2**20


class Texts(Model):
    texts: list[Annotated[str, Field(max_length=LONGEST)]] = Field(max_length=MOST_TEXTS)


class Trees(Model):
    trees: list[list[object] | None] = Field(
        description="For each text its nodes, or null if it must be shown as it was typed. "
        'A node is a string or {"tag", "children"}'
    )


def register(context: Context) -> None:
    one_at_a_time = asyncio.Lock()

    async def render(request: Request) -> Trees:
        texts = (await request.body(Texts)).texts
        async with one_at_a_time:
            return await asyncio.to_thread(_trees, texts)

    summary = "Parse Markdown for the page"
    context.route(
        Route(
            "POST",
            "/web/prose",
            render,
            summary=summary,
            body=Texts,
            reply=Trees,
            max_body=LARGEST_BODY,
        )
    )


def _trees(texts: list[str]) -> Trees:
    from bridges.web.markdown import tree  # the parser is slow to load

    return Trees.model_validate({"trees": [tree(text) for text in texts]})
