"""Whose a change is, where an agent is not alone in its checkout."""

import contextlib
import subprocess
import time

import pytest

from daemon.checkpoints.trail import RESULT_DELAY
from tests.checkouts import Worker, shell, tree
from tests.harness import until
from tests.hooks import outcome

SCRIPT = "python3 -c \"open('{}', 'w').write('new')\""


def unattributed(agent, *options):
    return [file["path"] for file in agent.changes(*options)["unattributed"]]


def test_two_agents_whose_calls_take_turns_are_told_apart(desk, agent):
    other = Worker(desk, "s2")
    agent.prompt()
    other.prompt()
    agent.run("sed -i 's/line 1$/one/' src/app.py")
    other.run("sed -i 's/line 2$/two/' src/app.py")
    other.run(SCRIPT.format("others"))
    agent.run(SCRIPT.format("agents"))
    agent.stop()
    other.stop()
    assert agent.changed() == {"agents": "added", "src/app.py": "modified"}
    assert other.changed() == {"others": "added", "src/app.py": "modified"}
    assert agent.undo()["conflicts"] == []
    assert (desk.project / "src/app.py").read_text().startswith("line 1\ntwo\n")
    assert (desk.project / "others").exists()


def test_calls_at_the_same_time_are_not_guessed_at(desk, agent):
    other = Worker(desk, "s2")
    ends = [one.begin("python3 tool.py")[1] for one in (agent, other)]
    shell(desk.project, "echo whose > NOTES.md")
    for finish in ends:
        finish()
    agent.stop()
    other.stop()
    assert agent.changed() == {} and unattributed(agent) == unattributed(other) == ["NOTES.md"]
    assert agent.undo(status=1)["conflicts"] == ["NOTES.md"]
    assert (desk.project / "NOTES.md").read_text() == "whose\n"
    agent.undo("--unattributed")
    assert (desk.project / "NOTES.md").read_text() == "my notes\n"


def test_a_call_that_names_its_file_owns_it_beside_a_long_one(desk, agent):
    other = Worker(desk, "s2")
    _, finish = other.begin("pytest")
    agent.turn("echo more >> NOTES.md")
    finish()
    other.stop()
    assert agent.changed() == {"NOTES.md": "modified"}
    assert other.changed() == {} and unattributed(other) == []


def test_an_agent_in_a_worktree_inside_the_checkout_is_someone_else(desk, agent):
    shell(desk.project, "git worktree add -q trees/one")
    inner = Worker(desk, "s2", cwd=desk.project / "trees/one")
    agent.prompt()
    _, finish = agent.begin("pytest")
    inner.turn("echo x > new.txt")
    finish()
    agent.stop()
    assert agent.changed() == {} and inner.changed() == {"new.txt": "added"}


def test_what_the_owner_saves_during_a_turn_is_kept(desk, agent):
    agent.prompt()
    agent.run("echo x > new.txt")
    shell(desk.project, "echo mine >> NOTES.md")
    agent.run("cat README.md")
    agent.stop()
    shell(desk.project, "echo later > later.txt")
    assert agent.changed() == {"new.txt": "added"} and unattributed(agent) == ["NOTES.md"]
    agent.undo()
    assert (desk.project / "NOTES.md").read_text() == "my notes\nmine\n"
    assert (desk.project / "later.txt").exists() and not (desk.project / "new.txt").exists()


def test_a_formatter_and_a_background_job_count_for_the_agent(desk, agent):
    before = tree(desk.project)
    agent.prompt()
    agent.run("echo 'x=1' > new.py")
    shell(desk.project, "echo 'x = 1' > new.py")
    agent.begin("python3 generate.py &")[1]()
    shell(desk.project, "echo made > generated.py")
    agent.stop()
    assert agent.changed() == {"generated.py": "added", "new.py": "added"}
    agent.undo()
    assert tree(desk.project) == before


def test_a_call_that_is_moved_to_the_background_goes_on_counting(desk, agent):
    agent.prompt()
    agent.begin("python3 tool.py", tool_use_id="slow")
    shell(desk.project, "mkdir .codex")
    result = {"backgroundTaskId": "b1"}
    agent.send("PostToolUse", "python3 tool.py", tool_use_id="slow", tool_response=result)
    shell(desk.project, "rm NOTES.md")
    agent.stop()
    assert agent.undo()["restored"] == ["NOTES.md"]
    assert (desk.project / ".codex").is_dir()  # its sandbox may still have that mounted


