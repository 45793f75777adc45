"""The `prompt` and `goal` actions of jobs."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from daemon.base.text import fingerprint
from daemon.plugin import Context, JobAction, JobOrder, JobResult, Refusal
from sentinels.loop import cards, prompts
from sentinels.loop.driver import STOP_PATIENCE, Driver
from sentinels.loop.model import Run, Turn
from sentinels.loop.orders import order_for_job
from sentinels.loop.settings import Settings


@dataclass
class Action:
    """Performs a job as a run, waits for its end, and words that as the job's result."""

    context: Context[Settings]
    driver: Driver
    queue: asyncio.Lock | None  # where goals wait for a place; None for prompts, which need none

    async def perform(self, order: JobOrder) -> JobResult:
        driver = self.driver
        try:
            run = await self._start(order)
        except Refusal as refusal:
            skipped = refusal.code in ("DISABLED", "BUDGET", "BUSY")
            return JobResult(state="skipped" if skipped else "failed", reason=str(refusal))
        driver.journal.awaited.add(run.id)
        try:
            order.on_start()
            run = await driver.settled(run.id)
        except asyncio.CancelledError as cause:
            # A run outlives the daemon, and then reports its own end.
            if cause.args != ("shutdown",):
                driver.stop(run.id, f"Its job {order.job} was stopped, or ran out of time.")
                await driver.settled(run.id, STOP_PATIENCE)
            raise
        finally:
            driver.journal.awaited.discard(run.id)
        if run.status != "ended":
            reason = f"the loop driver stopped; run {run.id} goes on when it is back"
            return JobResult(state="failed", reason=reason)
        return self._result(run, driver.records.turns(run.id))

    async def _start(self, job: JobOrder) -> Run:
        if any(run.order.job == job.job for run in self.driver.records.unfinished()):
            raise Refusal("its run from before the restart is still going", code="BUSY")
        if self.queue is None:
            order = order_for_job(self.context, job)
            return await self.driver.start(replace(order, once=True, max_turns=1))
        async with self.queue:
            while self.driver.full and not self.context.unloading:
                # The wait ends by itself now and then, so a raised max_concurrent is noticed.
                await self.driver.changed.wait(self.context.now() + 60)
            return await self.driver.start(order_for_job(self.context, job))

    def _result(self, run: Run, turns: Sequence[Turn]) -> JobResult:
        assert run.ending
        state = job_state(run)
        report = [_last_report(run, turns)]
        if state == "succeeded":
            if run.branch:
                report += [f"Branch {run.branch}: {run.diffstat}", run.ending.detail, *run.left_out]
                report += [] if run.order.confined else [cards.confinement(run)]
            # A job that is blocked says so itself. One that succeeds in spite of denials would not.
            report += self._new_denials(run)
        how: str = "done with denials" if state == "succeeded" and run.denied else run.ending.reason
        how = cards.with_left_out(run, how)
        return JobResult(
            state=state,
            reason="; ".join(
                filter(None, (how, run.ending.detail, *run.left_out, *cards.denials(run)))
            ),
            output="\n\n".join([f"nightdesk loop show {run.id}", *map(_log, turns)]) + "\n",
            report="\n".join(filter(None, report)),
            detail={
                "loopRun": run.id,
                "stopReason": run.ending.reason,
                "turns": run.turns,
                "costUsd": self.driver.journal.cost(run),
                "billing": run.billing,
                "branch": run.branch,
                "denied": run.denied,
                "confined": run.order.confined,
                "warnings": [asdict(warning) for warning in run.warnings],
            },
        )

    def _new_denials(self, run: Run) -> list[str]:
        """The run's denials, unless the job's last success had the same."""
        key = f"loop:denied:{run.order.job}"
        mark = fingerprint(run.denied) if run.denied else None
        if self.context.store.get(key) == mark:
            return []
        self.context.store.put(key, mark)
        return cards.denials(run)


def _last_report(run: Run, turns: Sequence[Turn]) -> str:
    reports = (prompts.report(turn.reply.replace(run.marker, "")) for turn in reversed(turns))
    return next(filter(None, reports), "")


def job_state(run: Run) -> Literal["succeeded", "failed", "blocked", "held"]:
    reason = run.ending.reason if run.ending else None
    if reason == "login-expired":
        return "held"
    # A prompt with no check proves nothing by ending, so a denial outweighs the agent's success.
    unproven = run.order.once and not run.order.check
    if reason == "done" and not (run.denied and unproven):
        return "succeeded"
    return "blocked" if run.denied and reason in ("done", "max-turns", "stalled") else "failed"


def _log(turn: Turn) -> str:
    check = f"The check exits {turn.check.status}:\n{turn.check.output}" if turn.check else ""
    return "\n".join(filter(None, (f"Turn {turn.number}:", turn.reply, turn.error, check)))


def register(context: Context[Settings], driver: Driver) -> None:
    prompt: JobAction = Action(context, driver, queue=None)
    goal: JobAction = Action(context, driver, queue=asyncio.Lock())
    context.provide(JobAction, "prompt", prompt)
    context.provide(JobAction, "goal", goal)
