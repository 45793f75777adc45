"""What the gate lets through because of a checkpoint, and what it does without one."""

import contextlib
import fcntl
import json
import os
import select
import tempfile

import pytest

from daemon.base.text import fingerprint
from tests.checkouts import Worker, make_project, shell, tree
from tests.hooks import outcome


@pytest.fixture
def agent(agent, desk):
    """Its owner is away, so that what the policy asks about gets a card in every mode."""
    desk.reconfigure(policy={"profile": "edit"})
    desk.post("/desk/away")
    return agent


def asked_about(desk, agent, command, **fields):
    """The reason on its card."""
    agent.prompt()  # within a turn, one denial makes the policy wary of the same files
    waiting = agent.open("PreToolUse", command, **fields)
    card = desk.wait_pending()
    desk.decide(card, allow=False)
    assert outcome(waiting) == "deny"
    return card["why"]


def checkpoints(desk):
    return json.loads(desk.cli("checkpoints", "--json", "--all").stdout)["checkpoints"]


def fill_the_store(desk):
    filler = desk.home / "checkpoints/other/archive.db"
    filler.parent.mkdir()
    with filler.open("wb") as sparse:
        sparse.truncate(5 * 2**30)
    return filler


@contextlib.contextmanager
def slowed(desk):
    """The project's checkpoints take as long as the block does."""
    folder = desk.home / "checkpoints" / fingerprint(str(desk.project))
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    try:
        yield
    finally:
        os.close(lock)


def test_what_a_checkpoint_holds_may_be_destroyed_with_no_tap(desk, agent):
    before = tree(desk.project)
    agent.prompt()
    for command in (
        "echo x > NOTES.md",
        "cp README.md NOTES.md",
        "git checkout -- README.md",
        "mv NOTES.md src/app.py",
        "rm -rf src",
        "touch new",
        "git clean -fd",
    ):
        assert agent.run(command) == "allow"
    agent.stop()
    agent.undo()
    assert tree(desk.project) == before


def test_what_it_does_not_hold_is_asked_about_with_the_cause(desk, agent):
    desk.reconfigure(checkpoints={"max_file_size": "1KiB"})
    shell(desk.project, "echo x > src/run.log; seq 999 > big; ln -s build/out link")
    for command, cause in {
        "rm -rf build": "build is ignored by git",
        "rm -r src": "src/run.log is ignored by git",
        "echo x > link": "build is ignored by git",
        "cp NOTES.md big": "big is larger than",
        "rm NOTES.md big": "big is larger than",
        "git clean -fd": "big is larger than",
        "rm -rf .git": "",
        "git clean -fdx": "",
    }.items():
        assert cause in asked_about(desk, agent, command)


def test_the_reason_names_the_change_that_cannot_be_undone(desk, agent):
    desk.reconfigure(policy={"profile": "commit", "ask": ["git commit *"]})
    shell(desk.project, "echo x > run.log; echo 1 > a; git add a; echo 2 > a")
    cause = ", which could not be undone: run.log is ignored by git"
    for command, reason in {
        "echo x > .gitignore && rm run.log": f"`rm` deletes files{cause}",
        "rm NOTES.md; echo x > run.log": f"it overwrites run.log{cause}",
        "echo x | tee NOTES.md run.log": f"it overwrites run.log{cause}",
        "mv NOTES.md run.log": f"it overwrites run.log{cause}",
        "rm run.log; git push": f"`git push` publishes commits; and `rm` deletes files{cause}",
        "rm run.log; git commit": f"git commit *; and `rm` deletes files{cause}",
        "echo x > NOTES.md; git push": "`git push` publishes commits",
        "echo x > NOTES.md; rm -r .git/refs": "`rm` deletes files",
        "rm NOTES.md; git reset": "could not be brought back: a has a version that is only staged",
    }.items():
        assert asked_about(desk, agent, command).endswith(reason), command


def writing(desk, path):
    given = {"file_path": str(desk.project / path), "content": "new"}
    return {"tool_name": "Write", "tool_input": given}


