"""A real daemon in a scratch home, which is gone afterwards."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import tomlkit

from daemon.base.errors import Unreachable
from daemon.plugin import Client, Home, Refusal
from demo import shop

HERE = Path(__file__).parent
PATIENCE = 60

_NIGHTDESK = (sys.executable, "-m", "daemon")

T = TypeVar("T")


def until(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise Refusal(f"the demo waited {PATIENCE}s in vain for {what}")
        time.sleep(0.1)
    return found


class Stage:
    """The demo's daemon, as its owner and its agents reach it."""

    def __init__(self, root: Path, *, fast: bool) -> None:
        self.fast = fast
        self.project = str(root / "shop")
        self._root = root
        self._home = Home(root / "user/.nightdesk")
        self._daemon: subprocess.Popen[bytes] | None = None
        # Nothing else of the caller's: NIGHTDESK_ variables would bring their real settings in.
        self._env = {name: os.environ[name] for name in ("PATH", "TZ") if name in os.environ}
        self._env |= {"HOME": str(self._home.root.parent), "LANG": "C.UTF-8"}
        self._env["PYTHONPATH"] = os.pathsep.join((_install_bridge(root), str(HERE.parent)))

    @property
    def owner(self) -> Client:
        return Client.owner(self._home)

    @property
    def agent(self) -> Client:
        return Client.agent(self._home)

    def furnish(self) -> None:
        """A config, and a repository with notes that are not committed."""
        if not shutil.which("git"):
            raise Refusal("the demo needs git, which is not on PATH")
        self._home.root.mkdir(mode=0o700, parents=True)
        check = shlex.join((sys.executable, "-B", "-m", "unittest"))
        table = tomlkit.dumps({"loop": {"projects": {self.project: {"check": check}}}})
        self._home.config.write_text(
            f"{(HERE / 'config.toml').read_text('utf-8')}\n{table}", "utf-8"
        )
        project = Path(self.project)
        project.mkdir()
        for name, text in shop.FILES.items():
            (project / name).write_text(text)
        for words in (
            "init -b main",
            "config user.name Owner",
            "config user.email owner@example.invalid",
            "add -A",
            "commit -m Begin",
        ):
            self._run("git", *words.split())
        (project / "NOTES.md").write_text("Ask the bank about refunds.\n")

    def start(self) -> None:
        log = self._root / "daemon.log"
        with log.open("ab") as output:
            self._daemon = daemon = subprocess.Popen(
                [*_NIGHTDESK, "run"],
                env=self._env,
                cwd=self._root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def serves() -> object:
            if daemon.poll() is not None:
                raise Refusal(f"the demo's daemon did not start:\n{log.read_text('utf-8')}")
            with contextlib.suppress(Unreachable):
                return self.owner.get("/status")
            return None

        until("its daemon", serves)

    def crash(self) -> None:
        """Kill the daemon, and start it again where the open page expects it."""
        assert self._daemon
        self._env["NIGHTDESK_SERVER__PORT"] = self.owner.url.rpartition(":")[2]
        self._daemon.kill()
        self._daemon.wait()
        self.start()

    def stop(self) -> None:
        if daemon := self._daemon:
            daemon.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(20)
            daemon.kill()
            daemon.wait()

    def cli(self, *words: str, status: int = 0) -> str:
        """What `nightdesk` prints in the project."""
        return self._run(*_NIGHTDESK, *words, status=status)

    def rest(self, seconds: float) -> None:
        if not self.fast:
            time.sleep(seconds)

    def _run(self, *argv: str, status: int = 0) -> str:
        done = subprocess.run(
            argv,
            env=self._env,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        said = done.stdout + done.stderr
        if done.returncode != status:
            raise Refusal(f"`{shlex.join(argv)}` ended with status {done.returncode}:\n{said}")
        return said


@contextlib.contextmanager
def stage(*, fast: bool) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="nightdesk-demo-") as scratch:
        scene = Stage(Path(scratch).resolve(), fast=fast)
        try:
            scene.furnish()
            scene.start()
            yield scene
        finally:
            scene.stop()


def _install_bridge(root: Path) -> str:
    """Plug-ins are found through entry points. Only this daemon sees this one."""
    info = root / "site/scripted-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: scripted\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nightdesk.plugins]\nscripted = demo.scripted\n")
    return str(info.parent)
