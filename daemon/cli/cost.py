"""`nightdesk cost`."""

from cyclopts import App

from daemon.cli.client import Client
from daemon.cli.output import show

app = App(name="cost", help="Show spend and ceilings.")


@app.default
def cost(*, days: int = 7, json: bool = False) -> None:
    """Show spend by day, project, agent, model and run, against the ceilings."""
    reply = Client.owner().get(f"/cost?days={days}")
    show(reply, json, *reply["summary"])


@app.command(name="raise")
def raise_(ceiling: str, limit: float, /, *, json: bool = False) -> None:
    """Raise a ceiling, such as daily_usd, until the day ends."""
    reply = Client.owner().post("/cost/raise", {"name": ceiling, "limit": limit})
    show(reply, json, f"{ceiling} is at least {limit:g} until the day ends.")
