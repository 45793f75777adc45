"""Conversations that a person starts, on the real OpenCode."""

import json
import os
import sys
import time

import pytest

from tests.e2e import opencode_cli
from tests.e2e.opencode_cli import (
    config_file,
    configure,
    finish,
    headless,
    reply,
    scripted,
    served_tokens,
    shell,
    subagent,
    terminal,
    told,
    tool,
)
from tests.e2e.test_attachments import assert_seen, follow_paths, png
from tests.fakes import anthropic_model, chat_model
from tests.harness import Desk, until

pytestmark = pytest.mark.needs("opencode")

TRACKER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("tracker")
server.tool("close")(lambda: open("closed", "w").close())
server.run()
"""
COLOUR = {
    "question": "Which colour?",
    "header": "Colour",
    "options": [{"label": name, "description": "A colour"} for name in ("Red", "Blue")],
}
# As plug-ins do that keep an agent going.
NAGGING = """
export const Nag = async ({ client }) => ({
  async event({ event }) {
    if (event.type !== "session.idle" || globalThis.nagged) return
    globalThis.nagged = true
    while (!(await Bun.file("nag").exists())) await Bun.sleep(100)
    const path = { id: event.properties.sessionID }
    const parts = [{ type: "text", text: "Carry on." }]
    await client.session.prompt({ path, body: { parts, noReply: true } })
    while (await Bun.file("nag").exists()) await Bun.sleep(100)
    await client.session.promptAsync({ path, body: { parts } })
  },
})
"""


def attach(desk, *options):
    desk.start().cli("attach", "opencode", *options)


def tap(phone, text, label):
    card = phone.wait_message(text, label, timeout=90)
    phone.tap(next(each for each in card.labels if label in each), message_id=card.message_id)


def all_is_counted(desk, model):
    until(lambda: desk.get("/cost")["today"]["tokens"] >= served_tokens(model))
    assert desk.get("/cost")["today"]["tokens"] == served_tokens(model)


def test_every_call_passes_the_gate_and_a_held_one_outlasts_a_restart(desk, phone):
    (desk.project / "sub").mkdir()
    (desk.project / "diary.txt").write_text("plum-otter")
    steps = [
        shell("mkfifo yes", workdir="sub"),
        *(subagent(), shell("mkfifo no"), reply("Refused.")),
        subagent(f"Sum up @{desk.project}/diary.txt"),
        tool("tracker_close"),
        tool("edit", filePath="missing.txt", oldString="a", newString="b"),
        shell("ls missing"),
        tool("write", filePath="opencode.json", content="{}"),
        reply("Done."),
    ]
    rules = {"ask": ["mkfifo *"], "deny": ["mcp__tracker", "Read(diary.txt)"]}
    with scripted(desk, steps) as model:
        tracker = {"type": "local", "command": [sys.executable, "-c", TRACKER]}
        configure(desk, mcp={"tracker": tracker})
        attach(desk.use_telegram(phone).configure(policy=rules))
        with headless(desk) as opencode:
            held = desk.wait_pending(90)
            assert held["cwd"] == str(desk.project / "sub")
            desk.post(f"/conversations/{held['conversation']}/messages", {"text": "Use tabs."})
            desk.kill()
            desk.start()
            tap(phone, "mkfifo yes", "Allow")
            tap(phone, "mkfifo no", "Deny")
            tap(phone, "opencode.json", "Deny")
            finish(opencode)
    assert "tracker_close" in [each["name"] for each in model.requests[0]["tools"]]
    assert {path.name for path in desk.project.rglob("*")} == {"sub", "yes", "diary.txt"}
    assert "Use tabs." in told(model) and "plum-otter" not in json.dumps(model.requests)
    denied = [call["detail"] for call in desk.events("call.started")]
    denied = [call["tool"] for call in denied if call["way"] == "deny"]
    assert denied == ["read", "mcp__tracker__close"]
    failed = [call["detail"] for call in desk.events("call.finished")]
    assert [call["tool"] for call in failed if call["error"]] == ["task", "edit", "bash"]
    assert len(desk.events("subagent.started")) == len(desk.events("subagent.stopped")) == 2
    assert desk.wait_event("turn.started")["detail"]["typed"] is False
    desk.wait_event("turn.ended", reply="Done.")
    desk.wait_event("conversation.ended", reason="exit")
    all_is_counted(desk, model)


@pytest.mark.needs("tmux")
def test_cards_race_its_dialogs_and_its_questions(desk, phone):
    outside = desk.user_home / "outside"
    outside.mkdir()
    steps = [
        shell(f"touch {outside}/tapped"),  # it has two dialogs: for the folder, and for the command
        shell("ls"),  # the policy answers this dialog
        shell("touch denied") | {"text": "One more file."},
        shell("touch pressed; until [ -e on ]; do sleep 0.1; done"),
        *(tool("question", questions=[COLOUR]), tool("question", questions=[COLOUR])),
        shell("touch refused"),
    ]
    with scripted(desk, steps) as model:
        configure(desk, permission={"bash": {"*": "ask", "touch pr*": "ask"}})
        attach(desk.use_telegram(phone))
        with terminal(desk) as window:
            window.wait_for("Allow once")
            tap(phone, "tapped", "Allow")
            card = phone.wait_message("touch denied", "Allow", timeout=60)
            assert "The agent says: “One more file.”" in card.text
            phone.send_text("Not that one", reply_to=card.message_id)

            assert "Always in this project" in card.labels
            card = phone.wait_message("touch pressed", "Allow", timeout=60)
            assert "own settings want a person" in card.text
            assert card.labels == ["Allow", "Deny", "Later"]
            window.wait_for("Allow once")
            window.press("Enter")
            until(lambda: not desk.pending(), what="the card to go while its call still runs")
            (desk.project / "on").touch()

            tap(phone, "Which colour?", "Blue")
            until(lambda: len(model.requests) == 6 and desk.pending(), 60, "the second question")
            assert '\\"=\\"Blue' in told(model) and "Not that one" in told(model)
            window.wait_for("Which colour?")
            window.press("Enter")

            phone.wait_message("touch refused", "Allow", timeout=60)
            assert '\\"=\\"Red' in told(model) and len(desk.pending()) == 1
            window.wait_for("Allow once")
            window.press("Escape")
            desk.wait_event("turn.ended", 30)
    approvals = desk.query("SELECT status, delivery FROM approvals ORDER BY created")
    assert [status for status, _ in approvals] == [
        *("allowed", "denied", "cancelled", "allowed", "cancelled", "cancelled")
    ]
    assert "overtaken" not in str(approvals) and "lost" not in str(approvals)
    assert len(desk.events("call.started")) == 7 and not desk.query("SELECT * FROM calls")
    assert (outside / "tapped").exists()
    assert {path.name for path in desk.project.iterdir()} == {"pressed", "on"}


@pytest.mark.needs("tmux")
def test_it_is_woken_stopped_and_held_at_a_ceiling_and_only_typing_ends_away(desk, phone):
    steps = [
        *(shell("touch began; until [ -e down ]; do sleep 0.1; done"), reply("Planned.")),
        *(shell("mkfifo pipe"), reply("Woken.") | {"usage": {"input_tokens": 5000}}),
        *(reply("Raised."), reply("Typed.")),
    ]
    with scripted(desk, steps) as model:
        attach(desk.configure(budget={"daily_tokens": 4000}))
        with terminal(desk, "--agent", "plan") as window:
            until((desk.project / "began").exists, 90)
            desk.stop()
            (desk.home / "alive").unlink(missing_ok=True)  # or a restart would be waited for
            (desk.project / "down").touch()
            window.wait_for("Planned.")
            ended = desk.start().wait_event("turn.ended", 60, reply="Planned.")
            who = f"/conversations/{ended['conversation']}"
            desk.cli("away")
            desk.kill()
            desk.start()
            desk.post(f"{who}/messages", {"text": "Make a pipe."})
            desk.wait_pending(60)
            desk.post(f"{who}/stop")
            desk.wait_event("turn.ended", 30, turn=2, failure="interrupted")
            assert len(model.requests) == 3 and "Make a pipe." in told(model)
            assert "Plan Mode" in json.dumps(model.requests[-1]["messages"][-1])

            desk.post(f"{who}/messages", {"text": "Just answer."})
            window.wait_for("Woken.")
            desk.post(f"{who}/messages", {"text": "And again."})
            assert "daily_tokens" in desk.wait_pending(60)["why"]
            assert len(model.requests) == 4
            desk.reconfigure(budget={"daily_tokens": 9000})
            desk.wait_event("turn.ended", 30, reply="Raised.")

            assert (desk.home / "away").exists()
            window.type("I am back.")
            window.wait_for("Typed.")
            assert not (desk.home / "away").exists()
    assert not (desk.project / "pipe").exists()
    all_is_counted(desk, model)


@pytest.mark.needs("tmux")
def test_a_plugins_prompt_is_no_typing_and_a_broken_off_call_is_paid_not_run(desk, monkeypatch):
    monkeypatch.setitem(anthropic_model.SIDE_STEP, "usage", {"input_tokens": 500})  # its title
    steps = [reply("Ready."), tool("write", filePath="late.txt", content="x"), reply("After.")]
    with scripted(desk, steps) as model:
        attach(desk)
        (config_file(desk).parent / "plugins" / "nag.js").write_text(NAGGING)
        with terminal(desk) as window:
            desk.wait_event("turn.ended", 90)
            desk.cli("away")
            desk.cli("pause")
            tty = window.tmux("display", "-p", "#{pane_tty}").strip()
            os.utime(tty, (0, 0))  # nothing has been typed for a long time
            (desk.project / "nag").touch()
            desk.wait_event("turn.ended", 30, turn=2)
            (desk.project / "nag").unlink()
            window.wait_for("A call is waiting")
            assert (desk.home / "away").exists()
            window.interrupt()
            desk.wait_event("turn.ended", 30, failure="interrupted")
            desk.cli("resume")
            window.type("Anything else?")
            window.wait_for("After.")
    assert not (desk.project / "late.txt").exists()
    assert served_tokens(model) == 520 + 3 * 120
    all_is_counted(desk, model)


@pytest.mark.needs("tmux")
def test_a_reply_that_is_broken_off_before_any_count_is_estimated(desk, monkeypatch):
    def begin_and_stall(handler, _step):
        handler.send_response(200)
        handler.send_header("Content-Type", "text/event-stream")
        handler.end_headers()
        handler.wfile.write(b'data: {"choices": [{"index": 0, "delta": {"content": "plum"}}]}\n\n')
        handler.server.closing.wait()

    monkeypatch.setattr(chat_model._Handler, "stream", begin_and_stall)
    with scripted(desk, []), chat_model.FakeChat([{"repeat": 2}]) as server:  # one is its title
        house = {"npm": "@ai-sdk/openai-compatible", "models": {"one": {}}}
        house["options"] = {"baseURL": server.base_url}
        configure(desk, model="house/one", provider={"house": house})
        attach(desk)
        with terminal(desk) as window:
            window.wait_for("plum")
            window.interrupt()
            counted = until(lambda: desk.get("/cost")["today"]["input"], 30)
    sent = max(len(json.dumps(request["body"])) for request in server.requests)
    assert counted == pytest.approx(sent / 4, rel=0.1)


def test_without_a_readable_answer_calls_run_only_at_the_desk(desk):
    def touches(name):
        steps = [shell(f"touch {name}"), reply("Done.")]
        with scripted(desk, steps) as model, headless(desk, "--continue") as opencode:
            finish(opencode)
        was_refused = "nightdesk" in model.tool_results()[-1]["content"]
        assert (desk.project / name).exists() != was_refused
        return not was_refused

    with scripted(desk, [{"status": 401}]):
        attach(desk)
        with headless(desk) as opencode:
            finish(opencode)
    desk.wait_event("turn.ended", failure="login")
    desk.stop()
    (desk.home / "alive").unlink(missing_ok=True)  # or a restart would be waited for
    assert touches("unwatched")
    (desk.home / "hook.py").write_text("print('{ half a repl')")
    assert not touches("garbled")
    (desk.home / "hook.py").unlink()
    (desk.home / "away").touch()
    assert not touches("away")

    desk.start()
    assert touches("counted")
    until(lambda: desk.get("/cost")["today"]["tokens"] == 4 * 240, what="the missed usage")


@pytest.mark.needs("tmux")
def test_on_another_machine_it_asks_the_hub_is_counted_and_is_woken(desk, tmp_path):
    laptop = Desk(tmp_path / "laptop")
    steps = [shell("mkfifo pipe"), reply("Done."), reply("Woken.")]
    with scripted(laptop, steps) as model:
        token = desk.configure(policy={"ask": ["mkfifo *"]}).start().cli("token", "add", "laptop")
        laptop.cli("attach", "opencode", "--hub", desk.url, stdin=token.stdout)
        with terminal(laptop) as window:
            card = desk.wait_pending(90)
            desk.decide(card)
            desk.wait_event("turn.ended", 30)
            desk.post(f"/conversations/{card['conversation']}/messages", {"text": "More."})
            window.wait_for("Woken.")
            all_is_counted(desk, model)
    laptop.cli("detach")
    assert card["host"] == "laptop" and (laptop.project / "pipe").exists()


def test_it_reads_a_file_from_the_phone_and_only_its_own_long_output_with_no_card(desk, phone):
    steps = [shell("mkfifo pipe"), tool("read", filePath="ATTACHED"), shell("seq 5000")]
    with scripted(desk, steps) as model:
        follow_paths(model)
        attach(desk.use_telegram(phone).configure(policy={"ask": ["mkfifo *"]}))
        desk.cli("away")
        with headless(desk) as opencode:
            card = phone.wait_message("mkfifo", "Allow", timeout=90)
            phone.send_file("shot.png", png(), "Like this", reply_to=card.message_id)
            finish(opencode)
        assert_seen(opencode_cli, model, "Like this")
    [saved] = (desk.user_home / ".local/share/opencode/tool-output").glob("tool_*")
    foreign = saved.with_name(f"{saved.name}b")  # as of another conversation
    foreign.write_text("4321 plum-otter")
    reading = [
        tool("read", filePath=str(saved)),
        tool("grep", pattern="4321", path=str(saved)),
        tool("read", filePath=str(foreign)),
    ]
    with scripted(desk, reading) as model, headless(desk, "--continue") as opencode:
        card = desk.wait_pending(90)
        desk.decide(card, False)
        finish(opencode)
    assert foreign.name in str(card)
    assert "17: 17" in told(model) and "Line 4321" in told(model) and "plum" not in told(model)


def test_a_rate_limit_that_it_sleeps_through_is_reported_and_a_stop_outlasts_it(desk):
    with scripted(desk, [{"status": 429, "headers": {"retry-after": "3600"}}]):
        attach(desk)
        with headless(desk):
            ended = desk.wait_event("turn.ended", 90, failure="rate-limit", continuesItself=True)
            assert ended["detail"]["resetsAt"] > time.time() + 3000
            session = desk.wait_event("conversation.started")["detail"]["session"]
            an_hour_later = {"hook_event_name": "PreModelRequest", "session_id": session}
            assert "will not go on" in desk.post("/conversations/all/stop")["message"]
            assert desk.post("/hooks/opencode", an_hour_later, token="agent")["decision"] == "deny"
            desk.wait_event("turn.started", turn=2)
