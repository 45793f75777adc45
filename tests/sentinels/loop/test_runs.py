"""The driver in the real daemon. tests/e2e/test_loop.py does the same with the real agents."""

import time

import psutil
import pytest

from tests.harness import until
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE, EDIT, HANG, agent_process

pytestmark = pytest.mark.needs("bwrap", "git")


def test_a_failing_check_feeds_the_next_turn_until_it_passes(desk, stage):
    repository(desk.project)
    (desk.project / "README").write_text("the owner's own unsaved work\n")
    (desk.project / "notes").write_text("theirs too\n")
    desk.start()
    check = 'n=$(cat work.txt | wc -l || true); echo "only $n lines"; test "$n" = 3'
    run = stage.work({**EDIT, "tokens": [1], "reply": "I am done!"}, check=check)

    assert (run["stopReason"], run["turns"], run["costUsd"]) == ("done", 3, 3)
    assert [turn["check"]["passed"] for turn in run["history"]] == [False, False, True]
    first, second, third = stage.heard()
    assert "Fix the shop" in first["prompt"] and first["handle"] is None
    assert "only 1 lines" in second["prompt"] and "Fix the shop" not in second["prompt"]
    assert second["handle"] == third["handle"] == f"{run['runId']}-0"
    assert run["diffstat"] == "1 file changed, 3 insertions(+)"
    assert desk.get(f"/loop/runs/{run['runId']}/diff")["diff"].endswith("+more\n" * 3)
    assert git(desk.project, "status", "--porcelain") == "M README\n?? notes\n?? work.txt"
    ended = desk.wait_event("loop.ended", subject=run["runId"], to="ended")["detail"]
    assert (ended["stopReason"], ended["turns"], ended["costUsd"]) == ("done", 3, 3)
    assert len(desk.events("loop.turn", log="sentinel-events")) == 3


def test_each_way_that_turns_end_a_run(desk, stage):
    desk.configure(loop={"max_turns": 6}).start()

    def ending(*steps, **options):
        run = stage.work(*steps, **options)
        return run["stopReason"], run["turns"]

    assert ending({"reply": "I will say MARKER soon"}, {"reply": "> MARKER"}, DONE) == ("done", 3)
    assert ending(DONE, check="false", maxTurns=2) == ("max-turns", 2)
    assert ending(EDIT, maxTurns=99) == ("max-turns", 6)
    assert ending(EDIT, maxTurns=-4) == ("max-turns", 1)
    assert ending({"result": {"handle": None}}) == ("handle-capture-failure", 1)
    assert ending({"result": {"failure": "spawn", "error": "no such file"}}) == ("spawn-failure", 0)
    assert ending({**DONE, "result": {"failure": "error"}}, check="true") == ("spawn-failure", 3)
    assert ending({"result": {"failure": "login", "error": "Log in."}}) == ("login-expired", 0)
    assert ending({"reply": "Thinking."}) == ("stalled", 5)
    assert ["Step back" in turn["prompt"] for turn in stage.heard()] == [0, 0, 0, 1, 0]


def test_every_ceiling_cuts_a_turn_short(desk, stage):
    desk.start()

    def halted(*steps, **options):
        run = stage.work(*steps, **options)
        assert run["stopReason"] == "budget-halt"
        return run["stopDetail"].split()[2], run["costUsd"]

    assert halted({"tokens": [2, 2], **HANG}, maxUsd=3) == ("maxUsd", 4)
    assert halted({"tokens": [15], **EDIT, "result": {"billing": "api"}}) == ("metered_usd", 30)
    subscribed = {"tokens": [15], **EDIT, "result": {"billing": "subscription"}}
    run = stage.work(subscribed, maxTurns=3)
    assert (run["stopReason"], run["billing"]) == ("max-turns", "subscription")
    desk.reconfigure(budget={"turn_usd": 3})
    assert halted({"tokens": [2]}, {"tokens": [2]}, {"tokens": [3], **HANG}) == ("turn_usd", 7)

    desk.reconfigure(budget={"turn_usd": None, "daily_usd": 86 + 10}, loop={"max_concurrent": 2})
    stage.script({"tokens": [5], **HANG})
    both = [stage.start(), stage.start()]
    assert [stage.wait(run)["stopReason"] for run in both] == ["budget-halt"] * 2
    status, reply = stage.ask()
    assert (status, reply["error"]["code"]) == (409, "BUDGET")
    assert "daily_usd" in reply["error"]["message"] and "resets" in reply["error"]["message"]


