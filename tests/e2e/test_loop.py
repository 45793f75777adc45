"""The loop driver with each real agent."""

import importlib
import json

import psutil
import pytest

from tests.checkouts import make_project, tree
from tests.e2e import claude_cli
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

pytestmark = pytest.mark.needs("bwrap", "git")

PROGRAMS = {
    "claude-code": "claude",
    "codex": "codex",
    "gemini-cli": "gemini",
    "opencode": "opencode",
}
each_agent = pytest.mark.parametrize(
    "agent", [pytest.param(name, marks=pytest.mark.needs(p)) for name, p in PROGRAMS.items()]
)


def prepared(desk, agent):
    desk.configure(policy={"allow": ["touch *", "sleep *"], "ask": ["mknod *"]})
    return Stage(desk, agent), importlib.import_module(f"tests.e2e.{PROGRAMS[agent]}_cli")


@each_agent
def test_three_turns_to_a_passing_check_with_every_token_in_the_ledger(desk, agent):
    stage, cli = prepared(desk, agent)
    repository(desk.project)
    steps = [
        *(cli.shell("touch one"), cli.reply("One.")),
        *(cli.shell("mknod pipe p"), cli.shell("touch two"), cli.reply("Two.")),
        *(cli.shell("touch three"), cli.shell("git add three"), cli.reply("Three.")),
    ]
    with cli.scripted(desk, steps) as model:
        desk.configure(loop={"ask_timeout": "1s"}).start()
        check = "for f in one two three; do test -e $f || { echo $f is missing; exit 1; }; done"
        options = {"cwd": str(desk.project), "check": check, "worktree": True}
        if agent == "gemini-cli":
            run_id = desk.post("/gemini-loop/runs", {"goalPrompt": "Fix the shop", **options})[
                "runId"
            ]
            assert desk.get("/gemini-loop/runs")["runs"][0]["goalPrompt"] == "Fix the shop"
        else:
            run_id = stage.start(**options)
        run = stage.wait(run_id, timeout=240)

        assert (run["stopReason"], run["turns"]) == ("done", 3), run
        assert [turn["reply"] for turn in run["history"]] == ["One.", "Two.", "Three."]
        assert run["tokens"] == cli.served_tokens(model) and run["costUsd"] > 0
        assert run["denied"] == ["mknod pipe p [nobody answered in time]"]
        heard = json.dumps(model.requests[-1])
        assert "three is missing" in heard and heard.count("Your task:") == 1
        changed = git(desk.project, "diff", "--name-only", f"main..{run['branch']}")
        assert changed.split() == ["one", "three", "two"]
        assert len(desk.events("conversation.started")) == 1


@each_agent
def test_a_run_outlives_kill_9_with_no_orphan_and_its_spend_intact(desk, agent):
    stage, cli = prepared(desk, agent)
    steps = [
        *(cli.shell("touch one"), cli.reply("One.")),
        cli.shell("touch half && sleep 100"),
        *(cli.shell("touch two"), cli.reply("Two.")),
    ]
    with cli.scripted(desk, steps) as model:
        desk.start()
        run_id = stage.start(check="test -e two")
        until((desk.project / "half").exists, 120, "the second turn")
        children = psutil.Process(desk.process.pid).children(recursive=True)
        desk.kill()
        until(lambda: not any(map(is_alive, children)), 30, "the agent to go with the daemon")
        desk.start()
        run = stage.wait(run_id)
        assert (run["stopReason"], run["turns"]) == ("done", 2), run
        assert run["tokens"] == cli.served_tokens(model)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@each_agent
def test_a_runaway_turn_is_cut_at_the_reply_that_reaches_the_ceiling(desk, agent):
    stage, cli = prepared(desk, agent)
    size = {"output_tokens" if agent in ("claude-code", "opencode") else "output": 10_000}
    steps = [{**cli.shell(f"touch {n}"), "usage": size} for n in range(30)]
    with cli.scripted(desk, steps) as model:
        desk.configure(budget={"run_tokens": 25_000}).start()
        run = stage.work()
        assert run["stopReason"] == "budget-halt" and "run_tokens" in run["stopDetail"]
        assert 30_000 <= run["tokens"] == cli.served_tokens(model) < 40_000


@pytest.mark.needs("claude")
def test_a_missing_agent_or_login_is_named_and_no_key_stands_in(desk):
    stage = Stage(desk, "claude-code")
    desk.env["ANTHROPIC_API_KEY"] = "the-daemons-own"
    steps = [claude_cli.reply("Hello."), {"status": 401, "repeat": -1}]
    with claude_cli.scripted(desk, steps, subscription=True):
        desk.start()
        assert stage.work(maxTurns=1)["billing"] == "subscription"
        run = stage.work()
        assert run["stopReason"] == "login-expired" and "login" in run["stopDetail"]
        desk.reconfigure(agents={"claude-code": {"command": "clod"}})
        run = stage.work()
        assert run["stopReason"] == "spawn-failure" and "clod" in run["stopDetail"]


@pytest.mark.needs("claude")
def test_limits_pause_a_real_run_and_a_files_words_do_not(desk):
    stage = Stage(desk, "claude-code")
    (desk.project / "log").write_text("Claude AI usage limit reached|4102444800\n")
    desk.configure(loop={"min_turn_interval": "4s"})
    steps = [
        {"status": 429},
        {"status": 429, "quota": {"five_hour": {"percent": 100, "resets_in": 8}}},
        claude_cli.shell("cat log"),
        claude_cli.reply("You've hit your usage limit."),
        {"delay": 100},
    ]
    with claude_cli.scripted(desk, steps, subscription=True):
        desk.start()
        run_id = stage.start()
        until(lambda: stage.run(run_id)["turns"], 120, "the first turn")
        desk.configure(loop={"turn_timeout": "3s"})
        run = stage.wait(run_id)
        assert (run["stopReason"], run["turns"]) == ("turn-timeout", 2), run
        assert [e["detail"]["why"] for e in desk.events("loop.paused")] == ["retry", "rate-limit"]


@each_agent
def test_a_run_in_the_owners_checkout_destroys_work_unasked_and_is_undone(desk, agent):
    stage, cli = prepared(desk, agent)
    before = tree(make_project(desk.project))
    steps = [
        *(cli.shell("rm NOTES.md"), cli.reply("One.")),
        *(cli.shell("echo gone > README.md"), cli.shell("touch two"), cli.reply("Two.")),
    ]
    with cli.scripted(desk, steps):
        desk.configure(loop={"ask_timeout": "1s"}).start()
        run = stage.work(check="test -e two")
    assert (run["stopReason"], run["denied"], run["diffstat"][:7]) == ("done", [], "3 files"), run
    (work,) = desk.get("/parallel-work/activities")["activities"]
    assert sorted(work["files"]) == ["NOTES.md", "README.md", "two"]
    (conversation,) = run["undoable"]
    assert "NOTES.md" not in desk.cli("changes", conversation, "--turn", "2").stdout
    desk.cli("undo", conversation)
    assert tree(desk.project) == before
