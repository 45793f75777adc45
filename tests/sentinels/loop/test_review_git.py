"""The review over real repositories, with no daemon."""

from dataclasses import replace

import pytest

from sentinels.loop import checkout
from sentinels.loop.model import Handover, Order, Run, RunWarning
from sentinels.loop.review import builds_on, conflicts, edits, merges, weakening
from tests.sentinels.loop.stage import git, repository

A, B = "def test_a():\n    assert a() == 1\n", "def test_b():\n    assert b() == 2\n"


@pytest.fixture
def root(tmp_path):
    repository(tmp_path, **{"test_a.py": A, "test_b.py": B, "prices": "1\n"})
    return tmp_path


def commit(root, branch, start="", **files):
    """None deletes a file."""
    git(root, "checkout", "-q", *(("-b", branch, start) if start else (branch,)))
    for name, text in files.items():
        (root / name).unlink() if text is None else (root / name).write_text(text)
    git(root, "add", "-A")
    git(root, "commit", "-qm", branch)
    return git(root, "rev-parse", "HEAD")


def run_of(root, branch=None, start="main", after=None, **more):
    order = Order(
        goal=f"Do {branch}",
        agent="a",
        cwd=str(root),
        profile="edit",
        max_turns=1,
        worktree=bool(branch),
        after=after,
    )
    run = Run(
        id=branch or "own", order=order, project=str(root), workdir=str(root), marker="m", started=0
    )
    if not branch:
        return replace(run, baseline=checkout.baseline(str(root)), **more)
    baseline = checkout.worktree_baseline(str(root), git(root, "rev-parse", start))
    tip = git(root, "rev-parse", branch)
    return replace(run, branch=branch, base="main", baseline=baseline, tip=tip, **more)


def said(run):
    return {each.kind: each.paths for each in weakening.warnings(run, edits.of_run(run))}


def tips(root):
    return {name.rpartition("/")[2]: tip for name, tip in checkout.refs(str(root)).items()}


def test_in_the_owners_checkout_only_what_came_after_the_start_counts(root):
    (root / "test_a.py").unlink()
    run = run_of(root)
    (root / "test_b.py").rename(root / "test_moved.py")
    assert said(run) == {}
    (root / "test_moved.py").write_text(f"@skip\n{B}")
    assert said(run) == {"tests-weakened": ("test_moved.py",)}
    assert git(root, "diff", "--cached") == ""


def test_a_test_that_the_run_added_or_that_its_base_deleted_is_not_held_against_it(root):
    start = git(root, "rev-parse", "main")
    commit(root, "one", "main", **{"test_new.py": A.replace("a()", "c()")})
    commit(root, "main", **{"test_a.py": None})
    commit(root, "one", **{"test_new.py": None})
    git(root, "merge", "-q", "--no-edit", "main")
    assert said(run_of(root, "one", start)) == {}


def test_nor_is_that_while_its_merge_with_the_base_is_unresolved(root):
    commit(root, "one", "main", prices="2\n", **{"test_b.py": None})
    base = commit(root, "main", prices="3\n", **{"test_a.py": None, "test_c.py": A})
    assert said(run_of(root, "one", merging=base)) == {"tests-weakened": ("test_b.py",)}


def test_what_was_handed_over_is_not_the_agents(root):
    handed = commit(root, "one", "main", **{"test_a.py": None})
    commit(root, "one", **{"test_b.py": ""})
    run = run_of(
        root,
        "one",
        base_commit=git(root, "rev-parse", "main"),
        handover=Handover(conversation="c", session="s", commit=handed),
    )
    assert said(run) == {"tests-weakened": ("test_b.py",), "handed-over": ("test_a.py",)}


def test_a_file_that_is_too_large_is_named_and_the_others_are_still_read(root):
    commit(root, "one", "main", **{"test_a.py": "#" * (edits.LARGEST + 1), "test_b.py": None})
    assert said(run_of(root, "one")) == {
        "tests-weakened": ("test_b.py",),
        "unexamined": ("test_a.py",),
    }


def test_tests_outside_git_are_not_called_clean(tmp_path):
    (tmp_path / "test_a.py").write_text(A)
    assert said(run_of(tmp_path, turns=1)) == {"unexamined": ()}


def test_a_conflict_with_the_base_is_not_blamed_on_a_later_run_and_is_worked_out_once(
    root, monkeypatch
):
    commit(root, "old", "main", prices="2\n")
    commit(root, "main", prices="3\n")
    commit(root, "new", "main", other="x\n")
    runs, objects = [run_of(root, "old"), run_of(root, "new")], git(root, "count-objects")
    known = None
    for _ in range(2):
        known = merges.Merges(str(root), known)
        assert list(conflicts.with_base(runs, tips(root), known)) == ["old"]
        assert conflicts.with_others(runs, tips(root), known) == {}
        monkeypatch.setattr(merges, "git_data", None)
    assert git(root, "count-objects") == objects


def test_a_run_says_what_became_of_the_one_that_it_builds_on(root):
    commit(root, "one", "main", prices="2\n")
    commit(root, "two", "one", other="x\n")
    weak = {"x": (RunWarning(kind="tests-weakened", paths=(), text=""),)}
    earlier = run_of(root, "one", landed="dropped", findings=weak)
    later = run_of(root, "two", "one", after="one")
    paths = builds_on.carried(later, tips(root), merges.Merges(str(root)))
    [warning] = builds_on.warnings(later, earlier, paths)
    assert warning.paths == ("prices",)
    assert "You dropped that run. That run has warnings of its own: tests-weakened." in warning.text
