import pytest

from daemon.events.model import Event
from daemon.plugins.detector import replay
from sentinels.stall import Settings, Stall

START = (0, "turn.started", {"label": "shop"})
BUILD = (1, "call.started", {"call": 1, "way": "allow", "summary": "make"})
ASKED = (2, "approval.requested", {})


def alarms(*steps, hours=6):
    """The minutes at which it speaks."""
    events = [
        Event(
            seq=seq,
            ts=minute * 60,
            event=name,
            subject="a",
            conversation="c",
            detail=detail,
            after=detail.get("to"),
        )
        for seq, (minute, name, detail) in enumerate(steps)
    ]
    return [when // 60 for when, _ in replay(Stall(Settings()), events, 0, hours * 3600)]


def test_f30_one_alarm_for_each_silence():
    assert alarms(START) == [15]
    assert alarms(START, (40, *BUILD[1:]), (41, "call.finished", {"call": 1})) == [15, 56]


@pytest.mark.parametrize("work", [BUILD, (1, "subagent.started", {"actor": "x"})])
def test_f30_a_build_or_a_subagent_gets_far_longer(work):
    assert alarms(START, work, (60, "turn.ended", {})) == []
    assert alarms(START, work) == [91]


@pytest.mark.parametrize(
    "steps",
    [
        [(5, "turn.ended", {})],
        [(5, "conversation.ended", {})],
        [BUILD, ASKED],
        [BUILD, (2, "conversation.waiting", {})],
        [BUILD, ASKED, (3, "approval.cancelled", {"to": "cancelled", "by": "agent"})],
        [(1, "desk.paused", {})],
    ],
)
def test_waiting_for_a_person_is_no_stall(steps):
    assert alarms(START, *steps) == []


def test_silence_counts_from_the_answer():
    assert alarms(START, BUILD, ASKED, (200, "approval.decided", {"to": "denied"})) == [215]
