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
from sentinels.night.views import Point, State

LEAST_FREE = 2**30

Answer = tuple[State, str]
_LOGIND_FOLDERS = ("usr/lib/systemd", "run/systemd", "etc/systemd")


def disk(folders: Iterable[str], least: int = LEAST_FREE) -> Point:
    """The fullest of the disks that hold these folders."""
    free, where = min((shutil.disk_usage(f).free, f) for f in folders if os.path.isdir(f))
    if free < least:
        return Point(name="Disk", state="problem", detail=f"only {free >> 20} MiB free at {where}")
    return Point(name="Disk", state="ok", detail=f"{free / 2**30:,.0f} GiB free")


def host(needs_sandbox: bool) -> list[Point]:
    points = [sleep()]
    if wsl := wsl_obstacle():
        points.append(Point(name="WSL", state="unknown", detail=str(wsl)))
    # With no job that needs it, a loop's check still may. Elsewhere than on Linux there is none.
    if (needs_sandbox or sys.platform == "linux") and (obstacle := sandbox_obstacle()):
        state: State = "problem" if needs_sandbox else "unknown"
        points.append(Point(name="Sandbox", state=state, detail=str(obstacle)))
    return points


def sleep() -> Point:
    battery = psutil.sensors_battery()
    if battery and battery.power_plugged is False:
        detail = f"on battery, at {battery.percent:.0f}%. Fix: plug it in"
        return Point(name="Suspend", state="problem", detail=detail)
    if sys.platform == "darwin":
        state, detail = mac_sleep(_output("pmset", "-g"))
    else:
        state, detail = linux_sleep(Path("/"), _gnome_power())
    return Point(name="Suspend", state=state, detail=detail)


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
    extras = {f.name: f for d in _LOGIND_FOLDERS for f in (root / d).glob("logind.conf.d/*.conf")}
    files = [root / "etc/systemd/logind.conf", *(extras[name] for name in sorted(extras))]
    text = "\n".join(f.read_text(errors="replace") for f in files if os.access(f, os.R_OK))
    return str(["ignore", *re.findall(r"^\s*IdleAction\s*=\s*(\S+)", text, re.MULTILINE)][-1])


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
