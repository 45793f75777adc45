"""A call that cannot be recorded is still judged, and whatever would be held is refused."""

import contextlib
import sqlite3
from dataclasses import replace

import pytest

from daemon.base.calls import Call
from daemon.base.tasks import wait_at_most
from daemon.gate.model import Hook, HookConnection, StillWaiting
from tests.daemon.conditions import full, locked, move_to_small_disk, spend
from tests.daemon.test_without_daemon import AGENTS, ALL_RUN, call, refusal
from tests.harness import until
from tests.hooks import Agent, outcome, ruling


@pytest.mark.parametrize("fault", [locked, pytest.param(full, marks=pytest.mark.needs("unshare"))])
def test_a_database_that_cannot_be_written_is_reported_once_and_recovered_from(
    desk, phone, fault, tmp_path
):
    desk.use_telegram(phone).configure(policy={"ask": ["make *"], "deny": ["npm *"]})
    desk.configure(jobs={"tick": {"every": 1, "run": "true", "sandbox": False}})
    if fault is full:
        move_to_small_disk(desk, tmp_path / "seed")
    agent = Agent(desk.start())
    client = agent.spawn("PermissionRequest", "git push")
    approval = desk.wait_pending()
    phone.wait_message("git push", timeout=30)
    with fault(desk):
        until(lambda: desk.http("POST", "/notices", {"text": "x" * 50_000})[0] == 503, 60)
        assert desk.http("POST", f"/approvals/{approval['id']}/decision", {"allow": True})[0] == 503
        commands = ("make", "npm i", "pytest", "ls")
        told = [ruling(Agent(desk, "s2").send("PreToolUse", command)) for command in commands]
        assert told == ["deny", "deny", "deny", None]
        phone.tap("Allow")
        assert desk.get("/status")["storeError"] and client.poll() is None
    assert outcome(client) == "allow"
    until(lambda: desk.get("/status")["storeError"] is None, 30)
    runs = desk.get("/jobs")["jobs"][0]["runCount"]
    until(lambda: desk.get("/jobs")["jobs"][0]["runCount"] > runs)
    titles = [notice["title"] for notice in desk.notices() if notice["title"]]
    assert titles == ["The database could not be written for a while"]


async def test_a_hook_that_polls_during_a_fault_does_not_count_as_gone(bench):
    core = bench.core
    bench.configure(policy={"ask": ["ls"]})
    call = Call(kind="shell", command="ls", cwd="/tmp")
    first = HookConnection(request="r1")
    with pytest.raises(StillWaiting):
        await core.gate.before_call(bench.ref, call, Hook(connection=first))
    (card,) = core.approvals.awaited()
    bench.now += 60
    core.store.all("PRAGMA query_only = 1")
    with pytest.raises(sqlite3.Error):
        await core.gate.before_call(bench.ref, call, Hook(connection=replace(first, polling=True)))
    core.store.all("PRAGMA query_only = 0")
    await wait_at_most(core.waiting_hooks.watch(), 0.05)
    assert core.approvals.get(card.id).status == "pending"


def test_a_lock_is_waited_for_only_once(bench):
    store = bench.core.store
    with contextlib.closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(sqlite3.OperationalError):
            store.put("key", 1)
        assert store.value("PRAGMA busy_timeout") == 0
    store.put("key", 1)
    assert store.value("PRAGMA busy_timeout") == 250


async def test_a_read_only_database_refuses_what_would_be_held(bench):
    bench.configure(policy={"judge_all": True})
    bench.core.store.all("PRAGMA query_only = 1")
    call = Call(kind="shell", command="make", cwd="/tmp")
    assert (await bench.core.gate.before_call(bench.ref, call, Hook())).outcome == "deny"
    assert "readonly" in bench.core.status.section("storeError")


def test_a_stop_a_denial_and_the_ceiling_hold_while_the_database_is_locked(desk):
    desk.configure(budget={"daily_usd": 1}).start()
    assert [refusal(call(desk, agent, "ls")) for agent in AGENTS] == ALL_RUN
    desk.post("/conversations/all/stop")
    refused = Agent(desk, "refused")
    waiting = refused.open("PermissionRequest", "make")
    desk.decide(desk.wait_pending(), allow=False)
    outcome(waiting)
    with locked(desk):
        assert all("has stopped" in refusal(call(desk, agent, "ls")) for agent in AGENTS)
        assert ruling(refused.send("PreToolUse", "make")) == "deny"
        assert ruling(refused.send("PreToolUse", "ls")) is None
    spend(desk, "s1", 6)
    desk.post("/desk/away")
    with locked(desk):
        for agent in AGENTS:
            assert "ceilings" in refusal(call(desk, agent, "ls", session_id="new"))


def test_a_call_with_no_session_id_is_judged_and_what_would_be_held_is_refused(desk):
    desk.configure(policy={"deny": ["terraform *"], "ask": ["make *"]}).start()
    for agent in AGENTS:
        for session in ("", None, 7):
            assert "denies" in refusal(call(desk, agent, "terraform apply", session_id=session))
        assert "names no session" in refusal(call(desk, agent, "make", session_id=""))
        assert refusal(call(desk, agent, "ls", session_id="")) is None
    assert desk.get("/status")["conversations"] == []
