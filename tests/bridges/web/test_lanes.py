from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bridges.web.lanes import STATES, Span, Step, coarsened, spans
from bridges.web.night import Night, Record
from daemon.plugin import Conversation


def conversation(name, run=""):
    return Conversation(
        id=name, host="", agent="codex", session=name, project="/srv/shop", cwd="/srv/shop",
        state="idle", turn=1, turn_started=None, started=0, seen=0, focus="", run=run, halted=False,
    )  # fmt: skip


def drawn(records, *conversations):
    night = Night(records, {who.id: who for who in conversations})
    pauses = spans(night.pauses, (), 0, 100)
    return {
        key: (
            [(span.state, span.start, span.end) for span in spans(lane.steps, pauses, 0, 100)],
            [(mark.kind, mark.at) for mark in lane.marks],
        )
        for key, lane in night.lanes.items()
    }


def test_a_conversation_works_waits_is_paused_and_stalls():
    records = [
        Record(10, "turn.started", "c", "idle", "working", False, "c"),
        Record(20, "approval.requested", "a", None, "pending", False, "c"),
        Record(22, "approval.requested", "b", None, "pending", False, "c"),
        Record(25, "approval.decided", "a", "pending", "allowed", False, "c"),
        Record(30, "approval.expired", "b", "pending", "expired", False, "c"),
        Record(40, "desk.paused", "desk", "running", "paused"),
        Record(50, "desk.resumed", "desk", "paused", "running"),
        Record(55, "stall.nudged", "c", None, "open", True, "c", seconds=5),
        Record(56, "stall.cleared", "c", "open", "cleared", True),
        Record(70, "stall.nudged", "c", None, "open", False, "c", seconds=10),
        Record(80, "turn.ended", "c", "working", "idle", False, "c", ending="rate-limit"),
        Record(90, "desk.paused", "desk", "running", "paused"),
    ]
    shown, marks = drawn(records, conversation("c"))["conversation", "c"]
    assert shown == [
        ("working", 10, 20),
        ("waiting", 20, 30),
        ("working", 30, 40),
        ("paused", 40, 50),
        ("working", 50, 60),
        ("stalled", 60, 80),
    ]
    assert marks == [("shadow", 55), ("nudge", 70), ("failure", 80)]


def test_runs_share_their_jobs_lane_and_a_driven_conversation_its_loops():
    records = [
        Record(5, "run.ended", "r1", "running", "succeeded", name="tests"),
        Record(10, "loop.started", "l", None, "running", name="Fix it"),
        Record(11, "turn.started", "c", "idle", "working", False, "c"),
        Record(20, "approval.requested", "a", None, "pending", False, "c"),
        Record(30, "approval.decided", "a", "pending", "denied", False, "c"),
        Record(40, "loop.paused", "l", "running", "paused"),
        Record(45, "approval.requested", "b", None, "pending"),
        Record(45, "run.waiting", "r2", "queued", "waiting", name="tests", link="b"),
        Record(50, "approval.decided", "b", "pending", "allowed"),
        Record(50, "run.started", "r2", "waiting", "running", name="tests"),
        Record(60, "run.ended", "r2", "running", "timed-out", name="tests"),
    ]
    assert drawn(records, conversation("c", run="l")) == {
        ("job", "tests"): (
            [("working", 0, 5), ("waiting", 45, 50), ("working", 50, 60)],
            [("failure", 60)],
        ),
        ("loop", "l"): (
            [("working", 10, 20), ("waiting", 20, 30), ("working", 30, 40), ("paused", 40, 100)],
            [],
        ),
    }


def test_coarsening_keeps_a_short_wait_and_draws_it_last():
    exact = [Span("working", 0, 10), Span("waiting", 10, 11), Span("working", 11, 20)]
    assert coarsened(exact, 5) == [Span("working", 0, 20), Span("waiting", 10, 11)]


states = st.sampled_from([*STATES, None])


@given(st.lists(st.builds(Step, st.integers(-20, 120), st.sampled_from("abc"), states, states)))
def test_spans_stay_in_the_window_and_never_overlap(steps):
    found = spans(steps, [Span("paused", 30, 60)], 0, 100)
    assert all(0 <= span.start < span.end <= 100 for span in found)
    assert all(first.end <= second.start for first, second in pairwise(found))
