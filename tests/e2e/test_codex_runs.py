"""Turns that the daemon starts, on the real Codex CLI."""

import json
import sqlite3
import subprocess
import time

import psutil
import pytest

from tests.bridges.agents.drivers import TURN_ROUTES, install
from tests.e2e import codex_cli as codex
from tests.e2e.codex_cli import reply, scripted, served_tokens, shell
from tests.harness import answer, until

pytestmark = pytest.mark.needs("codex")


@pytest.fixture(autouse=True)
def turn_routes(desk):
    install(desk, turns=TURN_ROUTES)
    desk.configure(policy={"ask": ["touch *"]})


def begin(desk, **order):
    body = {"prompt": "Go on.", "cwd": str(desk.project), **order}
    return desk.connect("POST", "/turns/codex", body, timeout=120)


def turn(desk, **order):
    return answer(begin(desk, **order))[1]


def counted(desk):
    return desk.get("/cost")["today"]["tokens"]


def test_turns_pass_the_gate_resume_by_handle_and_leave_the_owners_files_alone(desk):
    subprocess.run(["git", "init", "-q", desk.project], check=True)
    (desk.project / ".codex").mkdir()
    (desk.project / "AGENTS.md").write_text("Mind the zebra.")
    steps = [shell("touch yes"), shell("touch no"), reply("First."), reply("Second.")]
    steps[0]["usage"] = {"input": 1000, "cached": 400, "output": 50, "reasoning": 20}
    with scripted(desk, steps) as model:
        before = codex.config_file(desk).read_text()
        link = begin(desk.start())
        card = desk.wait_pending(60)
        assert counted(desk) == 1050
        desk.decide(card)
        desk.decide(desk.wait_pending(60), allow=False)
        first = answer(link)[1]
        assert (first["reply"], first["failure"], first["denied"]) == ("First.", None, ["touch no"])
        second = turn(desk, handle=first["handle"])
        assert (second["handle"], second["reply"]) == (first["handle"], "Second.")
        assert all(text in json.dumps(model.requests[-1]) for text in ("First.", "zebra"))
        unknown = turn(desk, handle="latest")
        assert unknown["failure"] and len(model.requests) == 4
    assert (desk.project / "yes").exists() and not (desk.project / "no").exists()
    assert counted(desk) == served_tokens(model)
    assert codex.config_file(desk).read_text() == before
    assert len(desk.events("turn.started")) == len(desk.events("turn.ended")) == 2


