"""The queue in the real daemon."""

import time
from pathlib import Path

import pytest

from tests.harness import until
from tests.sentinels.loop.mornings import rewrite
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE, EDIT, HANG, agent_process

pytestmark = pytest.mark.needs("bwrap", "git")

WORK = EDIT | DONE


@pytest.fixture(autouse=True)
def project(desk):
    repository(desk.project)


def goals(stage):
    return [turn["prompt"].split("\n")[1] for turn in stage.heard() if not turn["handle"]]


def waiting(stage, run_id, cause):
    until(lambda: stage.run(run_id)["waitsFor"] == cause, 60, f"a task that waits for {cause}")
    return stage.run(run_id)["doing"]


def test_the_queue_keeps_its_order_and_its_base_across_a_kill(desk, stage):
    desk.start().cli("pause")
    stage.script(WORK)
    status, reply = stage.ask(queue=True, goal="A")
    assert (status, reply["status"]) == (202, "queued")
    ids = {"A": reply["runId"]} | {goal: stage.add(goal) for goal in "BCD"}
    moved = stage.act(ids["D"], "move", position=2)[1]
    assert moved["position"] == 2 and "number 2." in moved["message"]
    assert stage.act(ids["A"], "move", position=99)[1]["position"] == 4
    cancelled = desk.http("DELETE", f"/loop/runs/{ids['B']}")[1]
    assert (cancelled["stopReason"], cancelled["branch"]) == ("cancelled", None)
    assert stage.act(ids["B"], "move", position=1)[0] == 409
    assert stage.run(ids["C"])["doing"] == "queued: the desk is paused"
    assert desk.notices() == [] and len(git(desk.project, "branch").splitlines()) == 1

    git(desk.project, "commit", "-qm", "Later", "--allow-empty")
    git(desk.project, "checkout", "-qb", "other")
    git(desk.project, "commit", "-qm", "Elsewhere", "--allow-empty")
    desk.kill()
    desk.start().cli("resume")
    last = stage.wait(ids["A"])
    assert goals(stage) == ["D", "C", "A"] and last["base"] == "main"
    history = git(desk.project, "log", "--format=%s", last["branch"])
    assert history.splitlines() == ["Turn 1: A", "Later", "Begin"]
    moves = [event["event"] for event in desk.events() if event["subject"] == ids["D"]]
    assert moves[:3] == ["loop.queued", "loop.moved", "loop.started"]


def test_a_bad_task_is_refused_when_it_is_added(desk, stage):
    other = desk.project.with_name("other")
    other.mkdir()
    repository(other)
    desk.start().cli("pause")
    first = stage.add()
    for options, cause in (
        ({"base": "mian"}, "no local branch 'mian'"),
        ({"base": "--all"}, "no local branch"),
        ({"after": "nothing"}, "there is no run"),
        ({"after": first, "cwd": str(other)}, f"works in {desk.project}"),
        ({"check": "if true"}, "the check cannot run"),
        ({"cwd": None}, "cwd is missing"),
    ):
        status, reply = stage.ask(queue=True, **options)
        assert status == 400 and cause in reply["error"]["message"], (options, reply)
    assert desk.http("POST", f"/loop/runs/{first}/release", token="agent")[0] == 403
    assert desk.get("/loop/runs")["queued"] == 1


def test_a_task_starts_from_the_result_before_it_and_waits_if_that_fails(desk, stage):
    desk.start()
    stage.script(EDIT, {"run": "echo other > other.txt", **DONE}, WORK)
    first = stage.add("First", maxTurns=1)
    second = stage.add("Second", after=first, cwd=None)
    stage.wait(stage.add("Unrelated"))
    assert "(First), which did not succeed (out of turns)" in waiting(stage, second, "failed")

    status, again = stage.act(first, "continue", text="Try once more")
    assert (status, again["stopReason"]) == (200, None)
    run = stage.wait(second)
    assert git(desk.project, "show", f"{run['branch']}:work.txt").split() == ["more"] * 3
    assert run["diffstat"] == "1 file changed, 1 insertion(+)" and run["after"] == first
    continued = stage.heard()[2]
    assert continued["handle"] == f"{first}-0" and "Try once more" in continued["prompt"]
    assert [stage.run(first)[key] for key in ("stopReason", "turns")] == ["done", 2]


