import json
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from sentinels.loop import branch, checkout, work
from sentinels.loop.model import Run
from tests.checkouts import make_project, shell


def holds(written, stored):
    """All that was stored is there unchanged, and what has been added since is empty."""
    if not isinstance(stored, dict):
        return written == stored
    added = [value for key, value in written.items() if key not in stored]
    return not any(added) and all(holds(written[key], value) for key, value in stored.items())


def test_a_stored_run_keeps_its_format():
    stored = Path(__file__).with_name("stored_run.json").read_text()
    adapter = TypeAdapter(Run)
    run = adapter.validate_json(stored)
    assert (run.order.agent, run.order.max_usd, run.order.urgency) == ("codex", 5, "low")
    assert holds(json.loads(adapter.dump_json(run)), json.loads(stored))
    assert not run.order.confined


def test_a_run_that_was_stored_without_its_commits_or_an_anchor_goes_on_on_its_branch(tmp_path):
    project, root = make_project(tmp_path / "shop"), tmp_path / "worktrees/shop-r"
    shell(project, f"git worktree add -qb nightdesk/r {root}")
    shell(root, "git commit --allow-empty -qm earlier; mkdir deps; touch deps/lib")
    base = replace(checkout.baseline(str(root)), commit="")
    run = replace(
        TypeAdapter(Run).validate_json(Path(__file__).with_name("stored_run.json").read_text()),
        project=str(project),
        worktree=str(root),
        branch="nightdesk/r",
        baseline=base,
    )
    shell(root, "echo new > added")
    kept = work.keep(None, run, "Turn 2")
    assert shell(root, "git log --format=%s nightdesk/r") == "Turn 2\nearlier\nstart\n"
    assert [warning.paths for warning in kept.warnings] == [("deps/lib",)]
    assert "+new" in checkout.branch_changes(base, "nightdesk/r").diff
    assert list(branch.remarks(base, "nightdesk/r", ())) == []