def test_a_model_with_no_price_still_trips_the_cap(desk, stage):
    desk.configure(budget={"prices": None}).start()
    run = stage.work({"tokens": [30_000], **EDIT}, maxUsd=5)
    assert run["stopReason"] == "budget-halt" and run["costUsd"] >= 5 and run["turns"] > 1
    assert sum("No price is known for puppet-1" in n["title"] for n in desk.notices()) == 1


def test_a_time_out_and_a_passing_429_are_neither_done_nor_quota(desk, stage):
    (desk.project / "log").write_text("Claude AI usage limit reached|4102444800\n")
    desk.configure(loop={"turn_timeout": "2s"}).start()
    run = stage.work(
        {"run": "cp log copy; sleep 200"},
        {**DONE, "result": {"failure": "transient", "error": "429"}},
        {"reply": "You've hit your usage limit."},
        HANG,
    )
    assert [turn["outcome"] for turn in run["history"]] == ["timeout", "finished", "timeout"]
    assert run["stopReason"] == "turn-timeout"
    assert [event["detail"]["why"] for event in desk.events("loop.paused")] == ["retry"]
    assert not psutil.pid_exists(agent_process(desk))


def test_waiting_for_a_person_or_a_pause_costs_no_time_and_refusals_are_listed(desk, stage):
    desk.configure(loop={"turn_timeout": "3s", "ask_timeout": "4s"}, policy={"deny": ["halt *"]})
    desk.start().cli("pause")
    run_id = stage.start({"ask": ["deploy prod", "deploy test", "halt now"], **DONE})
    assert "the desk is paused" in stage.wait(run_id, "paused")["doing"] and not stage.heard()
    desk.cli("resume")
    desk.wait_event("approval.expired", 30)
    desk.decide(desk.wait_pending(), allow=False)

    run = stage.wait(run_id)
    assert run["stopReason"] == "done"
    assert run["denied"][:2] == [
        "deploy prod [nobody answered in time]",
        "deploy test [denied by api]",
    ]
    assert run["denied"][2].startswith("halt now [policy: ")
    last = next(n for n in desk.notices() if "ended: done, with denials" in n["title"])
    assert "Denied: deploy prod" in last["text"]


def test_a_rate_limit_pauses_until_the_reset_even_across_a_restart(desk, stage):
    desk.start()
    reset = time.time() + 8
    limited = {"result": {"failure": "rate-limit", "resets_at": reset}}
    run_id = stage.start(EDIT, limited, DONE)
    assert stage.wait(run_id, "paused")["resumesAt"]
    desk.kill()
    desk.start()
    run = stage.wait(run_id)
    assert (run["stopReason"], run["turns"]) == ("done", 2) and time.time() > reset
    assert stage.heard()[1]["prompt"] == stage.heard()[2]["prompt"]
    desk.wait_event("loop.resumed", subject=run_id)


