"""Lets the core write to a run, stop it and show its diff, given one of its conversations."""

from dataclasses import dataclass, replace

from daemon.plugin import Button, Notice, Press, Refusal
from daemon.remote.model import DrivenRun, RunDriver
from sentinels.loop import cards
from sentinels.loop.changes import current_changes
from sentinels.loop.model import Run
from sentinels.loop.parts import Loop
from sentinels.loop.phone import review_card


@dataclass
class Runs(RunDriver):
    loop: Loop

    def find(self, run: str) -> DrivenRun | None:
        found = self.loop.records.find(run)
        if found is None:
            return None
        context = self.loop.context
        return DrivenRun(
            id=run,
            doing=cards.state(found, context.config.zone),
            is_over=bool(found.ending),
            diff=Button("Diff", "current-diff", run, context.name),
            card=Button("Review" if found.ended else "The run", "review", run, context.name),
            go_on=replace(cards.steering(found), plugin=context.name),
        )

    def conversations(self) -> list[str]:
        runs = [*self.loop.records.unfinished(), *self.loop.records.queued()]
        return [run.conversations[-1] for run in runs if run.conversations and not run.ending]

    def steer(self, run: str, words: str, by: str) -> None:
        self.loop.driver.steer(run, words, by)

    def stop(self, run: str, by: str) -> None:
        self.loop.driver.stop(run, f"Stopped by {by}.")

    def diff(self, press: Press) -> str:
        context, run = self.loop.context, self.loop.records.get(press.id)
        context.store.after_commit(lambda: context.spawn(self._send_diff(run, press.address)))
        return "Looking…"

    async def _send_diff(self, run: Run, address: str) -> None:
        try:
            changes = await current_changes(self.loop.context, self.loop.records, run)
            above = review_card.above_diff(run, changes.diffstat)
            notice = self.loop.context.diffs.shown_in(above, changes.diff)
        except (Refusal, OSError) as error:
            notice = Notice(title="", text=f"The diff cannot be had: {error}")
        # A reply to a mere diff is not to continue the run unasked.
        about = replace(notice, on_reply=None, conversation=run.conversations[-1])
        self.loop.journal.messages.answer(about, address)


def register(loop: Loop) -> None:
    runs = Runs(loop)
    driver: RunDriver = runs  # else mypy takes `Runs` for what is provided
    loop.context.provide(RunDriver, loop.context.name, driver)
    loop.context.action("current-diff", runs.diff)
