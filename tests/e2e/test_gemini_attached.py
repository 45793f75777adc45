"""Conversations that a person starts, on the real Gemini CLI."""

import json
import time

import pytest

from bridges.agents.gemini_cli.hooks import QUICKEST_TYPIST
from tests.e2e.gemini_cli import (
    finish,
    headless,
    reply,
    scripted,
    served_tokens,
    settings_path,
    shell,
    terminal,
    told,
    tool,
)
from tests.harness import until

pytestmark = pytest.mark.needs("gemini")


def test_strict_with_judge_all_the_tap_decides_and_a_dead_daemon_denies(desk, phone):
    (desk.project / "sub").mkdir()
    steps = [
        *(shell("touch yes", dir_path="sub"), shell("touch no"), reply("Done.")),
        *(shell("touch unwatched"), reply("Refused.")),
        reply("Counted."),
    ]
    with scripted(desk, steps) as model:
        desk.use_telegram(phone).configure(policy={"judge_all": True}).start()
        desk.cli("attach", "gemini-cli", "--strict")
        with headless(desk) as gemini:
            card = phone.wait_message("touch yes", button="Allow", timeout=90)
            assert "may still ask at the terminal" in card.text
            held = desk.wait_pending()
            assert held["cwd"] == str(desk.project / "sub")
            desk.post(f"/conversations/{held['conversation']}/messages", {"text": "Use tabs."})
            desk.kill()
            desk.start()
            phone.tap(card.labels[0])
            phone.tap(phone.wait_message("touch no", button="Deny", timeout=60).labels[1])
            session = finish(gemini)[0]["session_id"]
        assert "The owner denied this" in told(model) and "Use tabs." in told(model)
        assert len(desk.events("approval.requested")) == 2
        assert desk.events("turn.started")[0]["detail"]["typed"] is False

        desk.stop()
        with headless(desk, "--resume", session) as gemini:
            finish(gemini)
        assert "nightdesk cannot be reached" in told(model)

        desk.start()
        with headless(desk, "--resume", session) as gemini:
            finish(gemini)
        until(lambda: desk.get("/cost")["today"]["tokens"] >= served_tokens(model))
        assert desk.get("/cost")["today"]["tokens"] == served_tokens(model) == 660
    assert [path.name for path in desk.project.rglob("*")] == ["sub", "yes"]


def test_by_default_rules_hold_a_stop_ends_the_turn_and_a_broken_hook_is_harmless(desk):
    settings = desk.project / ".gemini" / "settings.json"
    settings.parent.mkdir()
    settings.write_text('{"ui": {}}')
    lookalike = {"file_path": "settings.json", "old_string": "ui", "new_string": "hooks"}
    steps = [
        *(shell("touch free"), shell("mkdir refused"), shell("ls missing")),
        tool("replace", instruction="Rename it", **lookalike),
        *(shell("touch unwatched"), reply("Done.")),
    ]
    with scripted(desk, steps) as model:
        desk.configure(policy={"deny": ["mkdir *"]}).start().cli("attach", "gemini-cli")
        with headless(desk) as gemini:
            held = desk.wait_pending(90)
            assert ".gemini/settings.json" in json.dumps(held)
            desk.post(f"/conversations/{held['conversation']}/stop")
            finish(gemini)
        desk.wait_event("turn.ended", failure="interrupted")
        assert len(model.requests) == 4
        assert "Exit Code: 2" in desk.events("call.finished")[1]["detail"]["error"]
        assert settings.read_text() == '{"ui": {}}'

        (desk.home / "hook.py").unlink()
        with headless(desk) as gemini:
            assert finish(gemini)[-1]["status"] == "success"
    assert {path.name for path in desk.project.iterdir()} == {".gemini", "free", "unwatched"}


def test_it_finds_nightdesks_tools_and_is_known_by_its_own_name(desk):
    mail = {"to": "ci", "subject": "Größe", "body": "the build is green"}
    with scripted(desk, [tool("mcp_nightdesk_mail_send", **mail), reply("Done.")]):
        desk.configure(flags={"mailbox": "on"}, policy={"judge_all": True})
        desk.start().cli("attach", "gemini-cli")
        assert json.loads(settings_path(desk).read_text())["mcpServers"]["nightdesk"]["trust"]
        with headless(desk) as gemini:
            finish(gemini)
    [sent] = desk.post("/mailbox/query", {"to": "ci"})["data"]
    assert sent.items() >= (mail | {"from": desk.wait_event("turn.started")["subject"]}).items()


@pytest.mark.needs("tmux")
def test_a_dialog_is_reported_and_a_question_is_answered_from_afar(desk):
    options = [{"label": name, "description": name} for name in ("Red", "Teal")]
    question = {"question": "Which?", "header": "Colour", "type": "choice", "options": options}
    steps = [shell("touch yes"), tool("ask_user", questions=[question]), reply("Done.")]
    with scripted(desk, [*steps, reply("Heard.")]) as model:
        desk.start().cli("attach", "gemini-cli")
        desk.cli("away")
        with terminal(desk) as window:
            window.wait_for("Type your message")
            desk.wait_event("conversation.started", 60)
            time.sleep(QUICKEST_TYPIST)
            window.type("make it")
            desk.wait_event("desk.back", 60)
            window.wait_for("this prompt has ended away")
            window.wait_for("Allow once")
            (notice,) = until(lambda: [n for n in desk.notices() if "is waiting" in n["title"]])
            assert (notice["block"], notice["buttons"], desk.pending()) == ("touch yes", [], [])

            desk.cli("away")
            window.press("Enter")
            asked = desk.wait_pending(60)
            desk.post(f"/conversations/{asked['conversation']}/messages", {"text": "Then rest."})
            desk.decide(asked, answers=["Teal"])
            window.wait_for("Heard.")
    assert (desk.project / "yes").exists()
    assert "-> Teal" in told(model) and "Then rest." in told(model)
    assert len(desk.events("desk.back")) == 1, "a continued turn is not a typed one"
