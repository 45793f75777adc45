"""Where nightdesk keeps its files."""

import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from daemon.base.errors import ConfigError

USAGE_CLIENT = Path(__file__).parents[1] / "usage_client.py"
HOOK_CLIENT = Path(__file__).parents[1] / "hook_client.py"


@dataclass(frozen=True)
class Home:
    """The folder with one daemon's settings, secrets and state. docs/config.md lists its files."""

    root: Path

    @classmethod
    def locate(cls) -> "Home":
        return cls(Path(os.environ.get("NIGHTDESK_HOME") or "~/.nightdesk").expanduser().absolute())

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def env(self) -> Path:
        return self.root / ".env"

    @property
    def database(self) -> Path:
        return self.root / "state.db"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def checkpoints(self) -> Path:
        """A folder for each checkout, with its archive."""
        return self.root / "checkpoints"

    @property
    def hook(self) -> Path:
        return self.root / "hook.py"

    @property
    def refusals(self) -> Path:
        """The replies with which the hook client refuses a call, by agent and hook event."""
        return self.root / "refusals.json"

    @property
    def endpoint(self) -> Path:
        """Two lines, the daemon's address and the agent token, for the hook client and the CLI."""
        return self.root / "endpoint"

    @property
    def hub(self) -> Path:
        """Like `endpoint`, for a daemon on another machine. Agents prefer it."""
        return self.root / "hub"

    @property
    def away(self) -> Path:
        """Exists while the owner is away, so that hooks know it with no daemon."""
        return self.root / "away"

    @property
    def back(self) -> Path:
        """Left by a `nightdesk back` that could not reach the daemon."""
        return self.root / "back"

    @property
    def alive(self) -> Path:
        """Its time is the daemon's last sign of life."""
        return self.root / "alive"

    @property
    def missed(self) -> Path:
        """A line from each hook that could not reach the daemon, until one does."""
        return self.root / "missed"

    @property
    def prices(self) -> Path:
        """The price list that was fetched last."""
        return self.root / "prices.json"

    @property
    def workspace(self) -> Path:
        """Worktrees and caches. Sandboxed code uses them, so they lie beside the home."""
        return self.root.with_name(f"{self.root.name}-work")

    @property
    def worktrees(self) -> Path:
        """Those of runs, by their real path."""
        return self.workspace.resolve() / "worktrees"

    @property
    def cells(self) -> Path:
        """A folder for each confined run, by its real path."""
        return self.workspace.resolve() / "cells"

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.root.chmod(0o700)
            self.logs.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"cannot use {self.root} as the home: {error.strerror}") from None

    def token(self, role: str) -> str:
        """The owner's or the agents' bearer token, made on first use."""
        path = self.root / f"{role}.token"
        token = path.read_text("utf-8-sig").strip() if path.exists() else ""
        if not token:
            token = secrets.token_urlsafe(32)
            write_file(path, f"{token}\n")
        return token

    def install_hook(self, refusals: Mapping[str, Mapping[str, str]]) -> None:
        """Copy the hook client to a path that outlives upgrades and moved environments.

        Beside it go its refusals, and the module that reports usage to a hub.
        """
        files = {
            self.refusals: json.dumps(refusals).encode(),
            self.hook: HOOK_CLIENT.read_bytes(),
            self.root / USAGE_CLIENT.name: USAGE_CLIENT.read_bytes(),
        }
        for path, content in files.items():
            update_file(path, content)


def update_file(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_file(path, content)


def write_file(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replace a file in one step. A symlink is followed, and an existing file keeps its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(path.stat().st_mode & 0o777 if path.exists() else mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
