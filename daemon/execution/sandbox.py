"""Runs a shell script inside bubblewrap."""

import asyncio
import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.base.home import Home
from daemon.base.text import fingerprint
from daemon.execution.arguments import bash_command, too_long
from daemon.execution.bubblewrap import Launch, as_file, walled_with_doors
from daemon.execution.cell import Cell
from daemon.execution.doors import CLOSED, Door, Opening
from daemon.execution.host import ISOLATION, Obstacle, sandbox_obstacle
from daemon.execution.mounts import Layout, mounts, tool_homes
from daemon.execution.process import Finished, base_environment, run_to_end

_NO_NETWORK = re.compile(
    "network is unreachable|could not resolve|name resolution|name or service not known"
    "|connection refused|couldn.t connect|failed to connect|EAI_AGAIN|ENOTFOUND|ENETUNREACH"
    "|ECONNREFUSED|no such host",
    re.IGNORECASE,
)
_OUTSIDE = re.compile(
    r"^.*?(?<![\w.])/(?!tmp/|usr/|bin/)\w.*(?:no such file|nonexistent)", re.I | re.M
)


@dataclass(frozen=True, kw_only=True)
class Grants:
    """What a command may do beyond writing under its directory."""

    sandbox: bool = True
    network: bool = False
    hosts: Sequence[str] = ()  # what it may reach without `network`, through the proxy
    read: Sequence[str] = ()
    write: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_proxied(self) -> bool:
        """Whether it stands between no network and all of it."""
        return self.sandbox and not self.network and bool(self.hosts)

    def denied(self, cwd: str) -> list[str]:
        """What the sandbox keeps from it, in words."""
        if not self.sandbox:
            return []
        writes = f"writes outside {', '.join((cwd, *self.write))}"
        reads = "reads of the nightdesk home, credentials and other folders not granted"
        network = f"hosts other than {', '.join(self.hosts)}" if self.hosts else "network"
        return [writes, reads] if self.network else [network, writes, reads]

    def hint(self, output: str, *, proxied: bool = False) -> str:
        """The setting to change, where a failure looks like the sandbox's doing."""
        if not self.sandbox:
            return ""
        if proxied and _NO_NETWORK.search(output):
            return (
                "The sandbox reaches only what `hosts` allows, and only through the proxy that "
                'HTTPS_PROXY names. For a server on this machine, list "localhost:PORT".'
            )
        if not self.network and _NO_NETWORK.search(output):
            return (
                "The sandbox has no network. If this needs one, list the hosts in "
                '`hosts = ["HOST"]`, or set `network = true`.'
            )
        if re.search("read-only file system|EROFS", output, re.IGNORECASE):
            return 'The sandbox keeps that path read-only. To open it, set `write = ["PATH"]`.'
        if _OUTSIDE.search(output):
            return 'The sandbox may hide that path. Grant it with `read` or `write = ["PATH"]`.'
        return ""


@dataclass(frozen=True)
class Plan:
    argv: list[str]
    env: dict[str, str]
    confinement: list[str]  # bubblewrap's arguments; empty without a sandbox
    doors: Mapping[int, Door] = field(default_factory=dict)


