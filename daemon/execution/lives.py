"""Tells a process that still runs from one that has gone, or from a later one with its id."""

import sys
from pathlib import Path

import psutil


def birth(pid: int) -> str | None:
    """A mark that no other process with this id has had. None if none runs."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        if sys.platform != "linux":
            return str(process.create_time())
        # Here `create_time` moves when the clock is set. The ticks since the boot do not.
        ticks = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text('ascii').strip()} {ticks}"
    except (psutil.NoSuchProcess, psutil.AccessDenied, FileNotFoundError, ProcessLookupError):
        return None
