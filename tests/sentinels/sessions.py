"""An agent's session as its hooks report it, and events for detectors that need no daemon."""

import itertools
import json
import time

from daemon.base.clock import iso
from daemon.plugin import Event
from daemon.runtime.detector import replay


class Session:
    """Posts what Claude Code's hooks would."""

    def __init__(self, desk, name, cwd=None):
        self.desk = desk
        self.name = name
        self.cwd = cwd or desk.project
        self.transcript = desk.user_home / f"{name}.jsonl"
        self.heard = ""  # all that the hooks' replies have told it
        self._ids = (f"{name}-{number}" for number in itertools.count())

    def hook(self, event, **fields):
        payload = {
            "session_id": self.name,
            "transcript_path": str(self.transcript),
            "cwd": str(self.cwd),
            "permission_mode": "default",
            "hook_event_name": event,
        }
        reply = self.desk.post("/hooks/claude-code", payload | fields, token="agent")
        self.heard += reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        return self

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def call(self, tool, arguments, error="", effect=lambda: None):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": next(self._ids)}
        self.hook("PreToolUse", **call)
        effect()
        if error:
            return self.hook("PostToolUseFailure", **call, error=error)
        return self.hook("PostToolUse", **call, tool_response={"stdout": ""})

    def shell(self, command, **options):
        return self.call("Bash", {"command": command}, **options)

    def write(self, name, text):
        path = self.cwd / name
        arguments = {"file_path": str(path), "content": text}
        return self.call("Write", arguments, effect=lambda: path.write_text(text))

    def log_reply(self, output_tokens=0, **fields):
        usage = {"output_tokens": output_tokens}
        message = {"id": next(self._ids), "model": "test-model", "usage": usage}
        row = {"type": "assistant", "timestamp": iso(time.time()), "message": message} | fields
        with self.transcript.open("a") as file:
            file.write(json.dumps(row) + "\n")
        return self

    def end(self, reason="other"):
        return self.hook("SessionEnd", reason=reason)


def notices_about(desk, words):
    return [notice for notice in desk.notices() if words in notice["title"]]


def press(desk, notice, label):
    (token,) = (button["token"] for button in notice["buttons"] if button["label"] == label)
    return desk.post(f"/buttons/{token}")["message"]


def replayed(desk, name, *options):
    return json.loads(desk.cli("replay", name, "--json", *options).stdout)["findings"]


def event(ts, name, who="c1", /, **detail):
    return Event(ts=ts, event=name, subject=who, conversation=who, detail=detail)


def said(detector, events, until=None, since=0):
    """The findings that these events would bring, in order."""
    return [found for _, found in replay(detector, events, since, until or events[-1].ts)]
