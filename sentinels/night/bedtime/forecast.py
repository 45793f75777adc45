"""Whether the ceilings and quotas cover the agent jobs that are scheduled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from daemon.base.text import shorten, span
from daemon.budget.model import Ceiling
from daemon.jobs.model import JobView
from daemon.plugin import Context, JobAction, Quota
from sentinels.night.views import Point, State
from sentinels.night.wording import count

LOOK_BACK = 30 * 86400
SAMPLE = 5  # a job's newest runs
MOST_COUNTED = 1000  # runs of one job, by `due_between`
WINDOWS = {"five_hour": 5 * 3600, "weekly": 7 * 86400}

_PAST = (
    "SELECT json_extract(detail, '$.job'), json_extract(detail, '$.agent'), subject FROM events "
    "WHERE event = 'loop.ended' AND ts >= ? AND json_extract(detail, '$.turns') "
    "ORDER BY ts DESC LIMIT 5000"
)
_SPENT = "SELECT total(usd) FROM ledger WHERE at >= ? AND +agent = ?"


@dataclass(frozen=True)
class Usual:
    """What one run of a job is expected to take; None where nothing says."""

    agent: str | None
    usd: float | None
    tokens: float | None


Runs = Sequence[tuple[Usual, int]]


def need(runs: Runs, unit: str) -> float:
    return sum((getattr(usual, unit) or 0) * times for usual, times in runs)


def against_ceiling(ceiling: Ceiling, before_reset: Runs, after_reset: Runs) -> Point:
    first, then = need(before_reset, ceiling.unit), need(after_reset, ceiling.unit)
    form = "${:,.2f}" if ceiling.unit == "usd" else "{:,.0f} tokens"
    state: State = "ok"
    detail = f"{ceiling.amounts} used"
    if first:
        detail += f"; jobs need about {form.format(first)} before it resets"
    if then:
        detail += f"; jobs need about {form.format(then)} after it resets"
    if ceiling.reached or ceiling.used + first > ceiling.limit or then > ceiling.limit:
        state, detail = "problem", f"{detail}. Fix: nightdesk cost raise {ceiling.name} LIMIT"
    elif any(getattr(usual, ceiling.unit) is None for usual, _ in (*before_reset, *after_reset)):
        state, detail = "unknown", f"{detail}; a job that has not run before is not counted"
    return Point(name=f"Budget {ceiling.name}", state=state, detail=detail)


def against_quota(
    agent: str, quota: Quota, limit: float, spent: float, runs: Runs, now: float
) -> Point:
    """`spent` is the dollar value of what filled the window so far, which prices one percent."""
    name = f"Quota {agent} {quota.window.replace('_', '-')}"
    detail = f"{quota.percent:.0f}% used, resets in {span(quota.resets_at - now)}"
    more = quota.percent / spent * need(runs, "usd") if spent else 0
    if more:
        detail += f"; jobs need about {more:.0f}% more"
    if quota.percent >= limit or quota.percent + more > limit:
        return Point(name=name, state="problem", detail=f"{detail}; work stops at {limit:.0f}%")
    if runs and (not spent or any(usual.usd is None for usual, _ in runs)):
        return Point(name=name, state="unknown", detail=f"{detail}; the jobs' share is unknown")
    return Point(name=name, state="ok", detail=detail)


async def points(context: Context, now: float, morning: float) -> list[Point]:
    due = context.jobs.due_between(now, morning)
    usual = await _usual(context, [job for job, _ in due if job.action in ("prompt", "goal")])

    def runs(start: float, end: float) -> Runs:
        found = context.jobs.due_between(start, min(end, morning)) if usual else []
        return [(usual[job.name], times) for job, times in found if job.name in usual]

    found, ceilings = list(_schedule(context, due, morning - now)), context.budget.ceilings()
    money = [ceiling for ceiling in ceilings if ceiling.unit != "percent"]
    for ceiling in money:
        reset = ceiling.resets_at or morning
        found.append(against_ceiling(ceiling, runs(now, reset), runs(reset, morning)))
    if not money:
        usd = need(runs(now, morning), "usd")
        detail = "no ceiling is set" + f"; jobs need about ${usd:,.2f}" * bool(usd)
        found.append(Point(name="Budget", state="unknown" if usual else "ok", detail=detail))
    for agent, quota in (quotas := context.budget.quotas()):
        own = [
            (job, times) for job, times in runs(now, quota.resets_at) if job.agent in (None, agent)
        ]
        key = (agent, f"{quota.window}_percent")
        limit = next((c.limit for c in ceilings if (c.agent, c.name) == key), 100.0)
        if own and quota.resets_at > context.budget.today().end:
            limit = min(limit, 100 - context.config.budget.reserve_percent)
        began = quota.resets_at - WINDOWS[quota.window]
        spent = (await context.store.read(_SPENT, (began, agent)))[0][0]
        found.append(against_quota(agent, quota, limit, spent, own, now))
    if usual and not quotas:
        found.append(Point(name="Quota", state="unknown", detail="no agent has reported one"))
    return found


def _schedule(context: Context, due: list[tuple[JobView, int]], left: float) -> Iterator[Point]:
    names = shorten(", ".join(job.name for job, _ in due), 80)
    runs = count(sum(times for _, times in due), "run")
    if any(times >= MOST_COUNTED for _, times in due):
        runs = f"at least {runs}"
    detail = f"{runs} in the next {span(left)}{f': {names}' * bool(due)}"
    yield Point(name="Jobs", state="ok", detail=detail)
    actions = context.providers(JobAction)
    stranded = [
        j.name for j, _ in due if j.action in ("prompt", "goal") and j.action not in actions
    ]
    if stranded:
        detail = f"{shorten(', '.join(stranded), 80)} cannot run. Fix: nightdesk flag loop on"
        yield Point(name="Jobs", state="problem", detail=detail)
    if broken := [job.name for job in context.jobs.views() if job.error]:
        detail = f"an error disables {shorten(', '.join(broken), 80)}. See: nightdesk jobs"
        yield Point(name="Jobs", state="problem", detail=detail)


async def _usual(context: Context, jobs: list[JobView]) -> dict[str, Usual]:
    past = await context.store.read(_PAST, (context.now() - LOOK_BACK,)) if jobs else []
    found = {}
    for job in jobs:
        if sample := [row for row in past if row[0] == job.name][:SAMPLE]:
            spends = [context.budget.spent_by_run(row[2]) for row in sample]
            usd, tokens = fmean(s.usd for s in spends), fmean(s.tokens for s in spends)
            found[job.name] = Usual(job.agent or sample[0][1], usd, tokens)
        else:
            caps = context.config.budget
            cap = min(filter(None, (job.max_usd, caps.run_usd)), default=None)
            found[job.name] = Usual(job.agent, cap, caps.run_tokens)
    return found
