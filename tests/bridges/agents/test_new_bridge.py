"""The smallest bridge that the kit allows, for an agent that is made up here."""

import json
import subprocess
import sys

import pytest

from daemon.plugin import AgentBridge
from tests.bridges.agents import parrot as bridge
from tests.bridges.agents.drivers import TURN_ROUTES, install, stand_in
from tests.harness import Desk, answer, until

# It runs each line of its prompt as a command, unless a hook refuses that.
PARROT = f"""#!{sys.executable}
import json, os, subprocess, sys, uuid

if sys.argv[1:] == ["--version"]:
    sys.exit(print("1.2.0"))
given = sys.argv[2] if sys.argv[1:] else open(os.path.expanduser("~/.parrot/settings.json")).read()
order = json.loads(input())
session = order.get("resume") or str(uuid.uuid4())
transcript = os.path.expanduser(f"~/{{session}}.jsonl")

def spend(tokens):
    with open(transcript, "a") as file:
        print(json.dumps(dict(id=str(uuid.uuid4()), model="polly", tokens=tokens)), file=file)

def hook(event, **fields):
    command = json.loads(given)["hooks"][event][0]["hooks"][0]["command"]
    payload = dict(hook_event_name=event, session_id=session, cwd=os.getcwd(), **fields)
    payload["transcript_path"] = transcript
    said = subprocess.run(command, shell=True, input=json.dumps(payload).encode(), stdout=-1)
    return json.loads(said.stdout)

hook("Prompt", prompt=order["prompt"])
print(json.dumps(dict(session=session)), flush=True)
for line in order["prompt"].splitlines():
    spend(100)
    if "refuse" not in hook("BeforeCall", tool_name="sh", tool_input=dict(line=line)):
        os.system(line)
hook("Stop", reply="Done.")
spend(7)
print(json.dumps(dict(reply="Done.")))
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("parrot"))
    install(desk, parrot="tests.bridges.agents.parrot", turns=TURN_ROUTES)
    program = desk.user_home / "parrot"
    program.write_text(PARROT)
    program.chmod(0o755)
    desk.configure(
        agents={"parrot": {"command": str(program)}},
        flags=dict.fromkeys(("claude-code", "codex", "gemini-cli"), "off"),
        policy={"ask": ["touch *"], "deny": ["mkdir *"]},
    )
    yield desk.start()
    desk.stop()


def begin_turn(desk, prompt):
    return desk.connect("POST", "/turns/parrot", {"prompt": prompt, "cwd": str(desk.project)})


def test_an_attached_session_is_held_across_a_restart(desk):
    desk.cli("attach", "parrot")
    assert "parrot: its hooks reach the daemon" in desk.cli("doctor", status=None).stdout
    program = desk.user_home / "parrot"
    with subprocess.Popen(program, cwd=desk.project, env=desk.env, stdin=subprocess.PIPE) as parrot:
        parrot.stdin.write(json.dumps({"prompt": "touch attached"}).encode())
        parrot.stdin.close()
        card = desk.wait_pending()
        desk.kill()
        desk.start().decide(card)
    assert (desk.project / "attached").exists()
    desk.wait_event("turn.ended", subject=card["conversation"], reply="Done.")


def test_a_headless_turn_passes_the_gate(desk):
    running = begin_turn(desk, "mkdir refused\ntouch headless")
    card = desk.wait_pending()
    desk.decide(card)
    result = answer(running)[1]
    assert (result["reply"], result["denied"]) == ("Done.", ["mkdir refused"])
    assert (desk.project / "headless").exists() and not (desk.project / "refused").exists()
    desk.wait_event("conversation.started", session=result["handle"])
    desk.wait_event("turn.ended", subject=card["conversation"], failure=None)


def test_a_headless_turn_that_the_owner_stops_is_ended(desk):
    running = begin_turn(desk, "touch late\nls")
    conversation = desk.wait_pending()["conversation"]
    desk.post(f"/conversations/{conversation}/stop")
    assert answer(running)[1]["failure"] == "error"
    desk.wait_event("turn.ended", subject=conversation, failure="interrupted")
    assert not (desk.project / "late").exists()


def test_a_headless_turn_is_counted_while_it_goes_on_and_in_full_at_its_end(desk):
    running = begin_turn(desk, "touch counted")
    card = desk.wait_pending()

    def tokens():
        sql = "SELECT sum(output) FROM ledger WHERE conversation = ?"
        return desk.query(sql, card["conversation"])[0][0]

    until(lambda: tokens() == 100)
    desk.decide(card)
    answer(running)
    assert tokens() == 107


def test_a_turn_whose_hooks_never_fire_is_stopped_with_no_word_from_its_bridge(desk, tmp_path):
    deaf = stand_in(tmp_path / "parrot", """echo '{"session": "deaf-1"}'; sleep 600""")
    desk.reconfigure(agents={"parrot": {"command": deaf}})
    result = answer(begin_turn(desk, "ls"))[1]
    desk.reconfigure(agents={"parrot": {"command": str(desk.user_home / "parrot")}})
    assert result["failure"] == "spawn"
    assert result["error"] == "Parrot did not run nightdesk's hooks, so the turn was stopped."


def test_words_that_the_agent_would_not_read_stay_in_its_inbox(desk):
    def prompt():
        payload = {"hook_event_name": "Prompt", "session_id": "deaf", "cwd": str(desk.project)}
        return desk.post("/hooks/parrot", payload, token="agent")

    prompt()
    conversation = desk.wait_event("conversation.started", session="deaf")["subject"]
    desk.post(f"/conversations/{conversation}/messages", {"text": "Mind the cart"})
    assert prompt() == {}
    assert desk.query("SELECT delivered FROM inbox WHERE conversation = ?", conversation) == [
        (None,)
    ]


def test_a_bridge_whose_usage_nobody_would_count_is_refused():
    with pytest.raises(ValueError, match="no ceiling could hold for parrot"):
        AgentBridge(
            program=bridge.PROGRAM, to_call=bridge.to_call, hooks=bridge.Hooks, turn=bridge.Turn
        )
