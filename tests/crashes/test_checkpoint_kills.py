"""SIGKILL in the middle of an undo, and of a checkpoint, loses nothing."""

import contextlib
import random
import re
import signal
import time

import psutil
import pytest

from daemon.checkpoints.archive.disk import DRAFT
from tests.checkouts import Worker, make_project, shell, tree
from tests.harness import answer
from tests.hooks import outcome

FOLDERS, FILES_EACH = 20, 50
DESTROY = "rm -r data/?[02468] NOTES.md; truncate -s 9 data/?[15]/*; echo new > made.txt"


def fill(project, seed):
    chance = random.Random(seed)
    for folder in range(FOLDERS):
        (project / f"data/{folder:02}").mkdir(parents=True)
        for file in range(FILES_EACH):
            content = chance.randbytes(chance.randrange(10, 8000))
            (project / f"data/{folder:02}/{file}").write_bytes(content)


def workers_of(desk):
    """Not its git calls, which come and go."""
    daemon = psutil.Process(desk.process.pid)
    found = []
    for child in daemon.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.exe() == daemon.exe() and child.cmdline() != daemon.cmdline():
                found.append(child)
    return found


def freeze_when(workers, is_midway):
    """Let them run in short steps, and leave them stopped once that holds."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for worker in workers:
            worker.suspend()
        while any(worker.status() != psutil.STATUS_STOPPED for worker in workers):
            time.sleep(0.001)
        if is_midway():
            return
        for worker in workers:
            worker.resume()
        time.sleep(0.002)
    pytest.fail("the work was never seen half done")


def kill(desk, workers, victims):
    """A worker that is spared outlives its daemon, and goes on beside the next one."""
    if "daemon" in victims:
        desk.kill()
    if "worker" in victims:
        for worker in workers:
            worker.kill()
    try:
        if "daemon" in victims:
            desk.start()
    finally:
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("victims", "then"),
    [
        ("daemon", "back"),
        ("worker", "again"),
        ("daemon and worker", "again"),
        ("daemon and worker", "back"),
    ],
)
def test_an_undo_that_is_killed_can_be_finished_or_taken_back(desk, phone, victims, then):
    fill(make_project(desk.project), seed=victims + then)
    before = tree(desk.project)
    agent = Worker(desk.use_telegram(phone).start())
    agent.turn(DESTROY)
    (desk.project / "mine.txt").write_text("The owner's, since.\n")
    destroyed = tree(desk.project)
    before["mine.txt"] = destroyed["mine.txt"]

    def is_writing_a_file():
        has_begun = (desk.project / "data/02").exists()
        return has_begun and any(desk.project.glob(f"data/*/{DRAFT}"))

    workers = workers_of(desk)
    request = desk.connect("POST", f"/conversations/{agent.session}/undo", {})
    freeze_when(workers, is_writing_a_file)
    midway = {path: what for path, what in tree(desk.project).items() if DRAFT not in path}
    assert midway not in (before, destroyed)
    assert all(what in (before.get(path), destroyed.get(path)) for path, what in midway.items())
    kill(desk, workers, victims)

    if victims == "worker":
        told = answer(request)[1]["error"]["message"]
    else:
        request.close()
        told = phone.wait_message("An undo in shop was interrupted", timeout=60).text
    way_back = re.search(r"nightdesk undo --to (\w+)", told)[1]
    assert not list(desk.project.rglob(DRAFT))
    assert "may have changed" in str(agent.prompt())
    agent.stop()

    if then == "back":
        desk.cli("undo", "--to", way_back)
        assert tree(desk.project) == destroyed
    assert agent.undo()["conflicts"] == []
    assert tree(desk.project) == before


@pytest.mark.parametrize("victims", ["daemon", "worker", "daemon and worker"])
def test_a_call_whose_checkpoint_is_killed_never_runs_without_one(desk, victims):
    make_project(desk.project)
    agent = Worker(desk.configure(policy={"profile": "edit"}).start())
    agent.turn("echo gone > NOTES.md")
    agent.prompt()
    desk.post("/desk/away")  # at the desk, a daemon that stays down lets calls pass
    fill(desk.project, seed=victims)
    owners = tree(desk.project / "data")

    def is_reading_the_files():
        # Its journal is empty except while the archive is being written.
        return any(path.stat().st_size for path in desk.home.glob("checkpoints/*/*-journal"))

    workers = workers_of(desk)
    hook = agent.spawn("PreToolUse", "rm -r data", tool_use_id="rm")
    freeze_when(workers, is_reading_the_files)
    kill(desk, workers, victims)
    if victims == "worker":
        card = desk.wait_pending()
        held = desk.wait_event("call.started", way="hold")
        assert "no checkpoint could be taken" in held["detail"]["reason"]
        desk.decide(card)
    assert outcome(hook) == "allow"
    shell(desk.project, "rm -r data")
    agent.send("PostToolUse", "rm -r data", tool_use_id="rm", tool_response={})
    agent.stop()

    assert agent.undo()["conflicts"] == []
    assert tree(desk.project / "data") == owners
    assert (desk.project / "NOTES.md").read_text() == "my notes\n"
