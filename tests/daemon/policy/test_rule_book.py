"""Listing, trying, taking up and removing rules: over HTTP, in a chat and at the command line."""

import json

from tests.bridges.telegram.phone import shown
from tests.e2e.page import Agent


def allow_often(desk, command, **extra):
    for number in range(3):
        desk.decide(desk.ask(command, conversation=f"c{number}", **extra))


def tried(desk, command, **extra):
    return desk.post("/rules/check", {"command": command, "cwd": str(desk.project), **extra})


def deciders(trial):
    return trial["verdict"], [(rule["rule"], rule["where"]) for rule in trial["decidedBy"]]


def test_a_trial_agrees_with_the_gate_names_its_rule_and_runs_nothing(desk):
    project = str(desk.project)
    projects = {project: {"ask": ["make *"]}, "/srv/other": {"deny": ["terraform *"]}}
    rules = {"deny": ["terraform *"], "allow": ["Bash(one *), Bash(two *)"], "projects": projects}
    desk.configure(policy=rules).start()
    expected = {
        "terraform apply": ("deny", [("terraform *", "in every project")]),
        "make all": ("ask", [("make *", f"in {project}")]),
        "two x": ("allow", [("Bash(one *), Bash(two *)", "in every project")]),
        "touch made": ("ask", []),
        "nightdesk policy accept mytool": ("ask", []),
        "nightdesk flags overlap": ("ask", []),
        "echo x; " * 3000 + "terraform apply": ("deny", [("terraform *", "in every project")]),
    }
    trials = {command: tried(desk, command) for command in expected}
    assert {command: deciders(trial) for command, trial in trials.items()} == expected
    assert tried(desk, "touch made", profile="edit")["verdict"] == "allow"
    assert not desk.pending() and not list(desk.project.iterdir())
    for command, trial in trials.items():
        assert desk.ask(command)["why"] == trial["reason"]

    for order, cause in (
        ({"command": " ", "cwd": project}, "give a command"),
        ({"command": "ls"}, "say where"),
        ({"command": "ls", "cwd": f"{project}/none"}, "no folder"),
        ({"command": "ls", "cwd": project, "profile": "all"}, "profile"),
    ):
        status, reply = desk.http("POST", "/rules/check", order)
        assert status == 400 and cause in reply["error"]["message"]
    for method, path in (("GET", "/rules"), ("POST", "/rules"), ("POST", "/rules/check")):
        assert desk.http(method, path, {}, token="agent")[0] == 403
    assert "config.toml" in desk.http("DELETE", "/rules/config")[1]["error"]["message"]


def test_a_conversations_rule_counts_only_in_a_trial_there(desk):
    desk.start()
    agent = Agent(desk, "its-session")
    agent.report("UserPromptSubmit", prompt="Fix the upload")
    hook = agent.request("Bash", command="mytool go")
    desk.decide(desk.wait_pending(), remember="conversation")
    hook.close()
    listed = desk.get("/rules")
    assert "Fix the upload" in listed["rules"][0]["where"]
    assert [bool(place["conversation"]) for place in listed["places"]] == [False, True]
    assert tried(desk, "mytool go")["verdict"] == "ask"
    said = desk.cli("policy", "check", "mytool go", "--conversation", "its-session").stdout
    assert "The rule: mytool go (in the conversation “Fix the upload”" in said


def test_only_a_standing_suggestion_becomes_a_rule_and_only_on_its_machine(desk):
    project = str(desk.project)
    desk.start()
    for command in ("mytool a", "mytool b"):
        allow_often(desk, command)
    desk.decide(desk.ask("mytool b"), allow=False)
    token = desk.post("/tokens", {"name": "laptop"})["token"]
    far = {"tool": "shell", "command": "mytool far", "cwd": project}
    for _ in range(3):
        desk.decide(desk.post("/approvals", far, token=token))
    suggested = [(each["rule"], each["host"]) for each in desk.get("/rules")["suggestions"]]
    assert suggested == [("mytool a", ""), ("mytool far", "laptop")]
    for rule in ("mytool b", "mytool far", "*"):
        assert desk.http("POST", "/rules", {"rule": rule, "project": project})[0] == 409
    assert "Added the rule mytool a in" in desk.cli("policy", "accept", "mytool a").stdout
    assert desk.ask("mytool a")["status"] == "allowed"

    desk.stop()
    assert f'[policy.projects."laptop:{project}"]' in desk.cli("policy", "suggest").stdout
    checked = json.loads(desk.cli("policy", "check", "mytool a", "--json").stdout)
    assert deciders(checked) == ("allow", [("mytool a", f"in {project}")])
    (rule,) = json.loads(desk.cli("policy", "rules", "--json").stdout)["rules"]
    assert (rule["target"], rule["origin"]) == (f"project {project}", "added at the command line")


def test_the_chat_lists_tries_takes_up_and_removes(desk, phone):
    desk.configure(policy={"deny": [f"tool{number} *" for number in range(9)]})
    desk.use_telegram(phone).start()
    allow_often(desk, "mytool go")
    phone.send_text("/rules")
    panel = shown(phone, "Rules, 1 to 8 of 9", button="More")
    assert "1. deny: tool0 *\nin every project\nfrom config.toml" in panel.text
    phone.tap("More", message_id=panel.message_id)
    shown(phone, "9. deny: tool8 *", button="Back")

    phone.tap("Show 1 suggestion", message_id=panel.message_id)
    offer = shown(phone, f"mytool go\nin {desk.project}", button="Allow 1 in shop: mytool go")
    phone.tap("Allow 1 in shop: mytool go", message_id=offer.message_id)
    shown(phone, f"New rule in {desk.project}", button="Remove this rule")
    phone.send_text("/rules try mytool go")
    assert "added on Telegram" in shown(phone, "It would be allowed").text
    phone.send_text("/rules try ls\nproject: nowhere")
    assert f"project: {desk.project}" in shown(phone, "In which project?").text

    phone.send_text("/rules")
    panel = shown(phone, "Rules, 1 to 8 of 10", button="Remove 1: mytool go")
    phone.tap("Remove 1: mytool go", message_id=panel.message_id)
    desk.wait_event("rule.removed", rule="mytool go", by="telegram:1001")
    phone.wait_for(lambda m: m.message_id == panel.message_id and "of 9" in m.text, timeout=30)
    phone.send_text("/rules try mytool go\nproject: shop\nprofile: commit")
    assert "under the profile commit" in shown(phone, "It needs a yes").text
