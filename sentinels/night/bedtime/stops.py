"""The calls that are often made and that the policy, as it is now, would not let through."""

import asyncio
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

from daemon.base.calls import CallKind
from daemon.base.text import shorten, visible
from daemon.config.model import Profile
from daemon.plugin import Call, Context, Conversation, Event, Refusal, events
from daemon.policy.model import Asker, Stake, Verdict
from sentinels.night.views import Stop
from sentinels.night.wording import one_line

LOOK_BACK = 14 * 86400
OFTEN = 3
MOST_SEARCHED = 50_000  # events of one kind
MOST_JUDGED = 50
PATIENCE = 10.0  # for all questions to the checkpoints together

_SAME_CALL = ("conversation", "project", "run", "kind", "summary", "rules")


class Likeness(NamedTuple):
    """What makes calls count as one: the same rules would let them through, in the same place."""

    project: str  # for a run, the project that it was started from
    host: str
    profile: str
    kind: str
    rules: tuple[str, ...]
    command: str  # only of a shell call that no rule fits
    by_script: bool  # no checkpoint is taken before such a call


@dataclass(frozen=True)
class FrequentCall:
    likeness: Likeness
    times: int
    latest: events.CallStarted


async def would_wait(context: Context, folders: Collection[str]) -> list[Stop]:
    """In the projects that hold these folders; with none given, in any."""
    calls = await _frequent_calls(context)
    if folders:
        calls = [call for call in calls if _holds(call.likeness.project, folders)]
    calls.sort(key=lambda call: -call.times)
    stops: dict[tuple[str, ...], Stop] = {}
    deadline = asyncio.get_running_loop().time() + PATIENCE
    for call in calls[:MOST_JUDGED]:
        if stop := await _judged_anew(context, call, deadline):
            stops.setdefault((stop.project, stop.host, *(stop.rules or [stop.example])), stop)
        await asyncio.sleep(0)  # so that hooks are answered meanwhile
    return list(stops.values())


async def _frequent_calls(context: Context) -> list[FrequentCall]:
    select = context.queries.events.select
    since = context.now() - LOOK_BACK
    started = await select(events.LoopStarted, since=since).newest(fields=("project", "profile"))
    loops = {event.subject: event.read(events.LoopStarted) for event in started}
    judged = select(events.CallStarted, since=since).among_newest(MOST_SEARCHED)
    requested = select(events.ApprovalRequested, since=since).among_newest(MOST_SEARCHED)
    # A script's call is only an approval, and an agent's is often both a call and an approval.
    # So the two are counted apart, and never added up.
    of_agents = await judged.where(verdict="ask").count_by(*_SAME_CALL, "tool")
    hooked = {group.latest.conversation for group in of_agents}
    calls = []
    for groups in (of_agents, await requested.where(kind="shell").count_by(*_SAME_CALL)):
        asked = [(group.latest, group.count) for group in groups]
        named = {event.conversation for event, _ in asked if event.conversation}
        conversations = await context.queries.conversations.by_id(named)
        calls += await asyncio.to_thread(_count_alike, asked, loops, conversations, hooked)
    return calls


def _count_alike(
    asked: Iterable[tuple[Event, int]],
    loops: Mapping[str | None, events.LoopStarted],
    conversations: Mapping[str, Conversation],
    hooked: Collection[str | None],
) -> list[FrequentCall]:
    """`asked` has the latest event of each distinct call, and how often that call was made.

    `hooked` has the conversations whose calls come through an agent's hooks.
    """
    times: Counter[Likeness] = Counter()
    latest: dict[Likeness, events.CallStarted] = {}
    for event, count in sorted(asked, key=lambda pair: pair[0].ts):
        call = event.read(events.CallStarted)  # a request has the same fields, but for the tool
        if call.kind in ("question", "plan"):
            continue
        loop = loops.get(call.run)
        who = conversations.get(event.conversation or "")
        likeness = Likeness(
            project=loop.project if loop else call.project,
            host=who.host if who else "",
            profile=loop.profile if loop else "",
            kind=call.kind,
            rules=call.rules,
            command=call.summary if call.kind == "shell" and not call.rules else "",
            by_script=event.conversation not in hooked,
        )
        times[likeness] += count
        latest[likeness] = call
    frequent = sorted(likeness for likeness in times if times[likeness] >= OFTEN)
    return [FrequentCall(likeness, times[likeness], latest[likeness]) for likeness in frequent]


def _holds(project: str, folders: Collection[str]) -> bool:
    return any(f"{folder}/".startswith(f"{project}/") for folder in folders)


def _rebuilt(past: events.CallStarted, summary: str, project: str) -> Call:
    """The call, as far as its summary tells it."""
    tool = past.tool or "shell"
    target = summary.removeprefix(tool).strip()
    return Call(
        kind=cast(CallKind, past.kind),
        tool=tool,
        cwd=project,
        command=summary if past.kind == "shell" else "",
        paths=(target,) if past.kind in ("read", "write") else (),
        url=target if past.kind == "fetch" else "",
    )


async def _judged_anew(context: Context, call: FrequentCall, deadline: float) -> Stop | None:
    past = call.latest
    project = call.likeness.project
    host = call.likeness.host
    # A run's worktree may be gone by now, so its call is judged as if made in the project.
    summary = past.summary.replace(past.project, project) if past.project else past.summary
    profile = cast(Profile, call.likeness.profile) or None
    asker = Asker(project=project, host=host, profile=profile, in_cell=profile == "confined")
    verdict = await context.judge(_rebuilt(past, summary, project), asker)
    reason = verdict.reason
    unless_held = False
    is_covered = not (call.likeness.by_script or context.checkpoints.why_not_covered(project, host))
    if verdict.if_held and is_covered:
        unheld = await _why_unheld(context, project, verdict, deadline)
        if unheld:
            reason = unheld
        elif unheld is None:
            unless_held = verdict.if_held.verdict == "allow"
        else:
            verdict = verdict.if_held
            reason = verdict.reason
    if verdict.verdict != "ask":
        return None
    # A tool's arguments are not kept, and they may be why its card offered a narrower rule.
    rules = [rule for rule in verdict.rules if past.kind != "other" or rule in past.rules]
    return Stop(
        project=project,
        host=host,
        example=shorten(one_line(summary), 200),
        times=call.times,
        rules=rules,
        reason=one_line(visible(reason)),
        risky=verdict.risky,
        unless_held=unless_held,
    )


async def _why_unheld(
    context: Context, project: str, verdict: Verdict, deadline: float
) -> str | None:
    """Empty if the latest checkpoint holds all that is at stake. None if that is not known."""
    by_loss: dict[str, list[Stake]] = {}
    for stake, loss in zip(verdict.stakes, verdict.losses, strict=True):
        by_loss.setdefault(loss, []).append(stake)
    try:
        async with asyncio.timeout_at(deadline):
            for loss, stakes in by_loss.items():
                if why := await context.checkpoints.why_unheld(project, stakes):
                    return f"{loss}, which could not be undone: {why}"
    except (Refusal, TimeoutError):
        return None
    # What is not there now, such as a build's output, may be ignored by git when it is.
    is_all_there = verdict.stakes and all(os.path.lexists(stake.path) for stake in verdict.stakes)
    return "" if is_all_there else None
