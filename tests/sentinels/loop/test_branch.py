"""The run's branch holds the run's work, whatever the agent does with HEAD."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE

pytestmark = pytest.mark.needs("bwrap", "git")

AS_SOMEONE = "git -c user.name=a -c user.email=a@localhost"
COMMIT = f"git add -A; {AS_SOMEONE} commit -qm own"
FIRST = "echo 1 > first"
SECOND = "echo 2 > second"


@pytest.fixture(params=["unconfined", "confined"])
def project(desk, stage, request):
    """The owner is on `feature`. It and `main` each have a commit that the other lacks."""
    project = desk.project
    repository(project, shared="old\n")
    git(project, "branch", "old")
    for name in ("feature", "main"):
        git(project, "checkout", "-qB", name, "old")
        shell(project, f"echo {name} > of-{name}; {COMMIT}")
    git(project, "checkout", "-q", "feature")
    if request.param == "confined":
        stage.confine()
    desk.start()
    return project


def shell(cwd, script):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True)


def work(stage, project, *scripts):
    """A run with a turn for each script, which must leave the owner's branches as they were."""
    before = git(project, "rev-parse", "main", "feature", "old")
    *earlier, last = ({"run": script} for script in scripts)
    run = stage.work(*earlier, last | DONE, worktree=True)
    assert run["stopReason"] == "done"
    assert git(project, "rev-parse", "main", "feature", "old") == before
    assert git(run["worktree"], "status").splitlines() == [
        f"On branch {run['branch']}",
        "nothing to commit, working tree clean",
    ]
    return run


def merge_and_drop(desk, run):
    """By hand. The merge must be what the diffstat said."""
    before = git(desk.project, "rev-parse", "HEAD")
    git(desk.project, "merge", run["branch"])
    git(desk.project, "worktree", "remove", "--force", run["worktree"])
    git(desk.project, "branch", "-D", run["branch"])
    assert git(desk.project, "diff", "--shortstat", before).strip() == run["diffstat"]
    return set(git(desk.project, "ls-files").split())


@pytest.mark.parametrize(
    ("project", "earlier"),
    [("unconfined", ()), ("unconfined", (FIRST,)), ("confined", (FIRST,))],
    ids=["first turn", "later turn", "confined"],
    indirect=["project"],
)
@pytest.mark.parametrize(
    "move",
    [
        "git checkout -b fix",
        f"git checkout -b fix; touch own; {COMMIT}",
        "git checkout --detach",
        f"git checkout --detach; touch own; {COMMIT}",
        "git checkout old",
        "git checkout main",
        "git branch -m better",
        "b=$(git branch --show-current); git checkout --detach old; git branch -D $b",
        "git update-ref -d HEAD",
    ],
)
def test_a_merge_brings_all_the_work_and_reverts_nothing(desk, stage, project, move, earlier):
    run = work(stage, project, *earlier, f"{move}; {SECOND}")
    files = merge_and_drop(desk, run)

    assert {"shared", "of-feature", "second"} <= files
    assert ("first" in files) == bool(earlier) and ("own" in files) == ("own" in move)
    assert ("of-main" in files) == ("main" in move)
    if "main" in move:
        assert "also on another branch" in run["stopDetail"]
    if move == "git checkout -b fix":
        if run["confined"]:
            assert git(project, "branch", "--list", "fix") == ""
        else:
            assert git(project, "ls-tree", "fix", "second") == ""
        assert earlier or not run["stopDetail"]


@pytest.mark.parametrize("move", ["git checkout --orphan new", "git switch --orphan new"])
def test_an_orphan_is_joined_to_the_earlier_work(desk, stage, project, move):
    run = work(stage, project, FIRST, f"{move}; {SECOND}")
    assert {"shared", "of-feature", "first", "second"} <= merge_and_drop(desk, run)


def test_an_orphan_alone_is_said_not_to_merge(stage, project):
    run = work(stage, project, f"git switch --orphan new; {SECOND}")
    assert git(project, "ls-tree", "--name-only", run["branch"]) == "second"
    assert run["diffstat"] == "1 file changed, 1 insertion(+)"
    assert "shares no history" in run["stopDetail"]


