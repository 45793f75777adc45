"""GET /web/timeline. However many events are stored, it reads a bounded number, by index."""

import json
import math
from collections.abc import Sequence

from pydantic import Field

from bridges.web.lanes import Span, State, Step, coarsened, spans
from bridges.web.night import EVENTS, LASTING, Kind, Lane, Mark, Night, Record
from daemon.base.text import shorten
from daemon.plugin import Context, Conversation, Model, Request, Route

MOST_EVENTS, MOST_EARLIER, MOST_LANES, MOST_MARKS = 3000, 300, 40, 60
GRAINS = 600
LOOKBACK = 86400  # for what began before the window and has not ended
SILENCE = 15 * 60

_RECORDS = """
    SELECT ts, event, subject, before, after, shadow, conversation,
        coalesce(json_extract(detail, '$.goal'), json_extract(detail, '$.job'),
            json_extract(detail, '$.title')),
        coalesce(json_extract(detail, '$.run'), json_extract(detail, '$.approval')),
        coalesce(json_extract(detail, '$.failure'), json_extract(detail, '$.stopReason')),
        json_extract(detail, '$.seconds')
    FROM events WHERE seq IN (
        SELECT seq FROM events INDEXED BY events_by_name
        WHERE event IN (SELECT value FROM json_each(?)) AND ts >= ? AND ts < ?
        ORDER BY ts DESC LIMIT ?
    ) ORDER BY seq
"""


class LaneView(Model):
    id: str
    kind: Kind
    label: str
    note: str
    state: State | None = Field(description="As it is now")
    seconds: dict[State, float]
    spans: list[Span] = Field(description="To be drawn in this order")
    marks: list[Mark]


class Timeline(Model):
    """Times are Unix seconds."""

    start: float
    end: float
    shortened: bool = Field(description="It starts later than asked: there are too many events")
    lanes: list[LaneView]
    hidden: int = Field(description="Lanes that were left out, the longest at rest")
    waited: float = Field(description="Seconds spent waiting for a person, over all lanes")


def register(context: Context) -> None:
    async def timeline(request: Request) -> Timeline:
        end = context.now()
        start = end - max(request.number("hours", 12, 7 * 24) * 3600, 60)
        names = [*EVENTS, *(f"{name}.nudged" for name in context.status.section("flags"))]
        records = await _records(context, names, start, math.inf, MOST_EVENTS)
        if shortened := len(records) == MOST_EVENTS and start < records[0].ts < end:
            start = records[0].ts
        records[:0] = await _records(context, LASTING, start - LOOKBACK, start, MOST_EARLIER)
        end = context.now()
        night = Night(records, await _conversations(context, records, start))
        _add_standing(context, night, end)
        pauses = spans(night.pauses, (), start, end)
        views = [_view(lane, pauses, start, end) for lane in night.lanes.values()]
        views = sorted((v for v in views if v.spans or v.marks), key=_last_active, reverse=True)
        return Timeline(
            start=start,
            end=end,
            shortened=shortened,
            lanes=sorted(views[:MOST_LANES], key=lambda view: (view.kind, view.label, view.id)),
            hidden=len(views[MOST_LANES:]),
            waited=sum(view.seconds.get("waiting", 0) for view in views),
        )

    context.route(
        Route("GET", "/web/timeline", timeline, "owner", "The timeline", None, Timeline, ("hours",))
    )


async def _records(
    context: Context, names: Sequence[str], start: float, end: float, most: int
) -> list[Record]:
    rows = await context.store.read(_RECORDS, (json.dumps(names), start, end, most))
    return [Record(*row) for row in rows]


async def _conversations(
    context: Context, records: list[Record], start: float
) -> dict[str, Conversation]:
    named = {record.conversation for record in records}
    named.update(approval.conversation for approval in context.approvals.pending())
    rows = await context.store.read(
        "SELECT * FROM conversations WHERE id IN (SELECT value FROM json_each(?)) "
        "OR (seen >= ? AND state IN ('working', 'waiting'))",
        (json.dumps(list(named)), start - LOOKBACK),
    )
    return {row["id"]: Conversation.from_row(row) for row in rows}


def _add_standing(context: Context, night: Night, now: float) -> None:
    """What holds now, in case the event that began it is older than any that was read."""
    if since := context.desk.paused_since:
        night.pauses.append(Step(since, "desk:desk", None, "paused"))
    for approval in context.approvals.pending():
        lane = night.lane_of(approval.conversation, approval.id, approval.subject.run)
        lane.steps.append(Step(approval.created, f"approval:{approval.id}", None, "waiting"))
    in_a_call = {row[0] for row in context.store.all("SELECT DISTINCT conversation FROM calls")}
    for who in night.conversations.values():
        if who.state == "working" or who.state == "waiting":
            steps, thing = night.lane_of(who.id).steps, f"conversation:{who.id}"
            # An agent that is killed says no goodbye. After a day it counts as gone.
            if now - who.seen > LOOKBACK:
                steps += [Step(who.seen, name, None, None) for name in (thing, f"stall:{who.id}")]
                continue
            steps.append(Step(now, thing, who.state, who.state))
            if now - who.seen > SILENCE and who.id not in in_a_call and not who.run:
                steps.append(Step(who.seen, f"silence:{who.id}", None, "stalled"))


def _view(lane: Lane, pauses: list[Span], start: float, end: float) -> LaneView:
    exact = spans(lane.steps, pauses, start, end)
    seconds: dict[State, float] = {}
    for span in exact:
        seconds[span.state] = seconds.get(span.state, 0) + span.end - span.start
    return LaneView(
        id=lane.id,
        kind=lane.kind,
        label=lane.label,
        note=shorten(lane.note, 200),
        state=exact[-1].state if exact and exact[-1].end == end else None,
        seconds=seconds,
        spans=coarsened(exact, (end - start) / GRAINS),
        marks=[mark for mark in lane.marks if mark.at >= start][-MOST_MARKS:],
    )


def _last_active(view: LaneView) -> float:
    return max([*(span.end for span in view.spans), *(mark.at for mark in view.marks)])
