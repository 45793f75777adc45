"""The driver in the real daemon. tests/e2e/test_loop.py does the same with the real agents."""

import time
from pathlib import Path

import psutil
import pytest

from tests.harness import until
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("bwrap", "git")

EDIT = {"run": "echo more >> work.txt"}
HANG = {"run": "echo $$ > ~/agent.pid; exec sleep 200"}
DONE = {"reply": "All set.\nMARKER\n"}
LOCK = '"$(git rev-parse --git-path index.lock)"'
LOCKED = {"run": f"{EDIT['run']}; touch {LOCK}"}  # an edit that git cannot commit


def agent_process(desk):
    path = desk.user_home / "agent.pid"
    pid = int(until(lambda: path.exists() and path.read_text(), 60, "the agent to start"))
    path.unlink()
    return pid


def refusal(answer):
    return answer[0], answer[1]["error"]["code"]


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


def test_admission_refuses_before_any_spend(desk, stage):
    desk.configure(flags={"loop": "off", "codex": "off"}).start()
    assert refusal(stage.ask()) == (409, "DISABLED")
    desk.cli("flag", "loop", "shadow")
    assert refusal(stage.ask(check="touch checked")) == (409, "DISABLED")
    assert desk.wait_event("loop.started", shadow=True)["detail"]["goal"] == "Fix the shop"
    assert not (desk.project / "checked").exists()
    desk.cli("flag", "loop", "on")

    assert desk.http("POST", "/loop/runs", {}, token="agent")[0] == 403
    assert refusal(stage.ask(agent="codex")) == (409, "DISABLED")
    assert refusal(stage.ask(maxUsd=0)) == (409, "BUDGET")
    for wish, cause in (
        ({"goal": " \n"}, "goal"),
        ({"agent": "hal"}, "puppet"),
        ({"cwd": "shop"}, "absolute"),
        ({"cwd": "/no/such/place"}, "no directory"),
        ({"cwd": str(desk.home / "logs")}, "nightdesk home"),
        ({"model": "--yolo"}, "dash"),
        ({"profile": "all"}, "profile"),
        ({"maxTurns": "3"}, "maxTurns"),
        ({"maxUsd": -1}, "maxUsd"),
        ({"worktree": True}, "git repository"),
    ):
        status, reply = stage.ask(**wish)
        assert status == 400 and cause in reply["error"]["message"], (wish, reply)
    # On a busy machine the answer may come first. The run then ends before its first turn.
    for check in ("no-such-tool -q", "if true", "sleep 1; ./missing.sh"):
        status, reply = stage.ask(check=check)
        said = (
            reply["error"]["message"] if status == 400 else stage.wait(reply["runId"])["stopDetail"]
        )
        assert "the check cannot run" in said
    assert stage.heard() == []

    first = stage.start(HANG)
    assert refusal(stage.ask()) == (409, "AT_CAPACITY")
    assert desk.get("/status")["loop"]["runs"][0]["runId"] == first
    assert desk.http("GET", "/loop/runs/nothing")[0] == 404
    assert desk.http("GET", f"/gemini-loop/runs/{first}")[0] == 404
    assert refusal(desk.http("POST", "/gemini-loop/runs", {"goalPrompt": " "}))[0] == 400


def test_each_way_that_turns_end_a_run(desk, stage):
    desk.configure(loop={"max_turns": 6}).start()

    def ending(*steps, **wish):
        run = stage.work(*steps, **wish)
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

    def halted(*steps, **wish):
        run = stage.work(*steps, **wish)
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


@pytest.mark.parametrize("cut", ["kill", "stop", "rate-limit", "transient"])
def test_what_a_turn_changed_before_it_was_cut_counts_and_is_committed(desk, stage, cut):
    repository(desk.project)
    desk.start()
    restart = cut in ("kill", "stop")
    hangs, fails = {"run": f"{EDIT['run']}; {HANG['run']}"}, {**EDIT, "result": {"failure": cut}}
    run_id = stage.start(hangs if restart else fails, {}, DONE, worktree=True)
    if restart:
        agent_process(desk)
        getattr(desk, cut)()
        desk.start()
    run = stage.wait(run_id)
    desk.wait_event("loop.ended")

    assert run["stopReason"] == "done"
    assert [event["detail"]["changed"] for event in desk.events("loop.turn")] == [True, False]
    assert git(desk.project, "show", f"{run['branch']}:work.txt") == "more"


