"""A reverse proxy between the daemon and Synapse, which fails when it is told to."""

import contextlib
import http.client
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CODES = {"400": "M_UNKNOWN", "403": "M_FORBIDDEN", "429": "M_LIMIT_EXCEEDED"}


class Gateway(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_down = False
        self.calls = []  # of (time, path, status)
        self.faults = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def fail_next(self, kind, path="", count=1, seconds=1):
        """`kind` is drop, lose (the answer to a call that took effect), or a status."""
        with self.lock:
            self.faults += [(kind, path, seconds)] * count

    def fault_for(self, path):
        with self.lock:
            fault = next((each for each in self.faults if each[1] in path), None)
            if fault:
                self.faults.remove(fault)
        return fault or (None, "", 0)

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # the daemon hung up


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        gateway = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, _, seconds = ("502", "", 0) if gateway.is_down else gateway.fault_for(self.path)
        status, content_type, answer = 0, "application/json", b""
        if kind == "502":
            status, content_type, answer = 502, "text/html", b"<h1>Bad Gateway</h1>"
        elif kind in _CODES:
            said = {"errcode": _CODES[kind], "error": "Not now", "retry_after_ms": seconds * 1000}
            status, answer = int(kind), json.dumps(said).encode()
        elif kind != "drop":
            upstream = http.client.HTTPConnection("127.0.0.1", gateway.upstream)
            with contextlib.closing(upstream):
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                status, answer = response.status, response.read()
                content_type = response.getheader("Content-Type", content_type)
        gateway.calls.append((time.monotonic(), self.path, status))
        if kind in ("drop", "lose") or (gateway.is_down and not kind):
            return
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = _serve
