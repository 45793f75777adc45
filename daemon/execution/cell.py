"""The sandbox of a confined run: its agent, setup and check all work in here."""

import asyncio
import contextlib
import os
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from daemon.base.errors import Refusal
from daemon.base.home import Home, update_file
from daemon.execution import cell_view
from daemon.execution.arguments import bash_command
from daemon.execution.bubblewrap import Launch, walled, walled_with_doors
from daemon.execution.doors import CLOSED, GATE_PORT, Opening
from daemon.execution.git import git_bytes
from daemon.execution.host import ISOLATION
from daemon.execution.mounts import TOOLCHAINS, Layout, Overlay, mounts, tool_homes
from daemon.execution.process import Finished, base_environment, run_to_end

_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
# Agents start login shells, in which the system's profile sets PATH anew. The owner's own files,
# which would add their toolchains again, are not in the cell.
_LOGIN_FILES = (".profile", ".zprofile")
_KEEP_PATH = b'export PATH="${NIGHTDESK_PATH:-$PATH}"\n'


@dataclass(frozen=True, kw_only=True)
class Cell:
    """A run's walls. Each command is a sandbox of its own, and all that it starts ends with it.

    The run can write its checkout, `home`, `temp` and what an overlay opens. It may leave links
    and pipes anywhere in those, so the daemon reads them only through `capture`, and writes them
    only with `put` and `link`, while no command runs.
    """

    desk: Home
    folder: Path  # holds all that is the run's own, but its checkout
    project: Path  # the owner's checkout, which the run does not see
    checkout: Path
    layout: Layout
    overlays: Sequence[Overlay] = ()  # for every command
    lodger: str = "agent"  # names `agent_home`, which two agents cannot share

    @property
    def home(self) -> Path:
        """HOME, and so the run's cache."""
        return self.folder / "home"

    @property
    def temp(self) -> Path:
        """Inside, it is /tmp."""
        return self.folder / "tmp"

    @property
    def agent_home(self) -> Path:
        """For the agent's sessions. A turn sees it, and the setup and the check do not."""
        return self.folder / self.lodger

    @property
    def shelf(self) -> Path:
        """The daemon writes it, and the run can only read it."""
        return self.folder / "shelf"

    @property
    def hook_home(self) -> Home:
        """What the hook client takes for the home. Its endpoint is the gate's door."""
        return Home(self.shelf / "hook")

    def owners_folder(self, folder: str) -> Path:
        """The same folder in the owner's checkout, where no run can edit the rules."""
        return self.project / Path(folder).relative_to(self.checkout)

    def furnish(self) -> None:
        """Make the folders, or bring them up to date, also while a command runs. It blocks."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.home, self.temp, self.agent_home, self.shelf, self.hook_home.root):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)
        for file in (self.desk.hook, self.desk.refusals):
            update_file(self.hook_home.root / file.name, file.read_bytes())
        (self.shelf / "blank").touch()
        update_file(self.shelf / "passwd", cell_view.accounts(self.home))
        if not self.hook_home.endpoint.exists():
            for name in TOOLCHAINS:
                if (tools := self.layout.user_home / name).exists():
                    self.link(self.home / name, tools)
            self.put(self.home / ".gitconfig", _git_identity(self.project))
            for name in _LOGIN_FILES:
                self.put(self.home / name, _KEEP_PATH)
        update_file(self.hook_home.endpoint, f"http://127.0.0.1:{GATE_PORT}\nno-token\n".encode())

    def put(self, path: Path, content: bytes) -> None:
        """Write a file under `folder`, in place of whatever the run has left there."""
        self._make_way(path)
        path.write_bytes(content)

    def link(self, path: Path, target: Path) -> None:
        self._make_way(path)
        path.symlink_to(target)

    def _make_way(self, path: Path) -> None:
        self._make_folder(path.parent)
        remove_tree(path)

    def _make_folder(self, path: Path) -> None:
        folder = self.folder
        for name in path.relative_to(folder).parts:
            folder /= name
            if folder.is_symlink() or not folder.is_dir():
                remove_tree(folder)
                folder.mkdir()
            folder.chmod(0o700)

    @contextlib.asynccontextmanager
    async def launch(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], opening: Opening = CLOSED
    ) -> AsyncIterator[Launch]:
        """What to start, from any directory. The doors are served until the block is left."""
        env = self._environment({**env, **opening.env})
        walls = await asyncio.to_thread(self._walls, cwd, env, opening.overlays)
        async with walled_with_doors(argv, env, walls, opening.doors) as launch:
            yield launch

    async def run(
        self, script: str, cwd: str, *, timeout: float, opening: Opening = CLOSED
    ) -> Finished:
        """Run `script` under `bash -e -o pipefail`."""
        async with self.launch(bash_command(script), cwd, base_environment(), opening) as launch:
            return await run_to_end(
                launch.argv, cwd="/", env=launch.env, timeout=timeout, pass_fds=launch.pass_fds
            )

    def capture(
        self,
        argv: Sequence[str],
        *,
        timeout: float,
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
        stdout: IO[bytes] | int = subprocess.PIPE,
        overlays: Sequence[Overlay] = (),
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command of the daemon's in the checkout, with no doors. It blocks.

        Its output is the run's word. Raises Refusal, OSError or subprocess.TimeoutExpired.
        """
        env = self._environment({**base_environment(), **env})
        with walled(argv, env, self._walls(str(self.checkout), env, overlays)) as launch:
            return subprocess.run(
                launch.argv,
                env=launch.env,
                pass_fds=launch.pass_fds,
                input=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                timeout=timeout,
                check=False,
            )

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        trusted = {name: os.environ[name] for name in _CERTIFICATES if os.environ.get(name)}
        own = {
            "HOME": str(self.home),
            "TMPDIR": "/tmp",
            "NIGHTDESK_PATH": env.get("PATH", os.defpath),
        }
        return {**tool_homes(self.layout.user_home), **trusted, **env, **own}

    def _walls(self, cwd: str, env: Mapping[str, str], more: Sequence[Overlay]) -> list[str]:
        accounts = Overlay(self.shelf / "passwd", cell_view.ACCOUNTS.resolve())
        overlays = [accounts, *self.overlays, *more]
        for overlay in overlays:
            self._ready(overlay)
        path = env.get("PATH", os.defpath)
        certificates = [Path(env[name]).resolve() for name in _CERTIFICATES if env.get(name)]
        programs = cell_view.linked_programs(path, self.layout.user_home)
        layout = replace(
            self.layout,
            path=path,
            read=[*self.layout.read, self.shelf, *certificates],
            programs=list(programs),
            temp=self.temp,
            system=cell_view.CELL_SYSTEM,
            hidden=[*cell_view.unshown(), self.project, self.desk.workspace.resolve()],
            overlays=overlays,
            blank=self.shelf / "blank",
        )
        return [*ISOLATION, *mounts(layout), "--chdir", cwd]

    def _ready(self, overlay: Overlay) -> None:
        """Bubblewrap follows links to a mount point, and the run may have laid one."""
        target = overlay.target
        if target == overlay.source:
            return
        if target.is_relative_to(self.folder):
            if overlay.source.is_dir():
                self._make_folder(target)
            elif target.parent.resolve() != target.parent or not _is_plain_file(target):
                self.put(target, b"")
        elif target.is_relative_to(self.checkout) and os.path.realpath(target) != str(target):
            raise Refusal(f"the run has put a link in the way of {target}")


def remove_tree(path: Path) -> None:
    """Remove whatever is there, also folders that the run has made read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
        subprocess.run([*command, "--", path], capture_output=True, check=False)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _git_identity(project: Path) -> bytes:
    """The owner's name and address. The rest of their settings may hold credentials."""
    lines = [b"[user]\n"]
    for key, otherwise in (("name", b"nightdesk"), ("email", b"nightdesk@localhost")):
        value = git_bytes(str(project), "config", f"user.{key}").stdout.strip() or otherwise
        quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b" ")
        lines.append(b'\t%b = "%b"\n' % (key.encode(), quoted))
    return b"".join(lines)
