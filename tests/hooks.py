"""A scripted agent: it speaks Claude Code's hook payloads to a real daemon."""

import itertools
import json
import subprocess

from daemon.agents.attach.entries import hook_command
from daemon.base.home import Home
from tests.harness import answer

_numbers = itertools.count()


def ruling(reply):
    """allow, deny, or None for no opinion."""
    output = reply.get("hookSpecificOutput", {})
    return output.get("permissionDecision") or output.get("decision", {}).get("behavior")


class Agent:
    def __init__(self, desk, session="s1", token="agent", cwd=None):
        self.desk = desk
        self.session = session
        self.token = token
        self.cwd = str(cwd or desk.project)

    def payload(self, event, command=None, **fields):
        call = {"tool_name": "Bash", "tool_input": {"command": command}} if command else {}
        if command and event != "PermissionRequest":
            call["tool_use_id"] = f"call{next(_numbers)}"
        base = {"session_id": self.session, "cwd": self.cwd, "permission_mode": "default"}
        return {**base, "hook_event_name": event, **call, **fields}

    def open(self, *arguments, **fields):
        """Send a hook as plain HTTP, and return its connection."""
        payload = self.payload(*arguments, **fields)
        return self.desk.connect("POST", "/hooks/claude-code", payload, token=self.token)

    def send(self, *arguments, **fields):
        status, reply = answer(self.open(*arguments, **fields))
        assert status == 200, reply
        return reply

    def spawn(self, *arguments, home=None, prefix=(), **fields):
        """Send a hook through the installed client, and return its process."""
        command = hook_command(Home(home or self.desk.home), "claude-code", wait=600)
        client = subprocess.Popen(
            [*prefix, "sh", "-c", command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}
        )
        client.stdin.write(json.dumps(self.payload(*arguments, **fields)).encode())
        client.stdin.close()
        return client


def outcome(waiting):
    """The ruling that a connection or a client process ends with."""
    if isinstance(waiting, subprocess.Popen):
        with waiting:
            return ruling(json.loads(waiting.stdout.read() or "{}"))
    return ruling(answer(waiting)[1])
