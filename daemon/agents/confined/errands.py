"""Short commands that a bridge needs around a confined turn. All of this blocks."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from daemon.base.errors import ConfigError, Refusal
from daemon.execution.cell import Cell
from daemon.execution.mounts import Overlay

PATIENCE = 60.0


def output_in_cell(
    cell: Cell, argv: Sequence[str], overlays: Sequence[Overlay] = (), env: Mapping[str, str] = {}
) -> bytes:
    """Of a program that works on the run's files. Raises ConfigError."""
    try:
        done = cell.capture(
            argv, timeout=PATIENCE, env={"PATH": os.defpath, **env}, overlays=overlays
        )
    except (Refusal, OSError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"the run's files cannot be read: {error}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace")[-300:]
        raise ConfigError(f"the run's files cannot be read: {cause}")
    return done.stdout


def run_outside(
    argv: Sequence[str], *, cwd: str | Path, env: Mapping[str, str], timeout: float
) -> subprocess.CompletedProcess[str] | None:
    """A program of the owner's that gives a credential. None if it is too slow. Raises OSError."""
    try:
        return subprocess.run(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return None
