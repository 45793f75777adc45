import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from daemon.jobs.triggers.tree import Tree, differences
from tests.harness import until

REPORT = """echo "$NIGHTDESK_CHANGED" | paste -sd, >> ../runs"""
DEBOUNCE = 0.4


def write(root, *paths, text="x"):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def start(desk, jobs, **keys):
    """Start, and wait until the first snapshot is stored."""
    jobs.define("w", **{"watch": ["**/*.py"], "debounce": DEBOUNCE, "run": REPORT, **keys})
    desk.start()
    until(lambda: desk.query("SELECT 1 FROM job_trees"))


def expect(jobs, *runs):
    """Each run is given as the paths that it was told of."""
    until(lambda: len(jobs.lines("../runs")) >= len(runs) and "running" not in jobs.states("w"))
    assert jobs.lines("../runs") == list(runs)


def expect_only(jobs, *runs):
    """Any further change would be reported before the marker, or together with it."""
    expect(jobs, *runs)
    write(jobs.desk.project, "marker.py")
    expect(jobs, *runs, "marker.py")


def test_patterns_and_ignores(tmp_path):
    (tmp_path / ".git").mkdir()
    write(tmp_path, ".gitignore", text="\ufeffgen/\r\n*.tmp.py\r\n!\r\n")
    write(tmp_path, "app/sub/.gitignore", text="!keep.tmp.py\nlocal.py")
    kept = {"a.py", "sub/keep.tmp.py", "sub/b.py"}
    left_out = {"gen/a.py", "a.tmp.py", "sub/local.py", "node_modules/a.py", "env/a.py", "old/a.py"}
    write(tmp_path / "app", *kept, *left_out, "env/pyvenv.cfg", "a.txt", ".#a.py")
    assert Tree(str(tmp_path / "app"), ["*.py"], ["old"], True).survey({}).files.keys() == kept
    assert Tree(str(tmp_path / "app"), ["sub/b.*"], [], True).survey({}).files.keys() == {
        "sub/b.py"
    }


def test_a_touch_is_a_change_but_not_one_of_content(tmp_path):
    write(tmp_path, "a")
    tree = Tree(str(tmp_path), ["*"], [], True)
    before = tree.survey({}).files
    os.utime(tmp_path / "a", (1, 1))
    after = tree.survey(before).files
    assert differences(before, after, content_only=False) == {"a": "change"}
    assert differences(before, after, content_only=True) == {}


def test_a_burst_a_rename_a_read_and_downtime(desk, jobs):
    root = desk.project
    write(root, "src/a.py")
    start(desk, jobs)
    write(root, "src/a.py", "new/deep/$(touch pwned).py", "notes.txt", text="2")
    first = "new/deep/$(touch pwned).py,src/a.py"
    expect(jobs, first)
    (root / "src/a.py").read_text()
    write(root, "new/deep/.b.tmp")
    (root / "new/deep/.b.tmp").rename(root / "new/deep/b.py")
    expect(jobs, first, "new/deep/b.py")
    desk.kill()
    (root / "src/a.py").unlink()
    write(root, "c.py")
    desk.start()
    expect(jobs, first, "new/deep/b.py", "c.py,src/a.py")
    desk.kill()
    desk.start()
    expect_only(jobs, first, "new/deep/b.py", "c.py,src/a.py")
    assert not (root / "pwned").exists()


@pytest.mark.parametrize("poll", [{}, {"poll": 0.2}])
def test_the_folder_may_come_late_and_be_replaced(desk, jobs, poll):
    desk.project.rmdir()
    start(desk, jobs, **poll)
    runs = desk.project.parent / "runs"
    for count, name in enumerate(("a.py", "b.py", "c.py"), 1):
        if name == "b.py":
            shutil.rmtree(desk.project)
        write(desk.project, name)
        until(lambda count=count: runs.exists() and len(runs.read_text().split()) == count)
    # One more change so soon after a run would count as the job's third of its own, and pause it.
    desk.post("/jobs/w/pause")
    desk.post("/jobs/w/resume")
    expect_only(jobs, "a.py", "a.py,b.py", "c.py")


def test_changes_during_a_run_queue_one_rerun(desk, jobs):
    start(desk, jobs, run=f"{REPORT}; until [ -e go ]; do sleep 0.05; done; touch a.py")
    write(desk.project, "a.py")
    until(lambda: jobs.lines("../runs"))
    for name in ("b.py", "c.py"):
        write(desk.project, name)
        time.sleep(2 * DEBOUNCE)  # so that each is a burst of its own
    write(desk.project, "go")
    expect_only(jobs, "a.py", "b.py,c.py")


def test_a_job_that_feeds_itself_is_paused_with_one_notice(desk, jobs):
    start(desk, jobs, run=f"{REPORT}; date +%N > out.py")
    write(desk.project, "a.py")
    desk.wait_event("job.paused", timeout=30)
    expect(jobs, "a.py", "out.py", "out.py")
    assert jobs.states("w") == ["succeeded"] * 3  # none is queued, and it watches no more
    (notice,) = desk.notices()
    assert 'ignore = ["out.py"]' in notice["text"]


def inotify_watches(pid):
    listed = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir() if path.exists())
    return sum(text.count("inotify wd") for text in listed)


@pytest.mark.needs("prlimit")
def test_dependency_folders_cost_no_watches(desk, jobs):
    write(desk.project, ".gitignore", text="build/")
    for folder in (".venv", "build", "web/node_modules"):
        write(desk.project, *(f"{folder}/p{index}/m.py" for index in range(400)))
    desk.command = ["prlimit", "--nofile=256", *desk.command]
    start(desk, jobs)
    assert 0 < inotify_watches(desk.process.pid) < 10
    write(desk.project, ".venv/p1/m.py", "build/p1/m.py", "web/a.py", text="2")
    expect_only(jobs, "web/a.py")


@pytest.mark.needs("unshare")
def test_when_watches_run_out_it_polls_and_says_so_once(desk, jobs):
    limited = [
        "unshare",
        "-U",
        "-r",
        "sh",
        "-c",
        'echo 5 > /proc/sys/user/max_inotify_watches && exec "$@"',
        "sh",
    ]
    if subprocess.run([*limited, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces; allow them on this machine")
    write(desk.project, *(f"p{index}/m.py" for index in range(30)))
    desk.command = [*limited, *desk.command]
    start(desk, jobs)
    write(desk.project, "p29/m.py", text="2")
    expect_only(jobs, "p29/m.py")
    (notice,) = desk.notices()
    assert "fs.inotify.max_user_watches" in notice["text"]
