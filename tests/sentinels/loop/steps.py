"""Turns that tests often script for the puppet."""

from tests.harness import until

EDIT = {"run": "echo more >> work.txt"}
HANG = {"run": "echo $$ > ~/agent.pid; exec sleep 200"}
DONE = {"reply": "All set.\nMARKER\n"}


def agent_process(desk):
    path = desk.user_home / "agent.pid"
    pid = int(until(lambda: path.exists() and path.read_text(), 60, "the agent to start"))
    path.unlink()
    return pid
