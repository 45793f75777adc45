"""When a turn has removed enough for the owner to hear of it."""

from dataclasses import replace

import pytest

from daemon.base.home import Home
from daemon.checkpoints.messages.removals import gone, is_large
from daemon.checkpoints.model import FileChange
from tests.checkouts import Worker, make_project, shell
from tests.harness import until


@pytest.mark.parametrize(
    ("files", "fewest"), [(2, 3), (6, 3), (12, 3), (13, 4), (200, 50), (2000, 500), (50_000, 500)]
)
def test_the_threshold(files, fewest):
    assert is_large(fewest, files) and not is_large(fewest - 1, files)


def test_a_new_file_accounts_for_one_deleted_file_of_its_name():
    deleted = [FileChange(f"{folder}/index.js", "deleted") for folder in "abc"]
    assert len(gone([*deleted, FileChange("d/index.js", "added")])) == 2


@pytest.fixture
def agent(agent, desk):
    """In a project of 16 files, of which 4 are a large share."""
    shell(desk.project, "mkdir lib; for n in $(seq 12); do echo module $n > lib/$n.py; done")
    return agent


def alarms(agent):
    """Asking for the changes queues behind every look that has been begun."""
    agent.changes()
    return [one["title"] for one in agent.desk.notices() if one["priority"] == "important"]


def test_removals_add_up_over_calls_and_a_restart_and_ring_once_a_turn(agent, desk):
    agent.prompt()
    agent.run("rm lib/1.py lib/2.py")
    agent.run("rm lib/3.py")
    assert alarms(agent) == []
    desk.stop()
    desk.start()
    agent.run("rm lib/4.py")
    agent.run("rm lib/5.py lib/6.py lib/7.py lib/8.py")
    agent.stop()
    (first,) = [title for title in alarms(agent) if "removed" in title]
    assert first == "“Tidy up.” (shop · claude-code · main) has removed 4 of 16 files"
    agent.prompt()
    for name in ("9", "10", "11"):
        agent.run(f"rm lib/{name}.py")
    assert "has removed 3 of 8 files" in alarms(agent)[0]


@pytest.mark.parametrize("cause", ["a restart", "a large removal"])
async def test_looks_at_many_open_turns_do_not_hold_up_the_next_checkpoint(bench, tmp_path, cause):
    project = make_project(tmp_path / "shop")
    for number in range(10):
        bench.core.reports.prompt(replace(bench.ref, session=f"s{number}"), "", typed=False)
    await bench.core.scanner.tasks.wait()
    bench.now += 1
    if cause == "a restart":
        await bench.core.scanner.close()
        await bench.core.store.close()
        bench.restart()
    else:
        shell(project, "rm -r src *.md")
    scanner, orders = bench.core.scanner, []
    order = scanner.order

    def noted(function, *arguments, **options):
        orders.append(function.__name__)
        return order(function, *arguments, **options)

    scanner.order = noted
    for _ in range(2):
        await scanner.take(str(project), "bedtime")
    await scanner.tasks.wait()
    assert orders == ["scan", "changes", "scan", *["changes"] * 9]


def test_moves_own_files_and_the_owners_removals_do_not_ring(agent, desk):
    agent.prompt()
    agent.run("mkdir out; for n in $(seq 30); do echo $n > out/$n; done")
    agent.run("rm -r out")
    agent.run("for n in 1 2 3 4 5; do mv lib/$n.py lib/renamed$n.py; done")
    agent.stop()
    agent.turn("mv lib pkg; sed -i s/module/package/ pkg/*")
    agent.prompt()
    shell(desk.project, "rm -r pkg")
    agent.run("rm NOTES.md")
    agent.stop()
    assert alarms(agent) == []


def test_it_rings_whichever_scan_sees_the_removal_first(agent, desk):
    agent.prompt()
    _, finish = agent.begin("rm -r lib")
    shell(desk.project, "rm -r lib")
    agent.changes()
    finish()
    assert alarms(agent) == ["“Tidy up.” (shop · claude-code · main) has removed 12 of 16 files"]


def test_at_night_a_removal_by_one_of_two_agents_rings_once(agent, desk):
    other = Worker(desk, "s2")
    agent.prompt()
    other.prompt()
    finishes = [one.begin("make")[1] for one in (agent, other)]
    desk.post("/desk/away")
    shell(desk.project, "rm -r lib")
    for finish in finishes:
        finish()
    (title,) = [title for title in alarms(agent) if "removed" in title]
    assert title.startswith("12 of 16 files were removed while “Tidy up.” (shop · claude-code")


def test_a_worktree_does_not_ring(desk):
    worktree = Home(desk.home).workspace / "worktrees/run"
    worktree.mkdir(parents=True)
    shell(worktree, "git init -q; for n in 1 2 3 4; do echo $n > $n; done")
    agent = Worker(desk.start(), cwd=worktree)
    agent.prompt()
    _, finish = agent.begin("make clean")
    shell(worktree, "rm 1 2 3 4")
    finish()
    assert len(agent.changed()) == 4 and alarms(agent) == []


def test_a_press_over_http_is_answered_in_a_notice_that_is_listed(agent, desk):
    def press(label):
        def tokens():
            buttons = [button for one in desk.notices() for button in one["buttons"]]
            return [button["token"] for button in buttons if button["label"] == label]

        desk.post(f"/buttons/{until(tokens)[0]}")

    agent.turn("rm -r lib")
    press("Undo")
    press("Confirm undo")
    until(lambda: desk.notices()[0]["title"].startswith("Undone"))
    assert len(list((desk.project / "lib").iterdir())) == 12
