"""The owner's branch moves with its checkout, and their uncommitted work stays as it is."""

import itertools
import os
import sys
from dataclasses import replace

import pytest

from daemon.plugin import Refusal
from sentinels.loop.handover import snapshots
from sentinels.loop.keeping import filters
from sentinels.loop.landing.base_checkout import locks, moving
from sentinels.loop.landing.base_checkout.survey import Move
from sentinels.loop.landing.proposal import propose
from sentinels.loop.model import Handover, Order, Run
from tests.sentinels.loop.stage import git
from tests.sentinels.loop.test_keeping import shell

pytestmark = pytest.mark.needs("git")

BEGIN = """
git init -q -b main; git config user.name Owner; git config user.email owner@example.invalid
mkdir folder; for name in edited removed other file folder/inner; do echo old > $name; done
echo '*.log' > .gitignore
"""
WORK = """
echo new > edited; chmod +x edited; rm -r removed file folder; mkdir file deep; echo new > folder
echo new > file/inner; echo new > deep/added; ln -s edited link; echo new > a.log; git add -f a.log
"""


class Project:
    def __init__(self, folder, monkeypatch):
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        monkeypatch.setattr(locks, "PATIENCE", 0)
        self.root, self.scratch = folder / "shop", folder / "abc123"
        self.root.mkdir()
        self.scratch.mkdir()

    def plan(self, work=WORK, before=""):
        """The move to a commit that `work` makes."""
        self.sh(f"{BEGIN}{before}\ngit add -A; git commit -qm Begin; git switch -qc run")
        self.sh(f"{work}\ngit add -A; git commit -qm Work; git switch -q main")
        old, new = git(self.root, "rev-parse", "main", "run").split()
        own = filters.of_owner(str(self.root))
        return Move(project=str(self.root), base="main", old=old, new=new, filters=own)

    def sh(self, script):
        shell(self.root, script)

    def merge(self, move):
        moving.carry_out(move, self.scratch, "merge")

    def status(self):
        return sorted(git(self.root, "status", "--porcelain", "-b", "--ignored").splitlines()[1:])

    def state(self):
        paths = (path for path in self.root.rglob("*") if path.is_symlink() or path.is_file())
        files = {
            path: os.readlink(path)
            if path.is_symlink()
            else (path.read_bytes(), path.stat().st_mode)
            for path in paths
            if ".git" not in path.parts or path.suffix == ".lock" or "nightdesk" in path.name
        }
        return files, git(self.root, "ls-files", "-s", "-t"), git(self.root, "show-ref", "--head")


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


def test_unrelated_work_stays_and_a_file_that_is_merged_already_is_no_obstacle(project):
    move = project.plan()
    project.sh(
        "echo staged > other; git add other; echo unstaged > other; touch mine b.log;"
        "mkdir deep; echo new > deep/added; touch deep/mine; git rm -q removed"
    )
    project.merge(move)

    assert git(project.root, "rev-parse", "HEAD") == move.new
    assert project.status() == ["!! b.log", "?? deep/mine", "?? mine", "MM other"]
    assert git(project.root, "show", ":other") == "staged"
    assert git(project.root, "diff-files", "--name-only") == "other"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo mine > edited", ": edited."),
        ("echo mine > edited; git add edited; echo old > edited", ": edited."),
        ("git update-index --assume-unchanged edited; echo mine > edited", ": edited."),
        ("git update-index --skip-worktree edited; echo mine > edited", ": edited."),
        ("rm edited; echo mine > removed", ": edited, removed."),
        ("echo mine > a.log", ": a.log."),
        ("echo mine > folder/b.log", ": folder/b.log."),
        ("mkdir ../outside; ln -s ../outside deep", ": deep."),
        ("touch deep; git add deep; rm deep", ": deep."),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "middle of a merge"),
        ("git bisect start; git switch -q --detach", "a bisect of main"),
        ("git rebase -q --root -x false || true", "a rebase of main"),
        ("touch .git/index.lock", "index.lock"),
        ("echo theirs > .git/refs/heads/main.lock", "main.lock"),
    ],
)
def test_work_in_the_way_is_named_and_nothing_changes(project, script, named):
    move = project.plan()
    project.sh(script)
    before = project.state()
    with pytest.raises(Refusal) as refused:
        project.merge(move)

    assert named in str(refused.value)
    assert project.state() == before


def test_the_base_may_be_checked_out_elsewhere_or_nowhere(project):
    move = project.plan()
    project.sh("git switch -qc aside; echo mine > edited; git worktree add -q ../second main")
    project.merge(move)
    assert (project.root / "../second/edited").read_text() == "new\n"
    assert git(project.root / "../second", "status", "--porcelain") == ""

    project.sh("git branch idle aside")
    project.merge(replace(move, base="idle"))
    assert git(project.root, "rev-parse", "idle") == move.new
    assert project.status() == [" M edited"]


