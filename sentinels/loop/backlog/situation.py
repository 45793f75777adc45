"""Reads what the queue's decisions depend on."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache

from daemon.base import plain
from daemon.budget.model import Urgency
from daemon.plugin import AgentRunner, Context
from sentinels.loop.agent_states import AgentStates
from sentinels.loop.backlog.waits import Situation, Wait
from sentinels.loop.confinement import why_unconfined
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

OUTAGE_AT = 2  # runs of one agent that are waiting to try again


def situation(context: Context[Settings], records: Records) -> Situation:
    """It remembers its answers, so it holds for one look at the queue."""
    under_way = records.unfinished()

    def obstacle(agent: str, urgency: Urgency) -> Wait | None:
        its_runs = [run for run in under_way if run.order.agent == agent]
        return _limit(context, agent, urgency) or _trouble(context, agent, its_runs)

    def can_start(agent: str) -> bool:
        runner = context.providers(AgentRunner).get(agent)
        return runner is not None and not runner.problem()

    return Situation(
        paused=context.desk.paused,
        checkouts={run.project for run in under_way if not (run.worktree or run.order.once)},
        run=cache(records.find),
        obstacle=cache(obstacle),
        can_start=cache(can_start),
        can_confine=cache(lambda agent: not why_unconfined(context, agent)),
    )


def _limit(context: Context[Settings], agent: str, urgency: Urgency) -> Wait | None:
    if ceiling := context.budget.check(agent, urgency=urgency):
        return Wait("limit", plain.sentence(ceiling.message), ceiling.resets_at)
    until = AgentStates(context).limited_until(agent)
    for owner, quota in context.budget.quotas():
        if owner == agent and quota.percent >= 100:
            until = max(until, quota.resets_at)
    if until > context.now():
        resets = f"{datetime.fromtimestamp(until, context.config.zone):%a %H:%M}"
        return Wait("limit", f"the usage limit of {agent} is reached until {resets}", until)
    return None


def _trouble(context: Context[Settings], agent: str, runs: Sequence[Run]) -> Wait | None:
    """A run that is paused tries again first, so that the whole queue does not meet its fault."""
    paused_for = [run.paused_for for run in runs]
    if agent not in context.providers(AgentRunner):
        return Wait("agent", f"{agent} is not on")
    if "rate-limit" in paused_for:
        return Wait("agent", f"the usage limit of {agent} is reached")
    if "login" in paused_for:
        return Wait("limit", f"{agent} needs a login")
    if paused_for.count("retry") >= OUTAGE_AT:
        return Wait("agent", f"the service of {agent} is failing")
    return None