class Sandbox:
    """Runs the scripts of jobs and loops with no more than their `Grants`.

    Where bubblewrap does not work, a script is refused. It runs unconfined only if its grants
    say so.
    """

    def __init__(self, home: Home, protected: Sequence[str]) -> None:
        self._home = home
        self.protected = protected
        self._works = False
        self._placeholders: Counter[Path] = Counter()  # with the number of runs that need each

    def cache(self, name: str) -> Path:
        """A folder that lasts from run to run. It is HOME inside the sandbox."""
        return self._home.workspace.resolve() / "cache" / fingerprint(name)

    def obstacle(self) -> Obstacle | None:
        """Why there can be no sandbox here. Until one has worked, it blocks briefly."""
        obstacle = None if self._works else sandbox_obstacle()
        self._works = not obstacle
        return obstacle

    def cell(self, run: str, project: str, checkout: str, grants: Grants) -> Cell:
        """The sandbox of a confined run. Raises Refusal if the grants cannot be given."""
        folder = self._home.cells / run
        # The checkout is writable anyway, and the run could lead a path in there anywhere.
        grants = replace(grants, read=_not_inside(grants.read), write=_not_inside(grants.write))
        layout = self._layout(Path(checkout), grants, folder / "home")
        return Cell(
            desk=self._home,
            folder=folder,
            project=Path(project),
            checkout=Path(checkout),
            layout=replace(layout, is_owners=False),
        )

    def plan(self, script: str, cwd: str, grants: Grants, cache: str) -> Plan:
        """How `script` would be run. Raises Refusal if it cannot be."""
        folder = Path(cwd).resolve()
        if not folder.is_dir():
            raise Refusal(f"the directory {cwd} does not exist", code="CANNOT_RUN")
        argv = bash_command(script)
        env = base_environment()
        if cause := too_long(argv, env | dict(grants.env)):
            raise Refusal(cause, code="CANNOT_RUN")
        if not grants.sandbox:
            return Plan(argv, env | dict(grants.env), [])
        if obstacle := self.obstacle():
            raise Refusal(str(obstacle), code="NO_SANDBOX")
        layout = self._layout(folder, grants, self.cache(cache))
        layout.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        env |= tool_homes(layout.user_home)
        env |= {"HOME": str(layout.cache), "TMPDIR": "/tmp", **grants.env}
        network = ["--share-net"] if grants.network else []
        return Plan(argv, env, [*ISOLATION, *network, *mounts(layout), "--chdir", str(folder)])

    def _layout(self, folder: Path, grants: Grants, cache: Path) -> Layout:
        desk_home = self._home.root.resolve()
        read = [(folder / os.path.expanduser(path)).resolve() for path in grants.read]
        write = [(folder / os.path.expanduser(path)).resolve() for path in grants.write]
        if inside := [path for path in (folder, *read, *write) if path.is_relative_to(desk_home)]:
            raise Refusal(f"{inside[0]} lies in the nightdesk home", code="CANNOT_RUN")
        if missing := [path for path in write if not path.exists()]:
            raise Refusal(f"`write` names {missing[0]}, which does not exist", code="CANNOT_RUN")
        return Layout(
            cwd=folder,
            user_home=Path.home().resolve(),
            desk_home=desk_home,
            cache=cache,
            path=grants.env.get("PATH", os.environ.get("PATH", os.defpath)),
            read=read,
            write=write,
            protected=self.protected,
        )

    async def run(
        self,
        script: str,
        cwd: str,
        grants: Grants,
        *,
        cache: str,
        timeout: float,
        stdin: bytes = b"",
        on_output: Callable[[bytes], object] | None = None,
        opening: Opening = CLOSED,
    ) -> Finished:
        """Run `script` under `bash -e -o pipefail`. Runs with the same `cache` share a HOME."""
        with self._with_placeholders(Path(cwd)) if grants.sandbox else contextlib.nullcontext():
            grants = replace(grants, env={**grants.env, **opening.env})
            plan = await asyncio.to_thread(self.plan, script, cwd, grants, cache)
            plan = replace(plan, doors=opening.doors)
            return await _execute(plan, cwd, timeout, stdin, on_output)

    @contextlib.contextmanager
    def _with_placeholders(self, cwd: Path) -> Iterator[None]:
        """Put an empty folder where an agent's settings could be, for as long as the run lasts.

        Only what exists can be mounted read-only, and a run must not plant such settings.
        """
        folders = {name.split("/")[0] for name in self.protected if name[0] == "." and "/" in name}
        held = []
        for name in folders:
            with contextlib.suppress(OSError):
                if not self._placeholders[cwd / name]:
                    (cwd / name).mkdir()
                held.append(cwd / name)
        self._placeholders.update(held)
        try:
            yield
        finally:
            self._placeholders -= Counter(held)
            for folder in set(held) - set(self._placeholders):
                with contextlib.suppress(OSError):
                    folder.rmdir()


def _not_inside(paths: Sequence[str]) -> list[str]:
    return [path for path in map(os.path.normpath, paths) if path.startswith(("/", "~", "../"))]


async def _execute(
    plan: Plan, cwd: str, timeout: float, stdin: bytes, on_output: Callable[[bytes], object] | None
) -> Finished:
    async with contextlib.AsyncExitStack() as stack:
        launch = Launch(plan.argv, plan.env)
        if plan.confinement:
            walled = walled_with_doors(plan.argv, plan.env, plan.confinement, plan.doors)
            launch = await stack.enter_async_context(walled)
        return await run_to_end(
            launch.argv,
            cwd=cwd,
            env=launch.env,
            timeout=timeout,
            on_output=on_output,
            stdin=stack.enter_context(as_file(stdin)),
            pass_fds=launch.pass_fds,
        )
