"""Calls that are too large for the event loop get the verdict that a small one would, or worse."""

import asyncio

import psutil

from daemon.base.calls import Call
from daemon.gate import verdicts
from daemon.gate.model import Hook
from tests.daemon.test_without_daemon import call, refusal
from tests.harness import until
from tests.hooks import Agent, outcome, ruling

MANY_LINES = "one more line\n" * 200_000


def write(path, content):
    return {"tool_name": "Write", "tool_input": {"file_path": str(path), "content": content}}


def test_a_large_write_is_judged_by_its_path_and_shown_in_part(desk):
    desk.configure(policy={"deny": ["Write(private/*)"]}).start()
    agent, token = Agent(desk), desk.token("owner")
    assert ruling(agent.send("PreToolUse", **write("private/a", MANY_LINES))) == "deny"
    patch = "*** Add File: a\n" + "+line\n" * 300_000 + "*** Add File: private/b\n+x"
    assert "denies" in refusal(call(desk, "codex", patch, tool_name="apply_patch"))

    large = write("big.txt", f"{token}\n{MANY_LINES}")
    assert ruling(agent.send("PreToolUse", **large)) is None
    waiting = agent.spawn("PermissionRequest", **large)
    card = desk.wait_pending()
    assert len(card["command"]) < 300_000 and "more characters are not shown" in card["command"]
    assert token not in card["command"]
    desk.decide(card)
    assert outcome(waiting) == "allow"
    agent.send("PostToolUse", **large, tool_response={"content": MANY_LINES})
    started, finished = desk.events("call.started")[-1], desk.wait_event("call.finished")
    assert finished["detail"]["call"] == started["detail"]["call"]

    workers = psutil.Process(desk.process.pid).children()
    assert len(workers) == 2  # one has judged the call, and one has taken its checkpoint
    desk.kill()
    for worker in workers:
        until(lambda one=worker: not one.is_running() or one.status() == psutil.STATUS_ZOMBIE)


def test_padding_gets_no_command_or_tool_past_a_rule(desk):
    desk.configure(policy={"deny": ["terraform *"]}).start()
    agent = Agent(desk)
    for padding in (40_000, 100_000, 3_000_000):
        assert ruling(agent.send("PreToolUse", f"{' ' * padding}terraform apply")) == "deny"
    for given in ({"a": "x" * 10**6}, {f"key{n}": n for n in range(50_000)}, {"a": [[]] * 10**5}):
        given = {**given, "last": "nightdesk approve"}
        waiting = agent.open("PreToolUse", tool_name="mcp__shell__run", tool_input=given)
        desk.decide(desk.wait_pending(), allow=False)
        assert outcome(waiting) == "deny"


def test_a_judgement_that_needs_time_is_recorded_once(desk):
    for number in range(3000):
        (desk.project / f"{number}.txt").touch()
    (desk.project / "server.pem").touch()
    desk.start().post("/desk/away")
    waiting = Agent(desk).spawn("PreToolUse", "cat ./*", permission_mode="bypassPermissions")
    desk.decide(desk.wait_pending())
    assert outcome(waiting) == "allow"
    assert desk.ask("cat ./*")["status"] == "pending"
    until(lambda: len(desk.events("approval.requested")) == 2)
    assert len(desk.events("call.started")) == len(desk.events("conversation.started")) == 1


async def test_a_call_whose_worker_fails_is_held_or_refused(bench, monkeypatch):
    monkeypatch.setattr(verdicts, "PATIENCE", 0)
    involved = Call(kind="shell", command="ls;" * 500, cwd="/tmp")
    held = asyncio.create_task(bench.core.gate.before_call(bench.ref, involved, Hook()))
    while not (pending := bench.core.approvals.pending()):
        assert not held.done()
        await asyncio.sleep(0.01)
    held.cancel()
    assert "could not check" in pending[0].subject.why
    long = Call(kind="shell", command="ls;" * 8000, cwd="/tmp")
    assert (await bench.core.gate.before_call(bench.ref, long, Hook())).outcome == "deny"
