"""The owner is asked before a flag cancels a run."""

import os
import pty
import subprocess

import pytest

from tests.bridges.telegram.phone import shown
from tests.harness import NIGHTDESK, until
from tests.sentinels.loop.steps import HANG

pytestmark = pytest.mark.needs("bwrap", "git")


def flag_at_a_terminal(desk, mode, typed):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [NIGHTDESK, "flag", "loop", mode]
    with open(keyboard), open(terminal) as stdin:
        done = subprocess.run(command, env=desk.env, stdin=stdin, capture_output=True, timeout=60)
    return done.stdout.decode()


def test_the_terminal_and_the_chat_ask_first(desk, stage, phone):
    desk.use_telegram(phone).start()
    first = stage.start(HANG)
    said = flag_at_a_terminal(desk, "off", b"\n")
    assert "This cancels 1 run:\n• shop · puppet · “Fix the shop”" in said
    assert "Nothing was changed" in said

    phone.send_text("/flags")
    panel = shown(phone, "loop: on", button="loop → shadow").message_id
    phone.tap("loop → shadow", message_id=panel)
    shown(phone, "This cancels 1 run", button="No, leave it")
    phone.tap("No, leave it", message_id=panel)
    shown(phone, "loop: on", button="loop → shadow")
    phone.tap("loop → shadow", message_id=panel)
    shown(phone, "Put loop in shadow all the same?", button="Yes, loop → shadow")

    # A yes is for the runs that the question named.
    desk.cli("loop", "stop", first)
    stage.wait(first)
    second = stage.start(HANG, goal="Paint the shop")
    phone.tap("Yes, loop → shadow", message_id=panel)
    shown(phone, "Paint the shop”\nPut loop in shadow", button="Yes, loop → shadow")
    assert not desk.events("flag.set")
    phone.tap("Yes, loop → shadow", message_id=panel)
    desk.wait_event("plugin.started", subject="loop", mode="shadow", timeout=60)

    assert flag_at_a_terminal(desk, "on", b"") == "loop is on.\n"
    until(lambda: desk.http("GET", f"/loop/runs/{second}")[0] == 200)
    assert stage.wait(second)["stopReason"] == "cancelled"
    until(lambda: stage.ask()[0] == 202)
    assert "[y/N] loop is off." in flag_at_a_terminal(desk, "off", b"y\n")