def test_a_tool_may_overwrite_an_ignored_file_only_if_the_agent_made_it(desk, agent):
    assert "build is ignored" in asked_about(desk, agent, "-", **writing(desk, "build/out"))
    agent.prompt()
    for path in ("NOTES.md", "build/own", "build/own"):
        assert agent.run(f"echo new > {path}", **writing(desk, path)) == "allow"
    agent.stop()
    assert [file["path"] for file in agent.changes()["leftOut"]] == ["build"]
    desk.reconfigure(policy={"allow": ["Write(build)"]})
    assert agent.run("true", **writing(desk, "build/out")) == "allow"


def editing(desk, path):
    given = {"file_path": str(desk.project / path), "old_string": "a", "new_string": "b"}
    return {"tool_name": "Edit", "tool_input": given}


def test_an_edit_of_an_ignored_file_is_asked_about_once(desk, agent):
    agent.prompt()
    assert agent.run("echo b > NOTES.md", **editing(desk, "NOTES.md")) == "allow"
    assert agent.run("echo a > own.log", **writing(desk, "own.log")) == "allow"
    assert agent.run("echo b > own.log", **editing(desk, "own.log")) == "allow"
    waiting = agent.open("PreToolUse", "-", **editing(desk, "build/out"))
    card = desk.wait_pending()
    assert "build is ignored" in card["why"]
    desk.post(f"/approvals/{card['id']}/decision", {"allow": True, "remember": "conversation"})
    assert outcome(waiting) == "allow"
    assert agent.run("echo b > build/out", **editing(desk, "build/out")) == "allow"


def test_a_file_that_a_tool_made_is_its_own_until_someone_else_changes_it(desk, agent):
    write = writing(desk, "build/own")
    agent.prompt()
    agent.run("echo new > build/own", **write)
    agent.turn("echo more >> build/own")
    agent.prompt()
    assert agent.run("echo newer > build/own", **write) == "allow"
    agent.stop()
    shell(desk.project, "echo mine >> build/own")
    agent.turn("echo more >> build/own")
    for tool in (write, editing(desk, "build/own")):
        assert "build is ignored" in asked_about(desk, agent, "-", **tool)


def test_what_the_owner_saves_while_a_script_runs_is_not_the_tools(desk, agent):
    agent.prompt()
    agent.run("echo new > own.log", **writing(desk, "own.log"))
    _, finish = agent.begin("pytest")
    shell(desk.project, "echo mine >> own.log")
    finish()
    assert "own.log is ignored" in asked_about(desk, agent, "-", **writing(desk, "own.log"))


def test_a_tool_that_never_ran_has_made_nothing(desk, agent):
    agent.prompt()
    agent.begin("-", **writing(desk, "own.log"))
    shell(desk.project, "echo mine > own.log")
    assert "own.log is ignored" in asked_about(desk, agent, "-", **writing(desk, "own.log"))


def test_a_tools_scratch_file_that_the_owner_has_changed_is_scratch_no_longer(desk, agent):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        plan = f"{folder}/own/plan"
        agent.prompt()
        agent.run(f"mkdir {folder}/own; echo new > {plan}", **writing(desk, plan))
        _, finish = agent.begin("pytest")
        shell(folder, f"echo result >> {plan}")
        finish()
        assert agent.run(f"echo newer > {plan}", **writing(desk, plan)) == "allow"
        agent.stop()
        shell(folder, f"echo mine >> {plan}")
        assert agent.run("true", **writing(desk, plan)) is None  # as for any file of the owner's
        assert asked_about(desk, agent, f"rm -r {folder}/own")
        agent.prompt()
        assert agent.run(f"cat {plan}; touch {folder}/own/other") == "allow"


ANOTHERS = "may remove a stash entry that this conversation did not make"


