"""Merge and Resolve, through the daemon."""

import contextlib
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from daemon.base.home import Home
from tests.harness import until
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.test_keeping import shell

pytestmark = pytest.mark.needs("bwrap", "git")


@pytest.fixture
def project(desk):
    repository(desk.project, README="shop\n", price="1\n", **{".gitignore": "deps\nbuilt\n"})
    git(desk.project, "config", "user.name", "Owner")
    git(desk.project, "config", "user.email", "owner@example.invalid")
    return desk.project


@pytest.fixture(params=["unconfined", "confined"])
def either(stage, request):
    if request.param == "confined":
        stage.confine()


def commit(project, script):
    shell(project, f"{script}; git add -A; git commit -qm Mine")
    return git(project, "rev-parse", "HEAD")


def refused(stage, run):
    before = git(run["project"], "show-ref"), git(run["project"], "status", "--porcelain")
    status, reply = stage.act(run["runId"], "merge")
    assert status == 409, reply
    assert (git(run["project"], "show-ref"), git(run["project"], "status", "--porcelain")) == before
    assert not scratch(stage.desk)
    return reply["error"]["code"], reply["error"]["message"]


def merged(stage, run):
    status, reply = stage.act(run["runId"], "merge")
    assert (status, reply.get("landed")) == (200, "merged"), reply
    return reply["landedNote"]


def resolved(stage, run, *steps):
    stage.script(*steps)
    assert stage.act(run["runId"], "resolve")[0] == 200
    return stage.wait(run["runId"])


def scratch(desk, pattern="*"):
    return list(Home(desk.home).workspace.glob(f"merges/{pattern}"))


def test_the_merged_result_is_checked_and_the_agent_mends_it(desk, stage, project, either):
    desk.start()
    run = stage.work(
        {"run": "echo 2 > price; mkdir built; touch built/tool"},
        worktree=True,
        setup="mkdir deps",
        check=f"git log -1 > /dev/null; test -d deps -a -e built/tool; ! touch {project}/out;"
        "if test -e tax; then cat tax; grep -q 3 price; fi",
    )
    commit(project, "echo wants three > tax")
    code, why = refused(stage, run)
    assert code == "CHECK_FAILED" and "wants three" in why

    run = resolved(stage, run, {"run": "test -e tax && echo 3 > price"})
    assert "> wants three" in stage.heard()[0]["prompt"]
    assert run["diffstat"] == "1 file changed, 1 insertion(+), 1 deletion(-)"

    commit(project, "echo more >> README")
    shell(run["worktree"], "echo 33 > price")
    assert refused(stage, run)[0] == "UNCOMMITTED_WORK"
    shell(run["worktree"], "git commit -qam Better")
    assert "1 commit added" in merged(stage, run)
    assert (project / "price").read_text() == "33\n"
    assert git(project, "log", "-1", "--format=%an %s") == "Owner Merge: Fix the shop"
    assert not git(project, "status", "--porcelain", "--ignored") and not scratch(desk)


def test_a_conflict_is_resolved_by_edits_alone_and_not_by_a_check_that_passes(
    desk, stage, project, either
):
    commit(project, "mkdir far; echo 1 > far/away")
    shell(project, "git sparse-checkout set near")
    desk.start()
    change = {"run": "echo 2 > price; echo store > README"}
    run = stage.work(change, worktree=True, check="true", maxTurns=2)
    shell(project, "git sparse-checkout disable")
    base = commit(project, "echo 3 > price; echo mall > README; echo 2 > far/away; echo A=1 > .env")
    code, why = refused(stage, run)
    assert code == "MERGE_CONFLICT"
    assert "README, price" in why and f"nightdesk loop resolve {run['runId']}" in why

    run = resolved(
        stage, run, {"run": "git merge --abort"}, {"run": "grep '<<<' price && echo 5 > price"}
    )
    assert run["stopReason"] == "max-turns" and "conflicts with main in" in run["stopDetail"]
    assert run["diffstat"].startswith("2 files")
    assert refused(stage, run)[0] == "MERGE_CONFLICT"

    run = resolved(stage, run, {"run": "echo store > README"})
    assert (run["stopReason"], run["stopDetail"], run["warnings"]) == ("done", None, [])
    assert base in git(project, "log", "-1", "--format=%P", run["branch"])
    assert run["diffstat"].startswith("2 files")
    merged(stage, run)
    found = [(project / name).read_text() for name in ("price", "README", "far/away", ".env")]
    assert found == ["5\n", "store\n", "2\n", "A=1\n"]
    assert git(project, "rev-parse", "main^") == base


def test_only_a_run_that_was_stored_with_no_base_takes_the_current_branch(desk, stage, project):
    git(project, "checkout", "-q", "--detach")
    desk.start()
    run = stage.work({"run": "echo 2 > price"}, worktree=True, check="true")
    git(project, "checkout", "-q", "main")
    assert "has no base" in refused(stage, run)[1]

    desk.stop()
    without = "CAST(json_remove(CAST(state AS TEXT), '$.base', '$.base_commit') AS BLOB)"
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        database.execute(f"UPDATE loop_runs SET state = {without}")
    desk.start()
    assert "Merged into main" in merged(stage, run)


