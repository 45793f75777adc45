"""The files of an activity, as two agents edit them from the shell."""

import pytest

from tests.checkouts import Worker, make_project, shell
from tests.harness import until
from tests.sentinels.activities.stored import details, uncommitted_of
from tests.sentinels.sessions import Session, notices_about, replayed

PYTHON_EDIT = """python3 -c "open('src/app.py', 'a').write('more')" """


@pytest.fixture
def agents(desk):
    make_project(desk.project)
    desk.configure(flags={"overlap": "on"}, overlap={"cadence": 0.3}).start()
    return Worker(desk, "a"), Worker(desk, "b")


def work_of(desk, session):
    ((conversation,),) = desk.query("SELECT id FROM conversations WHERE session = ?", session)
    listed = desk.get("/parallel-work/activities")["activities"]
    return next(work for work in listed if work["conversation"] == conversation)


def files(agent):
    return sorted(work_of(agent.desk, agent.session)["files"])


def uncommitted(agent):
    work = work_of(agent.desk, agent.session)
    return uncommitted_of(agent.desk, work["id"])


def test_two_agents_that_edit_one_file_in_the_shell_collide_until_one_is_undone(desk, agents):
    first, second = agents
    first.prompt("Paginate the invoice listing")
    second.prompt("Darken the sidebar colours")
    first.run("sed -i s/line/row/ src/app.py")
    first.run("rm NOTES.md")
    second.run("mv README.md READ.me")
    assert (files(first), files(second)) == (["NOTES.md", "src/app.py"], ["READ.me", "README.md"])
    assert not desk.events("overlap.nudged")

    second.run(PYTHON_EDIT)
    (notice,) = until(lambda: notices_about(desk, "editing the same file"))
    assert "src/app.py" in notice["text"]

    second.stop()
    before_undo = second.undo()["checkpoint"]
    assert (files(first), files(second)) == (["NOTES.md", "src/app.py"], [])
    desk.wait_event("overlap.cleared")
    desk.cli("undo", "--to", before_undo)
    assert files(second) == ["READ.me", "README.md", "src/app.py"]


def test_the_owners_edits_and_those_that_cannot_be_attributed_are_nobodys(desk, agents):
    first, second = agents
    first.prompt()
    second.prompt()
    shell(desk.project, "echo mine > owner.txt")
    first.run("touch own")
    finishes = [agent.begin("python3 build.py")[1] for agent in agents]
    shell(desk.project, "touch whose")
    for finish in finishes:
        finish()
    first.stop()
    second.stop()
    assert (files(first), files(second)) == (["own"], [])


def test_files_outlast_their_turn_and_a_restart_but_not_their_removal(desk, agents):
    agent, _ = agents
    agent.turn("echo a >> src/app.py", "touch $'odd\\xff\\nname'")
    agent.turn("touch scratch")
    assert files(agent) == ["odd\ufffd\nname", "scratch", "src/app.py"]
    desk.kill()
    desk.start()
    agent.turn("true")
    assert len(files(agent)) == 3
    agent.turn("echo b >> src/app.py", "sed -i '$d' src/app.py", "touch last")
    assert {"last", "src/app.py"} < set(files(agent))
    agent.undo("--turn", "2")
    agent.prompt()
    agent.run("touch brief")
    assert "brief" in files(agent)
    agent.run("rm brief")
    assert files(agent) == ["last", "odd\ufffd\nname", "src/app.py"]


def test_what_one_call_edits_and_commits_is_not_uncommitted(desk, agents):
    agent, _ = agents
    agent.turn("echo a >> src/app.py && git rm -qf README.md && git commit -qam Tidy && touch new")
    assert files(agent) == ["README.md", "new", "src/app.py"]
    assert uncommitted(agent) == ["new"]
    agent.turn("echo b >> src/app.py")
    assert uncommitted(agent) == ["new", "src/app.py"]


def test_a_commit_in_mid_turn_counts_once_another_edits_in_the_shell(desk, agents):
    first, second = agents
    first.prompt()
    second.prompt()
    first.run("echo a >> src/app.py")
    assert uncommitted(first) == ["src/app.py"]
    first.run("git commit -qam Tidy")
    second.run("echo b >> src/app.py")
    assert (uncommitted(first), uncommitted(second)) == ([], ["src/app.py"])


def test_an_event_names_only_the_files_that_are_news(desk, agents):
    agent, _ = agents
    for name in "abc":
        agent.turn(f"touch {name}")
        assert name in files(agent)
    agent.undo("--turn", "2")
    key = work_of(desk, "a")["id"]
    edits = details(desk, "activity.edited", key)
    assert [name for each in edits for name in each["uncommitted"]] == ["a", "b", "c"]
    assert edits[-1] == {"whole": False, "uncommitted": [], "committed": [], "dropped": ["b"]}
    assert details(desk, "activity.changed", key)[-1]["files"] == ["a", "c"]


def test_a_change_of_an_activity_lists_only_the_newest_shell_edits(desk, agents):
    agent, _ = agents
    agent.turn("touch early", "touch {0..9}")
    assert len(files(agent)) == 11
    latest = details(desk, "activity.changed", work_of(desk, "a")["id"])[-1]
    assert latest["files"] == list("0123456789")


def test_each_change_of_an_activity_still_lists_all_that_edit_tools_named(desk, agents):
    session = Session(desk, "a")
    for name in ("one", "two"):
        session.prompt("Paginate the invoices").write(name, "x")
        work_of(desk, "a")
        session.hook("Stop")
        key = work_of(desk, "a")["id"]
    *_, writing, idle = details(desk, "activity.changed", key)
    usual = {"focus": "Paginate the invoices", "project": str(desk.project), "branch": "main"}
    for detail, running in ((writing, True), (idle, False)):
        assert detail == detail | usual | {"files": ["one", "two"], "running": running}


def test_the_sentinel_knows_the_files_of_before_a_restart(desk, agents):
    first, second = agents
    for command in ("echo a >> src/app.py", "touch later"):
        first.turn(command)
        files(first)
    desk.kill()
    desk.start()
    second.prompt("Darken the sidebar colours")
    second.run(PYTHON_EDIT)
    (notice,) = until(lambda: notices_about(desk, "editing the same file"))
    assert [found["title"] for found in replayed(desk, "overlap")] == [notice["title"]]


def test_a_switch_of_branches_is_no_edit(desk, agents):
    agent, _ = agents
    shell(desk.project, "git switch -qc other; touch theirs; git add theirs; git commit -qm Theirs")
    shell(desk.project, "git switch -q main")
    agent.turn("git switch -q other", "git switch -qc mine && touch own")
    assert files(agent) == ["own"]


def test_a_secret_in_a_files_name_is_masked(agents):
    agent, _ = agents
    token = "ghp_" + "a1B2c3" * 6
    agent.turn(f"touch {token}")
    (name,) = files(agent)
    assert token not in name


@pytest.mark.parametrize("enabled", [True, False])
def test_an_edit_tools_files_count_where_no_checkpoint_holds_them(desk, enabled):
    make_project(desk.project)
    desk.configure(checkpoints={"enabled": enabled}).start()
    Session(desk, "a").prompt("Go").write("debug.log", "x").write("new", "x").hook("Stop")
    assert work_of(desk, "a")["files"] == ["debug.log", "new"]
