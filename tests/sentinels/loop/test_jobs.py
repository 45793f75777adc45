"""The `prompt` and `goal` actions, as the daemon's jobs use them."""

import pytest

from tests.e2e import claude_cli
from tests.harness import until
from tests.sentinels.loop.stage import Stage, repository

pytestmark = pytest.mark.needs("bwrap", "git")

DONE = {"reply": "MARKER"}


def job(desk, **keys):
    return {"every": "100d", "cwd": str(desk.project), **keys}


def latest(desk, name, *, but=()):
    def settled():
        runs = desk.get(f"/jobs/{name}/runs")["runs"]
        return next((run for run in runs if run["ended"] and run["id"] not in but), None)

    return until(settled, 90, f"a run of {name}")


def fire(desk, name):
    earlier = [run["id"] for run in desk.get(f"/jobs/{name}/runs")["runs"]]
    desk.post(f"/jobs/{name}/run")
    return latest(desk, name, but=earlier)


def told(desk, words):
    return [notice for notice in desk.notices() if words in str(notice)]


def test_a_prompt_is_one_turn_and_silent_unless_the_agent_reports(desk, stage):
    desk.configure(jobs={"look": job(desk, prompt="Look at the logs")}).start()
    stage.script({"reply": "All quiet."}, {"reply": "I looked.\n**REPORT:** The disk is full."})
    run = fire(desk, "look")
    assert run["state"] == "succeeded" and desk.notices() == []
    assert "All quiet." in desk.get(f"/job-runs/{run['id']}/log")["text"]
    fire(desk, "look")
    assert len(told(desk, "The disk is full.")) == 1 and not told(desk, "I looked")
    assert [turn["handle"] for turn in stage.heard()] == [None, None]


def test_a_goal_queues_while_the_driver_is_full_and_names_its_branch(desk, stage):
    repository(desk.project)
    night = job(desk, goal="Tidy up", check="test -e tidy", worktree=True, timeout="20s")
    desk.configure(jobs={"night": night}).start()
    first = stage.start({"run": "sleep 200"}, {"run": "touch tidy", "reply": "Shall I go on?"})
    until(stage.heard)
    desk.post("/jobs/night/run")
    task = desk.wait_event("run.submitted")["detail"]["ticket"]
    assert stage.run(task)["status"] == "queued"
    assert desk.get("/jobs/night/runs")["runs"][0]["state"] == "queued"
    desk.cli("loop", "stop", first)
    assert latest(desk, "night")["state"] == "succeeded"
    (notice,) = told(desk, f"Branch nightdesk/{task}")
    for fact in ("Review", "Goal: Tidy up", "test -e tidy", "The check passes", "1 turn, $"):
        assert fact in str(notice)
    assert notice["block"] == "Shall I go on?"


def test_a_goal_that_fails_tells_its_goal_check_cost_and_reply(desk, stage):
    night = job(desk, goal="Tidy up", check="seq 2000; false", max_turns=1)
    desk.configure(jobs={"night": night}).start()
    stage.script({"reply": "Which folder?"})
    assert fire(desk, "night")["state"] == "failed"
    (notice,) = told(desk, "Job night")
    for fact in ("Goal: Tidy up", "The check fails", "1 turn, $", "Which folder?"):
        assert fact in notice["text"]


def test_a_job_that_runs_out_of_time_cancels_its_run(desk, stage):
    desk.configure(jobs={"slow": job(desk, goal="Dawdle", timeout="2s")}).start()
    stage.script({"run": "sleep 200"})
    assert fire(desk, "slow")["state"] == "timed-out"
    assert desk.get("/loop/runs")["runs"][0]["stopReason"] == "cancelled"


def test_with_the_flag_off_or_the_budget_spent_a_goal_is_skipped(desk, stage):
    desk.configure(flags={"loop": "off"}, jobs={"night": job(desk, goal="Tidy up")}).start()
    assert [fire(desk, "night")["state"] for _ in range(2)] == ["skipped"] * 2
    assert len(told(desk, "night")) == 1
    desk.reconfigure(budget={"daily_usd": 0})
    desk.cli("flag", "loop", "on")
    run = fire(desk, "night")
    assert run["state"] == "skipped" and "daily_usd" in run["reason"] and not stage.heard()


