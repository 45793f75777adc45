"""`nightdesk cost`."""

import contextlib
import time

from cyclopts import App

from daemon.base.client import Client
from daemon.base.clock import iso
from daemon.base.errors import Refusal, Unreachable
from daemon.cli.output import show
from daemon.config.local import Local

app = App(name="cost", help="Show spend and ceilings.")


@app.default
def cost(*, days: int = 7, json: bool = False) -> None:
    """Show spend by day, project, agent, model and run, against the ceilings."""
    reply = Client.owner().get(f"/cost?days={days}")
    show(reply, json, *reply["summary"])


@app.command
def update(*, json: bool = False) -> None:
    """Fetch the newest list prices. A running daemon uses them at once."""
    import asyncio

    from daemon.budget import price_list, price_updates

    local = Local()
    now = time.time()
    url = local.config().core.budget.prices_url
    local.home.create()
    try:
        models = price_list.store(local.home.prices, asyncio.run(price_updates.fetch(url)), now)
    except Refusal as refusal:
        raise Refusal(f"the prices stay as they were: {refusal}") from None
    with contextlib.suppress(Unreachable):  # it reads the file when it starts
        Client.owner().post("/cost/reprice")
    fetched = {"models": models, "url": url, "fetchedAt": iso(now)}
    show(fetched, json, f"Fetched the prices of {models:,} models from {url}.")


@app.command(name="raise")
def raise_(ceiling: str, limit: float, /, *, json: bool = False) -> None:
    """Raise a ceiling, such as daily_usd, until the day ends."""
    reply = Client.owner().post("/cost/raise", {"name": ceiling, "limit": limit})
    show(reply, json, f"{ceiling} is at least {limit:g} until the day ends.")