def test_files_that_were_handed_over_give_way_unless_they_have_changed_since(project):
    head = project.plan().old
    project.sh(
        "echo staged > edited; git add edited; rm other;"
        "for name in edited draft notes; do echo mine > $name; done"
    )
    snapshot = snapshots.take(str(project.root), head, "Snapshot").commit
    project.sh(
        f"echo later > notes; git worktree add -qB run ../run {snapshot}; cd ../run;"
        "echo new > edited; git mv draft final; git commit -qam Work"
    )
    run = Run(
        id="abc123",
        order=Order(goal="Go on", agent="puppet", profile="edit", cwd="", max_turns=1),
        project=str(project.root),
        workdir="",
        marker="",
        started=0,
        branch="run",
        base="main",
        base_commit=head,
        handover=Handover(conversation="c", session="s", commit=snapshot),
    )
    move = propose(run, []).move
    with pytest.raises(Refusal, match=r": notes\."):
        project.merge(move)

    project.sh("echo mine > notes")
    project.merge(move)
    assert project.status() == []
    assert git(project.root, "show", f"{moving.staged_ref(project.scratch)}:edited") == "staged"


def test_filters_and_line_ends_apply_but_no_script_or_hook_of_the_runs(project):
    before = """
    echo 'tr a-z n-za-m' > rot; echo 'secret* filter=rot' > .gitattributes; echo one > secret
    git config filter.rot.clean 'sh rot'; git config filter.rot.smudge 'sh rot'
    """
    move = project.plan("echo two > secret; echo three > secret2; echo new > edited", before)
    project.sh(
        "git switch -q run; echo 'touch ../ran; cat' > rot; git add rot; git commit -qm Arm;"
        "git -c filter.rot.clean= -c filter.rot.smudge= switch -qf main; rm secret;"
        "git checkout secret; rm -f ../ran; git config core.autocrlf input;"
        "echo 'edited eol=crlf' > .git/info/attributes; rm edited; git checkout edited;"
        "printf '#!/bin/sh\\ntouch ../ran' > .git/hooks/reference-transaction;"
        "chmod +x .git/hooks/*"
    )
    project.merge(replace(move, new=git(project.root, "rev-parse", "run")))

    found = [(project.root / name).read_bytes() for name in ("secret", "secret2", "edited")]
    assert found == [b"two\n", b"three\n", b"new\r\n"]
    assert not (project.root / "../ran").exists()


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_stays_sparse_and_a_submodule_moves(project, index):
    move = project.plan(
        "mkdir in out; touch in/added out/added; echo new > folder/inner; git -C sub commit "
        "-q --allow-empty -m Two",
        "git init -q sub; git -C sub config user.name O; git -C sub config user.email o@o;"
        "git -C sub commit -q --allow-empty -m One",
    )
    project.sh(f"git sparse-checkout set {index} in")
    project.merge(move)

    assert project.status() == []
    assert [name for name in ("in", "out", "folder") if (project.root / name).exists()] == ["in"]


def killed_at(step, project, move):
    """Merge in a child that dies before its `step`th change to the project. Whether it did."""
    if not (child := os.fork()):
        steps = itertools.count()

        def cut(event, arguments):
            changes = event in ("os.rename", "os.remove", "os.symlink", "shutil.copymode")
            moves = event == "subprocess.Popen" and "update-ref" in arguments[1]
            is_step = (changes and str(project.root) in str(arguments)) or moves
            if is_step and next(steps) == step:
                os._exit(9)

        sys.addaudithook(cut)
        try:
            project.merge(move)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_leaves_all_of_the_merge_or_none(project):
    move = project.plan("echo new > edited; rm file; mkdir file; echo new > file/inner")
    project.sh("echo staged > other; git add other")
    before, outcomes = project.state(), []
    for step in itertools.count():
        assert killed_at(step, project, move)
        moving.settle(project.scratch)
        if git(project.root, "rev-parse", "main") == move.new:
            break
        outcomes.append(project.state() == before)

    assert len(outcomes) > 6 and all(outcomes)
    assert project.status() == ["M  other"]
    assert not list(project.root.glob(".git/*.lock"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_kill_the_owners_edits_stay_and_gits_stale_locks_go(project):
    move = project.plan("echo new > edited; echo new > other")
    assert killed_at(7, project, move)
    assert (project.root / "other").read_text() == "new\n"
    project.sh(f"echo mine > edited; echo {move.new} > .git/refs/heads/main.lock; > .git/HEAD.lock")
    moving.settle(project.scratch)

    assert project.status() == [" M edited"]
    assert not list(project.root.rglob("*.lock"))
