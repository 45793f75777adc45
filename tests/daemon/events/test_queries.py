import pytest

from daemon.events.queries import EventQueries
from daemon.plugin import events


@pytest.fixture
def queries(bench):
    bench.now = 0
    return EventQueries(bench.core.store, ["repeat", "stall"])


@pytest.fixture
def emit(bench):
    """Each event is a second later than the one before, and the first is at 1."""

    def emit(data, subject="c", after=None, source="test", **attributes):
        bench.now += 1
        bench.core.events.emit(source, data, subject, None, after, **attributes)

    return emit


async def times(selection, limit=None):
    return [event.ts for event in await selection.newest(limit)]


async def test_the_newest_of_some_kinds_come_oldest_first(queries, emit):
    for kind in (events.TurnStarted, events.CallStarted, events.TurnEnded) * 2:
        emit(kind())
    turns = (events.TurnStarted, events.TurnEnded)
    assert await times(queries.select(*turns)) == [1, 3, 4, 6]
    assert await times(queries.select(*turns), 3) == [3, 4, 6]
    assert await times(queries.select(*turns, since=3, until=6)) == [3, 4]
    assert await queries.select(*turns, since=2).count() == 3
    assert await times(queries.select()) == []


async def test_an_event_is_read_as_it_was_delivered(bench, queries, emit):
    delivered = []
    bench.core.events.subscribe(delivered.append)
    emit(events.CallStarted(summary='echo "Größe"', rules=("a",)), conversation="c", shadow=True)
    assert await queries.select(events.CallStarted).newest() == delivered


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ((), {}),
        (("reply",), {"reply": "[1]"}),
        (("continues_itself", "resets_at"), {"continues_itself": True, "resets_at": 1.5}),
        (("failure", "label"), {"label": "shop"}),
    ],
)
async def test_picked_fields_keep_their_values_and_the_rest_are_left(
    queries, emit, fields, expected
):
    emit(events.TurnEnded(label="shop", reply="[1]", continues_itself=True, resets_at=1.5))
    (event,) = await queries.select(events.TurnEnded).newest(fields=fields)
    assert event.read(events.TurnEnded) == events.TurnEnded(**expected)


async def test_fields_and_attributes_narrow_a_selection(queries, emit):
    emit(events.RunEnded(job="a", exit=0), after="succeeded")
    emit(events.RunEnded(job="a", exit=3), after="failed")
    emit(events.RunEnded(job="b' OR '1", exit=None), after="failed")
    runs = queries.select(events.RunEnded)
    assert await times(runs.where(job="a")) == [1, 2]
    assert await times(runs.where(job="b' OR '1")) == [3]
    assert await times(runs.where(job="a").unless(after="succeeded")) == [2]
    assert await times(runs.unless(exit=0)) == [2]
    assert await runs.count() == 3


async def test_a_bound_counts_the_events_that_fail_a_test_too(queries, emit):
    for verdict in ("ask", "ask", "allow", "ask", "allow"):
        emit(events.CallStarted(verdict=verdict))
    asked = queries.select(events.CallStarted).where(verdict="ask")
    assert await times(asked.among_newest(3)) == [4]
    assert await times(asked.among_newest(4)) == [2, 4]
    assert await times(asked.among_newest(99)) == [1, 2, 4]
    assert await times(queries.select(events.CallStarted, since=2, until=5).among_newest(9)) == [
        2,
        3,
        4,
    ]


async def test_each_group_has_its_count_and_its_latest_event(queries, emit):
    for conversation, rule in (("a", "x"), ("a", "y"), ("b", "x"), ("a", "x")):
        emit(events.CallStarted(rules=(rule,)), conversation=conversation)
    groups = await queries.select(events.CallStarted).count_by("conversation", "rules")
    found = {
        (group.latest.conversation, group.latest.read(events.CallStarted).rules): (
            group.count,
            group.latest.ts,
        )
        for group in groups
    }
    assert found == {("a", ("x",)): (2, 4), ("a", ("y",)): (1, 2), ("b", ("x",)): (1, 3)}
    assert await queries.select(events.TurnEnded).count_by("label") == []


async def test_a_kind_that_its_source_completes_is_every_plugins(queries, emit):
    emit(events.Nudged(), source="stall")
    emit(events.Cleared(), source="stall")
    emit(events.Nudged(), source="repeat")
    assert await times(queries.select(events.Nudged)) == [1, 3]


async def test_a_field_that_no_kind_has_is_refused(queries):
    turns = queries.select(events.TurnEnded)
    with pytest.raises(ValueError, match="resetsAt"):
        turns.where(resetsAt=1)
    with pytest.raises(ValueError, match="goal"):
        await turns.newest(fields=["goal"])


async def test_a_search_says_where_to_go_on(queries, emit):
    for summary in ("git push", "ls", "ls", "git push", "GIT PUSH"):
        emit(events.CallStarted(summary=summary))

    async def search(**bounds):
        page = await queries.search(["push", "call.started"], **bounds)
        return [event.seq for event in page.events], page.next

    assert await search(before=6, among=9, limit=2) == ([5, 4], 4)
    assert await search(before=4, among=2, limit=2) == ([], 2)
    assert await search(before=2, among=2, limit=2) == ([1], None)
