"""Asks the checkpoints what the night's conversations have changed, within bounds."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, replace

from daemon.plugin import Changes, Context, Conversation, Refusal, events

MOST_EXAMINED = 12  # conversations, unless the whole report is asked for
MOST_TURNS = 1_000
MOST_SEARCHED = 10_000
AT_A_TIME = 2  # checkouts, each of which takes a worker process
PATIENCE = 15.0
PATIENCE_FOR_WHOLE = 60.0

NOT_EXAMINED = "not looked at; see nightdesk report --all"
TOO_SLOW = "its checkpoints gave no answer in time"


@dataclass(frozen=True, kw_only=True)
class Worked:
    """A conversation that took turns in the night, from `from_turn` on."""

    who: Conversation
    from_turn: int
    changes: Changes | None = None
    why_unknown: str = ""


async def read(context: Context, since: float, *, whole: bool) -> list[Worked]:
    """Newest first. A run in a worktree is left out, since it has its branch to show."""
    checkpoints = context.checkpoints
    first_turns = await _first_turns(context, since)
    conversations = await context.queries.conversations.by_id(first_turns)
    found = {
        who.id: Worked(
            who=who,
            from_turn=first_turns[who.id],
            why_unknown=checkpoints.why_not_covered(who.project, who.host),
        )
        for who in sorted(conversations.values(), key=lambda who: -who.seen)
        if not (who.run and checkpoints.is_a_runs_worktree(who.project))
    }
    covered = [worked for worked in found.values() if not worked.why_unknown]
    if not whole and len(covered) > MOST_EXAMINED:
        likely = await _seen_changing_files(context, since)
        covered.sort(key=lambda worked: worked.who.id not in likely)
        for worked in covered[MOST_EXAMINED:]:
            found[worked.who.id] = replace(worked, why_unknown=NOT_EXAMINED)
        del covered[MOST_EXAMINED:]
    found |= await _examine(context, covered, PATIENCE_FOR_WHOLE if whole else PATIENCE)
    return list(found.values())


async def _first_turns(context: Context, since: float) -> dict[str, int]:
    """By conversation, the first turn that began, ended or went on in the night."""
    first = {
        who.id: who.turn
        for who in context.conversations.live()
        if who.turn_started is not None and who.seen >= since
    }
    for kind in (events.TurnStarted, events.TurnEnded):
        turns = context.queries.events.select(kind, since=since)
        for event in await turns.newest(MOST_TURNS, fields=("turn",)):
            if event.conversation and (turn := event.detail.get("turn")):
                first[event.conversation] = min(turn, first.get(event.conversation, turn))
    return first


async def _seen_changing_files(context: Context, since: float) -> set[str | None]:
    taken = context.queries.events.select(events.CheckpointTaken, since=since)
    after_calls = taken.among_newest(MOST_SEARCHED).where(why="after-call")
    return {group.latest.conversation for group in await after_calls.count_by("conversation")}


async def _examine(context: Context, wanted: list[Worked], patience: float) -> dict[str, Worked]:
    """Checkout by checkout, so that a long scan of one does not hold up the others."""
    found = {worked.who.id: replace(worked, why_unknown=TOO_SLOW) for worked in wanted}
    by_checkout: defaultdict[str, list[Worked]] = defaultdict(list)
    for worked in wanted:
        by_checkout[worked.who.project].append(worked)
    slots = asyncio.Semaphore(AT_A_TIME)

    async def examine(in_one_checkout: list[Worked]) -> None:
        async with slots:
            for worked in in_one_checkout:
                found[worked.who.id] = await _with_changes(context, worked)

    try:
        async with asyncio.timeout(patience):
            await asyncio.gather(*map(examine, by_checkout.values()))
    except TimeoutError:
        context.log.warning("the report lacks some changes", cause=TOO_SLOW)
    return found


async def _with_changes(context: Context, worked: Worked) -> Worked:
    try:
        changes = await context.checkpoints.changes(worked.who, from_turn=worked.from_turn)
    except Refusal as refusal:
        return replace(worked, why_unknown=str(refusal))
    return replace(worked, changes=changes)
