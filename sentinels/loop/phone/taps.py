"""What the loop's buttons do, and replies to its messages.

Each handler runs in the transaction that marks the tap as handled, so it takes effect once.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import partial

from daemon.notices.model import NO_CHAT
from daemon.plugin import Invalid, Notice, Press, Refusal, excerpt
from sentinels.loop import cards
from sentinels.loop.model import LandingAction, Run
from sentinels.loop.parts import Loop
from sentinels.loop.phone import overview, review_card

_CAP = re.compile(r"^usd: *(.*)$\n?", re.IGNORECASE | re.MULTILINE)
BEGUN: dict[LandingAction, str] = {
    "merge": "Merging. You will hear what comes of it.",
    "publish": "Publishing.",
    "drop": "Dropping.",
    "restore": "Restoring.",
}


def read_reply(text: str) -> tuple[str, float | None]:
    """The owner's words, and the new cap if a line such as `usd: 10` gives one."""
    written = _CAP.findall(text)
    if not written:
        return text, None
    try:
        cap = float(written[-1].strip("$ \r"))
    except ValueError:
        cap = math.nan
    if not 0 <= cap < math.inf:
        raise Invalid(f"usd: {excerpt(written[-1], 40)!r} is not an amount, so nothing was done.")
    return _CAP.sub("", text).strip() or "Go on.", cap


@dataclass
class Taps:
    """A handler returns the words that the phone flashes. What must not be missed is a message."""

    loop: Loop

    def page(self, press: Press) -> str:
        self._answer(overview.overview(self.loop, int(press.id or 0)), press)
        return ""

    def open(self, press: Press) -> str:
        run = self.loop.records.get(press.id)
        if run.status == "ended":
            self.loop.journal.messages.review(run, press.address)
            self._look_at_branches()
        else:
            self._answer(self._card_under_way(run), press)
        return ""

    def move(self, press: Press) -> str:
        self.loop.backlog.move(press.id, 1, press.by)
        self._redraw(press)
        return "It is first in the queue."

    def release(self, press: Press) -> str:
        released = self.loop.backlog.release(press.id or None, press.by)
        self._redraw(press)
        return f"Released {len(released)}." if released else "No task is held."

    def stop(self, press: Press) -> str:
        before = self.loop.records.get(press.id)
        run = self.loop.driver.stop(before.id, f"Stopped by {press.by}.")
        if before.status != "queued":
            return f"Run {run.id} has already ended." if run.ended else f"Stopping run {run.id}."
        if press.notice_key:
            self.loop.journal.messages.review(run, press.address, key=press.notice_key)
        return f"Task {run.id} is cancelled."

    def reply(self, press: Press) -> str:
        """It steers a run that is under way, and continues one that has ended."""
        run = self.loop.records.get(press.id)
        if run.status != "ended":
            self.loop.driver.steer(run.id, press.text, press.by)
            unheeded = " Its cap stays until it has ended." if _CAP.search(press.text) else ""
            return f"Run {run.id} gets this with its next turn.{unheeded}"
        words, cap = read_reply(press.text)
        return self._go_on(run, press, words, max_usd=cap)

    def land(self, action: LandingAction, press: Press) -> str:
        try:
            run = self._as_seen(press)
            self.loop.landings.ask(run.id, action, press.by, press.address)
        except Refusal as refusal:
            return self._say(str(refusal), press)
        return BEGUN[action]

    def resolve(self, press: Press) -> str:
        try:
            said = self._go_on(self._as_seen(press), press, "", resolve=True)
        except Refusal as refusal:
            said = str(refusal)
        return self._say(said, press)

    def ask_for_words(self, press: Press) -> str:
        run = self.loop.records.get(press.id.partition(":")[0])
        question = Notice(
            title=f"Continue {run.order.title}",
            text="Reply to this message with what the agent is to do now. "
            "A line such as `usd: 10` sets a new cap on all that the run spends.",
            # By a button the chat knows a message again, even if the answer to its sending is lost.
            buttons=((review_card.way_back(run),),),
            on_reply=cards.steering(run),
            asks=True,
        )
        self._answer(question, press)
        return ""

    def diff(self, press: Press) -> str:
        run = self._as_seen(press)
        above = review_card.above_diff(run, run.diffstat)
        self._answer(self.loop.context.diffs.shown_in(above, self.loop.records.diff(run.id)), press)
        return ""

    def _as_seen(self, press: Press) -> Run:
        """The run, if it has not gone on since the card with this button. Else raises Refusal."""
        run = self.loop.records.get(press.id.partition(":")[0])
        if press.id == review_card.ending_id(run):
            return run
        where = "Read its new card first" if run.ended else "It has a new card when it ends"
        raise Refusal(f"Nothing was done: run {run.id} was continued after that card. {where}.")

    def _go_on(
        self,
        run: Run,
        press: Press,
        words: str,
        *,
        max_usd: float | None = None,
        resolve: bool = False,
    ) -> str:
        loop = self.loop
        try:
            loop.backlog.go_on(run.id, words, press.by, max_usd=max_usd, resolve=resolve)
        except Refusal as refusal:
            in_chat = str(refusal).replace("--max-usd", "a reply with a line such as `usd: 10`")
            raise Refusal(in_chat, code=refusal.code) from None
        if press.address != NO_CHAT:
            loop.records.change(run.id, continued_in=press.address)
        entry = loop.backlog.entry(run.id)
        assert entry
        what = cards.resolving(run.base) if resolve else "with your words"
        when = f"It is {entry.doing}." if entry.wait else "It is first in the queue."
        return f"Run {run.id} goes on, {what}. {when}"

    def _card_under_way(self, run: Run) -> Notice:
        if entry := self.loop.backlog.entry(run.id):
            return overview.task_card(entry, self.loop.context.now())
        return replace(self.loop.journal.messages.progress_card(run), key="")

    def _redraw(self, press: Press) -> None:
        """Bring the message that was tapped up to date: a task's card, or the overview."""
        loop = self.loop
        shown = self._card_under_way(loop.records.get(press.id)) if press.id else None
        self._answer(replace(shown or overview.overview(loop), key=press.notice_key), press)

    def _look_at_branches(self) -> None:
        """A card is edited if that changes its warnings."""
        context = self.loop.context
        context.store.after_commit(lambda: context.spawn(self.loop.finished.refresh()))

    def _say(self, words: str, press: Press) -> str:
        self._answer(Notice(title="", text=words), press)
        return words

    def _answer(self, notice: Notice, press: Press) -> None:
        self.loop.journal.messages.answer(notice, press.address)


def register(loop: Loop) -> None:
    taps = Taps(loop)
    handlers = {
        "list": taps.page,
        "review": taps.open,
        "move": taps.move,
        "release": taps.release,
        "stop": taps.stop,
        "steer": taps.reply,
        "resolve": taps.resolve,
        "continue": taps.ask_for_words,
        "diff": taps.diff,
    }
    for name, handler in handlers.items():
        loop.context.action(name, handler)
    for action in BEGUN:
        loop.context.action(action, partial(taps.land, action))
