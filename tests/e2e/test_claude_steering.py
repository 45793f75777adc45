"""Questions, plans, messages, /pause and /stop, from the phone to the real CLI."""

import json
import re

import psutil
import pytest

from tests.e2e.claude_cli import (
    attach,
    card,
    closed,
    finish,
    headless,
    reply,
    scripted,
    shell,
    terminal,
    told,
    tool,
)
from tests.harness import until

pytestmark = pytest.mark.needs("claude", "tmux")

ASKS_NOTHING = ("--permission-mode", "dontAsk", "--allowedTools", "Bash")
SPENT = {"status": 429, "quota": {"five_hour": {"percent": 100}}}


def question(text, *labels, multiple=False):
    options = [{"label": label, "description": f"About {label}"} for label in labels]
    return {"question": text, "header": "Choice", "options": options, "multiSelect": multiple}


def wait_for_file(name, then="true"):
    return shell(f"touch at-{name}; while [ ! -e {name} ]; do sleep 0.1; done; {then}")


def say(desk, text):
    who = desk.events("conversation.started")[-1]["subject"]
    desk.post(f"/conversations/{who}/messages", {"text": text})


def test_questions_are_answered_by_button_multi_select_and_free_text(desk, phone):
    questions = [
        question("Which database?", "SQLite", "Postgres"),
        question("Which checks?", "Lint", "Types", "Tests", multiple=True),
        question("Which name?", "shop", "store"),
    ]
    with scripted(desk, [tool("AskUserQuestion", questions=questions), reply("Noted.")]) as model:
        attach(desk, phone)
        with terminal(desk) as window:
            for label in ("Postgres", "Lint", "Tests", "Done"):
                asked = card(phone, "has a question", label)
                phone.wait_answer(phone.tap(label).id, 30)
            card(phone, "Which name?", "store")
            phone.send_text("Café «Müller»", reply_to=asked.message_id)
            window.wait_for("Noted.")
    answers = json.dumps(model.tool_results(), ensure_ascii=False)
    assert all(answer in answers for answer in ("Postgres", "Lint, Tests", "Café «Müller»"))
    assert "SQLite" not in answers


def test_a_plan_is_revised_and_then_approved(desk, phone):
    def propose(plan):
        def write(request):
            path = re.search(r"/[^\s\"]+/plans/[\w-]+\.md", json.dumps(request))[0]
            return {"file_path": path, "content": f"# Move\n\n{plan}"}

        return {"tool": "Write", "input": write}, tool("ExitPlanMode")

    steps = [*propose("All at once"), *propose("Table by table"), shell("touch begun")]
    with scripted(desk, steps) as model:
        desk.configure(policy={"profile": "edit"})
        attach(desk, phone)
        with terminal(desk, mode="plan"):
            phone.send_text("in small steps", reply_to=card(phone, "All at once").message_id)
            revised = card(phone, "Table by table")
            assert "revised: in small steps" in told(model)
            phone.tap("Allow", message_id=revised.message_id)
            until((desk.project / "begun").exists, 30, "plan mode to end")
    assert "Table by table" in desk.wait_event("conversation.intent", kind="plan")["detail"]["text"]


def test_a_reply_reaches_a_working_session_and_wakes_a_stopped_one(desk, phone):
    steps = [wait_for_file("one"), reply("First."), reply("Second."), reply("Third.")]
    with scripted(desk, steps) as model:
        attach(desk, phone)
        with terminal(desk) as window:
            allowed = card(phone, "at-one")
            phone.tap("Allow", message_id=allowed.message_id)
            closed(phone, allowed, "Allowed on Telegram")
            phone.send_text("mind the tests", reply_to=allowed.message_id)
            desk.wait_event("inbox.queued")
            (desk.project / "one").touch()
            desk.wait_event("turn.ended", 30, turn=1)
            assert "mind the tests" in told(model)

            desk.cli("away")
            words = 'it\'s "naïve": $(touch run) `touch run` \\n 100%'
            phone.send_text(words, reply_to=allowed.message_id)
            window.wait_for("Second.")
            assert json.dumps(words, ensure_ascii=False)[1:-1] in told(model)
            assert desk.get("/status")["away"], "waking it is not a prompt at the terminal"

            desk.wait_event("turn.ended", 30, turn=2)
            desk.kill()
            desk.start()
            phone.send_text("after a restart", reply_to=allowed.message_id)
            window.wait_for("Third.")

            desk.wait_event("turn.ended", 30, turn=3)
            claude = psutil.Process(desk.events("turn.started")[-1]["detail"]["pid"])
            claude.kill()
            claude.wait(30)
            say(desk, "nobody reads this")
            desk.wait_event("conversation.ended")
    assert len(desk.events("inbox.delivered")) == 3
    assert len(model.requests) == 4
    assert not (desk.project / "run").exists()


