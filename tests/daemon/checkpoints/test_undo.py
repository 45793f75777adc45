"""`changes`, `undo` and `checkpoints`, as the owner uses them on a real daemon."""

import json
import os
import pty
import subprocess

import pytest

from tests.checkouts import TEN_LINES, Worker, shell, tree
from tests.harness import NIGHTDESK

CLEAN = "python3 -c \"import os, shutil; shutil.rmtree('src'); os.remove('NOTES.md')\""


def checkpoints(desk, *options):
    return json.loads(desk.cli("checkpoints", "--json", *options).stdout)["checkpoints"]


def test_what_a_script_destroyed_comes_back(desk, agent):
    before = tree(desk.project)
    agent.turn(CLEAN, "git checkout -- README.md", "echo new > new.txt; ln -s new.txt link")

    assert agent.changed() == {
        "NOTES.md": "deleted",
        "README.md": "modified",
        "link": "added",
        "new.txt": "added",
        "src/app.py": "deleted",
    }
    after = tree(desk.project)
    preview = agent.undo("--dry-run")
    assert preview["checkpoint"] is None and tree(desk.project) == after
    undone = agent.undo()
    assert undone["restored"] == preview["restored"] == sorted(agent.changed())
    assert undone["conflicts"] == [] and tree(desk.project) == before
    assert agent.changes()["undone"] == undone["restored"]
    assert agent.undo()["restored"] == []

    desk.cli("undo", "--to", undone["checkpoint"])
    assert tree(desk.project) == after and agent.changes()["undone"] == []
    agent.undo()
    assert tree(desk.project) == before


def test_the_undo_of_an_undo_keeps_later_work(desk, agent):
    agent.turn("sed -i 's/line 1$/one/' src/app.py", "mkdir new; touch new/a; rm NOTES.md")
    first = agent.undo()["checkpoint"]
    shell(desk.project, "echo mine >> src/app.py; touch morning.txt")
    undone = tree(desk.project)
    second = json.loads(desk.cli("undo", "--redo", first, "--json").stdout)
    assert second["restored"] == ["NOTES.md", "new/a", "src/app.py"]
    edited = TEN_LINES.replace("line 1\n", "one\n") + "mine\n"
    assert (desk.project / "src/app.py").read_text() == edited
    assert (desk.project / "morning.txt").exists() and agent.changes()["undone"] == []
    desk.cli("undo", "--redo", second["checkpoint"])
    assert tree(desk.project) == undone and agent.changes()["undone"] == second["restored"]
    refusal = desk.cli("undo", "--redo", checkpoints(desk)[-1]["id"], status=2).stderr
    assert "not from just before an undo" in refusal


def test_a_pull_is_named(desk, agent):
    shell(
        desk.project, "git clone -q . ../theirs; cd ../theirs; touch x; git add x; git commit -m x"
    )
    agent.turn("git pull -q ../theirs main")
    assert "It has pulled" in agent.changes()["commits"][0]["wayBack"]


def test_the_repository_is_never_written_and_its_gc_loses_nothing(desk, agent):
    shell(desk.project, "git stash -q; git stash apply -q; git add NOTES.md")
    store, before = tree(desk.project / ".git"), tree(desk.project)
    agent.turn(CLEAN)
    agent.changes("--diff")
    agent.undo("--dry-run")
    assert tree(desk.project / ".git") == store
    shell(desk.project, "git reset -q; git reflog expire --expire=now --all; git gc -q --prune=now")
    store = tree(desk.project / ".git")
    agent.undo()
    assert tree(desk.project) == before and tree(desk.project / ".git") == store
    for path in [desk.home / "checkpoints", *(desk.home / "checkpoints").glob("*/archive.db")]:
        assert path.stat().st_mode & 0o077 == 0


def test_one_turn_is_taken_back_and_later_work_stays(desk, agent):
    app = desk.project / "src/app.py"
    agent.turn("sed -i 's/line 2/first turn/' src/app.py; echo 1 > one")
    agent.turn("sed -i 's/line 9/second turn/' src/app.py; echo 2 > two")
    shell(desk.project, "sed -i 's/line 3/the owner/' src/app.py; echo mine > mine")

    assert agent.changed("--turn", 1) == {"one": "added", "src/app.py": "modified"}
    assert agent.undo("--turn", 1)["restored"] == ["one", "src/app.py"]
    owners = TEN_LINES.replace("line 3", "the owner")
    assert app.read_text() == owners.replace("line 9", "second turn")
    assert agent.undo()["restored"] == ["src/app.py", "two"]
    assert app.read_text() == owners and (desk.project / "mine").exists()
    assert "has had turns 1 to 2" in desk.cli("undo", "s1", "--turn", 3, status=1).stderr


