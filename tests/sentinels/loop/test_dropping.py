"""Drop and Restore, and what becomes of a run's checkout, its branch and its cell."""

import shutil
from pathlib import Path

import pytest

from daemon.plugin import Refusal
from sentinels.loop import worktree
from sentinels.loop.keeping import untracked
from tests.checkouts import Worker, shell
from tests.harness import until
from tests.sentinels.loop.mornings import (
    Tripwire,
    age,
    continued,
    done,
    in_workspace,
    kept_files,
    night,
    own_refs,
    rewrite,
    shop,
)
from tests.sentinels.loop.stage import git
from tests.sentinels.loop.steps import DONE
from tests.sentinels.loop.test_outward import acts, cards, commit

pytestmark = pytest.mark.needs("bwrap", "git")

PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"


def test_a_drop_is_taken_back_whole_whatever_a_kill_cuts_short(desk, stage):
    project, wire = shop(desk), Tripwire(desk)
    stage.confine()
    desk.start()
    script = """
        echo s > stashed; git stash -qu -- stashed; echo work > work; echo KEY=hunter2 > .env
        echo notes > notes.log; echo mine > build/mine; mkdir __pycache__; touch __pycache__/a
    """
    setup = "mkdir -p build node_modules; touch build/lib node_modules/.package-lock.json"
    run = night(stage, script, setup=setup, check="touch check.log; test -e work")
    root, tip = Path(run["worktree"]), git(project, "rev-parse", run["branch"])
    shell(root, "echo by hand >> README; rm old")

    dropped = wire.kill_after("worktree remove", stage, run, "drop")
    assert (dropped["landed"], dropped["offers"]) == ("dropped", ["restore"])
    assert kept_files(desk, dropped) == {".env", "notes.log", "build/mine", "README"}
    assert git(project, "branch") == "* main" and not root.exists()
    assert len(git(project, "worktree", "list").splitlines()) == 1
    assert "hunter2" not in shell(project, "git cat-file --batch-all-objects --batch | tr -cd a-z2")
    shell(project, PRUNE)

    restored = wire.kill_after("worktree add", stage, run, "restore")
    assert (restored["landed"], restored["toReview"]) == (None, True)
    assert git(project, "rev-parse", run["branch"]) == tip
    assert shell(root, "git status --short") == " M README\n D old\n?? .env\n"

    again = continued(stage, run, "cat .env notes.log build/mine build/lib")
    assert again["history"][-1]["reply"].startswith("KEY=hunter2\nnotes\nmine\n\n")
    assert git(project, "diff", "--name-status", tip, run["branch"]) == "M\tREADME\nD\told"
    assert again["warnings"] == run["warnings"] and len(run["warnings"]) == 2
    assert "hunter2" not in git(project, "log", "--patch", "--all")


def test_a_week_after_a_drop_nothing_is_left(desk, stage):
    project = shop(desk)
    desk.start()
    old, recent = (night(stage, "touch work .env; git stash -qu -- work") for _ in range(2))
    for run in (old, recent):
        done(stage, run, "drop")
    desk.stop()
    age(desk, old, 7.1)
    age(desk, recent, 6.9)
    desk.start()
    until(lambda: not in_workspace(desk, old), 60, "the sweep")
    assert not own_refs(project, old)
    assert "over a week ago" in str(stage.act(old["runId"], "restore"))
    assert done(stage, recent, "restore")["landed"] is None
    assert Path(recent["worktree"], ".env").exists()


def test_a_drop_withdraws_the_calls_that_were_put_off(desk, stage):
    project = shop(desk)
    shell(project, "git init -q --bare ../remote.git; git remote add origin ../remote.git")
    desk.start()
    turn = acts(commit("a"), "?git push origin HEAD:fix", "?gh pr create --fill")
    run = stage.work(turn, worktree=True)
    _, request = cards(desk, 2)
    desk.decide(request)
    done(stage, run, "drop")
    assert [call["state"] for call in stage.run(run["runId"])["putOff"]] == ["cancelled", "failed"]
    assert not desk.pending() and not git(project, "ls-remote", "origin")


