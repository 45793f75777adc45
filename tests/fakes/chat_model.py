"""A scripted stand-in for the Chat Completions API. `scripted` describes the steps.

A step's `tool` is {"name": "bash", "args": {"command": "ls"}}.
"""

import json
import uuid

from tests.fakes.scripted import DEFAULT_USAGE, ScriptedHandler, ScriptedServer


class FakeChat(ScriptedServer):
    def __init__(self, steps):
        super().__init__(steps, _Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"


class _Handler(ScriptedHandler):
    def answer(self, path, body):
        if path != "/v1/chat/completions":
            self.refuse(404, "only POST /v1/chat/completions")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.play(self.server.next_step(path=path, body=body, headers=headers))

    def stream(self, step):
        counts = DEFAULT_USAGE | step.get("usage", {})
        usage = {
            "prompt_tokens": counts["input"],
            "prompt_tokens_details": {"cached_tokens": counts["cached"]},
            "completion_tokens": counts["output"],
            "total_tokens": counts["input"] + counts["output"],
        }
        self.server.count(usage["total_tokens"])
        delta = {"role": "assistant", "content": step.get("text", "")}
        if tool := step.get("tool"):
            function = {"name": tool["name"], "arguments": json.dumps(tool["args"])}
            call = {"index": 0, "id": uuid.uuid4().hex[:9], "type": "function"}
            delta["tool_calls"] = [{**call, "function": function}]
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}
        chunks = [
            {"choices": [{"index": 0, "delta": delta}]},
            {"choices": [ending]},
            {"choices": [], "usage": usage},
        ]
        lines = [json.dumps({"id": "reply", "model": "scripted", **chunk}) for chunk in chunks]
        events = "".join(f"data: {line}\n\n" for line in (*lines, "[DONE]"))
        self.send(200, "text/event-stream", events, step.get("headers"))