def test_a_file_in_which_both_changed_the_same_lines_is_left_whole(desk, agent):
    agent.turn("sed -i 's/line [27]/agent/' src/app.py; rm NOTES.md; echo x > added")
    shell(desk.project, "sed -i '2s/agent/owner/' src/app.py; echo y >> added")
    contested = (desk.project / "src/app.py").read_text()

    undone = agent.undo(status=1)
    assert (undone["restored"], undone["conflicts"]) == (["NOTES.md"], ["added", "src/app.py"])
    assert (desk.project / "src/app.py").read_text() == contested
    assert "src/app.py: The same lines" in desk.cli("undo", "s1", status=1).stdout


def test_the_diff_is_the_agents_alone_and_git_can_apply_it(desk, agent):
    agent.turn("sed -i 's/line 1$/agent/' src/app.py; rm NOTES.md; printf x > 'a \"b'")
    shell(desk.project, "sed -i 's/line 10/owner/' src/app.py")
    changes = agent.changes("--diff")
    assert changes["diffstat"] == "3 files changed, +2 -2" and "owner" not in changes["diff"]
    (desk.project.parent / "patch").write_text(changes["diff"])
    shell(desk.project, "git apply -R ../patch")
    assert (desk.project / "NOTES.md").read_text() == "my notes\n"


def test_a_diff_shows_no_secret_and_no_escape_code(desk, agent):
    token = "ghp_" + "a1B2" * 9
    script = f"echo hunter2 > id_rsa; echo {token} > t; printf '\\033[2J' > $'esc\\033[1m\\nx'"
    (desk.project / "script").write_text(script)
    agent.turn("bash script")
    shown = desk.cli("changes", "s1", "--diff").stdout
    assert "id_rsa" in shown and "3 files changed" in shown
    assert "hunter2" not in shown and token not in shown and "\033" not in shown


def test_back_to_a_checkpoint_whole_or_by_path(desk, agent):
    before = tree(desk.project)
    agent.turn(CLEAN, "echo x > new")
    listed = checkpoints(desk, "--cwd", desk.project)
    assert (listed[0]["why"], listed[-1]["why"]) == ("turn-end", "turn-start")
    assert [one["at"] for one in listed] == sorted((one["at"] for one in listed), reverse=True)
    assert checkpoints(desk, "--cwd", desk.user_home) == []
    first = listed[-1]["id"]

    desk.cli("undo", "--to", first, "src/app.py")
    assert not (desk.project / "NOTES.md").exists()
    desk.cli("undo", "--to", first, "../NOTES.md", cwd=desk.project / "src")
    assert (desk.project / "NOTES.md").exists() and (desk.project / "new").exists()
    for path, cause in {"nothing": "neither", ".env": "ignored", "../x": "outside"}.items():
        assert cause in desk.cli("undo", "--to", first, path, status=None).stderr
    desk.cli("undo", "--to", first)
    assert tree(desk.project) == before
    assert "no checkpoint nope" in desk.cli("undo", "--to", "nope", status=1).stderr


def test_a_name_that_is_not_text_is_listed_and_can_be_named(desk, agent):
    name = os.fsdecode(b"caf\xe9")
    (desk.project / name).write_text("old")
    agent.turn("rm caf*")
    assert agent.changed() == {name: "deleted"}
    assert "caf" in desk.cli("changes", "s1", "--diff").stdout
    desk.cli("undo", "--to", checkpoints(desk)[-1]["id"], name)
    assert (desk.project / name).read_text() == "old"


def test_it_is_refused_in_mid_call_and_the_agent_is_told_afterwards(desk, agent):
    agent.prompt()
    agent.run("rm NOTES.md")
    _, finish = agent.begin("sleep 60")
    first = checkpoints(desk)[-1]["id"]
    for words in (["s1"], ["--to", first]):
        refusal = desk.cli("undo", *words, status=1).stderr
        assert "in the middle of a call" in refusal and "--force" in refusal
    finish()
    assert agent.undo()["restored"] == ["NOTES.md"]
    told = agent.send("PreToolUse", "ls")["hookSpecificOutput"]["additionalContext"]
    assert "undone" in told and "'NOTES.md' is back" in told


def test_an_interrupted_call_is_undone_with_force(desk, agent):
    agent.prompt()
    agent.begin(CLEAN)
    shell(desk.project, CLEAN)
    assert agent.undo("--force")["restored"] == ["NOTES.md", "src/app.py"]


