"""The text of the service files. deploy/ holds them with the defaults below."""

import plistlib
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

# A secret may be kept in its file here in place of .env. Without the file, the blank stands in.
{credentials}
# Jobs and agents inherit all of this. Anything stricter breaks bubblewrap or Node.
NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictNamespaces=user mnt pid net ipc uts cgroup
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
SystemCallArchitectures=native
SystemCallFilter=@system-service @mount @debug seccomp
SystemCallFilter=landlock_create_ruleset landlock_add_rule landlock_restrict_self
SystemCallErrorNumber=EPERM
UMask=0077
{privileged}
[Install]
WantedBy={target}
"""
# In a user unit these need PrivateUsers=, which some distributions forbid.
_PRIVILEGED = """\
ProtectSystem=full
ProtectClock=yes
ProtectControlGroups=yes
ProtectKernelModules=yes
CapabilityBoundingSet=
"""


def literal(text: str) -> str:
    """One word of a unit file, in which nothing is expanded."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("%", "%%") + '"'


def systemd_unit(
    credentials: Mapping[str, str],
    *,
    user: str | None = None,
    command: str = "/usr/bin/env nightdesk",
    environment: Sequence[str] = (),
) -> str:
    """A user unit, or with `user` a system unit. `command` and `environment` are unit syntax."""
    usual = "PATH=" + ("" if user else "%h/.local/bin:") + "/usr/local/bin:/usr/bin:/bin"
    folder = "/etc" if user else "%E"
    identity = [f"User={user}"] if user else []
    return _UNIT.format(
        identity="\n".join(identity + [f"Environment={line}" for line in environment or [usual]]),
        command=command,
        credentials="".join(
            f"LoadCredential={name}:{folder}/nightdesk/{file}\nSetCredential={name}:\\n\n"
            for name, file in credentials.items()
        ),
        privileged=_PRIVILEGED if user else "",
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
    return plistlib.dumps(job | ({"StandardErrorPath": log} if log else {})).decode()
