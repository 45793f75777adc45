"""Captured payloads, posted to a real daemon."""

import json
from pathlib import Path

from tests.harness import answer, until

SAMPLES = Path(__file__).with_name("samples")


def send(desk, name, **changes):
    payload = json.loads((SAMPLES / f"{name}.json").read_text())
    payload |= {"cwd": str(desk.project), "session_id": "s1", **changes}
    return desk.connect("POST", "/hooks/gemini-cli", payload, token="agent")


def hook(desk, name, **changes):
    status, reply = answer(send(desk, name, **changes))
    assert status == 200, reply
    return reply


def test_a_turn_is_followed_and_its_dialog_is_reported_without_buttons(desk):
    desk.start()
    for name in ("session-start", "before-agent", "before-tool-shell"):
        assert hook(desk, name) == {}
    assert hook(desk, "notification-tool-permission") == {}
    (notice,) = until(lambda: [n for n in desk.notices() if "waiting at the" in n["title"]])
    assert notice["block"] == "touch allowed.txt"
    assert not notice["buttons"]
    assert not desk.pending()
    for name in ("after-tool-shell", "before-tool-replace", "after-tool-replace", "after-agent"):
        assert hook(desk, name) == {}
    hook(desk, "session-end")
    desk.wait_event("conversation.ended")
    assert desk.events("turn.started")[0]["detail"]["typed"] is False
    assert desk.events("call.finished")[-1]["detail"]["files"] == [f"{desk.project}/notes.txt"]
    assert desk.events("turn.ended")[0]["detail"]["reply"] == "Done."


def test_under_judge_all_the_owner_decides_and_nothing_unknown_is_approved(desk):
    desk.configure(policy={"judge_all": True}).start()
    assert hook(desk, "before-tool-shell", hook_event_name="BeforeTeleport") == {}
    assert hook(desk, "before-tool-shell", hook_event_name=["BeforeTool"]) == {}

    waiting = send(desk, "before-tool-shell", added_in_a_later_version={"a": 1})
    desk.decide(desk.wait_pending())
    assert answer(waiting)[1] == {"decision": "allow"}

    waiting = send(desk, "before-tool-shell", tool_input=["ls"])
    desk.decide(desk.wait_pending(), False, reason="not tonight")
    reply = answer(waiting)[1]
    assert reply["decision"] == "deny"
    assert "not tonight" in reply["reason"]


def test_searches_in_the_project_ask_nobody_but_a_search_for_keys_does(desk):
    desk.configure(policy={"judge_all": True}).start()
    for name, given in [
        ("glob", {"pattern": "src/**/*.{ts,js}"}),
        ("grep_search", {"pattern": "x", "include_pattern": "*.py"}),
        ("read_many_files", {"include": ["docs/*.md", "setup.py"]}),
        ("list_directory", {"dir_path": "."}),
    ]:
        assert hook(desk, "before-tool-shell", tool_name=name, tool_input=given) == {}
    given = {"pattern": ".", "include_pattern": "*.pem"}
    waiting = send(desk, "before-tool-shell", tool_name="grep_search", tool_input=given)
    desk.decide(desk.wait_pending(), False)
    assert answer(waiting)[1]["decision"] == "deny"
