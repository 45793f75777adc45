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

# In seconds. Together they make sure that all is over within two.
HEAD_START = 0.5  # for the child, before the processes that it started are signalled
GRACE = 1.5  # from SIGTERM to SIGKILL
_PR_SET_CHILD_SUBREAPER = 36
_ENDED_FIRST = b"500"  # an OOM score


def descendants() -> dict[int, str]:
    """Their names by process id."""
    table = {}
    for entry in os.listdir("/proc") if sys.platform == "linux" else ():
        if entry.isdigit():
            with (
                contextlib.suppress(OSError, IndexError),
                open(f"/proc/{entry}/stat", "rb") as file,
            ):
                # "PID (NAME) STATE PARENT …", where the name may itself hold brackets.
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
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return False
            statuses[pid] = os.waitstatus_to_exitcode(status)
    except ChildProcessError:
        return True


def signal_all(child: int, number: int) -> None:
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


def adopt_orphans() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_pipe() -> int:
    """A descriptor for `select`, which gives the number of each SIGCHLD and SIGTERM."""
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return signals


def start(command: list[str]) -> int:
    # The child inherits the score, so the kernel ends one of its processes before the daemon.
    own_score = set_oom_score(_ENDED_FIRST)
    defaults = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these, and the child should not
    child = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=defaults)
    set_oom_score(own_score)  # the keeper must outlive the child, to clear up after it
    return child


def end_child_first(child: int, statuses: dict[int, int]) -> None:
    """An agent whose hook died before it did would carry on with its model."""
    os.kill(child, signal.SIGTERM)
    give_up = time.monotonic() + HEAD_START
    while not reap(statuses) and child not in statuses and time.monotonic() < give_up:
        time.sleep(0.01)


def end_all(child: int, statuses: dict[int, int]) -> None:
    # Only on Linux does `reap` know of the child's own children.
    if not reap(statuses) or sys.platform != "linux":
        signal_all(child, signal.SIGTERM)
    give_up = time.monotonic() + GRACE
    while not reap(statuses):
        if time.monotonic() > give_up:
            signal_all(child, signal.SIGKILL)
        time.sleep(0.02)


def main() -> int:
    lifeline = int(sys.argv[1])
    command = sys.argv[2:]
    os.set_inheritable(lifeline, False)
    adopt_orphans()
    signals = signal_pipe()
    try:
        child = start(command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    os.close(0)
    statuses: dict[int, int] = {}
    while child not in statuses:
        ready = select.select([lifeline, signals], [], [])[0]
        if lifeline in ready or signal.SIGTERM in os.read(signals, 512):
            break
        reap(statuses)
    if child not in statuses and command[0] != "bwrap":
        end_child_first(child, statuses)
    end_all(child, statuses)
    status = statuses[child]
    return status if status >= 0 else 128 - status  # as a shell reports a signal


if __name__ == "__main__":
    sys.exit(main())
