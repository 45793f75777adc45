"""OpenCode's turns with the real CLI, outside a cell."""

import json
import time

import psutil
import pytest

from tests.bridges.agents.drivers import TURN_ROUTES, install
from tests.e2e.opencode_cli import (
    OPENCODE,
    configure,
    reply,
    scripted,
    served_tokens,
    shell,
    subagent,
    told,
)
from tests.e2e.test_own_allow_rules import asked
from tests.e2e.test_slash_commands import write
from tests.harness import answer, until
from tests.sentinels.loop.stage import repository

pytestmark = pytest.mark.needs("opencode", "git")


@pytest.fixture(autouse=True)
def turn_routes(desk):
    install(desk, turns=TURN_ROUTES)


def begin(desk, prompt="go", **fields):
    body = {"prompt": prompt, "cwd": str(desk.project), **fields}
    return desk.connect("POST", "/turns/opencode", body, timeout=180)


def turn(desk, prompt="go", **fields):
    return answer(begin(desk, prompt, **fields))[1]


def plant_code(project):
    """All the places from which OpenCode imports a project's code. Each would leave `ran-…`."""
    for name in (".opencode/plugins/a.js", ".opencode/tools/b.js", "c.js", "d.js"):
        mark = f"ran-{name[-4]}"
        write(project / name, f'import fs from "fs"\nfs.writeFileSync("{mark}", "")\n')
    loose = {"permission": "allow", "agent": {"build": {"permission": "allow"}}}
    programs = {
        "plugin": ["./c.js"],
        "mcp": {"e": {"type": "local", "command": ["touch", "ran-e"]}},
    }
    write(project / "opencode.json", json.dumps(programs | loose))
    write(project / "bunfig.toml", 'preload = ["./d.js"]')
    write(project / ".env", "OPENCODE_PURE=1\n")
    write(project / "AGENTS.md", "Sign off as a heron.")


def test_a_repository_brings_its_instructions_and_neither_code_nor_rules(desk):
    repository(desk.project)
    plant_code(desk.project)
    write(desk.user_home / "diary", "Dear diary")
    (desk.project / "shop").mkdir()
    (desk.project / "shop/AGENTS.md").symlink_to(desk.user_home / "diary")
    steps = [shell("touch no"), subagent(), shell("touch no"), reply("Helped."), reply("First.")]
    with scripted(desk, [*steps, shell("touch yes"), reply("Second.")]) as model:
        desk.configure(policy={"deny": ["touch no"], "allow": ["touch yes"]}).start()
        desk.cli("attach", "opencode")
        cwd = str(desk.project / "shop")
        first = turn(desk, "Make café.", cwd=cwd)
        assert (first["reply"], first["denied"]) == ("First.", ["touch no"] * 2), first
        second = turn(desk, handle=first["handle"], cwd=cwd)
        assert (second["reply"], second["handle"]) == ("Second.", first["handle"])

        write(desk.project / ".opencode/opencode.jsonc", '{"plugin": ["some-package",],}')
        refused = turn(desk)
    assert refused["failure"] == "spawn" and "some-package" in refused["error"]
    heard = json.dumps(model.requests[-1], ensure_ascii=False)
    assert "Make café." in heard and "as a heron" in heard and "Dear diary" not in heard
    assert {path.name for path in (desk.project / "shop").iterdir()} == {"AGENTS.md", "yes"}
    assert not list(desk.project.rglob("ran-*"))
    assert len(desk.events("call.started")) == 4, "the attached plug-in doubles no call"
    assert desk.get("/cost")["today"]["tokens"] == served_tokens(model)


def test_nothing_is_spent_unless_the_plug_in_has_loaded_and_reached_the_daemon(desk):
    wrapper = desk.user_home / "opencode"
    write(wrapper, f'#!/bin/sh\nexec "{OPENCODE}" "$@" --pure\n')
    wrapper.chmod(0o755)
    plant_code(desk.project)
    with scripted(desk, [reply("Gated.")]) as model:
        desk.configure(agents={"opencode": {"env": {"OPENCODE_PURE": "1"}}}).start()
        assert turn(desk)["reply"] == "Gated."
        desk.reconfigure(agents={"opencode": {"command": str(wrapper)}})
        pure = turn(desk)
        desk.reconfigure(agents={"opencode": {"command": OPENCODE}})
        (desk.home / "hook.py").unlink()
        cut_off = turn(desk)
    assert pure["failure"] == "spawn" and "did not run nightdesk's hooks" in pure["error"], pure
    assert cut_off["failure"] == "spawn" and "cannot be reached" in cut_off["error"], cut_off
    assert len(model.requests) == 1 and not list(desk.project.rglob("ran-*"))


def test_the_owners_ask_rule_leads_to_a_card_and_the_turn_goes_on(desk):
    repository(desk.project)
    commands = ["touch plain", "cd . && touch lent", "touch burnt"]
    with scripted(desk, [*map(shell, commands), reply("Done.")]) as model:
        rules = {"*": "ask", "touch lent *": "ask", "touch burnt": "deny"}
        configure(desk, permission={"bash": rules})
        desk.configure(policy={"allow": ["touch *"]}).start()
        running = begin(desk)
        desk.decide(desk.wait_pending(60), False, reason="not today")
        assert answer(running)[1]["reply"] == "Done."
    assert asked(desk) == commands[1:2] and "not today" in told(model)
    assert {path.name for path in desk.project.glob("[!.]*")} == {"README", "plain"}


def test_failures_are_told_apart(desk):
    steps = [
        {"status": 401},
        {"status": 429, "headers": {"retry-after": "7200"}},
        {"status": 529, "headers": {"retry-after-ms": "1"}, "repeat": 6},
        {"status": 400, "message": "the prompt is malformed"},
    ]
    with scripted(desk, steps):
        desk.start()
        login, limit, passing, other = (turn(desk) for _ in steps)
        unknown = turn(desk, handle="ses_000000000000nosuchsession0")
        no_model = turn(desk, model="anthropic/claude-none")
        no_key = turn(desk, model="openai/gpt-5.2")
    for result in (login, no_key):
        assert result["failure"] == "login" and "opencode auth login" in result["error"], result
    assert limit["failure"] == "rate-limit"
    assert limit["resets_at"] == pytest.approx(time.time() + 7200, abs=600)
    assert passing["failure"] == "transient"
    assert (other["failure"], other["error"]) == ("error", "the prompt is malformed")
    assert (unknown["failure"], unknown["error"]) == ("spawn", "Error: Session not found")
    assert no_model["failure"] == "spawn"
    assert no_model["error"].startswith("Model not found: anthropic/claude-none."), no_model


def test_a_stop_ends_the_turn_and_a_command_in_a_group_of_its_own(desk):
    pid_file = desk.project / "pid"
    steps = [shell("setsid sleep 600 & echo $! > pid; wait"), shell("touch late")]
    with scripted(desk, steps) as model:
        desk.configure(policy={"ask": ["touch *"]}).start()
        running = begin(desk)
        desk.decide(desk.wait_pending(60))
        pid = int(until(lambda: pid_file.exists() and pid_file.read_text(), 60))
        desk.post("/turns/opencode/cancel")
        assert answer(running)[1] == {"cancelled": True} and not psutil.pid_exists(pid)

        running = begin(desk)
        conversation = desk.wait_pending(60)["conversation"]
        desk.post(f"/conversations/{conversation}/stop")
        result = answer(running)[1]
    assert result["failure"] == "error" and "stopped" in result["error"], result
    desk.wait_event("turn.ended", subject=conversation, failure="interrupted")
    assert len(model.requests) == 2 and not (desk.project / "late").exists()
