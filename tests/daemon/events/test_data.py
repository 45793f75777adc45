import dataclasses

import pytest

from daemon.events import kinds
from daemon.events.data import EventData
from daemon.events.model import Event

KINDS = [
    kind
    for kind in vars(kinds).values()
    if isinstance(kind, type) and issubclass(kind, EventData) and kind is not EventData
]


def test_a_record_is_stored_as_a_name_and_a_camel_case_detail(bench):
    seen = []
    bench.core.events.subscribe(seen.append)
    reading = kinds.QuotaRead(window="weekly", percent=12.5, resets_at=None)
    bench.core.events.emit("budget", reading, "robot")
    (event,) = seen
    assert event.wire()["event"] == "quota.read"
    assert event.detail == {"window": "weekly", "percent": 12.5, "resetsAt": None}
    assert event.of(kinds.QuotaRead) == reading
    assert event.of(kinds.TurnEnded) is None


def test_an_optional_field_is_absent_and_not_null():
    assert kinds.RuleRemoved(by="cli").to_detail() == {"by": "cli"}
    assert "waited" not in kinds.ApprovalDecided(by="policy").to_detail()
    assert kinds.ApprovalDecided(waited=0).to_detail()["waited"] == 0


def test_a_name_that_begins_with_a_dot_is_its_sources():
    nudge = Event(ts=0, source="stall", event="stall.nudged", detail={"title": "Silent"})
    assert nudge.of(kinds.Nudged).title == "Silent"
    assert not nudge.is_a(kinds.Cleared)


def test_a_detail_with_fewer_or_more_keys_still_reads_and_cannot_be_changed():
    call = kinds.CallFinished.from_detail({"files": ["a.py"], "addedLater": 1})
    assert (call.files, call.error) == (("a.py",), None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        call.error = "late"


def test_every_kind_reads_an_empty_detail_and_has_a_name_of_its_own():
    named = [kind for kind in KINDS if kind.event]
    assert len({kind.event for kind in named}) == len(named) > 50
    for kind in KINDS:
        assert kind.from_detail({}) == kind()


async def test_history_picks_events_by_kind_or_by_name(bench):
    events = bench.core.events
    for source in ("stall", "repeat"):
        events.emit(source, kinds.Nudged(title="Look"), "c1")
    events.emit("desk", kinds.DeskAway(by="cli"), "desk")
    events.emit("desk", kinds.DeskBack(by="cli"), "desk")

    async def found(*names):
        return [event.event async for event in events.history(since=0, names=names)]

    assert await found(kinds.Nudged) == ["stall.nudged", "repeat.nudged"]
    assert await found(kinds.DeskBack, "stall.nudged") == ["stall.nudged", "desk.back"]


def test_a_kind_refuses_a_missing_or_unknown_field_and_any_change():
    class Counted(EventData):
        files: int

    for wrong in ({}, {"files": 1, "fils": 2}):
        with pytest.raises(TypeError, match="field fil"):
            Counted(**wrong)
    with pytest.raises(AttributeError):
        Counted(files=1).files = 2
