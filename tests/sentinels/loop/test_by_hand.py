"""Branches that the owner merges or deletes with git leave the list."""

from dataclasses import replace
from pathlib import Path

import pytest

from sentinels.loop.checkout import worktree_baseline
from sentinels.loop.landing.by_hand import look
from sentinels.loop.model import Handover, Order, Run
from tests.checkouts import TEN_LINES, shell
from tests.sentinels.loop.mornings import (
    Tripwire,
    done,
    in_workspace,
    kept_files,
    night,
    shop,
)
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("git")

B = "nightdesk/abc234"
MOVE_ON = "sed -i 's/line 9/nine/' app; git commit -qam Mine"
SAME_LINE = "sed -i '1s/.*/mine/' app; git commit -qam Mine"
SQUASH = f"git merge -q --squash {B}; git commit -qm Squashed"
DELETE = f"git branch -D {B}"
RESOLVED = f"{SAME_LINE}; git rebase -q -X ours main {B}; git checkout -q main"


@pytest.fixture
def run(tmp_path):
    """With two commits on its branch."""
    project = tmp_path / "shop"
    project.mkdir()
    repository(project, app=TEN_LINES)
    baseline = worktree_baseline(str(project), git(project, "rev-parse", "HEAD"))
    script = f"""
        git checkout -qb {B}; sed -i '1s/.*/one/' app; git commit -qam One; touch new; git add new
        git commit -qm 'Made by puppet in nightdesk run abc234.'; git checkout -q main
    """
    shell(project, script)
    return Run(
        id="abc234",
        order=Order(goal="Fix", agent="puppet", cwd=str(project), max_turns=1, profile="edit"),
        project=str(project),
        workdir="",
        marker="",
        started=0,
        branch=B,
        base="main",
        tip=git(project, "rev-parse", B),
        baseline=baseline,
    )


def verdict(run):
    ((_, seen),) = look(run.project, [run])
    return seen.landed


@pytest.mark.parametrize(
    ("script", "landed"),
    [
        (MOVE_ON, None),
        (SAME_LINE, None),
        (f"git merge {B}", "merged"),
        (f"{MOVE_ON}; git merge {B}; {DELETE}", "merged"),
        (f"{MOVE_ON}; {SQUASH}", "merged"),
        (f"{SQUASH}; {SAME_LINE}; {DELETE}", "merged"),
        (f"{MOVE_ON}; git cherry-pick main..{B}", "merged"),
        (f"{RESOLVED}; git merge {B}", "merged"),
        (RESOLVED, None),
        (f"git cherry-pick {B}", None),
        (f"git cherry-pick {B}; {DELETE}", "dropped"),
        (f"git merge --squash {B}", None),
        (f"git checkout -qb other; git merge {B}", None),
        (f"{MOVE_ON}; git branch -f {B} main", None),
        (f"git merge {B}; git checkout -q {B}; {MOVE_ON}", None),
        (f"{DELETE}; git reflog expire --expire=now --all; git gc -q --prune=now", "dropped"),
        (f"git remote add origin .; git update-ref refs/remotes/origin/main {B}; "
         f"git branch -u origin/main; {DELETE}", "merged"),
    ],
)  # fmt: skip
def test_what_the_owner_has_done_with_git(run, script, landed):
    shell(run.project, script)
    assert verdict(run) == landed


@pytest.mark.parametrize(
    ("script", "landed"),
    [
        (f"git checkout -q {B}", None),
        (SQUASH, "merged"),
        (f"git merge {B}; {DELETE}", "merged"),
        (DELETE, "dropped"),
    ],
)
def test_a_run_that_was_stored_with_no_base_and_no_tip(run, script, landed):
    shell(run.project, script)
    stored = replace(run, base=None, tip="", baseline=replace(run.baseline, commit=""))
    assert verdict(stored) == landed


def test_a_branch_with_nothing_of_the_agents_is_not_merged(run):
    shell(run.project, f"git merge {B}")
    handover = Handover(conversation="c", session="s", commit=run.tip)
    assert verdict(replace(run, handover=handover)) is None
    began_there = replace(run, baseline=worktree_baseline(run.project, run.tip))
    assert verdict(began_there) is None
    shell(run.project, f"git branch -f {B} {B}^")
    assert verdict(replace(began_there, tip=git(run.project, "rev-parse", B))) is None


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git; cd ..; git init -q; git commit -qm Above --allow-empty",
        f"echo nonsense > .git/refs/heads/{B}",
        "echo [ > .git/config",
    ],
)
def test_nothing_is_concluded_from_a_repository_that_cannot_be_read(run, script):
    shell(run.project, script)
    assert look(run.project, [run]) == []


@pytest.mark.needs("bwrap")
def test_they_leave_the_list_and_are_tidied(desk, stage):
    project, wire = shop(desk), Tripwire(desk)
    desk.start()
    first = night(stage, "touch first; echo KEY=1 > .env")
    second = night(stage, "touch second", after=first["runId"])
    deleted, raced = night(stage, "touch third"), night(stage, "touch fourth")

    desk.get("/loop/runs")
    wire.log.write_text("")
    desk.get("/loop/runs")
    assert "merge" not in wire.log.read_text()

    git(project, "merge", second["branch"])
    shell(project, f"git worktree remove {deleted['worktree']}; git branch -D {deleted['branch']}")
    runs = {run["runId"]: run for run in desk.get("/loop/runs")["runs"]}
    landed = [runs[run["runId"]]["landed"] for run in (first, second, deleted, raced)]
    assert landed == ["merged", "merged", "dropped", None]
    assert desk.wait_event("loop.landed")["detail"]["by"] == "hand"
    assert git(project, "branch", "--format=%(refname:short)").split() == ["main", raced["branch"]]
    assert kept_files(desk, runs[first["runId"]]) == {".env"}
    assert in_workspace(desk, second) == {"kept"}
    done(stage, deleted, "restore")
    assert Path(deleted["worktree"], "third").exists()

    git(project, "merge", raced["branch"])
    with wire.held_after("%(upstream)", "GET", "/loop/runs"):
        git(project, "reset", "-q", "--hard", "ORIG_HEAD")
        done(stage, raced, "drop")
    desk.get("/loop/runs")
    assert stage.run(raced["runId"])["landed"] == "dropped"
