"""An agent that is killed is gone, and one that may still work is never taken for gone."""

import json
import subprocess
from dataclasses import replace

import pytest

from daemon.agents.attach.entries import hook_command
from daemon.base.calls import Call
from daemon.base.home import Home
from daemon.conversations import processes
from daemon.gate.model import Hook
from tests.hooks import Agent


@pytest.fixture
def process():
    started = []

    def start():
        started.append(subprocess.Popen(["sleep", "600"]))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.wait()


def kill(process):
    process.kill()
    process.wait()


def words_after_looks(bench, looks=3):
    for _ in range(looks):
        bench.core.departures.end_them()
    return bench.core.accounts.standing(bench.core.conversations.find(bench.ref)).words


async def begin(bench, pid, **changes):
    bench.ref = replace(bench.ref, **changes)
    bench.core.reports.prompt(replace(bench.ref, pid=pid), "Build it", typed=False)
    await bench.core.gate.before_call(bench.ref, Call(kind="shell", command="ls"), Hook())


@pytest.mark.parametrize("away", [True, False])
async def test_a_killed_agent_is_gone_and_an_owner_who_is_away_hears_once(bench, process, away):
    agent = process()
    await begin(bench, agent.pid)
    if away:
        bench.core.desk.set_away(True, by="cli")
    assert words_after_looks(bench) == "Running `ls` for 0s"
    kill(agent)
    assert words_after_looks(bench, 1) == "Running `ls` for 0s", "its last hooks get time"
    assert words_after_looks(bench) == "Gone"
    bench.restart()
    assert words_after_looks(bench) == "Gone"
    assert sum("has gone" in title for title in bench.titles()) == away
    assert bench.core.conversations.live() == []
    (turn,) = bench.core.accounts.turns(bench.core.conversations.find(bench.ref)).turns
    assert (turn.outcome, turn.calls[0].result) == ("gone", "No result was reported")


async def test_an_agent_that_leaves_between_turns_has_only_ended(bench, process):
    agent = process()
    await begin(bench, agent.pid)
    bench.core.desk.set_away(True, by="cli")
    bench.core.reports.turn_ended(bench.ref, "Done.")
    kill(agent)
    assert words_after_looks(bench) == "Ended 0s ago"
    assert not any("gone" in title for title in bench.titles())


async def test_a_restart_keeps_a_living_agent_and_sees_through_a_reused_pid(bench, process):
    await begin(bench, process().pid)
    bench.restart()
    bench.now += 600
    assert words_after_looks(bench) == "Running `ls` for 10m"
    bench.core.store.execute("UPDATE processes SET born = 'before the last boot'")
    assert words_after_looks(bench) == "Gone"


@pytest.mark.parametrize("sign", ["a new pid", "no pid", "only a call"])
async def test_a_session_that_is_resumed_in_another_process_is_not_gone(bench, process, sign):
    agent = process()
    await begin(bench, agent.pid)
    kill(agent)
    words_after_looks(bench, 1)
    if sign == "only a call":
        bench.core.reports.working(bench.ref)
    else:
        pid = process().pid if sign == "a new pid" else None
        bench.core.reports.started(replace(bench.ref, pid=pid))
    assert words_after_looks(bench).startswith("Running")


async def test_a_hook_that_outlives_its_agent_does_not_keep_it_working(bench, process):
    agent = process()
    await begin(bench, agent.pid)
    kill(agent)
    bench.restart()
    words_after_looks(bench, 1)
    bench.core.reports.working(replace(bench.ref, pid=agent.pid))
    assert words_after_looks(bench) == "Gone"


async def test_an_agent_on_another_machine_is_only_said_to_be_silent(bench, process):
    namesake = process()
    await begin(bench, namesake.pid, host="laptop")
    kill(namesake)
    bench.now += 7200
    assert words_after_looks(bench) == "Running `ls` for 2h · not heard from for 2h"
    bench.now += 86400
    assert words_after_looks(bench) == "Not heard from for 1d 2h"


@pytest.mark.needs("bwrap")
def test_a_pid_from_a_sandbox_is_not_taken_for_one_of_this_machine(desk):
    desk.start()
    sandbox = ("bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc")
    command = hook_command(Home(desk.home), "claude-code", env=["CLAUDE_PID"])
    for session, prefix in (("outside", ()), ("inside", sandbox)):
        # In the sandbox too, pid 1 is a process that this machine has.
        payload = json.dumps(Agent(desk, session).payload("UserPromptSubmit", prompt="Go"))
        words = [*prefix, "env", "CLAUDE_PID=1", "sh", "-c", command]
        subprocess.run(words, input=payload.encode(), check=True)
    sql = "SELECT session FROM conversations JOIN processes ON conversation = id"
    assert [row[0] for row in desk.query(sql)] == ["outside"]
    assert len(desk.get("/conversations")["conversations"]) == 2


async def test_a_process_that_cannot_be_looked_up_has_not_gone(bench, process, monkeypatch):
    def out_of_descriptors(_):
        raise OSError(24, "Too many open files")

    await begin(bench, process().pid)
    monkeypatch.setattr(processes, "birth", out_of_descriptors)
    assert words_after_looks(bench) == "Running `ls` for 0s"
