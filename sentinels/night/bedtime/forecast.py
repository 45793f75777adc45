"""Whether the ceilings and quotas cover the agent jobs that are scheduled, and the loop's tasks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from daemon.base.backlog import Task
from daemon.base.text import count, shorten, span
from daemon.budget.model import Ceiling
from daemon.jobs.model import JobView
from daemon.plugin import Context, JobAction, Quota
from sentinels.night.bedtime import coverage, needs
from sentinels.night.bedtime.coverage import Need, Room, in_unit
from sentinels.night.bedtime.queue import LAST_START
from sentinels.night.views import CheckResult, State

MOST_COUNTED = 1000  # runs of one job, by `due_between`
WINDOWS = {"five_hour": 5 * 3600, "weekly": 7 * 86400}
AGENT_ACTIONS = ("prompt", "goal")


@dataclass(frozen=True)
class Usual:
    """What one run of a job is expected to take; None where nothing says."""

    agent: str | None
    usd: float | None
    tokens: float | None

    def amount(self, unit: str) -> float | None:
        return self.usd if unit == "usd" else self.tokens


Runs = Sequence[tuple[Usual, int]]  # for each job, its usual run and how many are due


@dataclass(frozen=True)
class Schedule:
    """Tonight's runs of agent jobs, and the loop's tasks."""

    context: Context
    now: float
    morning: float
    usual: dict[str, Usual]  # by job
    tasks: Sequence[Need]  # in their order

    def resets(self, first: float, every: float = math.inf) -> int:
        """How many come early enough for a task to make use of."""
        left = self.morning - LAST_START - first
        return 0 if left < 0 else 1 + int(left // every)

    def between(self, start: float, end: float) -> Runs:
        if not self.usual:
            return []
        due = self.context.jobs.due_between(start, min(end, self.morning))
        return [(self.usual[job.name], times) for job, times in due if job.name in self.usual]

    def of_agent(self, agent: str, start: float, end: float) -> Runs:
        return [run for run in self.between(start, end) if run[0].agent in (None, agent)]


def need(runs: Runs, unit: str) -> float:
    return sum((usual.amount(unit) or 0) * times for usual, times in runs)


def against_ceiling(
    ceiling: Ceiling, before_reset: Runs, after_reset: Runs, schedule: Schedule | None = None
) -> CheckResult:
    """With a `schedule`, its tasks get what the jobs leave."""
    unit = ceiling.unit
    need_before = need(before_reset, unit)
    need_after = need(after_reset, unit)
    state: State = "ok"
    detail = f"{ceiling.amounts} used"
    if need_before:
        detail += f"; jobs need about {in_unit(need_before, unit)} before it resets"
    if need_after:
        detail += f"; jobs need about {in_unit(need_after, unit)} after it resets"
    is_spent = ceiling.reached or ceiling.used + need_before > ceiling.limit
    if schedule and schedule.tasks and ceiling.resets_at and not before_reset:
        is_spent = is_spent and not schedule.resets(ceiling.resets_at)  # the queue waits for that
    if is_spent or need_after > ceiling.limit:
        state = "problem"
    elif any(usual.amount(unit) is None for usual, _ in (*before_reset, *after_reset)):
        state = "unknown"
        detail += "; a job that has not run before is not counted"
    result = CheckResult(name=f"Budget {ceiling.name}", state=state, detail=detail)
    if schedule and schedule.tasks:
        reset = ceiling.resets_at or schedule.morning
        room = Room(
            now=ceiling.limit - ceiling.used - need_before,
            later=schedule.resets(reset) * ceiling.limit - need_after,
            resets_in=reset - schedule.now,
            is_shared=need_before > 0,
        )
        result = coverage.with_tasks(result, schedule.tasks, unit, room)
    if result.state == "problem":
        result.detail += f". Fix: nightdesk cost raise {ceiling.name} LIMIT"
    return result


def against_quota(
    agent: str, quota: Quota, limit: float, spent: float, runs: Runs, now: float
) -> CheckResult:
    """`spent` is the dollar value of what filled the window so far, which prices one percent."""
    name = f"Quota {agent} {quota.window.replace('_', '-')}"
    detail = f"{quota.percent:.0f}% used, resets in {span(quota.resets_at - now)}"
    more = quota.percent / spent * need(runs, "usd") if spent else 0
    if more:
        detail += f"; jobs need about {more:.0f}% more"
    if quota.percent >= limit or quota.percent + more > limit:
        return CheckResult(
            name=name, state="problem", detail=f"{detail}; work stops at {limit:.0f}%"
        )
    if runs and (not spent or any(usual.usd is None for usual, _ in runs)):
        return CheckResult(
            name=name, state="unknown", detail=f"{detail}; the jobs' share is unknown"
        )
    return CheckResult(name=name, state="ok", detail=detail)


async def check(
    context: Context, tasks: Sequence[Task], now: float, morning: float
) -> list[CheckResult]:
    due = context.jobs.due_between(now, morning)
    agent_jobs = [job for job, _ in due if job.action in AGENT_ACTIONS]
    past = await needs.past_runs(context) if agent_jobs or tasks else {}
    usual = {job.name: _usual(context, job, past) for job in agent_jobs}
    schedule = Schedule(context, now, morning, usual, needs.of_tasks(context, tasks, past))
    return [
        _count_runs(due, morning - now),
        *_check_jobs(context, agent_jobs),
        *_check_ceilings(context, schedule),
        *await _check_quotas(context, schedule),
    ]


def _names(jobs: Iterable[JobView]) -> str:
    return shorten(", ".join(job.name for job in jobs), 80)


def _count_runs(due: list[tuple[JobView, int]], seconds_left: float) -> CheckResult:
    runs = count(sum(times for _, times in due), "run")
    if any(times >= MOST_COUNTED for _, times in due):
        runs = f"at least {runs}"
    detail = f"{runs} in the next {span(seconds_left)}"
    if due:
        detail += f": {_names(job for job, _ in due)}"
    return CheckResult(name="Jobs", state="ok", detail=detail)


def _check_jobs(context: Context, agent_jobs: list[JobView]) -> Iterator[CheckResult]:
    provided = context.providers(JobAction)
    if stranded := [job for job in agent_jobs if job.action not in provided]:
        detail = f"{_names(stranded)} cannot run. Fix: nightdesk flag loop on"
        yield CheckResult(name="Jobs", state="problem", detail=detail)
    if broken := [job for job in context.jobs.views() if job.error]:
        detail = f"an error disables {_names(broken)}. See: nightdesk jobs"
        yield CheckResult(name="Jobs", state="problem", detail=detail)


def _check_ceilings(context: Context, schedule: Schedule) -> Iterator[CheckResult]:
    """Those in dollars and tokens. One in percent is checked with its quota."""
    ceilings = [ceiling for ceiling in context.budget.ceilings() if ceiling.unit != "percent"]
    for ceiling in ceilings:
        reset = ceiling.resets_at or schedule.morning
        before_reset = schedule.between(schedule.now, reset)
        after_reset = schedule.between(reset, schedule.morning)
        yield against_ceiling(ceiling, before_reset, after_reset, schedule)
    if not ceilings:
        detail = "no ceiling is set"
        if schedule.tasks:
            detail += f", {coverage.without_ceiling(schedule.tasks)}"
        if usd := need(schedule.between(schedule.now, schedule.morning), "usd"):
            detail += f"; jobs need about ${usd:,.2f}"
        state: State = "unknown" if schedule.usual or schedule.tasks else "ok"
        yield CheckResult(name="Budget", state=state, detail=detail)


async def _check_quotas(context: Context, schedule: Schedule) -> list[CheckResult]:
    quotas = context.budget.quotas()
    if (schedule.usual or schedule.tasks) and not quotas:
        return [CheckResult(name="Quota", state="unknown", detail="no agent has reported one")]
    limits = {(ceiling.agent, ceiling.name): ceiling.limit for ceiling in context.budget.ceilings()}
    results = []
    for agent, quota in quotas:
        runs = schedule.of_agent(agent, schedule.now, quota.resets_at)
        limit = limits.get((agent, f"{quota.window}_percent"), 100.0)
        tasks = [task for task in schedule.tasks if task.agent == agent]
        # Of a window that lasts into the owner's next day, runs must leave the reserve.
        if (runs or tasks) and quota.resets_at > context.budget.today().end:
            limit = min(limit, 100 - context.config.budget.reserve_percent)
        began = quota.resets_at - WINDOWS[quota.window]
        spent = await context.queries.spend.cost(since=began, agent=agent)
        results.append(tasks_against_quota(schedule, agent, quota, limit, spent.usd))
    if silent := {task.agent for task in schedule.tasks} - {agent for agent, _ in quotas}:
        detail = f"none is reported by {', '.join(sorted(silent))}"
        results.append(CheckResult(name="Quota", state="unknown", detail=detail))
    return results


def room_in_quota(
    schedule: Schedule, agent: str, quota: Quota, limit: float, spent: float
) -> Room | None:
    """In dollars. None if there is no spend to price a percent by."""
    if not (spent and quota.percent):
        return None
    price = spent / quota.percent
    jobs_before = need(schedule.of_agent(agent, schedule.now, quota.resets_at), "usd")
    jobs_after = need(schedule.of_agent(agent, quota.resets_at, schedule.morning), "usd")
    return Room(
        now=(limit - quota.percent) * price - jobs_before,
        later=schedule.resets(quota.resets_at, WINDOWS[quota.window]) * limit * price - jobs_after,
        resets_in=quota.resets_at - schedule.now,
        is_shared=jobs_before > 0,
    )


def tasks_against_quota(
    schedule: Schedule, agent: str, quota: Quota, limit: float, spent: float
) -> CheckResult:
    """The agent's jobs, and then its tasks. The queue can wait out a window that is full."""
    runs = schedule.of_agent(agent, schedule.now, quota.resets_at)
    result = against_quota(agent, quota, limit, spent, runs, schedule.now)
    tasks = [task for task in schedule.tasks if task.agent == agent]
    if not tasks:
        return result
    room = room_in_quota(schedule, agent, quota, limit, spent)
    if quota.percent < limit or runs or not schedule.resets(quota.resets_at):
        return _quota_with_tasks(result, tasks, room)
    wait = span(quota.resets_at - schedule.now)
    detail = f"{quota.percent:.0f}% used, and the queue waits {wait} for the reset"
    waits = CheckResult(name=result.name, state="ok", detail=detail)
    if _quota_with_tasks(waits, tasks, room).state == "ok":
        return waits
    return coverage.extended(waits, "unknown", ["it may fill again tonight"])


def _quota_with_tasks(result: CheckResult, tasks: Sequence[Need], room: Room | None) -> CheckResult:
    if room is None:
        return coverage.extended(result, "unknown", ["the tasks' share is unknown"])
    return coverage.with_tasks(result, tasks, "usd", room, others_may_step_in=True)


def _usual(context: Context, job: JobView, past: needs.Past) -> Usual:
    """The mean of its newest runs, or else its caps."""
    if runs := [run for run, ended in past.items() if ended.job == job.name]:
        return Usual(job.agent or past[runs[-1]].agent, *needs.mean_spend(context, runs))
    caps = context.config.budget
    cap = min(filter(None, (job.max_usd, caps.run_usd)), default=None)
    return Usual(agent=job.agent, usd=cap, tokens=caps.run_tokens)
