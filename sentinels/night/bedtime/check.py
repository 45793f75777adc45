"""Runs every part of the bedtime check, side by side."""

import asyncio
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from daemon.base.masking import mask
from daemon.notices.channel import ChannelProbe
from daemon.plugin import Channel, Context
from sentinels.night.bedtime import agents, forecast, machine, stops, summary
from sentinels.night.morning import tonight_ends
from sentinels.night.settings import Settings
from sentinels.night.views import Bedtime, CheckResult, State
from sentinels.night.wording import one_line

if TYPE_CHECKING:
    from sentinels.night.heartbeat import Heartbeat

MOST_NAMED = 3  # of those who wait


async def check(context: Context[Settings], heartbeat: "Heartbeat | None") -> Bedtime:
    now = context.now()
    morning = tonight_ends(context)
    on_this_disk, worked_in = _folders(context, now, morning)
    channels, hooks, budget, disk, host, would_wait = await asyncio.gather(
        _channels(context),
        agents.check(context),
        forecast.check(context, now, morning),
        asyncio.to_thread(machine.disk, on_this_disk),
        asyncio.to_thread(machine.host, context.jobs.need_sandbox()),
        stops.would_wait(context, worked_in),
    )
    results = [*channels, *_heartbeat(heartbeat), *hooks, *_desk(context), *budget, disk, *host]
    for result in results:
        result.detail = one_line(mask(result.detail))
    return Bedtime(
        ready=all(result.state != "problem" for result in results),
        away=context.desk.away,
        checks=results,
        would_wait=would_wait,
        summary=summary.lines(results, would_wait, away=context.desk.away),
    )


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
    pending = context.approvals.pending()
    asking = {approval.conversation for approval in pending}
    waiting = [f"{approval.id} ({approval.subject.label})" for approval in pending]
    for who in context.conversations.live():
        if who.state == "waiting" and who.id not in asking:
            waiting.append(f"{who.label} at its terminal")
    if not waiting:
        return CheckResult(name="Waiting", state="ok", detail="nothing")
    detail = ", ".join(waiting[:MOST_NAMED])
    if len(waiting) > MOST_NAMED:
        detail += f" and {len(waiting) - MOST_NAMED} more"
    return CheckResult(name="Waiting", state="problem", detail=detail)
