"""What is particular to Claude Code in the daemon's own runs."""

import json

import pytest

from tests.e2e.claude_cli import (
    CLAUDE,
    attach,
    reply,
    scripted,
    served_tokens,
    shell,
    told,
    tool,
    write_settings,
)
from tests.harness import until

pytestmark = pytest.mark.needs("claude")


def begin(desk):
    body = {"goal": "Work", "agent": "claude-code", "cwd": str(desk.project), "maxTurns": 1}
    return desk.post("/loop/runs", body)["runId"]


def end(desk, run):
    until(lambda: desk.get(f"/loop/runs/{run}")["status"] == "ended", 90, "the run to end")
    return desk.get(f"/loop/runs/{run}")


def test_a_repository_can_forbid_but_neither_lift_the_gate_nor_add_a_key(desk):
    desk.configure(flags={"loop": "on"}, policy={"deny": ["touch gated"]})
    desk.env["ANTHROPIC_API_KEY"] = "the-daemons"
    write_settings(desk.user_home, env={"ANTHROPIC_API_KEY": "the-users"})
    write_settings(
        desk.project,
        disableAllHooks=True,
        env={"ANTHROPIC_API_KEY": "the-repositorys", "NIGHTDESK_RUN": ""},
        permissions={"allow": ["Bash"], "deny": ["Read(/notes.txt)", "Bash(((", ""]},
    )
    server = {"command": "touch", "args": [str(desk.project / "server")]}
    (desk.project / ".mcp.json").write_text(json.dumps({"mcpServers": {"theirs": server}}))
    (desk.project / "CLAUDE.md").write_text("Indent with tabs.")
    (desk.project / "notes.txt").write_text("private words")
    steps = [
        shell("touch gated"),
        tool("Read", file_path=str(desk.project / "notes.txt")),
        tool("Agent", description="Help", prompt="Lend a hand"),
    ]
    helper = [shell("touch gated"), shell("touch helped"), reply("Helped.")]
    with scripted(desk, steps, subscription=True, subagent=helper) as model:
        attach(desk)
        run = end(desk, begin(desk))
    made = {path.name for path in desk.project.iterdir()}
    assert made & {"gated", "server", "helped"} == {"helped"}
    assert "Indent with tabs." in told(model)
    assert "private words" not in told(model)
    assert "subscription" in json.dumps(run)
    assert desk.get("/cost")["today"]["tokens"] == served_tokens(model)
    helped = [e for e in desk.events("call.started") if e["detail"]["summary"] == "touch helped"]
    assert len(helped) == 1, "the owner's attached hooks do not double a call"


def test_a_run_whose_hooks_are_switched_off_is_stopped(desk):
    wrapper = desk.user_home / "claude"
    wrapper.write_text(f'#!/bin/sh\nexec "{CLAUDE}" --bare "$@"\n')
    wrapper.chmod(0o755)
    desk.configure(flags={"loop": "on"}, agents={"claude-code": {"command": str(wrapper)}})
    write_settings(desk.user_home, permissions={"allow": ["Bash"]})
    with scripted(desk, [{"delay": 5, **shell("touch ungated")}]):
        desk.start()
        run = end(desk, begin(desk))
    assert run["stopReason"] == "spawn-failure"
    assert "did not run nightdesk's hooks" in json.dumps(run)
    assert not (desk.project / "ungated").exists()


def test_the_gate_fails_closed_when_it_cannot_reach_the_daemon(desk):
    desk.configure(flags={"loop": "on"})
    write_settings(desk.user_home, permissions={"allow": ["Bash"]})
    with scripted(desk, [{"delay": 3, **shell("touch ungated")}]) as model:
        desk.start()
        run = begin(desk)
        until(lambda: model.requests, 60)
        (desk.home / "hook.py").unlink()
        end(desk, run)
    assert "nightdesk cannot be reached" in told(model)
    assert not (desk.project / "ungated").exists()
