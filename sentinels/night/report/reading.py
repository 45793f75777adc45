"""Reads a night from the store. Each query of events uses the (event, ts) index, with a bound."""

from dataclasses import dataclass, field

from daemon.plugin import Approval, Context, Conversation, Event

MOST_KEPT = 1_000  # events of one name
MOST_SEARCHED = 10_000

_REFUSED_IN_RUN = "json_extract(detail, '$.way') = 'deny' AND json_extract(detail, '$.run') != ''"
_LEFT_DIALOG = "before = 'waiting'"
# By name, which of its events the report needs.
_WANTED = {
    "approval.decided": "before = 'pending'",
    "approval.expired": "1",
    "approval.cancelled": "1",
    "budget.reached": "1",
    "call.started": _REFUSED_IN_RUN,
    "conversation.waiting": "1",
    "conversation.resumed": "1",
    "conversation.ended": _LEFT_DIALOG,
    "gate.outage": "1",
    "turn.started": _LEFT_DIALOG,
    "turn.ended": "1",
    "loop.paused": "1",
    "loop.resumed": "1",
    "loop.ended": "1",
    "plugin.failed": "1",
    "run.ended": "after != 'succeeded'",
}
_NEWEST = "SELECT {} FROM events WHERE event = ? AND ts >= ? ORDER BY ts DESC LIMIT {}"
_SUCCESSES = (
    "SELECT json_extract(detail, '$.job'), count(*), max(ts) "
    f"FROM ({_NEWEST.format('*', MOST_SEARCHED)}) WHERE after = 'succeeded' GROUP BY 1"
)
_BEYOND = f"SELECT 1 FROM events WHERE event = ? AND ts >= ? LIMIT 1 OFFSET {MOST_SEARCHED}"
# A start whose predecessor is no stop follows a crash, a kill or a power cut.
_DEATHS = """
SELECT count(*) FROM events AS start WHERE event = 'daemon.started' AND ts >= ?
AND (SELECT max(ts) FROM events WHERE event = 'daemon.started' AND ts < start.ts) > coalesce(
    (SELECT max(ts) FROM events WHERE event = 'daemon.stopped' AND ts <= start.ts), 0)
"""


@dataclass(frozen=True, kw_only=True)
class Night:
    since: float
    until: float
    events: list[Event]  # oldest first
    successes: dict[str, tuple[int, float]] = field(default_factory=dict)  # by job: count, latest
    pending: list[Approval] = field(default_factory=list)
    live: list[Conversation] = field(default_factory=list)
    deaths: int = 0
    usd: float = 0
    estimated: bool = False
    partial: bool = False


async def read(context: Context, since: float) -> Night:
    query, events, partial = context.store.read, [], False
    for name, test in _WANTED.items():
        sql = f"SELECT * FROM ({_NEWEST.format('*', MOST_SEARCHED)}) WHERE {test} LIMIT ?"
        rows = await query(sql, (name, since, MOST_KEPT + 1))
        events += [Event.from_row(row) for row in rows[:MOST_KEPT]]
        partial = partial or len(rows) > MOST_KEPT or bool(await query(_BEYOND, (name, since)))
    # The ledger dates a reply by when it was made, not by when its transcript was read.
    ((usd, guessed),) = await query(
        "SELECT total(usd), max(guessed) FROM ledger WHERE at >= ?", (since,)
    )
    successes = await query(_SUCCESSES, ("run.ended", since))
    return Night(
        since=since,
        until=context.now(),
        events=sorted(events, key=lambda event: event.seq),
        successes={job: (count, latest) for job, count, latest in successes},
        deaths=(await query(_DEATHS, (since,)))[0][0],
        pending=context.approvals.pending(),
        live=context.conversations.live(),
        usd=usd,
        estimated=bool(guessed),
        partial=partial,
    )
