"""Whether the ceilings and quotas cover the agent jobs that are scheduled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from daemon.base.text import count, shorten, span
from daemon.budget.model import Ceiling
from daemon.jobs.model import JobView
from daemon.plugin import Context, JobAction, Quota, events
from sentinels.night.views import CheckResult, State

LOOK_BACK = 30 * 86400
SAMPLE = 5  # a job's newest runs
MOST_SEARCHED = 5000  # runs of all jobs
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
    """Tonight's runs of agent jobs."""

    context: Context
    now: float
    morning: float
    usual: dict[str, Usual]  # by job

    def between(self, start: float, end: float) -> Runs:
        if not self.usual:
            return []
        due = self.context.jobs.due_between(start, min(end, self.morning))
        return [(self.usual[job.name], times) for job, times in due if job.name in self.usual]


def need(runs: Runs, unit: str) -> float:
    return sum((usual.amount(unit) or 0) * times for usual, times in runs)


def against_ceiling(ceiling: Ceiling, before_reset: Runs, after_reset: Runs) -> CheckResult:
    need_before = need(before_reset, ceiling.unit)
    need_after = need(after_reset, ceiling.unit)
    form = "${:,.2f}" if ceiling.unit == "usd" else "{:,.0f} tokens"
    state: State = "ok"
    detail = f"{ceiling.amounts} used"
    if need_before:
        detail += f"; jobs need about {form.format(need_before)} before it resets"
    if need_after:
        detail += f"; jobs need about {form.format(need_after)} after it resets"
    if ceiling.reached or ceiling.used + need_before > ceiling.limit or need_after > ceiling.limit:
        state = "problem"
        detail += f". Fix: nightdesk cost raise {ceiling.name} LIMIT"
    elif any(usual.amount(ceiling.unit) is None for usual, _ in (*before_reset, *after_reset)):
        state = "unknown"
        detail += "; a job that has not run before is not counted"
    return CheckResult(name=f"Budget {ceiling.name}", state=state, detail=detail)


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


async def check(context: Context, now: float, morning: float) -> list[CheckResult]:
    due = context.jobs.due_between(now, morning)
    agent_jobs = [job for job, _ in due if job.action in AGENT_ACTIONS]
    schedule = Schedule(context, now, morning, await _usual(context, agent_jobs))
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
        yield against_ceiling(ceiling, before_reset, after_reset)
    if not ceilings:
        detail = "no ceiling is set"
        if usd := need(schedule.between(schedule.now, schedule.morning), "usd"):
            detail += f"; jobs need about ${usd:,.2f}"
        yield CheckResult(name="Budget", state="unknown" if schedule.usual else "ok", detail=detail)


async def _check_quotas(context: Context, schedule: Schedule) -> list[CheckResult]:
    quotas = context.budget.quotas()
    if schedule.usual and not quotas:
        return [CheckResult(name="Quota", state="unknown", detail="no agent has reported one")]
    limits = {(ceiling.agent, ceiling.name): ceiling.limit for ceiling in context.budget.ceilings()}
    results = []
    for agent, quota in quotas:
        in_window = schedule.between(schedule.now, quota.resets_at)
        runs = [(usual, times) for usual, times in in_window if usual.agent in (None, agent)]
        limit = limits.get((agent, f"{quota.window}_percent"), 100.0)
        # Of a window that lasts into the owner's next day, jobs must leave the reserve.
        if runs and quota.resets_at > context.budget.today().end:
            limit = min(limit, 100 - context.config.budget.reserve_percent)
        began = quota.resets_at - WINDOWS[quota.window]
        spent = await context.queries.spend.cost(since=began, agent=agent)
        results.append(against_quota(agent, quota, limit, spent.usd, runs, schedule.now))
    return results


async def _usual(context: Context, jobs: list[JobView]) -> dict[str, Usual]:
    """By job, the mean of its newest runs that took a turn, or else its caps."""
    ended = context.queries.events.select(events.LoopEnded, since=context.now() - LOOK_BACK)
    with_turns = ended.among_newest(MOST_SEARCHED).unless(turns=0)
    caps = context.config.budget
    found = {}
    for job in jobs:
        if sample := await with_turns.where(job=job.name).newest(SAMPLE, fields=("agent",)):
            spends = [context.budget.spent_by_run(run.subject or "") for run in sample]
            found[job.name] = Usual(
                agent=job.agent or sample[-1].read(events.LoopEnded).agent,
                usd=fmean(spend.usd for spend in spends),
                tokens=fmean(spend.tokens for spend in spends),
            )
        else:
            cap = min(filter(None, (job.max_usd, caps.run_usd)), default=None)
            found[job.name] = Usual(agent=job.agent, usd=cap, tokens=caps.run_tokens)
    return found
