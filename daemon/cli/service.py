"""`nightdesk service`."""

import getpass
import os
import pwd
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from cyclopts import App

from daemon.base.errors import Invalid, Refusal
from daemon.base.home import Home, write_file
from daemon.base.masking import MASK
from daemon.cli.output import show
from daemon.config.local import Check, Local
from daemon.config.manifest import credentials, discover
from daemon.runtime.service.environment import kept, with_logins
from daemon.runtime.service.units import (
    LABEL,
    environment_file,
    launchd_plist,
    literal,
    systemd_unit,
)

app = App(name="service", help="Install nightdesk as a service.")

SYSTEM_UNIT = Path("/etc/systemd/system/nightdesk.service")
SYSTEM_LOGINS = Path("/etc/nightdesk/service.env")


def _own_file() -> Path:
    """Where the service file of this user goes."""
    if sys.platform == "darwin":
        return Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist"
    config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(config, "systemd/user/nightdesk.service")


def _attempt(*argv: str) -> tuple[bool, str]:
    """Whether the command worked, and what it said."""
    try:
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return not done.returncode, (done.stderr or done.stdout).strip()


def _lingers() -> bool:
    return Path("/var/lib/systemd/linger", getpass.getuser()).exists()


def _umask() -> int:
    umask = os.umask(0o077)  # it can only be read by setting it
    os.umask(umask)
    return umask


def _service_text(
    home: Home, user: str | None, environment: dict[str, str], logins: Path | None
) -> str:
    environment = environment | {"NIGHTDESK_HOME": str(home.root)}
    command = [sys.executable, "-I", "-m", "daemon"]
    if sys.platform == "darwin":
        return launchd_plist(command, environment, str(home.logs / "daemon.log"))
    public = (name for name in environment if name not in with_logins(environment))
    return systemd_unit(
        credentials(discover()),
        user=user,
        command=" ".join((literal(command[0]), *command[1:])),
        environment=[literal(f"{name}={environment[name]}") for name in public],
        private_file=str(logins or ""),
        umask=_umask(),
    )


def _system_home(user: str) -> Home:
    if "NIGHTDESK_HOME" in os.environ:
        return Home.locate()
    try:
        return Home(Path(pwd.getpwnam(user).pw_dir, ".nightdesk"))
    except KeyError:
        raise Invalid(f"there is no user {user!r}") from None


@app.command
def install(
    *, system: bool = False, user: str | None = None, dry_run: bool = False, json: bool = False
) -> None:
    """Write the service file with this shell's PATH, proxies and agents' homes, and start it.

    Args:
        system: A system unit in place of a user unit. It takes root.
        user: Whom the system unit runs as. The default is whoever called sudo.
        dry_run: Print the file and change nothing.
    """
    if (user and not system) or (system and sys.platform == "darwin"):
        raise Invalid("--user goes with --system, which is for systemd")
    user = (user or os.environ.get("SUDO_USER") or getpass.getuser()) if system else None
    home = _system_home(user) if user else Home.locate()
    path = SYSTEM_UNIT if system else _own_file()
    named = (name for manifest in discover().values() for name in manifest.environment)
    environment = kept(os.environ, named)
    logins = with_logins(environment)
    logins_file = SYSTEM_LOGINS if system else home.root / "service.env"
    if dry_run:
        environment |= {name: f"{MASK}@{url.rpartition('@')[2]}" for name, url in logins.items()}
    text = _service_text(home, user, environment, logins_file if logins else None)
    if dry_run:
        show({"path": str(path), "text": text}, json, text.rstrip())
        return
    Local(home).config()  # a broken config is reported here, and not by a service that fails
    if not system:
        home.create()
    if sys.platform == "darwin":
        # launchd takes variables from no other file, so this one is private.
        path.unlink(missing_ok=True)
        write_file(path, text)
    else:
        logins_file.unlink(missing_ok=True)
        if logins:
            write_file(logins_file, environment_file(logins))
        write_file(path, text, 0o644)
    _start(path, system)
    lines = [f"{path} is installed and running."]
    if not system and sys.platform != "darwin":
        _attempt("loginctl", "enable-linger")
    lines += [f"{check.detail}; to fix that: {check.fix}" for check in checks() if check.fix]
    show({"path": str(path), "warnings": lines[1:]}, json, *lines)


def _start(path: Path, system: bool) -> None:
    steps = _start_steps(path, system)
    for index, step in enumerate(steps):
        worked, said = _attempt(*step)
        may_fail = step[1] == "bootout"  # it does, unless an earlier service is loaded
        if not worked and not may_fail:
            left = " && ".join(map(shlex.join, steps[index:]))
            raise Refusal(
                f"{path} is written, but the service did not start: {said}\n"
                f"When that is mended: {left}"
            )


def _start_steps(path: Path, system: bool) -> list[tuple[str, ...]]:
    if sys.platform == "darwin":
        return [
            ("launchctl", verb, f"gui/{os.getuid()}", str(path))
            for verb in ("bootout", "bootstrap")
        ]
    control = ("systemctl",) if system else ("systemctl", "--user")
    return [
        (*control, "daemon-reload"),
        (*control, "enable", path.name),
        (*control, "restart", path.name),
    ]


def checks() -> Iterator[Check]:
    """The lines of `doctor` about the service."""
    for unit, options in ((SYSTEM_UNIT, " --system"), (_own_file(), "")):
        is_unit = unit.suffix == ".service" and os.access(unit, os.R_OK)
        if is_unit and b"OOMPolicy=" not in unit.read_bytes():
            detail = f"with {unit}, one job that uses up the memory ends the daemon"
            yield Check("service", detail, f"`nightdesk service install{options}`", optional=True)
    if SYSTEM_UNIT.exists():
        yield Check("service", f"{SYSTEM_UNIT} is installed")
    elif not _own_file().exists():
        yield Check("service", "none is installed", "`nightdesk service install`", optional=True)
    elif sys.platform != "darwin" and not _lingers():
        yield Check(
            "service",
            "it ends when you log out",
            f"sudo loginctl enable-linger {getpass.getuser()}",
        )
    else:
        yield Check("service", f"{_own_file()} is installed")
