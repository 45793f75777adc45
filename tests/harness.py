"""A real daemon process in a scratch home, and the ways a test reaches it."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import tomlkit

from daemon.store.database import open_read_only

ROOT = Path(__file__).parent.parent
NIGHTDESK = str(Path(sys.executable).with_name("nightdesk"))
AGENT_BIN = ROOT / ".agents" / "node_modules" / ".bin"


def until(condition, timeout=15.0, what=""):
    """Wait for `condition()` to give something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def merged(base, changes):
    """Tables are merged, and None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


class Desk:
    """One user's machine: a home, a project folder, and a daemon that can be started in it."""

    def __init__(self, folder: Path):
        self.user_home = folder / "user"
        self.home = self.user_home / ".nightdesk"
        self.project = folder / "shop"
        self.home.mkdir(parents=True, mode=0o700)
        self.project.mkdir()
        self.output = folder / "daemon.log"
        self.env = {
            "PATH": f"{AGENT_BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.user_home),
            "LANG": "C.UTF-8",
        }
        self.command = [NIGHTDESK, "run"]
        self.settings = {}
        self.process = None
        self.configure(server={"port": 0}, approvals={"grace": 0})

    def configure(self, **tables):
        """Change config.toml, the way an editor does that saves by rename."""
        self.settings = merged(self.settings, tables)
        draft = self.home / "config.toml.new"
        draft.write_text(tomlkit.dumps(self.settings))
        draft.replace(self.home / "config.toml")
        return self

    def reconfigure(self, **tables):
        """Change the config of a running daemon, and wait until it is loaded."""
        before = len(self.events("config.reloaded"))
        self.configure(**tables)
        until(lambda: len(self.events("config.reloaded")) > before, what="a reload")

    def use_telegram(self, phone):
        return self.configure(
            telegram={"token": phone.token, "users": [1001], "api_url": phone.url}
        )

    def start(self):
        with self.output.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        until(self._serves, 60, "the daemon to serve")
        return self

    def _serves(self):
        assert self.process.poll() is None, self.output.read_text()
        try:
            return self.http("GET", "/status")[1].get("pid") == self.process.pid
        except (OSError, ValueError, http.client.HTTPException):
            return False

    def stop(self, how=signal.SIGTERM):
        process, self.process = self.process, None
        if process:
            process.send_signal(how)
            try:
                return process.wait(30)
            finally:
                process.kill()
        return None

    def kill(self):
        self.stop(signal.SIGKILL)

    @property
    def url(self):
        return (self.home / "endpoint").read_text().split()[0]

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def token(self, role):
        return (self.home / f"{role}.token").read_text().strip()

    def connect(self, method, path, body=None, token="owner", headers=None, timeout=60):
        """Send a request and return its connection. `token` is a role, a token, or None."""
        headers = dict(headers or {})
        if token:
            secret = self.token(token) if token in ("owner", "agent") else token
            headers["Authorization"] = f"Bearer {secret}"
        link = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=timeout)
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        link.request(method, path, content, headers)
        return link

    def http(self, *arguments, **options):
        """The status, and the reply as JSON or else as text."""
        return answer(self.connect(*arguments, **options))

    def get(self, path, **options):
        return self._expect(self.http("GET", path, **options))

    def post(self, path, body=None, **options):
        return self._expect(self.http("POST", path, body, **options))

    def _expect(self, result):
        assert result[0] < 300, result
        return result[1]

    def cli(self, *words, stdin="", status=0, cwd=None):
        """Run `nightdesk`, and check its exit status unless that is None."""
        done = subprocess.run(
            [NIGHTDESK, *map(str, words)],
            env=self.env,
            cwd=cwd or self.project,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def ask(self, command, **extra):
        body = {"tool": "shell", "command": command, "cwd": str(self.project), **extra}
        return self.post("/approvals", body, token="agent")

    def pending(self):
        return self.get("/approvals?status=pending")["approvals"]

    def wait_pending(self, timeout=30):
        return until(self.pending, timeout, "a pending approval")[-1]

    def decide(self, approval, allow=True, **extra):
        return self.post(f"/approvals/{approval['id']}/decision", {"allow": allow, **extra})

    def query(self, sql, *values):
        with open_read_only(self.home / "state.db") as db:
            return [tuple(row) for row in db.execute(sql, values)]

    def notices(self):
        return self.get("/notices")["notices"]

    def events(self, name=None, log="audit"):
        path = self.home / "logs" / f"{log}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if name in (None, event["event"])]

    def wait_event(self, name, timeout=15, **fields):
        """The latest such event. A field is looked for on the event, and then in its detail."""

        def find():
            return [
                event
                for event in self.events(name)
                if all(event.get(key, event["detail"].get(key)) == v for key, v in fields.items())
            ]

        return until(find, timeout, f"{name} {fields}")[-1]


def answer(link):
    """Wait for the reply on a connection from `Desk.connect`. Gives its status and body."""
    try:
        response = link.getresponse()
        text = response.read().decode()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(text) if is_json and text else text
    finally:
        link.close()
