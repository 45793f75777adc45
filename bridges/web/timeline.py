"""GET /web/timeline. However many events are stored, it reads a bounded number, by index."""

from pydantic import Field

from bridges.web import lanes
from bridges.web.lanes import Kind, Lane, Lanes, Mark
from bridges.web.spans import Span, State, coarsened, outside, spans
from daemon.base.text import shorten
from daemon.events.words import told
from daemon.plugin import Context, Event, Model, Request, Route, events

MOST_EVENTS = 3000
MOST_EARLIER = 300  # events from before the window
MOST_LANES = 40
MOST_MARKS = 60  # on one lane
MOST_OUTAGES = 20
GRAINS = 600  # a gap shorter than this fraction of the window is not drawn
LOOKBACK = 86400  # for what began before the window and has not ended


class LaneView(Model):
    id: str
    kind: Kind
    label: str
    note: str
    state: State | None = Field(description="As it is now")
    seconds: dict[State, float]
    spans: list[Span] = Field(description="To be drawn in this order")
    marks: list[Mark]
    older_marks: int = Field(description="Marks that were left out")


class Outage(Model):
    """A time in which agents had no gate."""

    start: float
    end: float
    here: bool = Field(description="On the daemon's machine, so nothing is known of that time")
    text: str


class Timeline(Model):
    """Times are Unix seconds."""

    start: float
    end: float
    shortened: bool = Field(description="It starts later than asked: there are too many events")
    lanes: list[LaneView]
    hidden: int = Field(description="Lanes that were left out, the longest at rest")
    waited: float = Field(description="Seconds spent waiting for a person, over all lanes")
    outages: list[Outage]
    more_outages: bool = Field(description="Older ones are left out")


def register(context: Context) -> None:
    async def get(request: Request) -> Timeline:
        seconds = max(request.number("hours", 12, 7 * 24) * 3600, 60)
        return await _timeline(context, seconds)

    context.route(
        Route("GET", "/web/timeline", get, summary="The timeline", reply=Timeline, query=("hours",))
    )


async def _timeline(context: Context, seconds: float) -> Timeline:
    select = context.queries.events.select
    asked_at = context.now()
    start = asked_at - seconds
    recent = await select(*lanes.DRAWN, since=start).newest(MOST_EVENTS, fields=lanes.DRAWN_FIELDS)
    shortened = len(recent) == MOST_EVENTS and start < recent[0].ts < asked_at
    if shortened:
        start = recent[0].ts
    lasting = select(*lanes.LASTING, since=start - LOOKBACK, until=start)
    earlier = await lasting.newest(MOST_EARLIER, fields=lanes.LASTING_FIELDS)
    gaps = await select(events.GateOutage, since=start).newest(MOST_OUTAGES + 1)
    outages = [_outage(event, start) for event in gaps[-MOST_OUTAGES:]]
    end = context.now()  # no event that was read is later

    found = await _lanes(context, [*earlier, *recent], start, end)
    pauses = spans(found.pauses, (), start, end)
    views = [_view(lane, pauses, outages, start, end) for lane in found.by_key.values()]
    views = [view for view in views if view.spans or view.marks]
    views.sort(key=_last_active, reverse=True)
    return Timeline(
        start=start,
        end=end,
        shortened=shortened,
        lanes=sorted(views[:MOST_LANES], key=lambda view: (view.kind, view.label, view.id)),
        hidden=len(views[MOST_LANES:]),
        waited=sum(view.seconds.get("waiting", 0) for view in views),
        outages=outages,
        more_outages=len(gaps) > MOST_OUTAGES,
    )


async def _lanes(context: Context, history: list[Event], start: float, now: float) -> Lanes:
    queries = context.queries.conversations
    named = {event.conversation for event in history}
    named.update(approval.conversation for approval in context.approvals.pending())
    conversations = await queries.by_id(filter(None, named))
    conversations |= await queries.in_a_turn(seen_since=start - LOOKBACK)

    found = Lanes(history, conversations)
    if paused_since := context.desk.paused_since:
        found.add_pause(paused_since)
    for approval in context.approvals.pending():
        if not approval.put_off:
            found.add_pending(approval)
    in_a_call = queries.in_a_call()
    for who in conversations.values():
        if who.state in ("working", "waiting"):
            found.add_open_turn(who, now, in_a_call=who.id in in_a_call)
    return found


def _outage(event: Event, start: float) -> Outage:
    outage, words = event.read(events.GateOutage), told(event)
    return Outage(
        start=max(event.ts - outage.seconds, start),
        end=event.ts,
        here=not outage.host,
        text=" · ".join(filter(None, (words.what, words.thing))),
    )


def _view(
    lane: Lane, pauses: list[Span], outages: list[Outage], start: float, end: float
) -> LaneView:
    exact = spans(lane.steps, pauses, start, end)
    for outage in outages:
        if outage.here:
            exact = outside(exact, outage.start, outage.end)
    marks = [mark for mark in lane.marks if mark.at >= start]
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
        marks=marks[-MOST_MARKS:],
        older_marks=len(marks[:-MOST_MARKS]),
    )


def _last_active(view: LaneView) -> float:
    return max([*(span.end for span in view.spans), *(mark.at for mark in view.marks)])
