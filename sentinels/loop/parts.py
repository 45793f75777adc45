"""The loop's services, wired together."""

from daemon.plugin import Context
from sentinels.loop.backlog.queue import Backlog
from sentinels.loop.driver import Driver
from sentinels.loop.journal import Journal
from sentinels.loop.landing.service import Landings
from sentinels.loop.records import Records
from sentinels.loop.review.finished import Finished
from sentinels.loop.settings import Settings


class Loop:
    """What routes, the chat and jobs work with."""

    def __init__(self, context: Context[Settings]) -> None:
        self.context = context
        self.records = Records(context)
        self.journal = Journal(context, self.records)
        self.finished = Finished(context, self.records, self.journal)
        self.driver = Driver(context, self.records, self.journal, self.finished)
        self.backlog = Backlog(context, self.records, self.journal, self.driver)
        self.landings = Landings(context, self.records, self.journal, self.finished)

    async def open(self) -> None:
        """Go on with all that was under way."""
        # What is shown of a run that has no worker may hold its project's secrets too.
        for cwd in {run.order.cwd for run in self.records.latest()}:
            await self.context.learn_secrets(cwd)
        await self.driver.open()
        self.landings.open()
        self.finished.open()
        self.backlog.open()
