"""What about this machine keeps work from running, and how the owner mends it."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")

_OPT_OUT = "set `sandbox = false` for the job, or under [jobs] for all, to run without one"
_LOAD_PROFILE = (
    "`sudo apt install apparmor-profiles && sudo install -m 644 "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
)


@dataclass(frozen=True)
class Obstacle:
    cause: str
    cure: str
    way_round: str = ""

    @property
    def fix(self) -> str:
        return f"{self.cure}, or {self.way_round}" if self.way_round else self.cure

    def __str__(self) -> str:
        return f"{self.cause}. Fix: {self.fix}"


def sandbox_obstacle(root: Path = Path("/")) -> Obstacle | None:
    """Why there can be no sandbox here. It blocks briefly."""
    if not (bwrap := shutil.which("bwrap")):
        return Obstacle("bubblewrap is missing", "on Linux, `apt install bubblewrap`", _OPT_OUT)
    probe = [bwrap, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh", "-c", ":"]
    tried = subprocess.run(probe, capture_output=True, text=True, check=False)
    if not tried.returncode:
        return None
    cause = f"bubblewrap cannot start ({tried.stderr.strip()})"
    if _kernel_setting(root, "apparmor_restrict_unprivileged_userns") == "1":
        return Obstacle(
            f"{cause}: AppArmor restricts user namespaces, as it does since Ubuntu 24.04",
            f"load its profile for bubblewrap with {_LOAD_PROFILE}",
            _OPT_OUT,
        )
    return Obstacle(
        cause,
        "allow user namespaces for it (on Ubuntu 24.04, with the AppArmor profile "
        "bwrap-userns-restrict)",
        _OPT_OUT,
    )


def wsl_obstacle(
    root: Path = Path("/"), environ: Mapping[str, str] = os.environ
) -> Obstacle | None:
    """Under WSL there is always one to name, since Windows' settings cannot be seen from here."""
    # A service lacks the variable, and a kernel that the owner built lacks the name.
    kernel = _kernel_setting(root, "osrelease").lower()
    if "WSL_DISTRO_NAME" not in environ and "microsoft" not in kernel:
        return None
    return Obstacle(
        "WSL stops, and nightdesk with it, soon after its last terminal closes, "
        "and stands still while Windows sleeps",
        "leave a WSL terminal open, or set `instanceIdleTimeout=-1` under [general] in "
        "%UserProfile%\\.wslconfig; and turn off sleep in Windows",
    )


def _kernel_setting(root: Path, name: str) -> str:
    try:
        return (root / "proc/sys/kernel" / name).read_text().strip()
    except OSError:
        return ""
