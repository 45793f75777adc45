"""Mail between agents, scripts and the owner, in the protocol of WrongStack's mailbox bridge."""

from importlib.resources import files

from bridges.mailbox.rate import RateLimit
from bridges.mailbox.routes import Routes
from bridges.mailbox.service import Mailbox
from bridges.mailbox.settings import Settings
from daemon.plugin import Context, events

__all__ = ["Settings", "setup"]

SWEEP_EVERY = 300


async def setup(context: Context[Settings]) -> None:
    context.migrate(files(__name__).joinpath("0001_mailbox.sql").read_text("utf-8"))
    mailbox = Mailbox(context)
    context.guard("/mailbox", RateLimit(context.settings.requests_per_minute).admit)
    for route in Routes(context, mailbox).all():
        context.route(route)
    context.action("reply", mailbox.reply)
    context.subscribe(mailbox.delivered, events.InboxDelivered)
    context.every(SWEEP_EVERY, mailbox.sweep)
