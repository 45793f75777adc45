import pytest

from sentinels.repeat.detector import Repeat, Settings
from tests.harness import until
from tests.sentinels.sessions import Session, event, replayed, said


def call(summary, kind="shell", **result):
    common = {"kind": kind, "tool": summary, "actor": "", "fingerprint": summary}
    return common | {"summary": summary, "way": "pass", "outputFingerprint": "same"} | result


def failing(summary, error="Exit code 1\nno module named shop"):
    return call(summary, error=error, errorFingerprint=error)


def edit(number):
    return call(f"Edit {number}", "write", files=["/shop/a.py"])


def findings(calls, gap=2):
    events = [event(0, "turn.started", label="shop")]
    for number, each in enumerate(calls):
        events.append(event(number * gap, "call.started", **each))
        if each["way"] != "deny":
            events.append(event(number * gap + 1, "call.finished", **each))
    return said(Repeat(Settings()), events)


@pytest.mark.parametrize(
    ("pattern", "calls"),
    [
        ("call", [call("make")] * 20),
        ("call", [call("git push -f", way="deny")] * 5),
        ("error", [c for n in range(5) for c in (failing(f"try {n}"), call(f"Read {n}", "read"))]),
        ("cycle", [call("make"), call("cat log")] * 6),
        ("cycle", [edit(1), edit(2)] * 7),
    ],
)
def test_the_agent_hears_first_and_each_hears_once(pattern, calls):
    agent, owner = findings(calls)
    assert "Step back" in agent.tell_agent
    assert not agent.title
    assert owner.title == "shop is going round in circles"
    assert owner.detail["pattern"] == pattern


@pytest.mark.parametrize(
    "calls",
    [
        [c for n in range(9) for c in (edit(n), failing("pytest"))],
        [c for n in range(9) for c in (call(f"sed -i {n}d a.py"), failing("pytest"))],
        [c for n in range(9) for c in (edit(n) | {"actor": "subagent"}, failing("pytest"))],
        [call("sleep 5"), failing("curl localhost")] * 9,
        [call("gh run view 7")] * 9,
        [call("TaskOutput", "other")] * 9,
        [call("cat progress", outputFingerprint=n) for n in range(9)],
        [failing(f"grep word{n} a.py", "Exit code 1") for n in range(9)],
    ],
)
def test_polling_and_reruns_after_an_edit_are_no_loops(calls):
    assert not findings(calls)


def test_a_call_repeated_at_leisure_is_polling():
    assert not findings([call("./is-it-done")] * 9, gap=120)


def test_through_the_hooks(desk):
    desk.configure(flags={"repeat": "on"}).start()
    session = Session(desk, "a").prompt("Build it")
    for _ in range(3):
        session.shell("make", error="Exit code 2\nmake: no rule")
    desk.wait_event("repeat.nudged")
    assert not desk.notices()
    for _ in range(2):
        session.shell("make", error="Exit code 2\nmake: no rule")
    assert session.heard.count("Step back") == 1
    assert "5 times" in until(desk.notices)[0]["text"]
    session.hook("Stop")
    desk.wait_event("repeat.cleared")
    assert len(replayed(desk, "repeat")) == 2
    assert len(replayed(desk, "repeat", "--set", "tell_owner=9")) == 1
