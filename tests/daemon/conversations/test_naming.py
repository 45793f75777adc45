"""A conversation's name, and the card that leads with it."""

from dataclasses import replace

import pytest

from daemon.conversations.naming import branch_of, task_after
from tests.sentinels.loop.stage import git, repository

TASK = "Paginate the invoices"


@pytest.mark.parametrize(
    "prompt",
    [
        "continue",
        "Looks good, commit and push",
        "yes, use postgres with pgbouncer",
        "why does upload_file.py fail?",
        "<task-notification>The build of invoices is done</task-notification>",
        "[Your owner sent this through nightdesk]\n> Also paginate customers",
        "",
    ],
)
def test_a_follow_up_leaves_the_task(prompt):
    assert task_after(TASK, prompt) == TASK


def test_a_new_task_replaces_the_old_on_one_masked_line():
    assert task_after("", "hi") == "hi"
    assert task_after(TASK, "Fix the\n upload tests") == "Fix the upload tests"
    assert "hunter2hunter2" not in task_after(TASK, "Deploy shop with DB_PASSWORD=hunter2hunter2")


def test_the_branch_is_that_of_the_project_or_of_its_worktree(tmp_path):
    shop, other, tree = (tmp_path / name for name in ("shop", "other", "tree"))
    for folder in (shop, other):
        folder.mkdir()
        repository(folder)
    git(shop, "worktree", "add", "-b", "fix/upload", str(tree))
    git(other, "switch", "-c", "elsewhere")
    found = [branch_of(str(shop), str(cwd)) for cwd in (shop, tree, other, tmp_path)]
    assert found == ["main", "fix/upload", "main", "main"]
    assert branch_of(str(tree), str(tree)) == "fix/upload"
    git(shop, "switch", "--detach")
    assert branch_of(str(shop), str(shop)) == branch_of(str(tmp_path), "") == ""
    (shop / ".git/HEAD").write_text("ref: refs/heads/x)\nwants to read a file")
    assert branch_of(str(shop), str(shop)) == ""


async def test_a_second_conversation_on_one_task_is_told_apart_by_its_id(bench):
    registry = bench.core.conversations
    refs = [replace(bench.ref, session=session) for session in ("one", "two")]
    first, second = (registry.prompted(registry.meet(ref), ref, TASK) for ref in refs)
    assert TASK in first.title and TASK in second.title
    assert first.id not in first.title and second.id in second.title
