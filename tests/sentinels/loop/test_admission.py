"""Which requests for a run are refused."""

import pytest

from tests.sentinels.loop.steps import HANG

pytestmark = pytest.mark.needs("bwrap", "git")


def refusal(answer):
    return answer[0], answer[1]["error"]["code"]


def test_no_run_starts_while_the_loop_is_off_or_in_shadow(desk, stage):
    desk.configure(flags={"loop": "off"}).start()
    assert refusal(stage.ask()) == (409, "DISABLED")
    desk.cli("flag", "loop", "shadow")
    assert refusal(stage.ask(check="touch checked")) == (409, "DISABLED")
    assert desk.wait_event("loop.started", shadow=True)["detail"]["goal"] == "Fix the shop"
    assert not (desk.project / "checked").exists()
    assert stage.heard() == []


def test_a_bad_request_is_refused_before_any_spend(desk, stage):
    desk.configure(flags={"codex": "off"}).start()
    assert desk.http("POST", "/loop/runs", {}, token="agent")[0] == 403
    assert refusal(stage.ask(agent="codex")) == (409, "DISABLED")
    assert refusal(stage.ask(maxUsd=0)) == (409, "BUDGET")
    for options, cause in (
        ({"goal": " \n"}, "goal"),
        ({"agent": "hal"}, "puppet"),
        ({"cwd": "shop"}, "absolute"),
        ({"cwd": "/no/such/place"}, "no directory"),
        ({"cwd": str(desk.home / "logs")}, "nightdesk home"),
        ({"model": "--yolo"}, "dash"),
        ({"profile": "all"}, "profile"),
        ({"maxTurns": "3"}, "maxTurns"),
        ({"maxUsd": -1}, "maxUsd"),
        ({"worktree": True}, "git repository"),
    ):
        status, reply = stage.ask(**options)
        assert status == 400 and cause in reply["error"]["message"], (options, reply)
    # On a busy machine the answer may come first. The run then ends before its first turn.
    for check in ("no-such-tool -q", "if true", "sleep 1; ./missing.sh"):
        status, reply = stage.ask(check=check)
        said = (
            reply["error"]["message"] if status == 400 else stage.wait(reply["runId"])["stopDetail"]
        )
        assert "the check cannot run" in said
    assert refusal(desk.http("POST", "/gemini-loop/runs", {"goalPrompt": " "}))[0] == 400
    assert stage.heard() == []


def test_a_run_takes_its_place_and_is_found_only_under_its_own_path(desk, stage):
    desk.start()
    first = stage.start(HANG)
    assert refusal(stage.ask()) == (409, "AT_CAPACITY")
    assert desk.get("/status")["loop"]["runs"][0]["runId"] == first
    assert desk.http("GET", "/loop/runs/nothing")[0] == 404
    assert desk.http("GET", f"/gemini-loop/runs/{first}")[0] == 404
