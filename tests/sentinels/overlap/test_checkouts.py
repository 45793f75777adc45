import os
import shutil

import pytest

from sentinels.overlap.collisions import Outcome, find_collisions
from tests.sentinels.checkouts import commit, edit, git, repository, second_checkout


def merge(*checkouts):
    (trial,) = find_collisions(checkouts)
    return trial.outcome, trial.files


@pytest.fixture
def main(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return repository(tmp_path / "main")


@pytest.fixture(params=["worktree", "clone", "shallow"])
def other(main, request):
    return second_checkout(main, request.param)


def test_edits_conflict_only_where_git_says_so(main, other):
    edit(main)
    edit(other, line=17)
    assert merge(main, other) == (Outcome.CLEAN, ())
    edit(other)
    assert merge(main, other) == (Outcome.CONFLICT, ("poem.txt",))
    commit(other)
    assert merge(main, other) == (Outcome.CONFLICT, ("poem.txt",))


def test_untracked_files_count_and_ignored_ones_do_not(main, other):
    ignore = main.parent / "ignore"
    ignore.write_text("*.log\n")
    git(main, "config", "--global", "core.excludesFile", ignore)
    for checkout in (main, other):
        for name in ("né w\n.txt", "run.log"):
            (checkout / name).write_text(checkout.name)
    assert merge(main, other) == (Outcome.CONFLICT, ("né w\n.txt",))


@pytest.mark.parametrize("directory", [False, True])
def test_removing_a_file_conflicts_with_editing_it(main, other, directory):
    edit(main)
    (other / "poem.txt").unlink()
    if directory:
        (other / "poem.txt").mkdir()
        (other / "poem.txt/part").write_text("new")
    assert merge(main, other) == (Outcome.CONFLICT, ("poem.txt",))


def test_a_scan_changes_nothing_and_runs_nothing(main, other, tmp_path):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o755)
    (tmp_path / "hooks").mkdir()
    shutil.copy(program, tmp_path / "hooks/post-index-change")
    git(main, "clone", main, "nested")
    commit(main)
    git(main, "update-index", "--split-index")
    for checkout in (main, other, main / "nested"):
        edit(checkout)
        (checkout / ".gitattributes").write_text("* filter=x merge=x\n")
        git(checkout, "config", "core.hooksPath", tmp_path / "hooks")
        for key in ("core.fsmonitor", "filter.x.clean", "merge.x.driver"):
            git(checkout, "config", key, program)
            git(checkout, "config", "--global", key, program)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    assert merge(main, other) == (Outcome.CONFLICT, ("poem.txt",))
    assert contents() == before


@pytest.mark.parametrize("fault", ["missing", "plain", "unborn", "unrelated", "corrupt"])
def test_a_failure_is_unknown_and_spares_other_pairs(main, tmp_path, fault):
    good, bad = tmp_path / "good", tmp_path / "bad"
    git(main, "worktree", "add", good)
    if fault == "plain":
        bad.mkdir()
    elif fault == "corrupt":
        git(main, "clone", main, bad)
        (bad / ".git/index").write_text("not an index")
    elif fault != "missing":
        git(tmp_path, "init", bad)
    if fault == "unrelated":
        git(bad, "commit", "--allow-empty", "-m", "Begin")
    trials = find_collisions([main, good, bad])
    assert [trial.outcome for trial in trials] == [Outcome.CLEAN, Outcome.UNKNOWN, Outcome.UNKNOWN]
    assert trials[1].reason


def test_without_git_the_outcome_is_unknown(main, other, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    assert merge(main, other) == (Outcome.UNKNOWN, ())
