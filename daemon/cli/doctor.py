"""`nightdesk doctor`."""

import contextlib
import shlex
import socket
from collections.abc import Iterator
from dataclasses import asdict

from daemon.agents.attach.attacher import HookAttacher
from daemon.base.client import Client
from daemon.base.errors import ConfigError, Refusal
from daemon.base.home import Home
from daemon.base.masking import mask, mask_data
from daemon.cli import service
from daemon.cli.config import problems
from daemon.cli.output import show
from daemon.config.local import Check, Local
from daemon.config.model import Config
from daemon.execution.host import sandbox_obstacle, wsl_obstacle


def doctor(*, json: bool = False) -> int:
    """Check the whole set-up. Every failure comes with its fix, every agent with its caveats."""
    local = Local()
    found = [*checks(local), *_caveats(local)]
    lines = []
    for check in found:
        lines.append(f"{_mark(check):4}  {check.name}: {check.detail}")
        if check.fix:
            lines.append(f"      fix: {check.fix}")
    ok = not any(check.fix and not check.optional for check in found)
    listed = [asdict(check) | {"ok": not check.fix} for check in found]
    show({"ok": ok, "checks": mask_data(listed)}, json, *map(mask, lines))
    return 0 if ok else 1


def _mark(check: Check) -> str:
    if check.optional:
        return "note"
    return "FAIL" if check.fix else "ok"


def _caveats(local: Local) -> Iterator[Check]:
    for name, manifest in local.manifests.items():
        # Settings that cannot be read have failed a check already.
        with contextlib.suppress(Refusal, OSError):
            is_on = manifest.attach and local.config().modes[name] != "off"
            if is_on and isinstance(attacher := manifest.load(manifest.attach), HookAttacher):
                for caveat in attacher.caveats(local):
                    yield Check(f"{name} caveat", caveat, optional=True)


def checks(local: Local) -> Iterator[Check]:
    wrong = list(problems(local))
    for problem in wrong:
        yield Check("config", problem, "correct it; docs/config.md lists every key")
    if not wrong:
        yield Check("config", f"{local.home.config} is fine")
    yield from _file_modes(local.home)
    try:
        config = local.config()
    except ConfigError:
        return
    if local.home.hub.exists():
        yield _hub(local.home)
    else:
        yield from _daemon(local.home, config)
        yield _sandbox(config)
        yield from service.checks()
        if wsl := wsl_obstacle():
            yield Check("WSL", wsl.cause, wsl.fix, optional=True)
    for name, manifest in local.manifests.items():
        # One that is off for want of a setting, such as a token, is asked too: it says what to do.
        if manifest.doctor and (config.modes[name] != "off" or manifest.needs):
            try:
                yield from manifest.load(manifest.doctor)(local)
            except (Refusal, OSError) as error:
                yield Check(name, str(error), "correct that, and run doctor again")


def _file_modes(home: Home) -> Iterator[Check]:
    names = ("", ".env", "owner.token", "agent.token", "endpoint", "hub", "state.db")
    paths = [home.root / name for name in names]
    loose = [str(path) for path in paths if path.exists() and path.stat().st_mode & 0o077]
    if loose:
        yield Check(
            "file modes", f"others can read {', '.join(loose)}", f"chmod go-rwx {shlex.join(loose)}"
        )
    else:
        yield Check("file modes", "the home and its secrets are private")


def _hub(home: Home) -> Check:
    hub = Client.agent(home)
    try:
        return Check("hub", f"{hub.url} knows this machine as {hub.get('/whoami')['host']}")
    except Refusal as refusal:
        return Check("hub", str(refusal), "restore the link, or `attach --hub` with a new token")


def _daemon(home: Home, config: Config) -> Iterator[Check]:
    address = config.core.server
    try:
        status = Client.owner(home).get("/status")
    except Refusal as refusal:
        yield Check("daemon", str(refusal), "`nightdesk run`, or `nightdesk service install`")
        try:
            socket.create_server((address.host, address.port)).close()
            yield Check("port", f"{address.port} is free")
        except OSError as error:
            yield Check("port", str(error.strerror), "set another under [server] in config.toml")
        return
    yield Check("daemon", f"{status['version']} answers at {status['url']}")
    if address.host not in ("127.0.0.1", "::1", "localhost"):
        detail = f"it listens on {address.host}, in plain HTTP"
        yield Check("port", detail, "use an SSH tunnel or a TLS proxy: docs/hub.md", optional=True)
    if status["storeError"]:
        yield Check("database", status["storeError"], f"free space or unlock {home.database}")
    for name, flag in status["flags"].items():
        if flag["error"]:
            yield Check(name, flag["error"], f"correct that, or `nightdesk flag {name} off`")


def _sandbox(config: Config) -> Check:
    if not (obstacle := sandbox_obstacle()):
        return Check("sandbox", "bubblewrap works")
    needed = bool(config.jobs) and config.core.jobs.sandbox
    return Check("sandbox", obstacle.cause, obstacle.fix, optional=not needed)
