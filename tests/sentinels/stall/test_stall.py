import pytest

from daemon.events.model import Event
from daemon.runtime.detector import replay
from sentinels.stall.detector import Settings, Stall
from tests.hooks import Agent, outcome

START = (0, "turn.started", {"label": "shop"})
BUILD = (1, "call.started", {"call": 1, "way": "allow", "summary": "make", "actor": ""})
ASKED = (2, "approval.requested", {})


def findings(*steps, hours=6):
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
    return list(replay(Stall(Settings()), events, 0, hours * 3600))


def alarms(*steps):
    """The minutes at which it speaks."""
    return [when // 60 for when, _ in findings(*steps)]


def test_one_alarm_for_each_silence():
    assert alarms(START) == [15]
    assert alarms(START, (40, *BUILD[1:]), (41, "call.finished", {"call": 1})) == [15, 56]


@pytest.mark.parametrize("work", [BUILD, (1, "subagent.started", {"actor": "x"})])
def test_a_build_or_a_subagent_gets_far_longer(work):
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
    denied = (200, "approval.decided", {"to": "denied", "call": 1})
    assert alarms(START, BUILD, ASKED, denied) == [215]


HELD = (1, "call.started", {"call": 7, "way": "hold", "summary": "rm -rf data", "actor": ""})


@pytest.mark.parametrize(
    "refusal",
    [
        (3, "approval.decided", {"to": "denied", "call": 7}),
        (3, "approval.expired", {"to": "expired", "call": 7}),
        (3, "approval.cancelled", {"to": "cancelled", "by": "owner", "call": 7}),
    ],
)
def test_a_refusal_ends_its_own_call_and_no_other(refusal):
    steps = (START, HELD, ASKED, (2, *BUILD[1:]), refusal)
    assert alarms(*steps, (4, "call.finished", {"call": 1})) == [19]
    [(when, finding)] = findings(*steps)
    assert (when // 60, finding.text) == (93, "make")


def test_a_subagents_calls_end_with_it():
    started = (1, "subagent.started", {"actor": "x"})
    call = (2, "call.started", BUILD[2] | {"actor": "x"})
    assert alarms(START, started, call, (3, "subagent.stopped", {"actor": "x"})) == [18]


def test_approval_events_carry_the_id_of_their_call(desk):
    agent = Agent(desk.start())
    held = agent.open("PermissionRequest", "git push")
    approval = desk.wait_pending()
    agent.send("PreToolUse", "make")
    desk.decide(approval, allow=False)
    assert outcome(held) == "deny"
    call = desk.wait_event("call.started", summary="git push")["detail"]["call"]
    assert call != desk.wait_event("call.started", summary="make")["detail"]["call"]
    for event in ("approval.requested", "approval.decided", "approval.taken"):
        assert desk.wait_event(event)["detail"]["call"] == call