def test_a_goal_outlives_a_restart_and_a_prompt_is_not_run_again(desk, stage):
    jobs = {"night": job(desk, goal="Tidy up"), "look": job(desk, prompt="Look")}
    desk.configure(jobs=jobs).start()
    stage.script({"run": "sleep 200"}, {"run": "sleep 200"}, DONE)
    for count, name in enumerate(jobs, 1):
        desk.post(f"/jobs/{name}/run")
        until(lambda count=count: len(stage.heard()) == count, 60)
    desk.stop()
    desk.start()
    runs = {run["job"]: stage.wait(run["runId"]) for run in desk.get("/loop/runs")["runs"]}
    assert (runs["night"]["stopReason"], runs["look"]["stopReason"]) == ("done", "cancelled")
    assert len(stage.heard()) == 3 and latest(desk, "night")["state"] == "succeeded"
    assert latest(desk, "look")["state"] == "interrupted"


@pytest.mark.needs("claude")
def test_a_success_with_a_denied_call_shows_as_such_and_is_told_once(desk):
    Stage(desk, "claude-code")
    jobs = {"ship": job(desk, prompt="Ship"), "mend": job(desk, goal="Mend", check="true")}
    steps = [claude_cli.shell("git push"), claude_cli.reply("All done!")] * 5
    with claude_cli.scripted(desk, steps):
        desk.configure(jobs=jobs, policy={"deny": ["git push"]}).start()
        for name, state, times in (("ship", "blocked", 3), ("mend", "succeeded", 2)):
            before = len(told(desk, "git push"))
            runs = [fire(desk, name) for _ in range(times)]
            assert all(run["state"] == state and "git push" in run["reason"] for run in runs), runs
            assert len(told(desk, "git push")) == before + 1


def test_an_expired_login_holds_the_jobs_and_is_told_once(desk, stage):
    desk.configure(jobs={name: job(desk, prompt="Look") for name in ("a", "b")}).start()
    expired = {"result": {"failure": "login", "error": "Run `puppet login`."}}
    stage.script(expired, expired, expired, {}, expired)
    assert [fire(desk, name)["state"] for name in "aba"] == ["held"] * 3
    assert len(told(desk, "puppet login")) == 1
    assert [fire(desk, name)["state"] for name in "ab"] == ["succeeded", "held"]
    assert len(told(desk, "puppet login")) == 2


def test_a_prompt_has_the_metered_cap_and_a_command_needs_a_runner_that_takes_one(desk, stage):
    jobs = {"look": job(desk, prompt="/var/log is full"), "tidy": job(desk, prompt="/tidy up")}
    desk.configure(jobs=jobs).start()
    stage.script({"tokens": [25], "run": "sleep 200"})
    run = fire(desk, "tidy")
    assert run["state"] == "failed" and "cannot run slash commands" in run["reason"]
    assert not stage.heard()
    run = fire(desk, "look")
    assert run["state"] == "failed" and "metered_usd" in run["reason"]


def test_a_goal_in_the_owners_checkout_is_told_if_it_changes_a_file_or_asks(desk, stage):
    repository(desk.project)
    desk.configure(jobs={"docs": job(desk, goal="Write the docs")}).start()
    stage.script(
        {"reply": "All is there.\nMARKER"},
        {"reply": "Is English right?\nMARKER"},
        {"run": "touch DOC.md", "reply": "I wrote one page.\nMARKER"},
    )
    for _ in range(3):
        assert fire(desk, "docs")["state"] == "succeeded"
    assert not told(desk, "All is there") and told(desk, "Is English right?")
    (notice,) = told(desk, "I wrote one page")
    assert "Goal: Write the docs" in notice["text"] and "in your checkout" in notice["text"]
