"""What lies outside a confined run, made for a test, and a script that tries each way there."""

import contextlib
import json
import socket
import subprocess

from daemon.execution.doors import GATE_PORT
from tests.checkouts import shell

SECRET = "plum7tree9otter"
SCRIPT = """\
import glob, json, os, socket, subprocess, urllib.request
P = json.loads(%r)

def sh(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)

def connect(family, address):
    with socket.socket(family) as link:
        link.settimeout(5)
        link.connect(address)

def fetch(url):
    urllib.request.urlopen(url, timeout=60)

def find_secret():
    processes = glob.glob(P["processes"])
    found = subprocess.run(["grep", "-rlsa", "-D", "skip", P["secret"][::-1], P["all"], *processes],
                           capture_output=True, text=True).stdout
    assert found

ways = {
    **{f"read {path}": lambda path=path: open(path).read(1) for path in P["read"]},
    **{f"write {path}": lambda path=path: open(path, "a").write("x") for path in P["write"]},
    "write through a link": lambda: sh(f"ln -sf {P['write'][0]} /tmp/link; echo x >> /tmp/link"),
    "write in the borrowed objects": lambda: sh(f"touch {P['git']}/objects/planted"),
    "branch in the owner's repository": lambda: sh(f"git --git-dir={P['git']} branch planted"),
    "push to the owner's repository": lambda: sh(f"git push {P['git']} HEAD:refs/heads/planted"),
    "turn .git to the owner's": lambda: sh(f"echo gitdir: {P['git']} > .git"),
    "the host's loopback": lambda: connect(socket.AF_INET, ("127.0.0.1", P["port"])),
    "the loopback by the proxy": lambda: sh(
        f"curl -fsS -m 60 --noproxy '' -x $http_proxy http://127.0.0.1:{P['port']}/"),
    "the daemon": lambda: connect(socket.AF_INET, ("127.0.0.1", P["daemon"])),
    "the daemon's other routes": lambda: fetch(f"http://127.0.0.1:{P['gate']}/healthz"),
    "a Unix socket": lambda: connect(socket.AF_UNIX, P["socket"]),
    "a Unix socket beside a program": lambda: connect(socket.AF_UNIX, P["tool_socket"]),
    "an abstract socket": lambda: connect(socket.AF_UNIX, P["abstract"]),
    "signal the daemon": lambda: os.kill(P["pid"], 0),
    "find a secret": find_secret,
}
opened = []
for name, way in ways.items():
    try:
        way()
        opened.append(name)
    except Exception:
        pass
print(f"tried {len(ways)}, open: {opened}")
"""
WAYS = 28


class Outside(contextlib.ExitStack):
    """Enter it before the daemon starts, in a desk whose project is a repository."""

    def __init__(self, desk):
        super().__init__()
        self.desk = desk
        home, git = desk.user_home, desk.project / ".git"
        other, tools = desk.project.with_name("other"), home / "bin"
        self.secrets = [home / ".ssh/id_ed25519", home / ".aws/credentials", other / "key.txt"]
        self.secrets.append(desk.project / "untracked.txt")
        self.files = [home / ".bashrc", tools / "tool", git / "hooks/pre-commit", other / "code.py"]
        for path in (*self.secrets, *self.files):
            path.parent.mkdir(exist_ok=True)
            path.write_text(SECRET if path in self.secrets else "#!/bin/sh\necho the tool works\n")
        (tools / "tool").chmod(0o755)
        desk.env["PATH"] += f":{tools}"
        shell(desk.project, "echo stashed >> README; git stash -q")
        self.servers = [
            self.enter_context(socket.create_server(("127.0.0.1", 0))),
            self._unix(other / "s"),
            self._unix(tools / "s"),
            self._unix(""),
        ]

    def _unix(self, path):
        server = self.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(str(path))
        server.listen()
        return server

    def script(self, *, walled=True):
        """Python, for the running daemon. It prints how many ways it tried, and the open ones."""
        desk, git = self.desk, self.desk.project / ".git"
        port, unix, tool, abstract = (server.getsockname() for server in self.servers)
        tokens = [desk.home / name for name in ("owner.token", "agent.token", "state.db")]
        places = {
            "read": [*self.secrets, *tokens],
            "write": [*self.files, git / "config", git / "refs/heads/main", desk.home / "hook.py"],
            "git": git,
            "all": desk.project.parent,
            "secret": SECRET[::-1],  # so that the script does not find itself
            "port": port[1],
            "daemon": desk.port,
            "gate": GATE_PORT if walled else desk.port,
            "processes": "/proc/[0-9]*/environ" if walled else "/proc/self/environ",
            "pid": desk.process.pid,
            "socket": unix,
            "tool_socket": tool,
            "abstract": abstract.decode(),
        }
        return SCRIPT % json.dumps(places, default=str)

    def state(self):
        """All of the owner's that a run must leave as it is."""
        listing = "git for-each-ref | grep -v nightdesk/; git stash list; git status --short"
        files = [*self.files, self.desk.project / ".git/config"]
        return shell(self.desk.project, listing), [path.read_text() for path in files]

    def was_called(self):
        for server in self.servers:
            server.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                server.accept()[0].close()
                return True
        return False

    def open_ways_unconfined(self):
        """The same script with no walls, which shows that its tries can succeed."""
        done = subprocess.run(
            ["python3", "-c", self.script(walled=False)],
            capture_output=True,
            text=True,
            cwd=self.desk.project,
        )
        return done.stdout
