"""What the fakes of the model APIs share. Anthropic's has steps of its own, and takes the sending.

A script is a list of steps. Each model request takes one; once they run out, the answer is
HTTP 400. Every key of a step is optional:

    text     the reply
    tool     a call, in the form that each fake describes
    usage    {"input": 100, "cached": 0, "output": 10, "reasoning": 0} (the defaults)
    error    {"status": 429, "body": {...}}: an HTTP error instead of a reply
    headers  further response headers
    delay    seconds to wait before answering
    repeat   how many requests this step answers (default 1)
"""

import contextlib
import json
import select
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STEP_KEYS = {"text", "tool", "usage", "error", "headers", "delay", "repeat"}
DEFAULT_USAGE = {"input": 100, "cached": 0, "output": 10, "reasoning": 0}
EXHAUSTED = {
    "error": {"status": 400, "body": {"error": {"code": 400, "message": "script exhausted"}}}
}


class ScriptedServer(ThreadingHTTPServer):
    """Serves on loopback from a background thread, as a context manager."""

    def __init__(self, steps, handler, more_keys=()):
        self.requests, self.served_tokens, self.steps = [], 0, deque()
        self.closing, self.lock = threading.Event(), threading.Lock()
        for step in steps:
            assert step.keys() <= {*STEP_KEYS, *more_keys}, step
            self.steps.extend([step] * step.get("repeat", 1))
        super().__init__(("127.0.0.1", 0), handler)

    def next_step(self, **request):
        """Record one model request and return the step that answers it."""
        with self.lock:
            self.requests.append(request)
            return self.steps.popleft() if self.steps else EXHAUSTED

    def count(self, tokens):
        with self.lock:
            self.served_tokens += tokens

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            body = json.loads(raw)
        except ValueError:
            self.refuse(400, "the request body is not plain JSON")
        else:
            self.answer(self.path.partition("?")[0], body)

    def play(self, step):
        self.server.closing.wait(step.get("delay", 0))
        if error := step.get("error"):
            status = error["status"]
            payload = error.get("body", {"error": {"code": status, "message": "scripted error"}})
            self.send(status, "application/json", json.dumps(payload), step.get("headers"))
        else:
            self.stream(step)

    def hung_up(self):
        """The request has been read whole, so anything more to read is the end of the stream."""
        return bool(select.select([self.connection], [], [], 0)[0])

    def refuse(self, status, message):
        payload = {"error": {"code": status, "message": message}}
        self.send(status, "application/json", json.dumps(payload))

    def send(self, status, content_type, text, headers=None):
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # the client may leave during a delay
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data)))
            for name, value in (headers or {}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        """`requests` holds the traffic."""