def test_after_kill_9_a_run_goes_on_from_its_last_finished_turn(desk, stage):
    desk.start()
    check = "test ! -e slow || { rm slow; touch checking; sleep 200; }; test -e last"
    steps = ({"tokens": [1], **EDIT}, {"tokens": [2], **HANG}, {"run": "touch slow last"})
    run_id = stage.start(*steps, check=check)
    agent = agent_process(desk)
    desk.kill()
    until(lambda: not psutil.pid_exists(agent), what="the agent to go with the daemon")
    desk.start()
    until((desk.project / "checking").exists, 60)
    desk.kill()
    desk.start()

    run = stage.wait(run_id)
    assert (run["stopReason"], run["turns"], run["costUsd"]) == ("done", 2, 3)
    assert [turn["handle"] for turn in stage.heard()] == [None, f"{run_id}-0", f"{run_id}-0"]
    desk.wait_event("puppet.recovered", handle=f"{run_id}-0")


def test_every_way_to_stop_a_run_ends_its_agent(desk, stage):
    desk.start()

    def flag_off_and_on(_):
        desk.cli("flag", "loop", "off")
        desk.wait_event("plugin.stopped", subject="loop")
        desk.cli("flag", "loop", "on")

    def off_while_down(_):
        desk.stop()
        desk.configure(flags={"loop": "off"}).start().cli("flag", "loop", "on")

    for stop in (
        lambda run: desk.cli("loop", "stop", run),
        lambda run: desk.cli("stop", "all"),
        lambda run: desk.cli("stop", stage.run(run)["conversation"]),
        flag_off_and_on,
        off_while_down,
    ):
        run_id = stage.start(HANG)
        agent = agent_process(desk)
        stop(run_id)
        assert stage.wait(run_id)["stopReason"] == "cancelled"
        assert not psutil.pid_exists(agent) and len(stage.heard()) == 1


def test_another_sessions_stop_does_not_move_a_run(desk, stage):
    desk.start()
    run_id = stage.start(
        {"run": "echo $$ > ~/agent.pid; until test -e go; do sleep .1; done"}, DONE
    )
    agent_process(desk)
    for session in ("someone-else", ""):
        stop = {"hook_event_name": "Stop", "session_id": session, "cwd": str(desk.project)}
        assert "block" not in str(desk.http("POST", "/hooks/claude-code", stop, token="agent"))
    assert stage.run(run_id)["turns"] == 0 and len(stage.heard()) == 1
    (desk.project / "go").touch()
    assert stage.wait(run_id)["turns"] == 2
    assert stage.heard()[1]["handle"] == f"{run_id}-0"


def test_the_check_is_confined_until_the_settings_grant_more(desk, stage):
    outside = desk.user_home / "outside"
    outside.mkdir()
    desk.start()
    check = f"touch {outside}/mark; test $COLOUR = blue"
    assert stage.work(check=check, maxTurns=1)["stopReason"] == "max-turns"
    assert not (outside / "mark").exists()
    desk.reconfigure(loop={"write": [str(outside)], "env": {"COLOUR": "blue"}})
    assert stage.work(check=check)["stopReason"] == "done" and (outside / "mark").exists()


def test_idle_sleep_is_held_off_for_the_length_of_a_run(desk, stage):
    program = desk.user_home / "bin" / "caffeinate"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho $$ > ~/awake.pid; shift; exec "$@"\n')
    program.chmod(0o755)
    desk.env["PATH"] = f"{program.parent}:{desk.env['PATH']}"
    desk.configure(loop={"keep_awake": True}).start()
    run_id = stage.start(HANG)
    path = desk.user_home / "awake.pid"
    holder = int(until(lambda: path.exists() and path.read_text()))
    agent_process(desk)
    assert psutil.pid_exists(holder)
    desk.http("DELETE", f"/loop/runs/{run_id}")
    until(lambda: not psutil.pid_exists(holder))


def test_the_review_of_a_stalled_run_says_that_its_last_turn_failed(desk, stage):
    desk.start()
    failure = {"result": {"failure": "error", "error": "Bad request"}}
    assert stage.work(*[{"reply": "Thinking."}] * 4, failure)["stopReason"] == "stalled"
    until(lambda: "Its last turn failed: “Bad request”" in str(desk.notices()))