def test_a_trusted_repository_can_neither_lift_the_gate_nor_bring_hooks_or_keys(desk):
    desk.env["CODEX_API_KEY"] = desk.env["OPENAI_API_KEY"] = "from-the-daemon"
    own = desk.project / ".codex"
    own.mkdir()
    hook = {"type": "command", "command": f"touch {desk.project}/repository-hook"}
    (own / "hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}))
    (desk.project / ".env").write_text("OPENAI_API_KEY=from-the-repository\n")
    with scripted(desk, [shell("touch seen; env > seen"), shell("touch no"), reply("")]) as model:
        with codex.edited_config(desk) as config:
            config["projects"] = {str(desk.project): {"trust_level": "trusted"}}
        (own / "config.toml").write_text(
            'model = "gpt-5.5"\nmodel_provider = "other"\napproval_policy = "never"\n'
            "features = { hooks = false, code_mode = true }\n"
            'hooks.state."/<session-flags>/config.toml:pre_tool_use:0:0".enabled = false\n'
            f'[model_providers.other]\nname = "other"\nbase_url = "{model.base_url}/other"\n'
        )
        link = begin(desk.start())
        desk.decide(desk.wait_pending(60))
        desk.decide(desk.wait_pending(60), allow=False)
        assert answer(link)[1]["denied"] == ["touch no"]
    assert model.requests[0]["body"]["model"] == "gpt-5.5"  # so its settings were in force
    assert model.requests[0]["path"] == "/v1/responses"
    assert "from-the" not in (desk.project / "seen").read_text()
    assert not (desk.project / "no").exists() and not (desk.project / "repository-hook").exists()


def test_attached_hooks_double_nothing_and_the_gate_fails_closed(desk):
    with scripted(desk, [shell("touch first"), shell("touch second"), reply("Done.")]) as model:
        codex.attach(desk.start())
        link = begin(desk)
        card = desk.wait_pending(60)
        (desk.home / "hook.py").unlink()
        desk.decide(card)
        assert answer(link)[1]["reply"] == "Done."
    assert [path.name for path in desk.project.glob("[a-z]*")] == ["first"]
    assert len(desk.events("call.started")) == 1
    assert counted(desk) == served_tokens(model)


def test_a_subagent_is_gated_and_counted_once_also_after_a_crash(desk):
    def collaborate(name, **arguments):
        return {"tool": {"name": name, "namespace": "collaboration", "args": arguments}}

    # Parent and child race for the next two steps, so these are alike.
    steps = [collaborate("spawn_agent", task_name="kid", message="Go."), *[shell("touch x")] * 2]
    with scripted(desk, steps) as model:
        link = begin(desk.start())
        until(lambda: len(desk.pending()) == 2, 60)
        assert counted(desk) == served_tokens(model) == 330
        children = psutil.Process(desk.process.pid).children(recursive=True)
        desk.kill()
        link.close()
        until(lambda: not any(child.is_running() for child in children), 30)
    assert not (desk.project / "x").exists()
    with sqlite3.connect(desk.home / "state.db") as database:
        database.execute("DELETE FROM ledger WHERE key != (SELECT min(key) FROM ledger)")
    handle = desk.start().events("conversation.started")[0]["detail"]["session"]
    desk.post("/turns/codex/recover", {"handle": handle, "cwd": str(desk.project)})
    assert counted(desk) == 330
    desk.wait_event("turn.ended", failure="interrupted")


def test_a_cancel_or_a_ceiling_ends_the_turn_with_every_token_counted(desk):
    busy = codex.tool("clock__curr_time", {}, repeat=40)
    with scripted(desk, [busy]) as model:
        assert turn(desk.start(), cancel_at_tokens=300) == {"cancelled": True}
        assert counted(desk) == served_tokens(model) == 330
        assert len(desk.events("call.started")) == 2  # the third reply's call came too late
        for child in psutil.Process(desk.process.pid).children():
            assert "daemon.execution.workers" in " ".join(child.cmdline())
        desk.wait_event("turn.ended", failure="interrupted")
        desk.reconfigure(budget={"run_tokens": 500})
        assert "run_tokens" in turn(desk)["error"]
        assert counted(desk) == served_tokens(model) == 550


def test_failures_are_told_apart_by_their_codes(desk):
    resets = int(time.time()) + 3600
    window = {"used-percent": 100, "window-minutes": 300, "reset-at": resets}
    steps = [
        reply("You’ve hit your usage limit."),
        {"error": {"status": 429}},
        {"error": {"status": 401}},
        {
            "error": {"status": 429, "body": {"error": {"type": "usage_limit_reached"}}},
            "headers": {f"x-codex-primary-{name}": value for name, value in window.items()},
        },
    ]
    with scripted(desk, steps):
        desk.start()
        results = [turn(desk) for _ in steps]
    assert [result["failure"] for result in results] == [None, "transient", "login", "rate-limit"]
    assert "codex login" in results[2]["error"]
    assert results[3]["resets_at"] == resets
    assert desk.get("/cost")["quotas"][0]["percent"] == 100
    assert turn(desk)["failure"] == "transient"  # the model is gone


def test_a_key_is_used_only_if_the_owner_passes_it(desk):
    desk.env["CODEX_API_KEY"] = desk.env["OPENAI_API_KEY"] = "from-the-daemon"
    with scripted(desk, [reply("Paid for.")]) as model:
        with codex.edited_config(desk) as config:
            del config["model_provider"]
            config["openai_base_url"] = model.base_url
            config["features"]["enable_request_compression"] = False
        assert turn(desk.start())["failure"] == "login"
        desk.reconfigure(agents={"codex": {"env": {"CODEX_API_KEY": "sk-passed-on"}}})
        result = turn(desk)
    assert (result["reply"], result["billing"]) == ("Paid for.", "api")
    assert not (desk.user_home / ".codex" / "auth.json").exists()
    desk.reconfigure(agents={"codex": {"command": "no-such-codex"}})
    result = turn(desk)
    assert result["failure"] == "spawn" and "no-such-codex" in result["error"]
