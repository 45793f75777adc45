"""A run's own checkout, and the commits that are made in it."""

from pathlib import Path

import pytest

from tests.harness import until
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE, EDIT, HANG, agent_process

pytestmark = pytest.mark.needs("bwrap", "git")

LOCK = '"$(git rev-parse --git-path index.lock)"'
LOCKED = {"run": f"{EDIT['run']}; touch {LOCK}"}  # an edit that git cannot commit


@pytest.mark.parametrize("cut", ["kill", "stop", "rate-limit", "transient"])
def test_what_a_turn_changed_before_it_was_cut_counts_and_is_committed(desk, stage, cut):
    repository(desk.project)
    desk.start()
    restart = cut in ("kill", "stop")
    hangs = {"run": f"{EDIT['run']}; {HANG['run']}"}
    fails = {**EDIT, "result": {"failure": cut}}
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


@pytest.fixture
def project(desk):
    project = desk.project / "café shop"
    (project / "app").mkdir(parents=True)
    repository(project, **{"app/main": "old\n"})
    return project


def test_a_worktree_has_its_setup_and_a_commit_a_turn_and_merges(desk, stage, project):
    desk.start()
    stage.script({"run": "echo new > main"}, {"run": "echo x > 'é b'"})
    followed = desk.cli(
        *("loop", "start", "Renew it", "--worktree", "--follow"),
        *("--setup", "mkdir deps; touch deps/lib", "--check", "test -e deps/lib -a -e 'é b'"),
        cwd=project / "app",
    ).stdout
    (run,) = desk.get("/loop/runs")["runs"]

    assert "Turn 1: finished" in followed and "the check fails" in followed
    assert "Ended: done · 2 turns" in followed and f"loop merge {run['runId']}" in followed
    assert run["profile"] == "commit" and not run["worktree"].startswith(f"{desk.home}/")
    assert git(project, "status", "--porcelain") == ""
    assert git(project, "log", "--format=%s", f"main..{run['branch']}").splitlines() == [
        "Turn 2: Renew it",
        "Turn 1: Renew it",
    ]
    assert "+new" in desk.cli("loop", "show", run["runId"], "--diff").stdout
    git(project, "merge", run["branch"])
    assert sorted(path.name for path in (project / "app").iterdir()) == ["main", "é b"]


def test_a_setup_that_fails_leaves_no_worktree_or_branch(desk, stage, project):
    desk.start()
    earlier = stage.work(EDIT | DONE, cwd=str(project), worktree=True)
    failed = desk.cli(
        *("loop", "start", "--worktree", "--follow", "--setup", "echo no registry; false"),
        stdin="\ufeffAgain\r\n",
        cwd=project,
        status=None,
    )
    assert failed.returncode and "no registry" in failed.stdout + failed.stderr
    assert len(git(project, "worktree", "list").splitlines()) == 2
    assert len(git(project, "branch").splitlines()) == 2
    assert Path(earlier["worktree"]).is_dir()


def test_a_crash_during_admission_leaves_no_worktree_or_branch(desk, stage):
    repository(desk.project)
    desk.start()
    earlier = stage.work(EDIT | DONE, worktree=True)
    desk.stop()
    patient = "import sentinels.loop.driver as driver; driver.ADMISSION_PATIENCE = 600"
    (desk.user_home / "site/sitecustomize.py").write_text(patient)
    desk.start()
    order = {"goal": "Go", "agent": "puppet", "cwd": str(desk.project), "worktree": True}
    asking = desk.connect("POST", "/loop/runs", order | {"setup": "touch begun; sleep 200"})
    workspace = Path(f"{desk.home}-work")
    (begun,) = until(lambda: list(workspace.glob("worktrees/*/begun")), 60, "the setup")
    desk.kill()
    asking.close()
    desk.start()

    run_id = begun.parent.name.rpartition("-")[2]
    until(lambda: not list(workspace.glob(f"*/*{run_id}")), 60, "the sweep")
    assert Path(earlier["worktree"]).is_dir()
    assert len(git(desk.project, "worktree", "list").splitlines()) == 2
    assert len(git(desk.project, "branch").splitlines()) == 2


def test_a_stopped_turn_is_committed(desk, stage, project):
    desk.start()
    stopped = stage.start({"run": f"touch half; {HANG['run']}"}, cwd=str(project), worktree=True)
    agent_process(desk)
    branch = desk.http("DELETE", f"/loop/runs/{stopped}")[1]["branch"]
    assert git(project, "diff", "--name-only", f"main..{branch}") == "half"
    desk.cli("loop", "show", stopped, "--follow", status=1)
    assert "cancelled" in desk.cli("loop", "list").stdout