def test_a_message_keeps_a_headless_session_going_and_it_still_ends(desk):
    steps = [
        {"delay": 2, **shell("true")},
        wait_for_file("two", then="false"),
        {"delay": 2, "text": "First."},
        reply("Second."),
    ]
    with scripted(desk, steps) as model:
        attach(desk)
        with headless(desk, *ASKS_NOTHING) as claude:
            until(lambda: model.requests, 60)
            say(desk, "before a call")
            until((desk.project / "at-two").exists, 30)
            say(desk, "after a failure")
            (desk.project / "two").touch()
            until(lambda: len(model.requests) == 3, 30)
            say(desk, "at the end")
            assert finish(claude)["result"] == "Second."
    assert all(words in told(model) for words in ("before a call", "after a failure", "at the end"))


def test_pause_holds_and_stop_halts_in_a_mode_that_asks_nothing(desk, phone):
    with scripted(desk, [wait_for_file("go"), shell("touch late"), reply("Went on.")]) as model:
        attach(desk, phone)
        phone.send_text("/pause")
        desk.wait_event("desk.paused", 30)
        with headless(desk, *ASKS_NOTHING) as claude:
            desk.wait_event("call.held", 60)
            assert not (desk.project / "at-go").exists()
            phone.send_text("/resume")
            until((desk.project / "at-go").exists, 30)
            phone.send_text("/stop")
            desk.wait_event("conversation.halted", 30)
            (desk.project / "go").touch()
            assert finish(claude)["terminal_reason"] == "hook_stopped"
    assert not (desk.project / "late").exists()
    assert len(model.requests) == 2
    desk.wait_event("turn.ended", failure="interrupted")


@pytest.mark.parametrize("session", [terminal, headless])
def test_a_spent_quota_is_reported_with_its_reset(desk, session):
    with scripted(desk, [SPENT], subscription=True):
        attach(desk)
        with session(desk):
            ended = desk.wait_event("turn.ended", 30, failure="rate-limit")["detail"]
    assert ended["resetsAt"]
    assert ended["continuesItself"] == (session is terminal)
    assert [quota["percent"] for quota in desk.get("/cost")["quotas"]] == [100]


@pytest.mark.parametrize(
    ("step", "failure"),
    [
        (SPENT, "rate-limit"),
        ({"status": 401, "repeat": -1}, "login"),
        ({"status": 400, "repeat": -1}, "error"),
    ],
)
def test_a_failure_is_reported_though_the_cli_exits_before_its_hook_has_spoken(desk, step, failure):
    with scripted(desk, [step], subscription=True):
        attach(desk)
        path = desk.user_home / ".claude" / "settings.json"
        settings = json.loads(path.read_text())
        del settings["hooks"]["StopFailure"]
        path.write_text(json.dumps(settings))
        with headless(desk) as claude:
            said = finish(claude)["result"]
    desk.wait_event("conversation.ended")
    [ended] = (event["detail"] for event in desk.events("turn.ended"))
    assert (ended["failure"], ended["reply"]) == (failure, said)
    assert bool(ended["resetsAt"]) == (step is SPENT)


def test_a_reply_wakes_a_session_that_was_stopped_from_the_phone(desk):
    (desk.user_home / ".claude.json").write_text('{"messageIdleNotifThresholdMs": 1000}')
    steps = [wait_for_file("go"), shell("touch late"), shell("touch other"), reply("Another way.")]
    with scripted(desk, steps):
        attach(desk)
        with terminal(desk, "--allowedTools", "Bash") as window:
            until((desk.project / "at-go").exists, 60)
            desk.post("/conversations/all/stop")
            (desk.project / "go").touch()
            desk.wait_event("turn.ended", 30, failure="interrupted")
            say(desk, "try another way")
            window.wait_for("Another way.")
    assert not (desk.project / "late").exists() and (desk.project / "other").exists()


def test_a_background_task_does_not_lift_a_stop_and_a_typed_prompt_does(desk):
    task = tool("Bash", **wait_for_file("go")["input"], run_in_background=True)
    with scripted(desk, [task, reply("Started."), shell("touch typed"), reply("Done.")]) as model:
        attach(desk)
        with terminal(desk, "--allowedTools", "Bash") as window:
            desk.wait_event("turn.ended", 60)
            assert "will not go on" in desk.post("/conversations/all/stop")["message"]
            (desk.project / "go").touch()
            window.wait_for("You have stopped this conversation")
            assert len(model.requests) == 2
            window.type("go on")
            window.wait_for("Done.")
    assert (desk.project / "typed").exists()
