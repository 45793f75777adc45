"""What the bedtime check and the morning report are told of tasks and runs."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace

from daemon.agents.supervision.billing import last_billing, metered_limit
from daemon.base.backlog import Backlog, EndedRun, RunRemark, Task
from daemon.base.masking import mask
from daemon.plugin import AgentRunner, Conversation, excerpt
from sentinels.loop import cards, handover
from sentinels.loop.backlog.waits import Entry
from sentinels.loop.model import Run
from sentinels.loop.offers import offers
from sentinels.loop.parts import Loop

LONGEST_GOAL = 500
REFRESH_PATIENCE = 30.0


@dataclass(frozen=True)
class Briefing:
    loop: Loop

    def tasks(self) -> list[Task]:
        under_way = reversed(self.loop.records.unfinished())
        return [*map(self._under_way, under_way), *map(self._queued, self.loop.backlog.entries())]

    def _task(self, run: Run) -> Task:
        order = run.order
        return Task(
            id=run.id,
            goal=excerpt(order.goal, LONGEST_GOAL),
            project=run.project,
            agent=order.agent,
            status=run.status,
            job=order.job,
            has_stand_in=bool(order.stand_ins) and not run.turns,
            max_usd=self._cap(run),
        )

    def _under_way(self, run: Run) -> Task:
        if run.status != "paused" or run.paused_for == "place" or run.ending:
            return self._task(run)
        return replace(
            self._task(run),
            wait=cards.doing(run, self.loop.context.config.zone),
            until=run.resumes_at,
            stuck=run.paused_for in ("login", "pause"),
        )

    def _queued(self, entry: Entry) -> Task:
        run, wait = entry.run, entry.wait
        task = replace(self._task(run), position=entry.position)
        if not wait:
            return task
        agent_is_off = run.order.agent not in self.loop.context.providers(AgentRunner)
        is_stuck = {"pause": True, "limit": not wait.until, "agent": agent_is_off}
        return replace(
            task,
            wait=mask(wait.text),
            after=run.order.after if wait.cause == "after" else None,
            until=wait.until,
            stuck=is_stuck.get(wait.cause, wait.needs_owner),
            release=f"nightdesk loop release {run.id}" if wait.needs_owner else "",
        )

    def _cap(self, run: Run) -> float | None:
        """The metered cap holds only where the owner has set nothing in dollars."""
        context = self.loop.context
        budget = context.config.budget
        if own := [cap for cap in (run.order.max_usd, budget.run_usd) if cap is not None]:
            return min(own)
        has_ceiling = budget.daily_usd is not None or budget.weekly_usd is not None
        if has_ceiling or last_billing(context, run.order.agent) == "subscription":
            return None
        return metered_limit(context)

    async def ended_runs(self, also: Collection[str]) -> list[EndedRun]:
        records = self.loop.records
        # In a task of the loop's, so that neither a slow git nor a fault there costs the report.
        refresh = self.loop.context.spawn(self.loop.finished.refresh())
        await asyncio.wait([refresh], timeout=REFRESH_PATIENCE)
        to_review = [run.id for run in records.open() if run.to_review]
        found = []
        for run_id in dict.fromkeys((*to_review, *also)):
            if (run := records.find(run_id)) and run.status == "ended":
                found.append(self._ended(run))
            await asyncio.sleep(0)  # so that hooks are answered meanwhile
        return found

    def _ended(self, run: Run) -> EndedRun:
        assert run.ending
        last = self.loop.records.turns(run.id, last=1)
        checks = [turn.check for turn in last if turn.check]
        return EndedRun(
            id=run.id,
            goal=excerpt(run.order.goal, LONGEST_GOAL),
            project=run.project,
            agent=run.order.agent,
            job=run.order.job,
            stop_reason=run.ending.reason,
            stop_detail=mask(run.ending.detail),
            check_passed=checks[0].passed if checks else None,
            cost_usd=self.loop.journal.cost(run),
            diffstat=run.diffstat,
            changed_nothing=run.changed_nothing,
            account=excerpt(run.without_marker(last[0].reply), 500) if last else "",
            branch=run.branch,
            base=run.base,
            warnings=[RunRemark(kind=one.kind, text=mask(one.text)) for one in run.all_warnings],
            denied=run.denied,
            landed=run.landed,
            landing=_landing(run),
            commands=_commands(run, self.loop.context.now()),
        )

    async def handover_obstacles(self) -> dict[str, str]:
        context = self.loop.context
        handed_over = [run for run in self.loop.records.latest() if run.handover]
        own = [
            who
            for who in context.conversations.live()
            if not who.run and not any(_continues(run, who) for run in handed_over)
        ]
        return await asyncio.to_thread(
            lambda: {who.id: handover.obstacle(context, who) for who in own}
        )


def _continues(run: Run, who: Conversation) -> bool:
    """A run that has ended does so only if it did some work, and the owner has not gone on."""
    assert run.handover
    if run.handover.conversation != who.id:
        return False
    return run.ended is None or (run.turns > 0 and who.seen < run.ended)


def _landing(run: Run) -> str:
    if run.landing:
        return f"Its {run.landing.action} is under way."
    if run.refusal:
        return f"The {run.refusal.action} was refused: {excerpt(run.refusal.text, 500)}"
    return ""


def _commands(run: Run, now: float) -> list[str]:
    """Merging is suggested only for work that is done and fits its base."""
    offered = offers(run, now)
    if "resolve" in offered:
        step = f"resolve {run.id}"
    elif run.succeeded and not run.changed_nothing:
        step = f"merge {run.id}" if "merge" in offered else ""
    else:
        step = f"continue {run.id} TEXT" if "continue" in offered else ""
    drop = f"drop {run.id}" if "drop" in offered else ""
    return [f"nightdesk loop {words}" for words in (f"show {run.id}", step, drop) if words]


def register(loop: Loop) -> None:
    briefing: Backlog = Briefing(loop)
    loop.context.provide(Backlog, loop.context.name, briefing)
