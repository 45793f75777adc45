"""Each agent's lowest version, with scripts that stand in for older programs."""

import asyncio
import json
import os

import pytest

from daemon.agents.versions import LowestVersion
from tests.harness import AGENT_BIN
from tests.sentinels.loop.stage import Stage

ENV = {"PATH": os.environ["PATH"]}


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def lowest():
    return LowestVersion(agent="a", product="A", lowest="1.10.0", why="of a flaw", upgrade="a up")


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("echo 1.10.0", ""),
        ("echo '1.10.1 (A Code)'", ""),
        ("echo 'WARNING: needs node 0.1.2 or so' >&2; echo a-cli 2.0.0-alpha.1", ""),
        ("echo 1.9.99", "A 1.9.99 is too old"),
        ("echo 1.10.0-rc.1", "A 1.10.0-rc.1 is too old"),
        ("echo 1.2.0; echo 'an update to 9.9.9 is out'", "A 1.2.0 is too old"),
        ("echo nightly", "cannot be read (it exits 0 and prints 'nightly')"),
        ("echo Node.js v20.1.0; exit 1", "cannot be read (it exits 1"),
        ("true", "cannot be read"),
    ],
)
def test_only_a_version_that_is_read_and_high_enough_passes(tmp_path, script, fault):
    problem = asyncio.run(lowest().problem(program(tmp_path / "a", script), ENV))
    if fault:
        assert all(part in problem for part in (fault, "1.10.0 or newer", "of a flaw", "`a up`"))
    else:
        assert problem == ""


def test_a_program_is_asked_again_only_when_it_has_changed(tmp_path):
    version = lowest()
    asked = tmp_path / "asked"
    path = program(tmp_path / "a", f"echo >> {asked}; echo 1.11.0")
    assert not version.check(path, ENV).fix and not version.check(path, ENV).fix
    assert asked.read_text() == "\n"
    program(tmp_path / "a", "echo 1.0.0")
    assert version.check(path, ENV).fix


def test_a_program_that_is_not_found_is_not_ok():
    assert "its version is not known" in lowest().check(None, ENV).detail


@pytest.mark.parametrize(
    ("agent", "printed", "found"),
    [
        ("codex", "codex-cli 0.160.0", "0.160.0"),
        ("claude-code", "2.0.14 (Claude Code)", "2.0.14"),
        ("gemini-cli", "0.9.0", "0.9.0"),
    ],
)
def test_attach_doctor_bedtime_and_a_run_all_name_an_old_version(desk, agent, printed, found):
    desk.env["PATH"] = desk.env["PATH"].replace(f"{AGENT_BIN}:", "")
    started = desk.user_home / "started"
    script = f"[ $1 = --version ] && echo '{printed}' || touch {started}"
    desk.configure(agents={agent: {"command": program(desk.user_home / "old", script)}})
    stage = Stage(desk, agent)
    too_old = f"{found} is too old"
    desk.start()

    run = stage.work()
    assert run["stopReason"] == "spawn-failure" and too_old in run["stopDetail"]
    assert not started.exists()
    assert too_old in desk.cli("attach", agent, status=1).stderr
    checks = json.loads(desk.cli("doctor", "--json", status=1).stdout)["checks"]
    assert any(too_old in check["detail"] and not check["ok"] for check in checks)
    assert too_old in desk.cli("bedtime").stdout