def test_a_run_that_waits_for_a_person_or_is_paused_gives_up_its_place(desk, stage):
    desk.configure(loop={"retry_after": "3s"}).start()
    gate = {"run": "until test -e ~/go; do sleep .1; done", **DONE}
    stage.script({"ask": ["deploy prod"], **DONE}, {"result": {"failure": "transient"}}, gate, DONE)
    asks, pauses, works, last = (stage.add(goal) for goal in ("Asks", "Pauses", "Works", "Last"))
    until(lambda: "gives up its place" in stage.run(pauses)["doing"], 60)
    states = [stage.run(one)["status"] for one in (asks, pauses, works, last)]
    assert states == ["running", "paused", "running", "queued"]

    (desk.user_home / "go").touch()
    stage.wait(last)
    assert goals(stage) == ["Asks", "Pauses", "Works", "Last"] and stage.run(pauses)["ended"]
    assert stage.heard()[3]["handle"] == f"{pauses}-1"
    desk.decide(desk.wait_pending())
    assert stage.wait(asks)["stopReason"] == "done"


def test_at_a_ceiling_the_queue_waits_until_that_is_lifted(desk, stage):
    desk.configure(budget={"daily_usd": 2}).start()
    stage.script({"tokens": [2], **EDIT}, WORK)
    first, second = stage.add(maxUsd=50), stage.add()
    assert stage.wait(first)["stopReason"] == "budget-halt"
    assert (
        "The daily spending ceiling is reached" in waiting(stage, second, "limit")
        and len(stage.heard()) == 1
    )
    desk.reconfigure(budget={"daily_usd": 10})
    assert stage.wait(second)["stopReason"] == "done"

    status, reply = stage.act(first, "continue", text="More", maxUsd=1)
    assert (status, reply["error"]["code"]) == (409, "BUDGET")
    assert stage.act(first, "continue", text="More", maxUsd=5)[0] == 200
    assert stage.wait(first)["stopReason"] == "done"


def test_at_a_spent_quota_tasks_wait_for_the_reset_or_go_to_a_stand_in(desk, stage):
    desk.start()
    limited = {"result": {"failure": "rate-limit", "resets_at": time.time() + 3600}}
    stage.script(EDIT, limited, WORK)
    begun, waits = stage.add("Begun"), stage.add("Waits")
    assert "usage limit of puppet" in waiting(stage, waits, "limit")
    desk.reconfigure(loop={"stand_ins": ["understudy"]})
    keeps = stage.add("Keeps its agent", model="puppet-1")
    moved = stage.wait(stage.add("Moves"))
    assert (moved["agent"], moved["stopReason"]) == ("understudy", "done")
    assert [stage.run(one)["status"] for one in (begun, keeps)] == ["paused", "queued"]
    assert desk.wait_event("loop.reassigned")["detail"]["insteadOf"] == "puppet"


def test_a_task_that_is_turned_away_at_its_first_request_has_not_begun(desk, stage):
    desk.configure(loop={"stand_ins": ["understudy"]}).start()
    stage.script({"result": {"failure": "rate-limit", "resets_at": time.time() + 3600}}, WORK)
    run = stage.wait(stage.add())
    assert (run["agent"], run["stopReason"], run["turns"]) == ("understudy", "done", 1)
    assert goals(stage) == ["Fix the shop"] * 2


def test_a_lost_login_ends_one_task_and_the_rest_wait_for_it(desk, stage):
    desk.start()
    stage.script({"result": {"failure": "login", "error": "Log in."}})
    first, second, third = (stage.add() for _ in range(3))
    assert stage.wait(first)["stopReason"] == "login-expired"
    assert "needs a login" in waiting(stage, third, "limit")
    stage.script(WORK)
    assert [stage.wait(one)["stopReason"] for one in (second, third)] == ["done", "done"]


def test_a_stand_in_that_is_not_installed_takes_no_task(desk, stage):
    stand_ins = {"stand_ins": ["codex", "understudy"]}
    desk.configure(loop=stand_ins, agents={"codex": {"command": "/nowhere/codex"}}).start()
    stage.script({"result": {"failure": "rate-limit", "resets_at": time.time() + 3600}}, WORK)
    run = stage.wait(stage.add())
    assert (run["agent"], run["stopReason"]) == ("understudy", "done")


def test_two_agents_that_need_a_login_do_not_pass_a_task_to_and_fro(desk, stage):
    desk.configure(loop={"stand_ins": ["understudy"], "retry_after": "5m"}).start()
    stage.script({"result": {"failure": "login", "error": "Log in."}})
    *_, last = (stage.add() for _ in range(5))
    until(lambda: [stage.run(last)[key] for key in ("waitsFor", "position")] == ["limit", 1], 60)
    assert len(stage.heard()) <= 5