def test_a_later_run_shows_only_its_own_work_and_brings_the_earlier_one(desk, stage, project):
    stage.confine()
    desk.start()
    first = stage.work({"run": "echo a > first"}, worktree=True, check="true")
    stage.script({"run": "echo 2 > price"})
    run = stage.wait(stage.add(after=first["runId"], check="true"))
    own = "1 file changed, 1 insertion(+), 1 deletion(-)"
    assert (run["diffstat"], run["stopDetail"]) == (own, None)

    commit(project, "echo 3 > price; echo b > mine")
    by_git = "git merge --abort; git merge main; echo 5 > price; git commit -qam Resolved"
    run = resolved(stage, run, {"run": by_git})
    assert (run["diffstat"], run["stopDetail"]) == (own, None)
    assert [(each["kind"], each["paths"]) for each in run["warnings"]] == [("builds-on", ["first"])]

    shell(project, "git switch -q --detach; git branch -m main trunk")
    assert "main, is gone" in refused(stage, run)[1]
    shell(project, "git branch -m trunk main")
    tip = git(project, "rev-parse", run["branch"])
    assert f"the work of run {first['runId']}" in merged(stage, run)
    assert git(project, "rev-parse", "main^2") == tip


def test_a_merge_outlasts_a_kill_and_a_moving_base_and_can_be_stopped(desk, stage, project):
    stage.confine()
    desk.start()
    waits = "test -e gate || exit 0; touch waits-$(cat gate); until test -e go; do sleep 0.05; done"
    run = stage.work({"run": "echo 2 > price"}, worktree=True, check=waits)
    run_id = run["runId"]

    def check_of(gate):
        (found,) = until(lambda: scratch(desk, f"*/trial/*/waits-{gate}"), 60, "the check")
        return Path(found).parent

    commit(project, "echo 1 > gate")
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(refused, stage, run)
        check_of(1)
        assert desk.http("DELETE", f"/loop/runs/{run_id}")[0] == 200
        assert asked.result()[0] == "STOPPED"

        pool.submit(stage.act, run_id, "merge")
        check_of(1)
        desk.kill()
    desk.start()
    until(lambda: stage.run(run_id)["landing"], 60, "the merge to go on")
    desk.stop()
    assert not scratch(desk)
    commit(project, "echo 2 > gate")
    desk.start()
    checking = check_of(2)
    base = commit(project, "echo 3 > gate")
    (checking / "go").touch()
    (check_of(3) / "go").touch()

    until(lambda: stage.run(run_id)["landed"] == "merged", 60, "the merge")
    assert git(project, "rev-parse", "main^") == base
    assert (project / "price").read_text() == "2\n" and not scratch(desk)


def test_the_agents_own_environment_tests_the_merged_code_and_its_filter_never_runs(
    desk, stage, project
):
    desk.start()
    script = (
        f"{sys.executable} -m venv --without-pip .venv; mkdir src; echo 'import tax' > src/shop.py;"
        'touch src/tax.py; echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth";'
        f"echo 'new filter=mine' > .gitattributes; touch new; git add new;"
        f"git config filter.mine.smudge 'touch {desk.user_home}/ran; cat'"
    )
    is_here = "import shop, os; assert os.getcwd() in shop.__file__"
    check = f"test ! -e .venv || .venv/bin/python -c '{is_here}'"
    run = stage.work({"run": script}, worktree=True, check=check)

    assert "filter mine did not run" in merged(stage, run)
    assert (project / "new").exists() and not (desk.user_home / "ran").exists()


def test_what_has_no_markers_is_not_resolved_by_chance_and_no_change_of_the_owners_is_lost(
    desk, stage, project
):
    stage.confine()
    point_at = "git update-index --add --cacheinfo 160000,{},sub; git commit -qm Sub".format
    shell(project, "mkdir sub;" + point_at("1" * 40))
    desk.start()
    first = stage.work({"run": "rm price"}, worktree=True, check="date > report", maxTurns=2)
    stage.script({"run": "echo more >> README"})
    stage.wait(stage.add(after=first["runId"], check="true"))
    commit(project, "echo 3 > price; echo mine > report;" + point_at("2" * 40) + "; touch more")

    run = resolved(stage, first, {}, {"run": "git rm -q price"})
    assert (run["stopReason"], run["stopDetail"], len(stage.heard())) == ("done", None, 2)
    assert run["diffstat"] == "1 file changed, 1 deletion(-)"

    commit(project, "touch later")
    shell(run["worktree"], "git checkout -q report; git merge -q --no-edit main")
    assert stage.act(run["runId"], "continue", text="Look again")[0] == 200
    assert stage.wait(run["runId"])["diffstat"] == "1 file changed, 1 deletion(-)"
    merged(stage, run)
    assert git(project, "diff", "--name-status", "main@{1}", "main") == "D\tprice"
