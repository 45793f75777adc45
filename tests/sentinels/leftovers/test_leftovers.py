import os
import signal
import subprocess
import time
from contextlib import ExitStack

import psutil
import pytest

from sentinels.leftovers.scan import CLOCK_SLACK
from tests.harness import until
from tests.sentinels.checkouts import commit, repository
from tests.sentinels.sessions import Session, replayed


@pytest.fixture
def launch():
    """Start a process whose shell then exits, as `nohup … &` does."""
    with ExitStack() as stack:

        def start(folder):
            script = "sleep 300 >/dev/null & echo $!"
            pid = int(subprocess.check_output(script, shell=True, cwd=folder))
            stack.callback(os.kill, pid, signal.SIGTERM)
            return pid

        yield start


@pytest.fixture
def watched(desk):
    repository(desk.project)
    (desk.project / "notes.txt").write_text("the owner's own, from before")
    return desk.configure(flags={"leftovers": "on"}, leftovers={"after": 0})


def test_it_reports_files_and_processes_and_touches_neither(watched, launch):
    desk = watched.start()
    pids = []
    session = Session(desk, "a").prompt("Build it").write("né w.py", "x")
    session.shell("rm poem.txt", effect=(desk.project / "poem.txt").unlink)
    session.shell("nohup sleep 300 &", effect=lambda: pids.append(launch(desk.project)))
    index = (desk.project / ".git/index").read_bytes()
    session.end()
    (notice,) = until(desk.notices)
    assert notice["title"].endswith("left 2 uncommitted file(s) and 1 running process(es)")
    assert notice["text"].splitlines()[1:] == ["né w.py", "poem.txt", f"pid {pids[0]}: sleep 300"]
    assert psutil.Process(pids[0]).status() == psutil.STATUS_SLEEPING
    assert (desk.project / ".git/index").read_bytes() == index
    assert [found["title"] for found in replayed(desk, "leftovers")] == [notice["title"]]


def test_tidy_work_and_what_others_own_are_left_alone(watched, launch, tmp_path):
    started = psutil.Process(launch(watched.project)).create_time()
    desk = watched.start()
    # The owner's process must be too old to be matched to any of the agent's commands.
    until(lambda: time.time() > started + CLOCK_SLACK + 0.5)
    Session(desk, "a").prompt("Look").shell("ls", effect=lambda: launch(tmp_path)).end()
    desk.wait_event("leftovers.scanned")
    Session(desk, "b").prompt("Build").write("b.py", "x").shell(
        "git commit", effect=lambda: commit(desk.project)
    ).end()
    until(lambda: len(desk.events("leftovers.scanned")) == 2)
    Session(desk, "d").prompt("Take over")
    Session(desk, "c").prompt("Build").write("c.py", "x").end("clear")
    until(lambda: len(desk.events("leftovers.scanned")) == 3)
    assert not desk.notices()


def test_an_end_before_a_restart_is_checked_and_a_failure_is_unknown(watched):
    desk = watched.configure(leftovers={"after": "1h"}).start()
    Session(desk, "a").prompt("Build it").end()
    desk.kill()
    (desk.project / ".git/index").write_text("not an index")
    desk.configure(leftovers={"after": 0}).start()
    (notice,) = until(desk.notices)
    assert "unknown" in notice["text"]