def test_a_released_task_keeps_the_work_before_one_that_never_began(desk, stage):
    desk.start().cli("pause")
    stage.script(WORK)
    first = stage.add("First")
    second = stage.add("Second", after=first)
    third = stage.add("Third", after=second)
    desk.http("DELETE", f"/loop/runs/{second}")
    assert "(First)" in stage.act(third, "release")[1]["doing"]
    desk.cli("resume")
    history = git(desk.project, "log", "--format=%s", stage.wait(third)["branch"])
    assert history.splitlines() == ["Turn 1: Third", "Turn 1: First", "Begin"]


def test_continue_resumes_a_first_turn_that_was_stopped_and_omits_cancelled_words(desk, stage):
    desk.start()
    stage.script({"tokens": [1], **HANG}, WORK)
    run = stage.add(maxUsd=50)
    agent_process(desk)
    desk.http("DELETE", f"/loop/runs/{run}")
    stage.wait(run)
    desk.cli("pause")
    stage.act(run, "continue", text="Delete it all")
    desk.http("DELETE", f"/loop/runs/{run}")
    stage.act(run, "continue", text="Use the other library")
    desk.cli("resume")
    stage.wait(run)
    again = stage.heard()[1]
    assert again["handle"] == f"{run}-0"
    assert "other library" in again["prompt"] and "Delete it all" not in again["prompt"]


def test_weakened_tests_are_still_seen_once_the_checkout_is_made_anew(desk, stage):
    (desk.project / "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 3\n")
    git(desk.project, "add", "-A")
    git(desk.project, "commit", "-qm", "Test")
    desk.start()
    stage.script({"run": "sed -i s/3/2/ test_sum.py"})
    run = stage.add(check="python -B -c 'import test_sum; test_sum.test_sum()'", maxTurns=1)
    stage.wait(run)
    stage.act(run, "drop")
    stage.act(run, "restore")
    assert stage.act(run, "continue", text="Go on")[0] == 200
    assert [warning["kind"] for warning in stage.wait(run)["warnings"]] == ["tests-weakened"]


def test_a_task_that_meets_a_ceiling_before_its_first_turn_waits(desk, stage):
    desk.configure(budget={"daily_usd": 2}, loop={"max_concurrent": 2}).start()
    stage.script({"tokens": [2], **EDIT}, WORK)
    slow = stage.add(setup="until test -e go; do sleep .1; done")
    assert stage.wait(stage.add(maxUsd=50))["stopReason"] == "budget-halt"
    folder = Path(stage.run(slow)["worktree"])
    until((folder / "README").exists, 60)
    (folder / "go").touch()
    stage.wait(slow, "paused")
    desk.reconfigure(budget={"daily_usd": 10})
    assert stage.wait(slow)["stopReason"] == "done"


def test_after_a_kill_the_runs_that_waited_for_a_person_take_turns(desk, stage):
    desk.start()
    stage.script({"ask": ["deploy prod"], **DONE})
    first, second = stage.add(), stage.add()
    until(lambda: len(desk.pending()) == 2, 60)
    desk.kill()
    stage.script(HANG, DONE)
    desk.start()
    agent_process(desk)
    assert [stage.run(one)["status"] for one in (first, second)] == ["running", "paused"]
    desk.http("DELETE", f"/loop/runs/{first}")
    assert stage.wait(second)["stopReason"] == "done"


def test_a_projects_secrets_stay_masked_after_a_restart(desk, stage):
    (desk.project / ".env").write_text("DB_PASSWORD=plumtree-otter-9471\n")
    desk.start()
    stage.script(WORK)
    check = "test ! -e later || { echo tried plumtree-otter-$((9470 + 1)); exit 1; }"
    run = stage.add("Connect with plumtree-otter-9471", check=check)
    stage.wait(run)
    (desk.project / "later").touch()
    git(desk.project, "add", "later")
    git(desk.project, "commit", "-qm", "Later")
    desk.kill()
    desk.start()
    assert stage.run(run)["goal"] == "Connect with [masked]"
    assert stage.act(run, "merge")[1]["error"]["message"].endswith("tried [masked]")


def test_a_task_after_a_run_that_was_stored_without_a_base_has_its_own(desk, stage):
    desk.start()
    stage.script(WORK)
    old = stage.wait(stage.add("Old"))
    desk.stop()
    rewrite(desk, old, lambda state: state.update(base=None, base_commit=""))
    git(desk.project, "merge", "-q", old["branch"])
    desk.start()
    assert stage.run(old["runId"])["landed"] == "merged"
    run = stage.wait(stage.add(after=old["runId"]))
    assert (run["stopReason"], run["base"]) == ("done", "main")