def test_what_the_owner_is_using_outlasts_a_drop(desk, stage):
    project = shop(desk)
    desk.start()
    tried, visited, detached = (night(stage, f"touch {name}") for name in "abc")

    git(project, "checkout", "-q", "--ignore-other-worktrees", tried["branch"])
    assert f"checked out in {project}" in done(stage, tried, "drop")["landedNote"]
    assert git(project, "status", "--short", "--branch") == f"## {tried['branch']}"
    git(project, "checkout", "-q", "main")

    shell(detached["worktree"], "git checkout -q --detach; git commit -qm Mine --allow-empty")
    done(stage, detached, "drop")
    assert "Mine" in git(project, "log", "--format=%s", *own_refs(project, detached))

    visitor = Worker(desk, cwd=visited["worktree"])
    visitor.prompt()
    assert "until your conversation" in done(stage, visited, "drop")["landedNote"]
    shell(visited["worktree"], "git commit -qm Later --allow-empty; touch draft")
    visitor.send("SessionEnd")
    desk.stop()
    desk.start()
    until(lambda: "has moved since" in stage.run(visited["runId"])["landedNote"], 60, "the sweep")
    assert kept_files(desk, stage.run(visited["runId"])) == {"draft"}
    assert git(project, "log", "-1", "--format=%s", visited["branch"]) == "Later"


def test_a_run_is_dropped_although_its_project_is_gone(desk, stage):
    project = shop(desk)
    desk.start()
    run = night(stage, "echo work > work")
    away = project.rename(project.with_name("away"))
    assert stage.run(run["runId"])["landed"] is None
    dropped = done(stage, run, "drop")
    assert dropped["landed"] == "dropped" and "work" in kept_files(desk, dropped)
    status, refusal = stage.act(run["runId"], "restore")
    assert status == 409 and "no repository at" in str(refusal)

    away.rename(project)
    done(stage, run, "restore")
    assert shell(run["worktree"], "git status --short; cat work") == "work\n"


def test_a_checkout_that_holds_nothing_goes_and_the_run_can_go_on(desk, stage):
    project = shop(desk)
    desk.start()
    scripts = {"setup": "mkdir build; touch build/lib", "check": "touch build/out check.log"}
    asked = night(stage, "mkdir build/.cache; touch build/.cache/a build/a.pyc", **scripts)
    assert (asked["branch"], asked["toReview"], asked["diffstat"]) == (None, False, "no changes")
    assert not own_refs(project, asked) and not in_workspace(desk, asked)
    assert continued(stage, asked, "touch work")["toReview"]

    ignored = night(stage, "echo found > build/result", **scripts)
    assert [warning["paths"] for warning in ignored["warnings"]] == [["build/result"]]
    assert ignored["toReview"] and Path(ignored["worktree"], "build/result").exists()

    plain, used, forgotten = (stage.work(DONE, worktree=True) for _ in range(3))
    assert not plain["toReview"] and not in_workspace(desk, plain)
    git(project, "merge", plain["branch"])
    assert stage.run(plain["runId"])["landed"] is None
    assert continued(stage, plain, "touch work")["toReview"]
    shell(project, f"git checkout -q {used['branch']}; {commit('mine')}; git checkout -q main")
    assert stage.run(used["runId"])["toReview"]

    desk.stop()
    for run in (used, forgotten):
        age(desk, run, 8)
    desk.start()
    until(lambda: not own_refs(project, forgotten), 60, "the sweep")
    assert own_refs(project, used)


def test_a_run_goes_on_after_the_owner_has_removed_its_worktree(desk, stage):
    project = shop(desk)
    desk.start()
    run = night(stage, "echo first > first")
    shutil.rmtree(run["worktree"])
    desk.stop()
    rewrite(desk, run, lambda state: state.update(tip=""))  # as in the first release
    desk.start()
    continued(stage, run, "cp first second")
    assert git(project, "show", f"{run['branch']}:second") == "first"


def test_a_new_checkout_takes_no_work_off_a_branch(desk, tmp_path):
    project = shop(desk)
    shell(project, f"git checkout -qb nightdesk/a; {commit('work')}; git checkout -q main")
    with pytest.raises(Refusal, match="would lose"):
        worktree.add(str(project), str(tmp_path / "worktrees/shop-a"), "nightdesk/a", "main")
    assert git(project, "show", "nightdesk/a:work") == "work"


def test_caches_are_not_among_the_untracked_files(desk):
    project = shop(desk)
    script = """
        mkdir -p build/deep target env/bin web/node_modules/a; git init -q nested; ln -s / link
        touch build/deep/a a.log target/CACHEDIR.TAG target/a web/node_modules/a/b web/new
        touch env/pyvenv.cfg env/bin/python env/bin/activate nested/a
    """
    shell(project, script)
    found = sorted(untracked.listed(str(project)))
    assert found == ["a.log", "build/deep/a", "link", "nested", "web/new"]
