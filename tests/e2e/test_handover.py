"""Each real agent's conversation is handed over in mid-call, and goes on as a run."""

import sqlite3
from contextlib import closing, contextmanager, suppress
from functools import partial

import psutil
import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.e2e.test_loop import each_agent, prepared
from tests.harness import until
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("bwrap", "git")

TASK = "Teach the shop to sell herons"
WAIT = "touch waits && until test -e go-on; do sleep 0.1; done"
TRANSCRIPTS = {
    "claude-code": ".claude/projects/*/{}.jsonl",
    "codex": ".codex/sessions/*/*/*/*{}.jsonl",
    "gemini-cli": ".gemini/tmp/*/chats/*{:.8}.jsonl",
}
LIMITS = {
    "claude-code": {"status": 429},
    "codex": {"error": {"status": 503, "body": {"error": {"message": "overloaded"}}}},
    "gemini-cli": gemini_cli.api_error(503),
    "opencode": {"status": 429, "headers": {"retry-after-ms": "1"}, "repeat": 6},
}


def owners_session(desk, agent):
    if agent == "codex":
        codex_cli.attach(desk)
        return codex_cli.headless(desk, TASK)
    desk.cli("attach", agent)
    if agent == "claude-code":
        return claude_cli.headless(desk, "--allowedTools", "Bash", prompt=TASK)
    return (gemini_cli if agent == "gemini-cli" else opencode_cli).headless(desk, prompt=TASK)


def history(desk, agent, session):
    """As the agent has stored it."""
    if agent != "opencode":
        (transcript,) = desk.user_home.glob(TRANSCRIPTS[agent].format(session))
        return transcript.read_text()
    with closing(sqlite3.connect(desk.user_home / ".local/share/opencode/opencode.db")) as stored:
        return str(stored.execute("SELECT * FROM part WHERE session_id = ?", [session]).fetchall())


@contextmanager
def suspended(process):
    """An agent that tires of waiting for its call would take the model's next step."""
    tree = [top := psutil.Process(process.pid), *top.children(recursive=True)]

    def each(act):
        for member in tree:
            with suppress(psutil.NoSuchProcess):
                act(member)

    each(psutil.Process.suspend)
    try:
        yield
    finally:
        each(psutil.Process.resume)


def the_conversation(desk):
    (started,) = desk.events("conversation.started")
    return started["subject"], started["detail"]["session"]


@each_agent
@pytest.mark.parametrize("confine", [True, False], ids=["confined", "unconfined"])
def test_a_fork_has_the_whole_history_and_leaves_the_original_alone(desk, agent, confine):
    stage, cli = prepared(desk, agent)
    repository(desk.project, README="shop\n", **{".gitignore": "waits\ngo-on\n"})
    earlier = [cli.shell("printf grey-%s heron | tee birds"), cli.shell(WAIT)]
    forks = [LIMITS[agent], cli.shell("touch sold"), cli.reply("Sold.")]
    with cli.scripted(desk, [*earlier, *forks, cli.reply("Still here.")]) as model:
        desk.configure(loop={"confine": confine}).start()
        with owners_session(desk, agent) as original:
            until((desk.project / "waits").exists, 120, "the second call")
            conversation, session = the_conversation(desk)
            stored = partial(history, desk, agent, session)
            until(lambda: stored().count("touch waits") > (agent == "claude-code"))
            with suspended(original):
                before, spent = stored(), cli.served_tokens(model)
                run_id = stage.add("", cwd=None, check="test -e sold", **{"from": session})
                run = stage.wait(run_id, timeout=240)
                assert stored() == before
                heard, served = cli.told(model), cli.served_tokens(model)

            assert (run["stopReason"], run["turns"], run["confined"]) == ("done", 1, confine), run
            assert len(desk.events("loop.paused")) == 1
            assert heard.index(TASK) < heard.index("grey-heron") < heard.index("another folder")
            assert "touch waits" in heard
            assert run["goal"].strip('"') == TASK  # `opencode run` puts its argument in quotes
            assert run["tokens"] == served - spent > 0
            assert git(desk.project, "show", f"{run['branch']}:birds") == "grey-heron"
            assert git(desk.project, "status", "--porcelain") == "?? birds"

            (desk.project / "go-on").touch()
            assert "Still here." in str(original.communicate(timeout=120)[0])
            assert "another folder" not in cli.told(model)
    runs = {
        event["subject"]: event["detail"]["run"] for event in desk.events("conversation.started")
    }
    assert runs.pop(conversation) == "" and list(runs.values()) == [run_id]


@pytest.mark.needs("claude")
def test_a_kill_in_the_first_turn_loses_neither_the_fork_nor_its_progress(desk):
    agent = "claude-code"
    stage, cli = prepared(desk, agent)
    repository(desk.project)
    # Claude Code shortens the name of the folder in which it keeps the sessions of a long path.
    root, desk.project = desk.project, desk.project / ("deep" * 50)
    desk.project.mkdir()
    earlier = [cli.shell("touch birds"), cli.reply("Which herons?")]
    forks = [cli.shell("touch half && sleep 100"), cli.shell("touch sold"), cli.reply("Sold.")]
    with cli.scripted(desk, [*earlier, *forks]) as model:
        desk.start()
        with owners_session(desk, agent) as original:
            original.communicate(timeout=120)
        conversation, _ = the_conversation(desk)
        spent = cli.served_tokens(model)
        run_id = stage.add(
            "Grey ones", cwd=str(root), check="test -e sold", **{"from": conversation}
        )
        until(lambda: any(desk.user_home.glob("*-work/worktrees/*/*/half")), 120, "the first turn")
        forked = "*-work/cells/*/agent/**/*.jsonl"
        until(lambda: any("sleep 100" in file.read_text() for file in desk.user_home.glob(forked)))
        desk.kill()
        desk.start()
        run = stage.wait(run_id)
        assert run["stopReason"] == "done", run
        assert "Which herons?" in cli.told(model) and "touch half" in cli.told(model)
        assert run["tokens"] == cli.served_tokens(model) - spent
    assert len({event["subject"] for event in desk.events("conversation.started")}) == 2


@pytest.mark.needs("codex")
def test_a_thread_that_codex_itself_has_forked_brings_what_it_inherited(desk):
    stage, cli = prepared(desk, "codex")
    repository(desk.project)
    with cli.scripted(desk, [cli.reply("Noted.")] * 4) as model:
        desk.start()
        parent = cli.run_headless(desk, "Herons are grey")[0]["thread_id"]
        cli.attach(desk)
        child = cli.run_headless(desk, "fork", parent, "Storks are white")[0]["thread_id"]
        cli.run_headless(desk, "resume", parent, "Crows are black")
        run = stage.wait(stage.add("Sell birds", check="true", **{"from": child}))
        assert run["stopReason"] == "done", run
        heard = cli.told(model)
        assert heard.index("Herons") < heard.index("Storks") < heard.index("Sell birds")
        assert "Crows" not in heard

        with cli.edited_config(desk) as config:
            del config["model_provider"]
        status, reply = stage.ask(queue=True, **{"from": child})
        assert status == 400 and "provider 'fake', and runs use 'openai'" in str(reply)
