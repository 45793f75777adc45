"""What scripts may rely on: statuses, error codes, keys, and one winner for each decision."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import Desk, answer

SHELL = {"tool": "shell", "cwd": "/tmp"}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("contract"))
    try:
        yield desk.start()
    finally:
        desk.stop()


@pytest.fixture(scope="module")
def asked(daemon):
    """An approval that stays pending, under the key "k"."""
    return daemon.ask("git push", key="k")


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_health_needs_no_token(daemon, method):
    assert daemon.http(method, "/healthz", token=None)[0] == 200


def test_asking_again_under_a_key_gives_the_same_approval(daemon, asked):
    assert daemon.ask("git push", key="k")["id"] == asked["id"]


def test_what_the_policy_settles_is_answered_at_once(daemon):
    assert daemon.ask("ls")["status"] == "allowed"
    assert daemon.ask("sudo ls")["status"] == "denied"


def test_each_refusal_has_its_status_and_code(daemon, asked):
    path = f"/approvals/{asked['id']}"
    for expected, code, *request in [
        (401, "UNAUTHORIZED", "GET", path, None, None),
        (401, "UNAUTHORIZED", "GET", "/nowhere", None, "wrong"),
        (403, "FORBIDDEN", "POST", f"{path}/decision", {"allow": True}, "agent"),
        (403, "FORBIDDEN", "GET", "/approvals?status=pending", None, "agent"),
        (400, "VALIDATION_ERROR", "POST", f"{path}/decision", {"allow": "true"}),
        (400, "VALIDATION_ERROR", "POST", "/approvals", b"[" * 100_000),
        (400, "VALIDATION_ERROR", "POST", "/approvals", SHELL),
        (400, "VALIDATION_ERROR", "POST", "/approvals", {**SHELL, "command": "x" * 300_000}),
        (400, "VALIDATION_ERROR", "GET", f"{path}?wait=-1"),
        (409, "CONFLICT", "POST", "/approvals", {**SHELL, "command": "rm x", "key": "k"}),
        (409, "DISABLED", "GET", "/loop/runs"),
        (404, "NOT_FOUND", "GET", "/approvals/nothing"),
    ]:
        status, reply = daemon.http(*request)
        assert (status, reply["error"]["code"]) == (expected, code), request[:2]


def test_of_decisions_that_race_one_wins_and_reaches_whoever_polls(daemon):
    raced = daemon.ask("git push origin")
    path = f"/approvals/{raced['id']}"
    daemon.connect("GET", f"{path}?wait=30").close()  # one who gives up must not disturb the rest
    poll = daemon.connect("GET", f"{path}?wait=30", token="agent")

    def decide(number):
        return daemon.http("POST", f"{path}/decision", {"allow": number % 2 == 0})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(decide, range(8)))
    (winner,) = [reply for status, reply in replies if status == 200]
    assert answer(poll)[1]["status"] == winner["status"]
    event = daemon.wait_event("approval.decided", subject=raced["id"])
    assert (event["from"], event["to"]) == ("pending", winner["status"])
    assert event["detail"]["by"] == "api"


def test_the_asker_can_withdraw_an_approval(daemon):
    unwanted = daemon.ask("rm x")
    _, reply = daemon.http("DELETE", f"/approvals/{unwanted['id']}", token="agent")
    assert (reply["status"], reply["by"]) == ("cancelled", "asker")
    (listed,) = daemon.get("/approvals?status=cancelled")["approvals"]
    assert listed["id"] == unwanted["id"]