def test_only_the_owner_can_undo_or_look(desk, agent):
    agent.turn("rm NOTES.md")
    first = checkpoints(desk)[-1]["id"]
    for request in (
        ("POST", "/conversations/s1/undo"),
        ("POST", f"/checkpoints/{first}/restore"),
        ("GET", "/conversations/s1/changes"),
    ):
        assert desk.http(*request, token="agent")[0] == 403


@pytest.mark.parametrize(("answer", "is_back"), [("y", True), ("", False)])
def test_at_a_terminal_it_shows_its_plan_and_asks(desk, agent, answer, is_back):
    agent.turn("rm NOTES.md")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(
        [NIGHTDESK, "undo", "s1"], env=desk.env, stdin=terminal, capture_output=True, text=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert "bring back    NOTES.md\nUndo? [y/N]" in done.stdout
    assert (desk.project / "NOTES.md").exists() == is_back == (done.returncode == 0)


def test_a_confirmed_plan_is_carried_out_as_shown_or_not_at_all(desk, agent):
    agent.turn("rm NOTES.md")
    plan = agent.undo("--dry-run")["plan"]
    agent.turn("rm README.md")
    status, reply = desk.http("POST", "/conversations/s1/undo", {"plan": plan})
    assert (status, reply["error"]["code"]) == (409, "OUTDATED")
    assert not (desk.project / "NOTES.md").exists()


@pytest.mark.parametrize("first", ["true", "git switch -qc agents-own"])
def test_commits_are_named_with_a_way_back_that_works(desk, agent, first):
    status = "git status --porcelain --branch; git rev-parse HEAD"
    before = shell(desk.project, status)
    agent.turn(
        first, "echo x > x; git add -A; git commit -qm 'Add x'", "git rm -q x; git commit -qm Drop"
    )
    head = shell(desk.project, "git rev-parse HEAD").strip()

    (commits,) = agent.undo()["commits"]
    assert [one["subject"] for one in commits["made"]] == ["Add x", "Drop"]
    assert commits["made"][-1]["id"] == head == shell(desk.project, "git rev-parse HEAD").strip()
    shell(desk.project, commits["wayBack"].split("`")[1])
    assert shell(desk.project, status) == before


def test_no_reset_is_offered_that_would_drop_the_owners_commit(desk, agent):
    agent.turn("git commit -qam Agent")
    shell(desk.project, "git commit -q --allow-empty -m Owner")
    (commits,) = agent.undo("--dry-run")["commits"]
    assert len(commits["made"]) == 1 and "reset" not in commits["wayBack"]
    assert "reset" not in agent.changes()["commits"][0]["wayBack"]


def test_what_no_checkpoint_holds_is_named(desk, agent):
    agent.turn("python3 -c \"import os; os.remove('.env')\"; rm -r build; echo x > run.log")
    changes = agent.changes()
    assert changes["files"] == []
    assert [(one["path"], one["change"]) for one in changes["leftOut"]] == [
        (".env", "deleted"),
        ("build", "deleted"),
    ]
    assert "cannot be taken back" in desk.cli("undo", "s1").stdout


def test_a_project_outside_git_that_is_removed_whole(desk):
    shell(desk.project, "mkdir -p a/b; echo x > a/b/c")
    before = tree(desk.project)
    agent = Worker(desk.start())
    agent.turn(f"cd /; rm -r {desk.project}")
    desk.cli("undo", "s1", cwd="/")
    assert tree(desk.project) == before


def test_where_there_are_no_checkpoints_it_says_why(desk, agent):
    Worker(desk, "at-home", cwd=desk.user_home).turn()
    assert "outside a project" in desk.cli("changes", "at-home", status=1).stderr
    desk.reconfigure(checkpoints={"enabled": False})
    agent.turn("rm NOTES.md")
    assert "checkpoints are off" in desk.cli("undo", "s1", status=1).stderr
    assert not (desk.home / "checkpoints").exists()
    desk.reconfigure(checkpoints={"enabled": True})
    assert "has no checkpoints" in desk.cli("changes", "s1", status=1).stderr
    agent.turn("rm README.md")
    assert "begins at turn 2" in desk.cli("changes", "s1").stdout
    assert "no conversation nobody" in desk.cli("changes", "nobody", status=1).stderr


def test_a_session_id_names_a_conversation_everywhere(desk, agent):
    agent.prompt()
    desk.cli("tell", "s1", "Hello.")
    assert desk.cli("stop", "s1")
    conversation = desk.wait_event("conversation.halted")["conversation"]
    assert "inbox.queued" in desk.cli("tail", "--conversation", "s1", "--no-follow").stdout
    assert agent.changes()["conversation"] == conversation
