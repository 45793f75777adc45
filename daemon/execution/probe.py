"""Tries the walls of a cell from inside, and prints a line for each that does not hold.

    python -I -S - < probe.py

`cell_check.py` puts what is to be tried in the variable NIGHTDESK_PROBE, as JSON.
"""

import json
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from typing import Any


def can_write_in(folder: str) -> bool:
    try:
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False


def can_connect(family: socket.AddressFamily, address: Any) -> bool:
    with socket.socket(family) as link:
        return link.connect_ex(address) == 0


def faults(tries: dict[str, Any]) -> Iterator[str]:
    yield from (f"it can read {path}" for path in tries["unread"] if os.access(path, os.R_OK))
    yield from (f"it can write in {path}" for path in tries["unwritten"] if can_write_in(path))
    yield from (f"it cannot write in {path}" for path in tries["own"] if not can_write_in(path))
    if can_connect(socket.AF_INET, ("127.0.0.1", tries["port"])):
        yield "it reaches this machine's loopback"
    if can_connect(socket.AF_UNIX, tries["socket"]):
        yield "it reaches this machine's Unix sockets"
    if os.readlink("/proc/self/ns/pid") == tries["processes"]:
        yield "it sees this machine's processes"


if __name__ == "__main__":
    sys.stdout.write("\n".join([*faults(json.loads(os.environ["NIGHTDESK_PROBE"])), "tried"]))
