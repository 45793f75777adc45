"""A real daemon in a scratch home, which is gone afterwards."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from daemon.base.errors import Unreachable
from daemon.plugin import Client, Home, Refusal

HERE = Path(__file__).parent
PATIENCE = 60

T = TypeVar("T")


@dataclass(frozen=True)
class Stage:
    """The demo's daemon, as its owner and its agents reach it."""

    owner: Client
    agent: Client
    project: str


def until(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise Refusal(f"the demo waited {PATIENCE}s in vain for {what}")
        time.sleep(0.1)
    return found


@contextlib.contextmanager
def stage() -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="nightdesk-demo-") as scratch:
        root = Path(scratch).resolve()
        home = Home(root / "user/.nightdesk")
        project = root / "shop"
        log = root / "daemon.log"
        home.root.mkdir(mode=0o700, parents=True)
        project.mkdir()
        (project / "NOTES.md").write_text("Ask the bank about refunds.\n")
        shutil.copy(HERE / "config.toml", home.config)
        # Nothing else of the caller's: NIGHTDESK_ variables would bring their real settings in.
        env = {name: os.environ[name] for name in ("PATH", "TZ") if name in os.environ}
        env |= {"HOME": str(home.root.parent), "LANG": "C.UTF-8"}
        env["PYTHONPATH"] = os.pathsep.join((_install_bridge(root), str(HERE.parent)))
        with log.open("wb") as output:
            daemon = subprocess.Popen(
                [sys.executable, "-m", "daemon", "run"],
                env=env,
                cwd=root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def serves() -> object:
            if daemon.poll() is not None:
                raise Refusal(f"the demo's daemon did not start:\n{log.read_text('utf-8')}")
            with contextlib.suppress(Unreachable):
                return Client.owner(home).get("/status")
            return None

        try:
            until("its daemon", serves)
            yield Stage(Client.owner(home), Client.agent(home), str(project))
        finally:
            daemon.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(20)
            daemon.kill()
            daemon.wait()


def _install_bridge(root: Path) -> str:
    """Plug-ins are found through entry points. Only this daemon sees this one."""
    info = root / "site/scripted-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: scripted\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nightdesk.plugins]\nscripted = demo.scripted\n")
    return str(info.parent)
