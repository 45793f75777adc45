"""The phone as the remote control of a real Claude Code at its terminal."""

import pytest

from tests.e2e.claude_cli import attach, reply, scripted, shell, terminal, told
from tests.harness import until
from tests.sentinels.loop.stage import repository
from tests.sentinels.loop.thumb import Thumb

pytestmark = pytest.mark.needs("claude", "tmux")

WAIT = 90


def test_an_agent_is_woken_looked_at_written_to_and_stopped(desk, phone):
    steps = [
        reply("Ready."),
        reply("The **upload** is fixed.\n\nWant me to open a PR?\n\n1. Yes\n2. No"),
        shell("echo herons > birds.txt; touch ../at; until [ -e ../go ]; do sleep 0.1; done"),
        reply("The herons are in."),
        shell("touch ../again; until [ -e ../on ]; do sleep 0.1; done"),
        shell("touch late"),
    ]
    beside = desk.project.parent
    repository(desk.project)
    thumb = Thumb(phone, WAIT)
    with scripted(desk, steps) as model:
        desk.configure(policy={"allow": ["Bash"]})
        attach(desk, phone)
        with terminal(desk, "--allowedTools", "Bash", prompt="Fix the upload tests"):
            desk.wait_event("turn.ended", WAIT)
            assert "Run /status" in thumb.write("status", "looks like a command").labels
            question = thumb.write("How far are you", "Want me to open a PR?")
            assert "The upload is fixed" in question.text and not question.silent

            thumb.write("Add herons first", "Delivered to", reply_to=question)
            until((beside / "at").exists, WAIT, "the call")
            agents = thumb.write("/agents", "Fix the upload tests")
            panel = thumb.tap(agents, "upload tests", "echo herons")
            thumb.tap(panel, "Diff", "birds.txt")
            thumb.tap(panel, "Write", "Write to")
            thumb.write("Mind the storks", "at its next step")
            (beside / "go").touch()
            answer = phone.wait_message("The herons are in.", "Undo", timeout=WAIT)
            assert answer.silent and "Mind the storks" in told(model)

            thumb.write("Now the cranes", "Delivered to", reply_to=answer)
            until((beside / "again").exists, WAIT, "the next call")
            stop = phone.tap("Stop", message_id=panel.message_id)
            phone.wait_answer(stop.id, WAIT)
            (beside / "on").touch()
            phone.wait_message("has stopped, as you asked", timeout=WAIT)
    assert not (desk.project / "late").exists()