@pytest.mark.parametrize(
    "move",
    ["git reset --hard old", "git checkout old", f"{AS_SOMEONE} commit --amend -m better"],
)
def test_commits_that_the_agent_leaves_behind_are_kept_and_named(desk, stage, project, move):
    run = work(stage, project, FIRST, f"{move}; echo 2 > first")
    assert "of-feature" in merge_and_drop(desk, run)
    assert (project / "first").read_text() == "2\n"
    kept = re.search(r"refs/nightdesk/\w+/\w+", run["stopDetail"])[0]
    assert git(project, "show", f"{kept}:first") == "1"


def left_out(run):
    warnings = [warning for warning in run["warnings"] if warning["kind"] == "left-out"]
    return {path for warning in warnings for path in warning["paths"]}


def assert_no_markers(project, run):
    assert "<<<" not in git(project, "log", "--patch", "--text", "-m", run["branch"])


HALF_DONE = {
    "merge": f"{AS_SOMEONE} merge main",
    "committed merge": f"{AS_SOMEONE} merge main; {COMMIT}",
    "rebase": f"git checkout -b fix; {AS_SOMEONE} rebase main",
    "applied rebase": f"{AS_SOMEONE} rebase --apply main",
    "cherry-pick": f"{AS_SOMEONE} cherry-pick main",
}


@pytest.mark.parametrize("how", HALF_DONE)
def test_a_conflict_is_left_out_and_named_until_it_is_resolved(desk, stage, project, how):
    first = {"run": "echo run > of-main"}
    second = {"run": f"touch own; {COMMIT}; {HALF_DONE[how]}; {SECOND}"}
    run = stage.work(first, second | DONE, worktree=True)

    assert left_out(run) == {"of-main"} and "left behind" not in str(run["stopDetail"])
    assert_no_markers(project, run)
    assert "<<<" in Path(run["worktree"], "of-main").read_text()
    files = git(project, "ls-tree", "--name-only", run["branch"]).split()
    assert {"of-feature", "own", "second"} <= set(files)
    kept = re.search(r"refs/[\w/]+", run["warnings"][-1]["text"])[0]
    sides = {git(project, "show", f"{side}:of-main") for side in (run["branch"], kept)}
    assert sides == {"main", "run"}
    merging = ["git", "merge-tree", "--write-tree", "main", run["branch"]]
    merged = subprocess.run(merging, cwd=project, capture_output=True, text=True, check=False)
    assert "main" in git(project, "show", f"{merged.stdout.split()[0]}:of-main").splitlines()

    run = stage.work(first, second, {"run": "echo both > of-main"} | DONE, worktree=True)
    assert "conflict" in stage.heard()[2]["prompt"] and not left_out(run)
    assert not git(project, "for-each-ref", f"refs/{run['branch']}")
    assert_no_markers(project, run)
    assert {"of-feature", "own", "second"} <= merge_and_drop(desk, run)
    if how != "cherry-pick":
        git(project, "merge", "main")
    assert (project / "of-main").read_text() == "both\n"


def test_conflicts_in_a_binary_a_stash_and_an_earlier_commit(desk, stage, project):
    binary = rf"printf '\0' > of-main; {COMMIT}; {AS_SOMEONE} merge main"
    run = stage.work({"run": binary}, {"run": SECOND} | DONE, worktree=True)
    assert left_out(run) == {"of-main"}
    assert git(project, "merge-base", "main", run["branch"]) == git(project, "rev-parse", "old")

    stash = f"echo a > shared; {AS_SOMEONE} stash; echo b > shared; {COMMIT}; git stash pop"
    run = stage.work({"run": f"{stash}; {SECOND}"} | DONE, worktree=True)
    assert left_out(run) == {"shared"} and "/stash/" in run["warnings"][-1]["text"]
    assert_no_markers(project, run)

    mended = f"echo run > of-main; {COMMIT}; {HALF_DONE['committed merge']}; echo both > of-main"
    run = work(stage, project, mended)
    assert not left_out(run) and git(project, "branch", "--merged", run["branch"], "main")
    assert_no_markers(project, run)


def test_what_only_the_check_wrote_is_not_in_the_diffstat(desk, stage, project):
    run = stage.work({"run": FIRST}, worktree=True, check="test -e first && echo x > report")
    assert [warning["paths"] for warning in run["warnings"]] == [["report"]]
    assert "report" not in merge_and_drop(desk, run)