@pytest.mark.parametrize("enabled", [True, False], ids=["checkpoints", "none"])
def test_an_agent_may_pop_its_own_stash_entries_and_no_others(desk, agent, enabled):
    desk.reconfigure(policy={"profile": "commit"}, checkpoints={"enabled": enabled})
    shell(desk.project, "git stash push -qum mine")
    assert ANOTHERS in asked_about(desk, agent, "git stash; ls; git stash pop")
    agent.turn("git stash")
    assert ANOTHERS in asked_about(desk, agent, "git stash pop")
    agent.turn("echo more >> README.md", "git stash; ls; git stash pop", "git stash")
    assert ANOTHERS in asked_about(desk, Worker(desk, "s2"), "git stash pop")
    agent.prompt()
    assert agent.run("git stash pop") == "allow"
    assert ANOTHERS in asked_about(desk, agent, "git stash pop")


def test_what_another_worktree_stashes_meanwhile_is_not_the_agents(desk, agent):
    desk.reconfigure(policy={"profile": "commit"})
    shell(desk.project, "git worktree add -q ../tree")
    other = Worker(desk, "s2", cwd=desk.project.parent / "tree")
    _, finish = other.begin("git stash")
    shell(desk.project, "git stash -q")
    finish()
    assert ANOTHERS in asked_about(desk, other, "git stash pop")


@pytest.mark.parametrize("by_owner", [True, False])
def test_a_held_stash_owns_only_what_comes_after_the_tap(desk, agent, by_owner):
    desk.reconfigure(policy={"profile": "commit", "ask": ["git stash push *"]})
    agent.prompt()
    waiting = agent.open("PreToolUse", "git stash push", tool_use_id="held")
    card = desk.wait_pending()
    shell(desk.project, "git stash -q" if by_owner else ":")
    desk.decide(card)
    assert outcome(waiting) == "allow"
    shell(desk.project, "git stash push")
    agent.send("PostToolUse", "git stash push", tool_use_id="held", tool_response={})
    if by_owner:
        assert ANOTHERS in asked_about(desk, agent, "git stash pop")
    else:
        assert agent.run("git stash pop") == "allow"


UNSTAGING = (
    "git reset",
    "cd src && git reset -q HEAD",
    "git restore --staged .",
    "git stash && git stash pop",
    "git rebase --autostash main",
)


@pytest.mark.parametrize("since", ["echo third > 'a b.txt'", "rm 'a b.txt'"])
def test_unstaging_is_asked_about_if_it_drops_the_only_copy(desk, agent, since):
    desk.reconfigure(policy={"profile": "commit"})
    shell(desk.project, f"echo second > 'a b.txt'; git add 'a b.txt'; {since}")
    for command in UNSTAGING:
        assert "a b.txt has a version that is only staged" in asked_about(desk, agent, command)
    assert agent.run("git reset --soft HEAD") == "allow"


def test_what_an_agent_has_staged_it_may_unstage(desk, agent):
    desk.reconfigure(policy={"profile": "commit"})
    shell(desk.project, "git rm -q src/app.py; mkdir -p src; git mv README.md src/README.md")
    agent.prompt()
    for command in UNSTAGING[:4]:
        agent.run("git add -A")
        agent.run("echo more >> NOTES.md")
        assert agent.run(command) == "allow", command


def test_a_branch_that_tracks_an_ignored_file_is_asked_about(desk, agent):
    desk.reconfigure(policy={"profile": "commit"})
    shell(
        desk.project,
        "git checkout -qb old; git add -f .env; git commit -qm env; git checkout -q main; "
        "git update-ref refs/remotes/origin/theirs old; git branch plain; echo KEY=2 > .env",
    )
    for command in (
        "git checkout old",
        "git switch -",
        "git checkout theirs",
        "cd src && git merge old",
        "git pull origin theirs",
    ):
        assert ".env is ignored" in asked_about(desk, agent, command), command
    assert agent.run("git checkout plain") == agent.run("git switch -c new") == "allow"


@pytest.mark.parametrize(
    "settings",
    [{"policy": {"ask": ["rm *"]}}, {"checkpoints": {"enabled": False}}],
    ids=["a rule", "off"],
)
def test_the_owners_settings_win(desk, agent, settings):
    desk.reconfigure(**settings)
    assert asked_about(desk, agent, "rm NOTES.md")


