import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sentinels.loop.cli import review
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE, EDIT


def test_the_queue_is_filled_ordered_and_emptied_from_the_terminal(desk, stage, tmp_path):
    repository(desk.project)
    git(desk.project, "branch", "stable")
    desk.start().cli("pause")
    added = desk.cli("loop", "add", "Paint it", "--base", "stable", "--json").stdout
    paint = json.loads(added)["runId"]
    # Outside the project, and with no --cwd.
    desk.cli("loop", "add", "Dry it", "--after", paint, cwd=tmp_path)
    listed = "\ufeff- Sweep\r\n  the café\r\n- [x] Lock up\r\n"
    said = desk.cli("loop", "add", "--file", "-", "--max-usd", "2", stdin=listed).stdout
    assert "Queued 1 task:" in said and "Skipped line 3 (ticked): Lock up" in said
    sweep, dry, first = desk.get("/loop/runs")["runs"]
    assert (first["base"], dry["base"], dry["cwd"]) == ("stable", "stable", str(desk.project))
    assert (sweep["goal"], sweep["maxUsd"]) == ("Sweep\nthe café", 2)

    assert "is number 3" in desk.cli("loop", "move", paint, "last").stdout
    assert "Ended: cancelled" in desk.cli("loop", "stop", paint).stdout
    stuck, queue, earlier = desk.cli("loop", "list").stdout.split("\n\n")
    assert "Waiting for you" in stuck and "which ended as cancelled" in stuck
    assert queue.index("Dry it") < queue.index("Sweep the café") < queue.index("desk is paused")
    assert "Paint it" in earlier
    assert "the desk is paused" in desk.cli("loop", "release", dry["runId"]).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("add", "--file", "nowhere.md"), "nowhere.md cannot be read: No such file"),
        (("add", "--file", "wide.md"), "wide.md is not UTF-8"),
        (("add", "Paint it", "--file", "wide.md"), "either a goal or --file"),
        (("move", "abc", "top"), "a number, first or last"),
    ],
)
def test_bad_input_is_named_before_the_daemon_is_asked(desk, words, cause):
    (desk.project / "wide.md").write_text("- Paint it\n", "utf-16")
    assert cause in desk.cli("loop", *words, status=2).stderr


def test_a_run_is_reviewed_and_continued_from_the_terminal(desk, stage):
    repository(desk.project)
    desk.start()
    stage.script(EDIT | {"reply": "Painted.\nThe check passes.\nMARKER"}, EDIT | DONE)
    shown = desk.cli("loop", "add", "Paint it", "--follow").stdout
    (run,) = desk.get("/loop/runs")["runs"]
    assert "The agent's own account:\n    Painted.\n    The check passes.\nEnded: done" in shown
    assert "No check has shown" in shown and f"nightdesk loop merge {run['runId']}" in shown

    again = desk.cli("loop", "continue", run["runId"], "- in blue", "--follow").stdout
    assert "Ended: done · 2 turns" in again and "- in blue" in stage.heard()[1]["prompt"]
    assert desk.cli("loop", "list").stdout.startswith("To review")


def test_weakened_tests_are_not_plainly_done():
    run = {"stopReason": "done", "warnings": [{"kind": "left-out", "text": ".env"}]}
    assert review.is_plainly_done(run)
    run["warnings"].append({"kind": "tests-weakened", "text": "It skips test_total."})
    assert not review.is_plainly_done(run)


@pytest.mark.needs("bwrap")
def test_a_merge_is_waited_for_across_a_restart_and_a_conflict_names_the_way_on(desk, stage):
    repository(desk.project)
    desk.start()
    stage.script({"run": "echo red > door"}, {"run": "echo blue > door"})
    red, blue = (stage.add(goal, check="sleep 1") for goal in ("Red", "Blue"))
    stage.wait(blue)
    with ThreadPoolExecutor() as pool:
        merging = pool.submit(desk.cli, "loop", "merge", red)
        desk.wait_event("loop.landing", timeout=60)
        desk.kill()
        desk.start()
        assert f"Run {red} is merged" in merging.result().stdout
    assert f"loop resolve {blue}" in desk.cli("loop", "merge", blue, status=1).stderr
    assert f"loop restore {blue}" in desk.cli("loop", "drop", blue).stdout
    assert (desk.project / "door").read_text() == "red\n"
