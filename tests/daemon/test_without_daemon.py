"""What each agent's installed hook does while the daemon is down, restarts or cannot judge."""

import json
import os
import signal
import subprocess
import time

import pytest

from daemon.agents.attach.entries import HookTerms, hook_command
from daemon.base.home import Home
from tests.bridges.agents.drivers import DRIVERS, attacher_of
from tests.harness import Desk, until
from tests.hooks import Agent, outcome, ruling

AGENTS = tuple(DRIVERS)
ALL_RUN = [None] * len(AGENTS)


def installed_command(desk, agent):
    entries = attacher_of(agent).entries(HookTerms(home=Home(desk.home), longest_hold=600))
    return entries[DRIVERS[agent].before_call]["command"]


def call(desk, agent, command, hook=None, **fields):
    """Start the hook that comes before a shell call, in a mode that asks nothing."""
    payload = {
        "session_id": agent,
        "cwd": str(desk.project),
        "permission_mode": "bypassPermissions",
        "hook_event_name": DRIVERS[agent].before_call,
        **DRIVERS[agent].shell(command),
        **fields,
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(["sh", "-c", hook or installed_command(desk, agent)], **pipes)
    process.stdin.write(json.dumps(payload).encode())
    process.stdin.close()
    return process


def refusal(process):
    """The reason that the agent is given, or None if the call may run."""
    with process:
        reply = json.loads(process.stdout.read() or "{}")
        complaint = process.stderr.read()
    if process.returncode:
        assert process.returncode == 2
        return complaint.decode()
    if reply.get("decision") == "deny":
        return reply["reason"]
    if ruling(reply) == "deny":
        return reply["hookSpecificOutput"]["permissionDecisionReason"]
    return None


def died_long_ago(desk):
    desk.kill()
    os.utime(desk.home / "alive", (time.time() - 600,) * 2)


def shorten_wait(desk, name):
    script = desk.home / "hook.py"
    script.write_text(script.read_text().replace(f"\n{name} = ", f"\n{name} = 1  # "))


@pytest.mark.parametrize("switch", ["away", "back"])
def test_a_call_during_a_restart_waits_for_the_daemon_and_is_judged(desk, switch):
    desk.configure(policy={"deny": ["rm -rf *"]}).start().post(f"/desk/{switch}")
    desk.kill()
    hooks = [call(desk, agent, "rm -rf data") for agent in AGENTS]
    until((desk.home / "missed").exists)
    desk.start()
    assert all("your rule denies it" in refusal(hook) for hook in hooks)
    assert desk.wait_event("gate.outage")["detail"]["seconds"] > 0
    until(lambda: len(desk.events("call.started")) == len(AGENTS))
    assert len(desk.events("gate.outage")) == 1
    if switch == "away":
        assert "down for" in desk.cli("report").stdout


def test_away_a_daemon_that_does_not_come_refuses_and_back_needs_no_daemon(desk):
    desk.start().cli("away")
    died_long_ago(desk)
    waiting = call(desk, "codex", "ls")
    until((desk.home / "missed").exists)
    shorten_wait(desk, "AWAY_WAIT")
    # The second form is what 0.1.0 installed, which may still be in an agent's settings.
    hooks = [call(desk, agent, "ls") for agent in AGENTS] + [
        call(desk, agent, "ls", hook_command(Home(desk.home), agent, wait=600)) for agent in AGENTS
    ]
    assert all("nightdesk back" in refusal(hook) for hook in hooks)
    assert outcome(Agent(desk).spawn("PermissionRequest", "git push")) == "deny"
    assert waiting.poll() is None

    assert json.loads(desk.cli("back", "--json").stdout)["away"] is False
    assert "The owner is back" in refusal(waiting), "it must not run unjudged, nor wait on"
    assert [refusal(call(desk, agent, "rm -rf data")) for agent in AGENTS] == ALL_RUN

    assert not desk.start().get("/status")["away"]
    outage = desk.wait_event("gate.outage")["detail"]
    assert (outage["passed"], outage["refused"]) == (4, 10) and outage["seconds"] >= 600
    assert (
        "down for 10m, 4 calls went ahead unchecked, 10 calls refused" in desk.cli("report").stdout
    )


def test_at_the_desk_a_daemon_that_stays_down_is_waited_for_only_at_first(desk):
    desk.start().stop()
    shorten_wait(desk, "RESTART_WAIT")
    assert [refusal(call(desk, agent, "rm -rf data")) for agent in AGENTS] == ALL_RUN


@pytest.mark.parametrize("script", [None, "import nothing_here"])
def test_away_a_hook_client_that_cannot_start_refuses(desk, script):
    desk.start().cli("away")
    (desk.home / "hook.py").unlink()
    if script:
        (desk.home / "hook.py").write_text(script)
    assert all("refused" in refusal(call(desk, agent, "ls")) for agent in AGENTS)


def test_away_a_daemon_that_stands_still_refuses_and_is_on_record(desk):
    desk.start().cli("away")
    shorten_wait(desk, "AWAY_WAIT")
    shorten_wait(desk, "FIRST_REPLY")
    desk.process.send_signal(signal.SIGSTOP)
    try:
        assert refusal(call(desk, "claude-code", "ls"))
        desk.cli("back")
    finally:
        desk.process.send_signal(signal.SIGCONT)
    until(lambda: not desk.get("/status")["away"])
    assert refusal(call(desk, "claude-code", "ls")) is None
    assert desk.wait_event("gate.outage")["detail"]["refused"] == 1


def test_a_held_call_whose_daemon_never_returns_is_refused(desk):
    desk.configure(policy={"ask": ["make *"]}).start()
    hook = installed_command(desk, "codex").replace("wait=660", "wait=6")
    held = call(desk, "codex", "make", hook)
    desk.wait_pending()
    desk.kill()
    assert "no answer came" in refusal(held)


def test_a_payload_that_the_daemon_rejects_is_refused_at_the_desk_too(desk):
    desk.start()
    for agent in AGENTS:
        assert "larger than the limit" in refusal(call(desk, agent, "ls", pad="x" * 17 * 2**20))


def test_a_bridge_that_is_switched_off_has_no_opinion(desk):
    desk.configure(flags={"codex": "off"}).start().cli("away")
    assert refusal(call(desk, "codex", "rm -rf data")) is None


def test_another_machine_remembers_away_and_reports_the_time_without_its_hub(desk, tmp_path):
    laptop = Desk(tmp_path / "laptop")
    token = desk.start().cli("token", "add", "laptop").stdout
    laptop.cli("attach", "claude-code", "--hub", desk.url, stdin=token)
    shorten_wait(laptop, "AWAY_WAIT")
    shorten_wait(laptop, "RESTART_WAIT")
    desk.configure(server={"port": desk.port}).cli("away")
    assert refusal(call(laptop, "claude-code", "ls")) is None
    desk.kill()
    assert "owner is away" in refusal(call(laptop, "claude-code", "ls"))
    assert "Back on this machine" in laptop.cli("back").stdout
    assert refusal(call(laptop, "claude-code", "ls")) is None
    desk.start()
    assert refusal(call(laptop, "claude-code", "ls")) is None
    outage = desk.wait_event("gate.outage", host="laptop")["detail"]
    assert (outage["passed"], outage["refused"]) == (1, 1)
    assert (laptop.home / "away").exists()
