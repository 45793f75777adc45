"""Mail between agents, scripts and the owner, in the protocol of WrongStack's mailbox bridge."""

from importlib.resources import files

from pydantic import Field

from bridges.mailbox.office import Office
from bridges.mailbox.rate import RateLimit
from bridges.mailbox.routes import Routes
from daemon.plugin import Context, Table

SWEEP_EVERY = 300


class Settings(Table):
    requests_per_minute: int = Field(default=120, ge=1)
    to_owner_per_hour: int = Field(default=60, ge=0)


async def setup(context: Context) -> None:
    context.migrate(files(__name__).joinpath("0001_mailbox.sql").read_text("utf-8"))
    office = Office(context)
    context.guard("/mailbox", RateLimit(context.settings.requests_per_minute).admit)
    for route in Routes(office).all():
        context.route(route)
    context.action("reply", office.reply)
    context.subscribe(office.delivered, "inbox.delivered")
    context.every(SWEEP_EVERY, office.sweep)
