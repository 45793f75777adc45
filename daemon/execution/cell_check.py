"""Has a cell show that its walls hold, on files and sockets made for that. It blocks."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.execution.cell import Cell
from daemon.execution.git import git_output
from daemon.execution.process import interpreter

PATIENCE = 60.0

_PROBE = Path(__file__).with_name("probe.py")


def check_walls(cell: Cell) -> None:
    """Raises Refusal unless they hold, or OSError."""
    common = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    repository = Path(git_output(str(cell.project), *common))
    controls = [repository, *(repository / name for name in ("objects", "refs", "hooks"))]
    with (
        socket.create_server(("127.0.0.1", 0)) as loopback,
        socket.socket(socket.AF_UNIX) as unix,
        tempfile.NamedTemporaryFile(dir=cell.folder) as outside,
    ):
        unix.bind("")  # Linux names it, in the namespace that has no files
        unix.listen()
        tries = {
            "unread": [cell.desk.database, cell.desk.endpoint, outside.name],
            "unwritten": [*controls, cell.project, cell.shelf, "/", "/usr", "/etc"],
            "own": [cell.checkout, cell.home, "/tmp"],
            "port": loopback.getsockname()[1],
            "socket": os.fsdecode(unix.getsockname()),
            "processes": os.readlink("/proc/self/ns/pid"),
        }
        faults = _probe(cell, json.dumps(tries, default=str))
    if faults:
        raise Refusal(
            f"the run's sandbox does not hold: {'; '.join(faults)}. Look at `write` under [loop], "
            "and at the `bwrap` on the daemon's PATH"
        )


def _probe(cell: Cell, tries: str) -> list[str]:
    try:
        done = cell.capture(
            [interpreter(), "-I", "-S", "-"],
            env={"NIGHTDESK_PROBE": tries},
            stdin=_PROBE.read_bytes(),
            timeout=PATIENCE,
        )
    except subprocess.TimeoutExpired:
        raise Refusal("the run's sandbox did not answer when it was tried") from None
    *faults, last_line = done.stdout.decode(errors="replace").split("\n")
    if done.returncode or last_line != "tried":
        cause = done.stderr.decode(errors="replace").strip()[-500:]
        raise Refusal(f"the run's sandbox could not be tried: {cause}")
    return faults
