"""A second agent reads a run's diff."""

import json

import pytest

from tests.e2e import claude_cli, codex_cli
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

pytestmark = pytest.mark.needs("bwrap", "git")

WORK = {"run": "echo 'see @README' > new", "reply": "MARKER", "tokens": [1]}
FOUND = "I have read it.\n- **FINDING:** `new` lacks a heading, see @README."


def warnings(run):
    return {warning["kind"]: warning["text"] for warning in run["warnings"]}


def test_findings_feed_one_turn_of_the_runs_own_conversation_even_after_a_kill(desk, stage):
    repository(desk.project)
    stage.confine()
    desk.configure(loop={"reviewer": "understudy"}, policy={"allow": ["touch *", "git push *"]})
    desk.start()
    reading = {
        "ask": ["cat new", "touch x", "git push origin HEAD", "terraform apply"],
        "run": "touch planted; git commit --allow-empty -m planted; cat new",
        "reply": f"{FOUND} OUTPUT",
        "tokens": [2],
        "result": {"billing": "subscription"},
    }
    mend = {"run": "echo Heading >> new", "reply": "MARKER"}
    run_id = stage.start(WORK, {"run": "sleep 200", "tokens": [4]}, reading, mend, worktree=True)
    until(lambda: stage.run(run_id)["costUsd"] == 5, 60)
    desk.kill()
    desk.start()
    run = stage.wait(run_id)

    _, cut_off, read, again = stage.heard()
    assert [turn["handle"] for turn in (cut_off, read, again)] == [None, None, f"{run_id}-0"]
    assert "> Fix the shop" in read["prompt"] and "> +see " in read["prompt"]
    assert "lacks a heading" in again["prompt"] and "I have read it" not in again["prompt"]
    assert " @README" not in read["prompt"] + again["prompt"]
    assert (run["stopReason"], run["turns"], run["costUsd"]) == ("done", 2, 7)
    assert run["billing"] == "unknown" and not run["denied"] and not run["putOff"]
    assert "lacks a heading" in warnings(run)["reviewer"]
    assert "Read-only file system" in warnings(run)["reviewer"]
    rulings = (desk.user_home / "puppet.rulings").read_text().splitlines()
    assert [json.loads(line)["outcome"] for line in rulings] == ["allow", "deny", "deny", "deny"]
    assert not desk.events("approval.requested")
    assert git(desk.project, "diff", "--name-only", "main", run["branch"]) == "new"
    desk.wait_event("puppet.recovered", handle=f"{run_id}-1")


def test_without_findings_the_run_ends_as_it_would_have(desk, stage):
    repository(desk.project)
    projects = {str(desk.project): {"reviewer": "understudy"}}
    desk.configure(loop={"projects": projects, "metered_usd": 10}).start()

    def read(reading, **options):
        run = stage.work(WORK, reading, worktree=True, **options)
        assert (run["stopReason"], run["turns"]) == ("done", 1)
        return warnings(run)

    subscribed = {"billing": "subscription"}
    assert not {"reviewer", "not-read"} & set(read({"reply": "NO FINDINGS", "result": subscribed}))
    assert "metered_usd" in read({"tokens": [10], "run": "sleep 200"})["not-read"]
    limited = {"failure": "rate-limit", "error": "Come back at six."}
    assert "Come back at six." in read({"result": limited})["not-read"]
    assert "no verdict" in read({"reply": "Hm."})["not-read"]
    assert "No turn was left" in read({"reply": FOUND}, maxTurns=1)["reviewer"]
    desk.reconfigure(loop={"projects": {str(desk.project): {"reviewer": "nobody"}}})
    assert "nobody has not read the diff" in read({})["not-read"]


@pytest.mark.needs("claude", "codex")
def test_one_real_agent_reads_anothers_work_in_its_cell(desk):
    writes, reads = codex_cli, claude_cli
    stage = Stage(desk, "codex")
    repository(desk.project)
    work = [writes.shell("echo draft > new"), writes.reply("Done.")]
    work += [writes.shell("echo Heading >> new"), writes.reply("Mended.")]
    reading = [reads.shell("cat README"), reads.shell("touch planted"), reads.reply(FOUND)]
    with writes.scripted(desk, work) as first, reads.scripted(desk, reading) as second:
        desk.configure(loop={"reviewer": "claude-code"}).start()
        run = stage.wait(stage.start(worktree=True, check="test -e new"), timeout=240)
    assert (run["stopReason"], run["turns"], run["confined"]) == ("done", 2, True), run
    assert "lacks a heading" in warnings(run)["reviewer"] and not run["denied"]
    assert "+draft" in str(second.requests[0]) and "lacks a heading" in str(first.requests[-1])
    verdicts = [event["detail"]["verdict"] for event in desk.events("call.started")]
    assert verdicts == ["allow", "allow", "deny", "allow"]
    assert git(desk.project, "diff", "--name-only", "main", run["branch"]) == "new"
