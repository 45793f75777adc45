"""The `prompt` and `goal` actions of jobs."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from daemon.base.text import fingerprint
from daemon.plugin import JobAction, JobOrder, JobResult, Refusal
from sentinels.loop import cards, planning, prompts
from sentinels.loop.driver import STOP_PATIENCE
from sentinels.loop.model import Run, Turn
from sentinels.loop.orders import order_for_job
from sentinels.loop.parts import Loop


@dataclass
class Action:
    """Performs a job as a run, waits for its end, and words that as the job's result."""

    loop: Loop
    once: bool  # it performs prompts, which need no place, and not goals

    async def perform(self, order: JobOrder) -> JobResult:
        loop, driver = self.loop, self.loop.driver
        try:
            run = await self._start(order)
        except Refusal as refusal:
            skipped = refusal.code in ("DISABLED", "BUDGET", "BUSY")
            return JobResult(state="skipped" if skipped else "failed", reason=str(refusal))
        loop.journal.awaited.add(run.id)
        try:
            await driver.begun(run.id)
            order.on_start()
            run = await driver.settled(run.id)
        except asyncio.CancelledError as cause:
            # A run outlives the daemon, and then reports its own end.
            if cause.args != ("shutdown",):
                driver.stop(run.id, f"Its job {order.job} was stopped, or ran out of time.")
                await driver.settled(run.id, STOP_PATIENCE)
            raise
        finally:
            loop.journal.awaited.discard(run.id)
        if run.status != "ended":
            reason = f"the loop driver stopped; run {run.id} goes on when it is back"
            return JobResult(state="failed", reason=reason)
        return self._result(run, loop.records.turns(run.id))

    async def _start(self, job: JobOrder) -> Run:
        loop = self.loop
        if any(
            r.order.job == job.job for r in (*loop.records.unfinished(), *loop.records.queued())
        ):
            raise Refusal("its run from before the restart is still going", code="BUSY")
        order = order_for_job(loop.context, job, once=self.once)
        run = await planning.plan(loop.context, order)
        if self.once:
            return await loop.driver.start(run)
        if ceiling := loop.context.budget.check(order.agent, urgency=order.urgency):
            raise Refusal(ceiling.message, code="BUDGET")
        return loop.backlog.add([run])[0]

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
        how = cards.qualified(run, how)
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
                "costUsd": self.loop.journal.cost(run),
                "billing": run.billing,
                "branch": run.branch,
                "denied": run.denied,
                "confined": run.order.confined,
                "warnings": [asdict(warning) for warning in run.all_warnings],
            },
        )

    def _new_denials(self, run: Run) -> list[str]:
        """The run's denials, unless the job's last success had the same."""
        key = f"loop:denied:{run.order.job}"
        mark = fingerprint(run.denied) if run.denied else None
        if self.loop.context.store.get(key) == mark:
            return []
        self.loop.context.store.put(key, mark)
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


def register(loop: Loop) -> None:
    prompt: JobAction = Action(loop, once=True)
    goal: JobAction = Action(loop, once=False)
    loop.context.provide(JobAction, "prompt", prompt)
    loop.context.provide(JobAction, "goal", goal)
