"""Whether the machine has room, stays awake and can confine a script."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

from daemon.execution.host import sandbox_obstacle, wsl_obstacle
from sentinels.night.views import CheckResult, State

LEAST_FREE = 2**30

Answer = tuple[State, str]
_LOGIND_FOLDERS = ("usr/lib/systemd", "run/systemd", "etc/systemd")


def disk(folders: Iterable[str], least: int = LEAST_FREE) -> CheckResult:
    """The fullest of the disks that hold these folders."""
    existing = filter(os.path.isdir, folders)
    free, where = min((shutil.disk_usage(folder).free, folder) for folder in existing)
    if free < least:
        return CheckResult(
            name="Disk", state="problem", detail=f"only {free >> 20} MiB free at {where}"
        )
    return CheckResult(name="Disk", state="ok", detail=f"{free / 2**30:,.0f} GiB free")


def host(needs_sandbox: bool) -> list[CheckResult]:
    results = [sleep()]
    if wsl := wsl_obstacle():
        results.append(CheckResult(name="WSL", state="unknown", detail=str(wsl)))
    # Even if no job needs the sandbox, a loop's check may. Only Linux has one, so elsewhere its
    # absence is worth a line only if a job needs it.
    if (needs_sandbox or sys.platform == "linux") and (obstacle := sandbox_obstacle()):
        state: State = "problem" if needs_sandbox else "unknown"
        results.append(CheckResult(name="Sandbox", state=state, detail=str(obstacle)))
    return results


def sleep() -> CheckResult:
    battery = psutil.sensors_battery()
    if battery and battery.power_plugged is False:
        detail = f"on battery, at {battery.percent:.0f}%. Fix: plug it in"
        return CheckResult(name="Suspend", state="problem", detail=detail)
    if sys.platform == "darwin":
        state, detail = mac_sleep(_output("pmset", "-g"))
    else:
        state, detail = linux_sleep(Path("/"), _gnome_power())
    return CheckResult(name="Suspend", state=state, detail=detail)


def mac_sleep(pmset: str) -> Answer:
    if re.search(r"^\s*SleepDisabled\s+1", pmset, re.MULTILINE):
        return "ok", "sleep is disabled"
    found = re.search(r"^\s*sleep\s+(\d+)(.*)", pmset, re.MULTILINE)
    if not found:
        return "unknown", "unknown: pmset gave no answer"
    if found[1] == "0" or "caffeinate" in found[2]:
        return "ok", "not when idle; a closed lid still suspends"
    return "problem", f"after {found[1]} idle minutes. Fix: leave `caffeinate -i` running"


def linux_sleep(root: Path, gnome: str) -> Answer:
    """`gnome` is what gsettings lists for the power plug-in, in a GNOME session."""
    modes = root / "sys/power/state"
    if modes.exists() and not modes.read_text().strip():
        return "ok", "this machine cannot suspend"
    if os.path.realpath(root / "etc/systemd/system/sleep.target") == os.devnull:
        return "ok", "sleep.target is masked"
    if (action := _idle_action(root)) not in ("ignore", "lock"):
        return "problem", f"logind's IdleAction is {action}. Fix: set it to ignore"
    kind = re.search(r"sleep-inactive-ac-type '([\w-]+)'", gnome)
    seconds = re.search(r"sleep-inactive-ac-timeout (\d+)", gnome)
    if not (kind and seconds):
        return "unknown", "unknown: nothing here says that it will, but a desktop or host may"
    if kind[1] in ("nothing", "blank") or seconds[1] == "0":
        return "ok", "not when idle; a closed lid still suspends"
    minutes = int(seconds[1]) // 60
    return "problem", f"after {minutes} idle minutes. Fix: turn off Automatic Suspend in Settings"


def _idle_action(root: Path) -> str:
    # A drop-in hides one of the same name in an earlier folder, and the last setting counts.
    drop_ins = {
        file.name: file
        for folder in _LOGIND_FOLDERS
        for file in (root / folder).glob("logind.conf.d/*.conf")
    }
    files = [root / "etc/systemd/logind.conf", *(drop_ins[name] for name in sorted(drop_ins))]
    text = "\n".join(file.read_text(errors="replace") for file in files if os.access(file, os.R_OK))
    actions: list[str] = re.findall(r"^\s*IdleAction\s*=\s*(\S+)", text, re.MULTILINE)
    return actions[-1] if actions else "ignore"


def _gnome_power() -> str:
    if "GNOME" not in os.environ.get("XDG_CURRENT_DESKTOP", ""):
        return ""
    return _output("gsettings", "list-recursively", "org.gnome.settings-daemon.plugins.power")


def _output(*command: str) -> str:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=5
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