def test_a_dry_check_takes_no_checkpoint_and_says_ask(desk, agent):
    done = desk.cli("policy", "check", "--json", "rm NOTES.md", status=None)
    assert json.loads(done.stdout)["verdict"] == "ask" and checkpoints(desk) == []


def test_an_agent_may_remove_its_own_scratch_files_and_no_others(desk, agent):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shell(folder, "echo mine > owners")
        agent.turn(f"echo 1 > {folder}/own", f"echo 2 > {folder}/own")
        assert asked_about(desk, agent, f"rm {folder}/owners")
        assert asked_about(desk, Worker(desk, "s2"), f"rm {folder}/own")
        assert agent.run(f"rm {folder}/own") == "allow"


def test_a_scratch_name_that_was_given_up_may_be_the_owners_next(desk, agent):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        agent.turn(f"echo 1 > {folder}/notes", f"rm {folder}/notes")
        shell(folder, "echo mine > notes")
        assert asked_about(desk, agent, f"rm {folder}/notes")


def test_a_scratch_folder_that_holds_an_only_copy_is_asked_about(desk, agent):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        agent.run(f"mkdir {folder}/own")
        waiting = agent.open("PreToolUse", f"mv build {folder}/own/")
        desk.decide(desk.wait_pending())
        assert outcome(waiting) == "allow"
        shell(desk.project, f"mv build {folder}/own/")
        assert asked_about(desk, agent, f"rm -r {folder}/own")


def test_a_failed_checkpoint_never_allows(desk, agent):
    agent.turn("echo x > new.txt")
    (archive,) = desk.home.glob("checkpoints/*/archive.db")
    with slowed(desk):  # a scan that had it open would write over the damage
        archive.write_bytes(b"not a database" * 100)
    for command in ("rm NOTES.md", "python3 tool.py"):
        assert "no checkpoint could be taken" in asked_about(desk, agent, command)
    assert agent.run("cat NOTES.md") == "allow"
    told = [notice for notice in desk.notices() if "No checkpoint can be" in notice["title"]]
    assert len(told) == 1
    archive.unlink()
    assert agent.run("rm NOTES.md") == "allow"


def test_a_full_store_never_allows(desk, agent):
    agent.turn("echo x > new.txt")
    fill_the_store(desk)
    shell(desk.project, "echo unsaved >> NOTES.md")
    assert "`max_size`" in asked_about(desk, agent, "rm NOTES.md")


def test_a_turn_whose_last_checkpoint_failed_is_not_said_to_have_changed_nothing(desk, agent):
    agent.prompt()
    _, finish = agent.begin("echo x > new.txt")
    filler = fill_the_store(desk)
    shell(desk.project, "echo x > new.txt")
    finish()
    agent.stop()
    assert "`max_size`" in desk.cli("changes", agent.session, status=1).stderr
    filler.unlink()
    assert agent.changed() == {"new.txt": "added"}


def test_a_slow_checkpoint_holds_up_its_own_writes_and_nothing_else(desk, agent, tmp_path):
    elsewhere = Worker(desk, "s2", cwd=make_project(tmp_path / "other"))
    with slowed(desk):
        waiting = agent.open("PreToolUse", "rm NOTES.md")
        desk.wait_event("turn.started")
        assert agent.run("cat NOTES.md") == "allow"
        elsewhere.turn("rm NOTES.md")
        assert not select.select([waiting.sock], [], [], 0)[0]
    assert outcome(waiting) == "allow"


def test_a_call_that_only_reads_takes_none(desk, agent):
    agent.prompt()
    scanned = desk.query("SELECT scanned FROM checkouts")
    agent.run("git status; grep -r line src")
    assert desk.query("SELECT scanned FROM checkouts") == scanned
    agent.stop()
    assert [one["why"] for one in checkpoints(desk)] == ["turn-end", "turn-start"]
