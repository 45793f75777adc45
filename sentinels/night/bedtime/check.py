"""Gathers the points of the bedtime check, and words the answer."""

import asyncio
import json
import os
from collections.abc import Iterator

from daemon.base.masking import mask
from daemon.base.text import shorten
from daemon.notices.channel import ChannelProbe
from daemon.plugin import Channel, Context
from sentinels.night.bedtime import agents, forecast, machine, stops
from sentinels.night.morning import tonight_ends
from sentinels.night.views import Bedtime, Point, State, Stop
from sentinels.night.wording import count, folder, one_line

MOST_STOPS = 5

_MARKS = {"problem": "✗", "unknown": "?", "ok": "✓"}


async def check(context: Context) -> Bedtime:
    now, morning = context.now(), tonight_ends(context)
    live = [who for who in context.conversations.live() if who.project]
    folders, local = {who.project for who in live}, {who.project for who in live if not who.host}
    jobs = [job for job, _ in context.jobs.due_between(now, morning) if job.cwd]
    places = {job.name: os.path.realpath(os.path.expanduser(job.cwd)) for job in jobs}
    channels, hooks, budget, disk, host, waits = await asyncio.gather(
        _channels(context),
        agents.points(context),
        forecast.points(context, now, morning),
        asyncio.to_thread(machine.disk, {str(context.home.root), *local, *places.values()}),
        asyncio.to_thread(machine.host, context.jobs.need_sandbox()),
        stops.would_wait(context, folders | {places[j.name] for j in jobs if j.action != "run"}),
    )
    points = [*channels, *_heartbeat(context), *hooks, *_desk(context), *budget, disk, *host]
    for point in points:
        point.detail = one_line(mask(point.detail))
    return Bedtime(
        ready=all(point.state != "problem" for point in points),
        away=context.desk.away,
        checks=points,
        would_wait=waits,
        summary=list(_lines(points, waits, away=context.desk.away)),
    )


async def _channels(context: Context) -> list[Point]:
    probes, points = context.providers(ChannelProbe), []
    for name, channel in context.providers(Channel).items():
        health = await probes[name].probe() if name in probes else channel.health()
        state: State = "ok" if health.reachable else "problem"
        points.append(Point(name=name.title(), state=state, detail=health.detail or "reachable"))
    detail = "no chat is connected, so nothing reaches you. Fix: nightdesk init"
    return points or [Point(name="Phone", state="problem", detail=detail)]


def _heartbeat(context: Context) -> Iterator[Point]:
    if beat := context.status.section("heartbeat"):
        if beat["problem"]:
            yield Point(name="Heartbeat", state="problem", detail=beat["problem"])
        elif beat["last"]:
            yield Point(name="Heartbeat", state="ok", detail="the monitor answers")


def _desk(context: Context) -> Iterator[Point]:
    pending = context.approvals.pending()
    asking = {approval.conversation for approval in pending}
    waiting = [f"{approval.id} ({approval.subject.label})" for approval in pending] + [
        f"{who.label} at its terminal"
        for who in context.conversations.live()
        if who.state == "waiting" and who.id not in asking
    ]
    detail = ", ".join(waiting[:3]) + f" and {len(waiting) - 3} more" * (len(waiting) > 3)
    yield Point(name="Waiting", state="problem" if waiting else "ok", detail=detail or "nothing")
    if context.desk.paused:
        yield Point(
            name="Desk", state="problem", detail="all work is paused. Fix: nightdesk resume"
        )
    for name, flag in context.status.section("flags").items():
        if flag["state"] == "failed":
            yield Point(name=f"Plug-in {name}", state="problem", detail=flag["error"] or "failed")


def _lines(points: list[Point], waits: list[Stop], *, away: bool) -> Iterator[str]:
    problems = sum(point.state == "problem" for point in points)
    unknown = sum(point.state == "unknown" for point in points)
    answer = f"You can walk away{f', with {unknown} unknown' * bool(unknown)}."
    yield (
        f"Not yet: {count(problems, 'problem')}." if problems else answer
    ) + " Away is set." * away
    for state, mark in _MARKS.items():
        yield from (f"{mark} {p.name}: {p.detail}" for p in points if p.state == state)
    if waits:
        yield "These calls are common, and would stop and wait:"
    for stop in waits[:MOST_STOPS]:
        place = folder(stop.project) + f" on {stop.host}" * bool(stop.host)
        yield f"• {place}: {shorten(stop.example, 60)} ({stop.times}×{', risky' * stop.risky})"
        rule = f"allow = {json.dumps(stop.rules, ensure_ascii=False)}"
        yield f"  {rule if stop.rules else shorten(stop.reason, 100)}"
    if len(waits) > MOST_STOPS:
        yield f"{len(waits) - MOST_STOPS} more: nightdesk bedtime --check --json"
    if any(stop.rules for stop in waits):
        yield 'A rule goes under [policy.projects."PATH"] in config.toml.'
