"""Posts and edits what the owner reads of a run. Each call joins its transition's transaction."""

from daemon.plugin import Context, Notice
from sentinels.loop import cards
from sentinels.loop.agent_states import AgentStates
from sentinels.loop.model import Landing, Run
from sentinels.loop.outward.reports import listed
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


class Messages:
    def __init__(self, context: Context[Settings], records: Records) -> None:
        self._context = context
        self._records = records

    def progress(self, run: Run) -> None:
        """Post or edit the run's progress message. A job's run has none."""
        if not run.order.job:
            turns = self._records.turns(run.id, last=1)
            card = cards.progress(run, turns, self._cost(run), self._context.config.zone)
            self._context.notices.post(self._context.name, card, closed=run.status == "ended")

    def ended(self, run: Run, *, job_reports: bool) -> None:
        assert run.ending
        agent = run.order.agent
        logged_out = run.ending.reason == "login-expired"
        is_news = logged_out and AgentStates(self._context).set_login(agent, ok=False)
        if not job_reports:
            turns = self._records.turns(run.id, last=1)
            offers = self._context.checkpoints.buttons
            put_off = [call.text for call in listed(self._context, run)]
            self._context.notify(cards.last_message(run, turns, self._cost(run), offers, put_off))
        elif is_news:
            title = f"{agent} needs a login; its jobs are held until then"
            self._context.notify(Notice(title=title, text=run.ending.detail, priority="important"))

    def changed(self, run: Run) -> None:
        """A run that has ended has new warnings, is being landed, or is continued."""

    def landing_is_over(self, run: Run, landing: Landing) -> None:
        """`run.refusal` says why if it changed nothing, and else `run.landed_note` what it did."""

    def _cost(self, run: Run) -> float:
        return self._context.budget.spent_by_run(run.id).usd
