"""Stands between the daemon and a child, and ends all that the child started.

    python -I -S keeper.py LIFELINE_FD PROGRAM [ARGUMENT...]

The daemon holds the other end of the lifeline. It closes when the daemon asks for a stop and also
when it dies, however that happens, so not even `kill -9` leaves orphans. On Linux the keeper
adopts processes that detach themselves; elsewhere it reaches the child's process group only.
"""

import contextlib
import os
import select
import signal
import sys
import time

HEAD_START, GRACE = 0.5, 1.5  # all is over within two seconds
_PR_SET_CHILD_SUBREAPER = 36
_ENDED_FIRST = b"500"


def descendants() -> dict[int, str]:
    """Their names by process id."""
    table = {}
    for entry in os.listdir("/proc") if sys.platform == "linux" else ():
        if entry.isdigit():
            with (
                contextlib.suppress(OSError, IndexError),
                open(f"/proc/{entry}/stat", "rb") as file,
            ):
                name, _, rest = file.read().partition(b"(")[2].rpartition(b")")
                table[int(entry)] = (int(rest.split()[1]), name.decode(errors="replace"))
    found: dict[int, str] = {}
    parents = {os.getpid()}
    while children := {pid: name for pid, (parent, name) in table.items() if parent in parents}:
        found |= children
        parents = set(children)
    return found


def reap(statuses: dict[int, int]) -> bool:
    """Collect those that have ended. True if none is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return True
    return False


def send(child: int, number: int) -> None:
    targets = descendants() if sys.platform == "linux" else {-child: ""}
    for pid, name in targets.items():
        # Signalled, bubblewrap kills what is inside without letting it clean up.
        if name != "bwrap" or number == signal.SIGKILL:
            with contextlib.suppress(OSError):
                os.kill(pid, number)


def set_oom_score(score: bytes) -> bytes:
    """Say how readily Linux ends this process when memory runs out. Returns the earlier score."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "r+b", 0) as file:
        earlier = file.read()
        file.seek(0)
        file.write(score)
        return earlier
    return b"0"


def main() -> int:
    lifeline, command = int(sys.argv[1]), sys.argv[2:]
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    # The child inherits it, so the kernel ends one of its processes before it ends the daemon.
    own_score = set_oom_score(_ENDED_FIRST)
    try:
        defaults = (signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=defaults)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    set_oom_score(own_score)  # the keeper must outlive the child, to clear up after it
    os.close(0)
    statuses: dict[int, int] = {}
    while child not in statuses:
        ready = select.select([lifeline, signals], [], [])[0]
        if lifeline in ready or signal.SIGTERM in os.read(signals, 512):
            break
        reap(statuses)
    if child not in statuses and command[0] != "bwrap":
        # The child alone, first: an agent whose hook dies under it carries on with its model.
        os.kill(child, signal.SIGTERM)
        patience = time.monotonic() + HEAD_START
        while not reap(statuses) and child not in statuses and time.monotonic() < patience:
            time.sleep(0.01)
    if not reap(statuses) or sys.platform != "linux":
        send(child, signal.SIGTERM)
    give_up = time.monotonic() + GRACE
    while not reap(statuses):
        if time.monotonic() > give_up:
            send(child, signal.SIGKILL)
        time.sleep(0.02)
    status = statuses[child]
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