@pytest.mark.parametrize("by", ["turn", "check"])
def test_a_commit_that_failed_is_made_up_for(desk, stage, by):
    repository(desk.project)
    desk.start()
    if by == "turn":
        run = stage.work(LOCKED, {"run": f"rm {LOCK}", **DONE}, worktree=True)
    else:  # the lock goes while the last turn's check runs, so only the run's end is left
        check = "test -e work.txt && until test -e go; do touch checking; sleep 0.1; done"
        run_id = stage.start(LOCKED, worktree=True, check=check)
        worktree = Path(stage.run(run_id)["worktree"])
        until((worktree / "checking").exists, 60)
        Path(git(worktree, "rev-parse", "--git-path", "index.lock")).unlink()
        (worktree / "go").touch()
        run = stage.wait(run_id)

    assert run["stopReason"] == "done" and not run["stopDetail"]
    assert "not committed" in desk.wait_event("loop.turn", turn=1)["detail"]["error"]
    assert git(desk.project, "show", f"{run['branch']}:work.txt") == "more"


def test_work_that_cannot_be_committed_is_named_at_the_end(desk, phone, stage):
    repository(desk.project)
    desk.use_telegram(phone).start()
    run = stage.work(LOCKED | DONE, worktree=True)
    assert f"The work is in {run['worktree']}, but not committed" in run["stopDetail"]
    last = phone.wait_for(lambda message: "loop show" in message.text, timeout=60)
    assert "not committed" in last.text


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


def test_a_worktree_has_its_setup_and_a_commit_a_turn_and_merges(desk, stage):
    project = desk.project / "café shop"
    (project / "app").mkdir(parents=True)
    repository(project, **{"app/main": "old\n"})
    desk.start()
    stage.script({"run": "echo new > main"}, {"run": "echo x > 'é b'"})
    followed = desk.cli(
        *("loop", "start", "Renew it", "--worktree", "--follow"),
        *("--setup", "mkdir deps; touch deps/lib", "--check", "test -e deps/lib -a -e 'é b'"),
        cwd=project / "app",
    ).stdout
    (run,) = desk.get("/loop/runs")["runs"]

    assert "Turn 1: finished" in followed and "the check fails" in followed
    assert "Ended: done · 2 turns" in followed and f"merge {run['branch']}" in followed
    assert run["profile"] == "commit" and not run["worktree"].startswith(f"{desk.home}/")
    assert git(project, "status", "--porcelain") == ""
    assert git(project, "log", "--format=%s", f"main..{run['branch']}").splitlines() == [
        "Turn 2: Renew it",
        "Turn 1: Renew it",
    ]
    assert "+new" in desk.cli("loop", "show", run["runId"], "--diff").stdout
    git(project, "merge", run["branch"])
    assert sorted(path.name for path in (project / "app").iterdir()) == ["main", "é b"]

    failed = desk.cli(
        *("loop", "start", "--worktree", "--follow", "--setup", "echo no registry; false"),
        stdin="\ufeffAgain\r\n", cwd=project, status=None,
    )  # fmt: skip
    assert failed.returncode and "no registry" in failed.stdout + failed.stderr
    assert len(git(project, "worktree", "list").splitlines()) == 2
    assert len(git(project, "branch").splitlines()) == 2

    stopped = stage.start({"run": f"touch half; {HANG['run']}"}, cwd=str(project), worktree=True)
    agent_process(desk)
    branch = desk.http("DELETE", f"/loop/runs/{stopped}")[1]["branch"]
    assert git(project, "diff", "--name-only", f"main..{branch}") == "half"
    desk.cli("loop", "show", stopped, "--follow", status=1)
    assert "cancelled" in desk.cli("loop", "list").stdout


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
    run_id, path = stage.start(HANG), desk.user_home / "awake.pid"
    holder = int(until(lambda: path.exists() and path.read_text()))
    agent_process(desk)
    assert psutil.pid_exists(holder)
    desk.http("DELETE", f"/loop/runs/{run_id}")
    until(lambda: not psutil.pid_exists(holder))
