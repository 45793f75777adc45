"""GET /metrics. Events only add to plain numbers; Prometheus' client is loaded by a scrape."""

from aiohttp import web

from bridges.metrics.tally import Tally
from daemon.plugin import Context, Request, Route


async def setup(context: Context) -> None:
    tally = Tally(context.approvals.get)
    context.subscribe(tally.see)

    async def scrape(_: Request) -> web.Response:
        from bridges.metrics.exposition import CONTENT_TYPE, render

        headers = {"Content-Type": CONTENT_TYPE, "Cache-Control": "no-store"}
        return web.Response(body=render(context, tally), headers=headers)

    context.route(Route("GET", "/metrics", scrape, summary="Prometheus text"))