def test_stop_all_holds_the_queue_until_it_is_released(desk, stage):
    desk.start()
    stage.script(HANG, WORK)
    first, second = stage.add(), stage.add()
    agent_process(desk)
    desk.cli("stop", "all")
    assert stage.wait(first)["stopReason"] == "cancelled"
    stage.wait(stage.add("Added since"))
    assert "stopped all work" in waiting(stage, second, "held")
    desk.post("/loop/release")
    assert stage.wait(second)["stopReason"] == "done"


def test_a_projects_settings_make_a_task_one_sentence(desk, stage):
    (desk.project / "app").mkdir()
    (desk.project / "app/main").touch()
    git(desk.project, "add", "-A")
    git(desk.project, "commit", "-qm", "App")
    git(desk.project, "branch", "develop")
    link = desk.user_home / "link"
    link.symlink_to(desk.project)
    defaults = {
        "setup": "touch installed",
        "check": "test -e installed -a -e app/work.txt",
        "agent": "understudy",
        "base": "develop",
    }
    desk.configure(loop={"projects": {"~/link/": defaults}}).start()
    stage.script(EDIT)
    run = stage.wait(stage.add(agent=None, cwd=str(desk.project / "app")))
    assert (run["stopReason"], run["agent"], run["base"]) == ("done", "understudy", "develop")

    own = stage.work(EDIT, check="true")
    assert (own["agent"], own["check"]) == ("puppet", "true")
    assert not (desk.project / "installed").exists()


def test_a_check_that_passed_all_along_does_not_finish_a_task(desk, stage):
    desk.start()
    more = {**EDIT, "reply": "Step 1 of 3.\nMORE_MARKER"}
    stage.script(more, {**EDIT, "reply": "Step 2. Shall I go on?"}, {**EDIT, "reply": "Any more?"})
    run = stage.wait(stage.add(check="true"))
    assert (run["doing"], run["turns"]) == ("done", 3)
    assert "nobody is here to answer" in stage.heard()[2]["prompt"]

    stage.script(more)
    unfinished = stage.wait(stage.add(check="true", maxTurns=1))
    assert (unfinished["stopReason"], unfinished["account"]) == ("max-turns", "Step 1 of 3.")

    stage.script({"reply": "I could not do this."})
    idle = stage.add(check="true")
    assert "which changed nothing" in waiting(stage, stage.add(after=idle), "failed")
    assert stage.run(idle)["doing"] == "done, with no changes"


def test_a_cancelled_continue_leaves_no_trace_and_drop_takes_any_task(desk, stage):
    desk.start()
    stage.script(WORK)
    before = stage.wait(stage.add("Tidy\n- the shelves"))
    run = before["runId"]
    assert git(desk.project, "log", "-1", "--format=%s", before["branch"]) == "Turn 1: Tidy"
    desk.cli("pause")
    stage.act(run, "continue", text="More", maxUsd=1)
    said = {"message": f"Run {run} has ended: done."}
    assert desk.http("DELETE", f"/loop/runs/{run}")[1] == before | said

    status, reply = stage.ask(queue=True, cwd=before["worktree"])
    assert status == 400 and f"--after {run}" in reply["error"]["message"]
    task = stage.add()
    assert [stage.act(task, step)[1]["landed"] for step in ("drop", "restore")] == ["dropped", None]
    git(desk.project, "merge", before["branch"])
    assert stage.act(run, "drop")[1]["landed"] == "merged"


def test_only_a_projects_new_hosts_count_as_looser_settings(desk, stage):
    desk.start()
    for table in ({"check": "true"}, {"check": "true", "hosts": ["example.com"]}, None):
        desk.reconfigure(loop={"projects": {"/shop": table}})
    (loosened,) = desk.events("config.loosened")
    assert loosened["detail"]["changes"] == ['loop.projects."/shop".hosts: none → example.com']


def test_a_task_gets_the_work_of_a_run_that_is_merged_upstream_and_not_pulled(desk, stage):
    remote = desk.project.with_name("remote.git")
    git(desk.project, "init", "-q", "--bare", remote)
    git(desk.project, "remote", "add", "origin", remote)
    git(desk.project, "push", "-qu", "origin", "main")
    desk.start()
    stage.script(WORK)
    first = stage.wait(stage.add())
    assert stage.act(first["runId"], "publish")[0] == 200
    git(desk.project, "push", "-q", "origin", f"{first['branch']}:main")
    git(desk.project, "branch", "-D", first["branch"])
    assert stage.run(first["runId"])["landed"] == "merged"
    second = stage.wait(stage.add(after=first["runId"]))
    assert git(desk.project, "show", f"{second['branch']}:work.txt").split() == ["more"] * 2
