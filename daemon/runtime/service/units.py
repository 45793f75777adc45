"""The text of the service files. deploy/ holds them with the defaults below."""

import glob
import plistlib
import re
from collections.abc import Mapping, Sequence

LABEL = "dev.nightdesk.daemon"

_UNIT = """\
[Unit]
Description=nightdesk, which keeps watch over coding agents
StartLimitIntervalSec=0

[Service]
Type=notify
{identity}
ExecStart={command} run
ExecReload=/bin/kill -HUP $MAINPID
WatchdogSec=60
Restart=always
RestartSec=3
# Exit 2 is a config that only a person can mend.
RestartPreventExitStatus=2
# The daemon is told first, so that it can end its runs and record that.
KillMode=mixed
TimeoutStopSec=45
# A job that uses up the memory is ended alone.
OOMPolicy=continue

# Jobs and agents would inherit any hardening, which breaks sudo, snaps, debuggers and the like.
# They run as in a shell, and the sandbox is what confines a job.
UMask={umask:04o}

# A secret may be kept in its file here in place of .env. Without the file, the blank stands in.
{credentials}
[Install]
WantedBy={target}
"""


def literal(text: str) -> str:
    """One word of a unit file, in which nothing is expanded."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("%", "%%") + '"'


def environment_file(variables: Mapping[str, str]) -> str:
    quoted = {name: re.sub(r'["\\`$]', r"\\\g<0>", value) for name, value in variables.items()}
    return "".join(f'{name}="{value}"\n' for name, value in quoted.items())


def systemd_unit(
    credentials: Mapping[str, str],
    *,
    user: str | None = None,
    command: str = "/usr/bin/env nightdesk",
    environment: Sequence[str] = (),
    private_file: str = "",
    umask: int = 0o022,
) -> str:
    """A user unit, or with `user` a system unit. `command` and `environment` are unit syntax.

    `private_file` holds further variables. Anyone may ask systemd for those in the unit itself.
    """
    system_path = "/usr/local/bin:/usr/bin:/bin"
    # In a user unit, %h is the home and %E the folder for configuration.
    usual = f"PATH={system_path}" if user else f"PATH=%h/.local/bin:{system_path}"
    folder = "/etc" if user else "%E"
    identity = [f"User={user}"] if user else []
    identity += [f"Environment={line}" for line in environment or [usual]]
    if private_file:
        identity.append(f"EnvironmentFile={glob.escape(private_file).replace('%', '%%')}")
    return _UNIT.format(
        identity="\n".join(identity),
        command=command,
        credentials="".join(
            f"LoadCredential={name}:{folder}/nightdesk/{file}\nSetCredential={name}:\\n\n"
            for name, file in credentials.items()
        ),
        umask=umask,
        target="multi-user.target" if user else "default.target",
    )


def launchd_plist(
    command: Sequence[str] = ("/usr/bin/env", "nightdesk"),
    environment: Mapping[str, str] | None = None,
    log: str | None = None,
) -> str:
    job = {
        "Label": LABEL,
        "ProgramArguments": [*command, "run", "--launchd"],
        "EnvironmentVariables": environment
        or {"PATH": "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": 45,
    }
    if log:
        job["StandardErrorPath"] = log
    return plistlib.dumps(job).decode()
