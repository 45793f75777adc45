import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC

import pytest

from sentinels.limit.detector import Limit
from sentinels.limit.settings import Settings
from tests.harness import until
from tests.sentinels.sessions import Session, event, notices_about, press, replayed, said

BEGUN = event(0, "turn.started", agent="codex")


def stop(**changes):
    detail = {"failure": "rate-limit", "resetsAt": 7200, "continuesItself": False, "run": ""}
    return event(10, "turn.ended", label="shop", turn=1, **detail | changes)


def findings(*events, obstacle=""):
    return said(Limit(Settings(), lambda _: obstacle, lambda: UTC), events, until=9000)


def test_it_says_when_and_then_offers():
    stopped, offer = findings(BEGUN, stop())
    assert "resets at Thu 02:00" in stopped.text
    assert [button.label for button in offer.buttons] == ["Continue"]


def test_a_full_quota_gives_the_time_that_the_agent_does_not():
    full = event(5, "quota.read", "codex", percent=100, resetsAt=3600)
    assert "Thu 01:00" in findings(BEGUN, full, stop(resetsAt=None))[0].text


def test_there_is_no_button_where_it_could_not_work():
    _, offer = findings(BEGUN, stop(), obstacle="it runs on laptop")
    assert not offer.buttons
    assert "it runs on laptop" in offer.text


def test_an_agent_that_continues_by_itself_is_offered_only_if_it_does_not():
    resumed = event(7260, "turn.started", agent="codex")
    assert len(findings(BEGUN, stop(continuesItself=True), resumed)) == 1
    assert len(findings(BEGUN, stop(continuesItself=True))) == 2


def test_nothing_is_offered_for_one_that_the_owner_has_stopped():
    halted = event(60, "conversation.halted", by="cli", run="")
    assert len(findings(BEGUN, stop(), halted)) == 1


@pytest.mark.parametrize(
    "ending", [stop(failure=None, reply="rate limit"), stop(failure="error"), stop(run="loop1")]
)
def test_other_endings_are_left_alone(ending):
    assert not findings(BEGUN, ending)


@pytest.mark.needs("claude")
def test_continue_wakes_an_agent_that_waits_at_its_terminal(desk):
    desk.configure(flags={"limit": "on"}, limit={"retry_after": 1}).start()
    session = Session(desk, "a").prompt("Build it")
    payload = {"session_id": "a", "hook_event_name": "StopFailure", "error": "rate_limit"}
    headers = {
        "X-Nightdesk-Env-CLAUDE-CODE-ENTRYPOINT": "cli",
        "X-Nightdesk-Request": "r1",
    }
    desk.http("POST", "/hooks/claude-code", payload, headers=headers)
    (offer,) = until(lambda: notices_about(desk, "has not continued"))
    desk.cli("pause")
    assert "paused" in press(desk, offer, "Continue")
    desk.cli("resume")
    with ThreadPoolExecutor() as pool:
        headers["X-Nightdesk-Poll"] = "1"
        hook = pool.submit(desk.post, "/hooks/claude-code", payload, headers=headers)
        assert "Continuing" in press(desk, offer, "Continue")
        assert "already" in press(desk, offer, "Continue")
        assert "Continue where you left off" in str(hook.result())
    session.prompt("go on")
    desk.wait_event("limit.finished", outcome="woke")
    assert "already" in press(desk, offer, "Continue")


def test_without_the_agent_the_offer_says_why_it_has_no_button(desk):
    desk.configure(flags={"limit": "on"}, agents={"claude-code": {"command": "no-such-cli"}})
    quota = {"status": "rejected", "rateLimitType": "five_hour"}
    session = Session(desk.start(), "a").prompt("Build it")
    session.log_reply(quotaLimits=quota | {"resetsAt": time.time() + 4})
    session.hook("StopFailure", error="rate_limit")
    (offer,) = until(lambda: notices_about(desk, "has not continued"))
    assert "no-such-cli" in offer["text"]
    assert "Continue" not in [button["label"] for button in offer["buttons"]]
    assert "It resets at" in notices_about(desk, "stopped by a rate limit")[0]["text"]
    assert len(replayed(desk, "limit")) == 2
