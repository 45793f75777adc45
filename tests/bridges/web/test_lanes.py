from functools import partial

from bridges.web.lanes import Lanes
from bridges.web.spans import spans
from daemon.plugin import Conversation, Event, events


def conversation(name, run=""):
    return Conversation(
        id=name,
        host="",
        agent="codex",
        session=name,
        project="/srv/shop",
        cwd="/srv/shop",
        state="idle",
        turn=1,
        turn_started=None,
        started=0,
        seen=0,
        focus="",
        run=run,
        halted=False,
    )


def event(ts, data, subject, before, after, **attributes):
    return Event(
        ts=ts,
        source=data.event.partition(".")[0],
        event=data.event,
        subject=subject,
        before=before,
        after=after,
        detail=data.to_detail(),
        **attributes,
    )


def drawn(history, *conversations):
    lanes = Lanes(history, {who.id: who for who in conversations})
    pauses = spans(lanes.pauses, (), 0, 100)
    return {
        key: (
            [(span.state, span.start, span.end) for span in spans(lane.steps, pauses, 0, 100)],
            [(mark.kind, mark.at) for mark in lane.marks],
        )
        for key, lane in lanes.by_key.items()
    }


def test_a_conversation_works_waits_is_paused_and_stalls():
    in_c = partial(event, conversation="c")
    history = [
        in_c(10, events.TurnStarted(), "c", "idle", "working"),
        in_c(20, events.ApprovalRequested(), "a", None, "pending"),
        in_c(22, events.ApprovalRequested(), "b", None, "pending"),
        in_c(25, events.ApprovalDecided(), "a", "pending", "allowed"),
        in_c(30, events.ApprovalExpired(), "b", "pending", "expired"),
        event(40, events.DeskPaused(), "desk", "running", "paused"),
        event(50, events.DeskResumed(), "desk", "paused", "running"),
        in_c(55, events.StallNudged(seconds=5), "c", None, "open", shadow=True),
        event(56, events.StallCleared(), "c", "open", "cleared", shadow=True),
        in_c(70, events.StallNudged(seconds=10), "c", None, "open"),
        in_c(80, events.TurnEnded(failure="rate-limit"), "c", "working", "idle"),
        event(90, events.DeskPaused(), "desk", "running", "paused"),
    ]
    shown, marks = drawn(history, conversation("c"))["conversation", "c"]
    assert shown == [
        ("working", 10, 20),
        ("waiting", 20, 30),
        ("working", 30, 40),
        ("paused", 40, 50),
        ("working", 50, 60),
        ("stalled", 60, 80),
    ]
    assert marks == [("shadow", 55), ("nudge", 70), ("failure", 80)]


def test_a_task_is_drawn_only_while_it_is_out_of_the_queue():
    cheated = events.LoopEnded(stop_reason="done", warnings=("tests-weakened",))
    history = [
        event(5, events.LoopEnded(stop_reason="cancelled"), "never", "queued", "ended"),
        event(10, events.LoopStarted(), "l", "queued", "running"),
        event(20, cheated, "l", "running", "ended"),
        event(40, events.LoopStarted(), "l", "queued", "running"),
        event(50, events.LoopEnded(stop_reason="done"), "l", "running", "ended"),
        event(60, events.LoopNotLanded(action="merge"), "l", None, None),
        event(70, events.LoopLanded(action="merge"), "l", None, "merged"),
        event(80, events.LoopLanded(action="drop"), "older", None, "dropped"),
    ]
    assert drawn(history) == {
        ("loop", "never"): ([], []),
        ("loop", "l"): (
            [("working", 10, 20), ("working", 40, 50)],
            [("failure", 20), ("failure", 60), ("landing", 70)],
        ),
        ("loop", "older"): ([], [("landing", 80)]),
    }


def test_runs_share_their_jobs_lane_and_a_driven_conversation_its_loops():
    in_c = partial(event, conversation="c")
    history = [
        event(5, events.RunEnded(job="tests"), "r1", "running", "succeeded"),
        event(10, events.LoopStarted(goal="Fix it"), "l", None, "running"),
        in_c(11, events.TurnStarted(), "c", "idle", "working"),
        in_c(20, events.ApprovalRequested(), "a", None, "pending"),
        in_c(30, events.ApprovalDecided(), "a", "pending", "denied"),
        event(40, events.LoopPaused(), "l", "running", "paused"),
        event(45, events.ApprovalRequested(), "b", None, "pending"),
        event(45, events.RunWaiting(job="tests", approval="b"), "r2", "queued", "waiting"),
        event(50, events.ApprovalDecided(), "b", "pending", "allowed"),
        event(50, events.RunStarted(job="tests"), "r2", "waiting", "running"),
        event(60, events.RunEnded(job="tests"), "r2", "running", "timed-out"),
    ]
    assert drawn(history, conversation("c", run="l")) == {
        ("job", "tests"): (
            [("working", 0, 5), ("waiting", 45, 50), ("working", 50, 60)],
            [("failure", 60)],
        ),
        ("loop", "l"): (
            [("working", 10, 20), ("waiting", 20, 30), ("working", 30, 40), ("paused", 40, 100)],
            [],
        ),
    }
