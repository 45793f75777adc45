"""Posts and edits what the owner reads of a run. Each call joins its transition's transaction."""

from dataclasses import replace

from daemon.base.text import new_id
from daemon.notices.model import NO_CHAT
from daemon.plugin import Context, Notice
from sentinels.loop import cards
from sentinels.loop.agent_states import AgentStates
from sentinels.loop.backlog.situation import situation
from sentinels.loop.backlog.waits import wait_of
from sentinels.loop.model import Landing, Run
from sentinels.loop.offers import offers
from sentinels.loop.outward.reports import listed
from sentinels.loop.phone import review_card
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

EDITED_CARDS = 10  # of one ending. The buttons of older ones still work


class Messages:
    def __init__(self, context: Context[Settings], records: Records) -> None:
        self._context = context
        self._records = records

    def progress(self, run: Run) -> None:
        """Post or edit the run's progress message. A job's run has none."""
        if not run.order.job:
            card = self.progress_card(run)
            self._context.notices.post(self._context.name, card, closed=run.status == "ended")

    def progress_card(self, run: Run) -> Notice:
        turns = self._records.turns(run.id, last=1)
        return cards.progress(run, turns, self._cost(run), self._context.config.zone)

    def ended(self, run: Run, *, job_reports: bool) -> None:
        assert run.ending
        agent = run.order.agent
        logged_out = run.ending.reason == "login-expired"
        is_news = logged_out and AgentStates(self._context).set_login(agent, ok=False)
        self._records.change(run.id, continued_in="")
        if not job_reports:
            card = replace(self._card(run), key=self._new_card(run), address=run.continued_in)
            if cards.is_worth_a_sound(run):
                card = replace(card, priority="important")
            elif run.continued_in:
                card = replace(card, priority="reply")
            self._context.notify(card)
        elif is_news:
            title = f"{agent} needs a login; its jobs are held until then"
            self._context.notify(Notice(title=title, text=run.ending.detail, priority="important"))

    def review(self, run: Run, address: str, *, key: str = "") -> None:
        """Post its card afresh, or in place of the message with that key."""
        self.answer(replace(self._card(run), key=self._new_card(run, key)), address)

    def answer(self, notice: Notice, address: str) -> None:
        """To what the owner has just done. It makes no sound, and no quiet hours hold it back.

        A reply reaches only a chat, so whoever pressed over HTTP gets a notice that is listed.
        """
        reply = replace(notice, priority="reply", address=address)
        self._context.notify(notice if address == NO_CHAT else reply)

    def changed(self, run: Run) -> None:
        """A run that has ended has new warnings, is being landed, or is continued."""
        keys = self._records.get(run.id).review_cards
        if not keys:
            return
        goes_on = run.status != "ended"
        card = review_card.superseded(run) if goes_on else self._card(run)
        for key in keys:
            self._edit(key, card, closed=goes_on or run.landed in ("merged", "dropped"))
        if goes_on:
            self._records.change(run.id, review_cards=())

    def landing_is_over(self, run: Run, landing: Landing) -> None:
        """`run.refusal` says why if it changed nothing, and else `run.landed_note` what it did."""
        self.changed(run)
        if not landing.address:
            return
        if run.refusal or not run.landed:
            self.review(run, landing.address)
        else:
            others = (each for each in self._records.open() if each.to_review and not each.landing)
            self.answer(review_card.landed(run, next(others, None)), landing.address)

    def _new_card(self, run: Run, key: str = "") -> str:
        """Note one more card of this ending, and return its key."""
        key = key or new_id(16)
        keys = (*self._records.get(run.id).review_cards, key)
        self._records.change(run.id, review_cards=keys[-EDITED_CARDS:])
        return key

    def _edit(self, key: str, card: Notice, *, closed: bool) -> None:
        notices = self._context.notices
        if (found := notices.find(key)) and (old := notices.get(found)):
            card = replace(card, key=key, priority=old.priority, address=old.address, silent=closed)
            notices.post(self._context.name, card, closed=closed)

    def _card(self, run: Run) -> Notice:
        context = self._context
        review = review_card.Review(
            run=run,
            last_turn=next(iter(self._records.turns(run.id, last=1)), None),
            usd=self._cost(run),
            put_off=[call.text for call in listed(context, run)],
            waiting=self._waiting_for(run),
            offers=offers(run, context.now()),
            undo_buttons=context.checkpoints.buttons,
        )
        return review_card.card(review)

    def _waiting_for(self, run: Run) -> list[Run]:
        if run.succeeded and run.landed != "dropped":
            return []
        now = situation(self._context, self._records)
        later = (task for task in self._records.queued() if task.order.after == run.id)
        return [task for task in later if (wait := wait_of(task, now)) and wait.cause == "failed"]

    def _cost(self, run: Run) -> float:
        return self._context.budget.spent_by_run(run.id).usd