def test_an_agent_that_announces_no_calls_is_followed_by_its_turns(desk, agent):
    agent.prompt()
    shell(desk.project, "rm NOTES.md")
    agent.stop()
    assert agent.changed() == {"NOTES.md": "deleted"}


def test_what_the_owner_does_while_a_call_waits_is_not_that_calls(desk, agent):
    command = "rm -r build NOTES.md"
    desk.reconfigure(policy={"ask": ["rm *"]})
    agent.prompt()
    waiting = agent.open("PreToolUse", command, tool_use_id="held")
    card = desk.wait_pending()
    shell(desk.project, "echo mine >> NOTES.md; echo mine > mine.txt")
    desk.decide(card)
    assert outcome(waiting) == "allow"
    shell(desk.project, command)
    agent.send("PostToolUse", command, tool_use_id="held", tool_response={})
    agent.stop()
    assert agent.changed() == {"NOTES.md": "deleted"}
    assert [file["path"] for file in agent.undo()["leftOut"]] == ["build"]
    assert (desk.project / "NOTES.md").read_text() == "my notes\nmine\n"
    assert (desk.project / "mine.txt").exists()


@pytest.mark.parametrize(("duration_ms", "is_known"), [(2000, True), (3_600_000, False)])
def test_what_the_owner_saves_while_a_dialog_is_open_is_not_that_calls(
    desk, agent, duration_ms, is_known
):
    command = SCRIPT.format("agents")
    agent.prompt()
    agent.send("PreToolUse", command, tool_use_id="asked")
    with contextlib.closing(agent.open("PermissionRequest", command)):
        desk.wait_pending()
        shell(desk.project, "echo mine >> NOTES.md")
        time.sleep(RESULT_DELAY + 2.1)
        shell(desk.project, command)
        result = {"tool_use_id": "asked", "tool_response": {}, "duration_ms": duration_ms}
        agent.send("PostToolUse", command, **result)
    agent.stop()
    assert unattributed(agent) == (["NOTES.md"] if is_known else [])
    assert agent.changed()["agents"] == "added"


@pytest.mark.parametrize(
    ("commands", "left_out"),
    [
        (["rm -r build && mkdir build"], ["build"]),
        (["rm -r build", "mkdir build"], ["build"]),
        (["mkdir -p build"], []),
    ],
)
def test_an_ignored_folder_that_was_made_anew_is_named(desk, agent, commands, left_out):
    agent.prompt()
    time.sleep(0.02)  # a folder's time is that of the kernel's last tick
    for command in commands:
        agent.run(command, permission_mode="bypassPermissions")
    agent.stop()
    assert [file["path"] for file in agent.changes()["leftOut"]] == left_out


def test_a_call_that_was_denied_owns_nothing(desk, agent):
    desk.reconfigure(policy={"ask": ["rm *"]})
    agent.prompt()
    waiting = agent.open("PreToolUse", "rm -r build NOTES.md")
    desk.decide(desk.wait_pending(), allow=False)
    assert outcome(waiting) == "deny"
    shell(desk.project, "rm NOTES.md")
    agent.stop()
    assert agent.changed() == {}


def test_a_killed_agent_owns_nothing_that_comes_later(desk, agent):
    with subprocess.Popen(["sleep", "60"]) as process:
        headers = {"X-Nightdesk-Env-CLAUDE-PID": str(process.pid)}
        payload = agent.payload("UserPromptSubmit", prompt="Go.")
        desk.post("/hooks/claude-code", payload, token="agent", headers=headers)
        agent.begin("python3 tool.py")
        shell(desk.project, "rm NOTES.md")
        process.kill()
    until(lambda: not desk.query("SELECT 1 FROM spans WHERE ended IS NULL"))
    shell(desk.project, "echo mine > mine.txt")
    assert agent.undo()["restored"] == ["NOTES.md"]


def test_a_turn_outlives_a_killed_daemon(desk, agent):
    before = tree(desk.project)
    agent.prompt()
    _, finish = agent.begin("rm -r src")
    desk.kill()
    shell(desk.project, "rm -r src")
    desk.start()
    finish()
    agent.stop()
    agent.undo()
    assert tree(desk.project) == before
