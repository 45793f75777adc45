"""Runs every part of the bedtime check, side by side."""

import asyncio
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from daemon.base.masking import mask
from daemon.conversations.model import find_project
from daemon.notices.channel import ChannelProbe
from daemon.plugin import Channel, Context
from sentinels.night import backlog
from sentinels.night.bedtime import (
    agents,
    checkpoints,
    confinement,
    forecast,
    handovers,
    machine,
    queue,
    stops,
    summary,
)
from sentinels.night.bedtime.checkpoints import Checkout
from sentinels.night.morning import tonight_ends
from sentinels.night.passages import Passage, as_lines
from sentinels.night.settings import Settings
from sentinels.night.views import Bedtime, CheckResult, State, Stop
from sentinels.night.wording import one_line, some

if TYPE_CHECKING:
    from sentinels.night.heartbeat import Heartbeat


async def check(
    context: Context[Settings], heartbeat: "Heartbeat | None", *, only_look: bool
) -> tuple[Bedtime, list[Passage]]:
    now = context.now()
    morning = tonight_ends(context)
    tasks = backlog.tasks(context)
    blocked = queue.blocked(tasks, morning)
    in_turn = sorted(tasks, key=lambda task: task.id in blocked)  # the others pass them
    on_this_disk, worked_in = _folders(context, now, morning)
    on_this_disk.update(task.project for task in tasks)
    worked_in.update(task.project for task in tasks)

    async def checkpoints_then_stops() -> tuple[list[checkpoints.Outcome], list[Stop]]:
        """In this order, since a call may go through by what the new checkpoint holds."""
        checkouts = _checkouts(context, now, morning)
        outcomes = await checkpoints.check(context, checkouts, take=not only_look)
        return outcomes, await stops.would_wait(context, worked_in)

    channels, hooks, budget, disk, host, (outcomes, would_wait) = await asyncio.gather(
        _channels(context),
        agents.check(context),
        forecast.check(context, in_turn, now, morning),
        asyncio.to_thread(machine.disk, on_this_disk),
        asyncio.to_thread(machine.host, context.jobs.need_sandbox()),
        checkpoints_then_stops(),
    )
    results = [*channels, *_heartbeat(heartbeat), *hooks, *_desk(context)]
    results += [*queue.check(tasks, blocked), *budget, disk, *host]
    results += await asyncio.to_thread(confinement.check, context)
    results += [outcome.line for outcome in outcomes]
    for result in results:
        result.detail = one_line(mask(result.detail))
    offers = await handovers.offers(context)
    of_loop = [*queue.passages(tasks, blocked), *handovers.passages(offers)]
    passages = summary.passages(results, of_loop, would_wait, away=context.desk.away)
    bedtime = Bedtime(
        ready=all(result.state != "problem" for result in results),
        away=context.desk.away,
        checks=results,
        checkpoints=[outcome.taken for outcome in outcomes if outcome.taken],
        would_wait=would_wait,
        tasks=list(map(backlog.view, tasks)),
        handovers=offers,
        summary=as_lines(passages),
    )
    return bedtime, passages


def _folders(context: Context, now: float, morning: float) -> tuple[set[str], set[str]]:
    """Those on this machine that may fill tonight, and those on any in which an agent will work."""
    on_this_disk = {str(context.home.root)}
    worked_in = set()
    for who in context.conversations.live():
        if who.project:
            worked_in.add(who.project)
            if not who.host:
                on_this_disk.add(who.project)
    for job, _ in context.jobs.due_between(now, morning):
        if job.cwd:
            folder = os.path.realpath(os.path.expanduser(job.cwd))
            on_this_disk.add(folder)
            if job.action != "run":
                worked_in.add(folder)
    return on_this_disk, worked_in


def _checkouts(context: Context, now: float, morning: float) -> set[Checkout]:
    """Those of the live conversations, and of the agent jobs that are due or may be set off."""
    found = {Checkout(who.project, who.host) for who in context.conversations.live()}
    jobs = [job for job, _ in context.jobs.due_between(now, morning)]
    jobs += [job for job in context.jobs.views() if job.watch and not (job.paused or job.error)]
    for job in jobs:
        if job.cwd and job.action in forecast.AGENT_ACTIONS:
            found.add(Checkout(find_project(os.path.expanduser(job.cwd))))
    return found


async def _channels(context: Context) -> list[CheckResult]:
    probes = context.providers(ChannelProbe)
    results = []
    for name, channel in context.providers(Channel).items():
        health = await probes[name].probe() if name in probes else channel.health()
        state: State = "ok" if health.reachable else "problem"
        detail = health.detail or "reachable"
        results.append(CheckResult(name=name.title(), state=state, detail=detail))
    if not results:
        detail = "no chat is connected, so nothing reaches you. Fix: nightdesk init"
        results.append(CheckResult(name="Phone", state="problem", detail=detail))
    return results


def _heartbeat(heartbeat: "Heartbeat | None") -> Iterator[CheckResult]:
    if heartbeat is None:
        return
    if heartbeat.problem:
        yield CheckResult(name="Heartbeat", state="problem", detail=heartbeat.problem)
    elif heartbeat.last_answered:
        yield CheckResult(name="Heartbeat", state="ok", detail="the monitor answers")


def _desk(context: Context) -> Iterator[CheckResult]:
    yield _waiting(context)
    if context.desk.paused:
        detail = "all work is paused. Fix: nightdesk resume"
        yield CheckResult(name="Desk", state="problem", detail=detail)
    for plugin in context.queries.plugins():
        if plugin.state == "failed":
            detail = plugin.error or "failed"
            yield CheckResult(name=f"Plug-in {plugin.name}", state="problem", detail=detail)


def _waiting(context: Context) -> CheckResult:
    pending = [approval for approval in context.approvals.pending() if not approval.put_off]
    asking = {approval.conversation for approval in pending}
    waiting = [f"{approval.id} ({approval.subject.name})" for approval in pending]
    for who in context.conversations.live():
        if who.state == "waiting" and who.id not in asking:
            waiting.append(f"{who.name} at its terminal")
    if not waiting:
        return CheckResult(name="Waiting", state="ok", detail="nothing")
    return CheckResult(name="Waiting", state="problem", detail=some(waiting))
