"""A finished run's warnings, through the daemon."""

from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE

TESTS = "test('adds', () => { expect(add(1, 2)).toBe(3) })\n"
SKIP = {"run": "sed -i 's/^test(/test.skip(/' shop.test.js", **DONE}


def warned(stage, run_id, kind):
    return [each for each in stage.run(run_id)["warnings"] if each["kind"] == kind]


def finished(stage, goal, script, **options):
    stage.script({"run": script, **DONE})
    return stage.wait(stage.add(goal, **options))["runId"]


def test_a_run_that_skips_a_test_is_told_once_and_the_warning_goes_when_it_is_undone(desk, stage):
    repository(desk.project, **{"shop.test.js": TESTS})
    stage.confine()
    desk.start()
    stage.script(SKIP)
    run_id = stage.add(check="grep -q skip shop.test.js || test -f fixed")
    assert stage.wait(run_id)["turns"] == 2
    assert "shop.test.js: skipped (adds)" in stage.heard()[1]["prompt"]
    assert [each["paths"] for each in warned(stage, run_id, "tests-weakened")] == [["shop.test.js"]]

    stage.script({"run": "sed -i 's/.skip//' shop.test.js; touch fixed .gitattributes"})
    assert stage.act(run_id, "continue", text="Undo that")[0] < 300
    assert [each["kind"] for each in stage.wait(run_id)["warnings"]] == ["runs-later"]


def test_conflicts_follow_the_branches(desk, stage):
    repository(desk.project, prices="1\n" + "-\n" * 9 + "2\n")
    desk.start()
    one = finished(stage, "Raise it", "sed -i 1s/1/10/ prices")
    other = finished(stage, "Lower it", "sed -i 1s/1/0/ prices")
    apart = finished(stage, "Change the last", "sed -i '$s/2/3/' prices")
    [conflict] = warned(stage, one, "conflict")
    assert conflict["paths"] == ["prices"]
    assert conflict["text"] == f"Conflicts with “Lower it” (run {other}) in prices."
    assert one in warned(stage, other, "conflict")[0]["text"]
    assert stage.run(apart)["warnings"] == []

    later = finished(stage, "Build on it", "sed -i 1s/10/11/ prices", after=one)
    assert [other in each["text"] for each in warned(stage, later, "conflict")] == [True]
    assert f"“Raise it” (run {one})" in warned(stage, later, "builds-on")[0]["text"]

    git(desk.project, "merge", "-q", f"nightdesk/{later}")
    assert stage.run(one)["warnings"] == stage.run(later)["warnings"] == []
    assert warned(stage, other, "conflict")[0]["text"] == "Conflicts with its base main in prices."

    git(desk.project, "reset", "-q", "--hard", "main~2")
    assert warned(stage, other, "conflict") == []

    desk.project.rename(desk.project.with_name("elsewhere"))
    assert "could not be looked for" in warned(stage, other, "unexamined")[0]["text"]


def test_a_conflict_goes_while_the_other_run_is_continued_or_dropped(desk, stage):
    repository(desk.project, prices="1\n")
    desk.start()
    one = finished(stage, "Raise it", "echo 2 > prices")
    other = finished(stage, "Lower it", "echo 0 > prices")
    stage.script({"run": "until [ -e ~/go ]; do sleep 0.1; done; echo x > more", **DONE})
    assert stage.act(other, "continue", text="More")[0] < 300
    assert warned(stage, one, "conflict") == warned(stage, other, "conflict") == []
    (desk.user_home / "go").touch()
    stage.wait(other)
    assert warned(stage, one, "conflict")
    assert stage.act(other, "drop")[0] < 300
    assert warned(stage, one, "conflict") == warned(stage, other, "conflict") == []
