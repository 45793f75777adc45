"""Each real agent destroys uncommitted work, and the owner takes that back."""

import fcntl
import json
import os
import signal
import time
from contextlib import contextmanager

import pytest

from daemon.hook_client import FIRST_REPLY
from tests.checkouts import make_project, tree
from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.harness import until

pytestmark = pytest.mark.needs("git", "tmux")

PYTHON = """python3 -c "import shutil; shutil.rmtree('drafts')\""""
# Empty folders that Codex's sandbox keeps in the project for as long as a command runs.
CODEX_MOUNT_POINTS = (".agents", ".aws", ".codex")


class Claude:
    cli = claude_cli
    # The default mode asks for all that nightdesk does not allow.
    cards = (PYTHON,)

    def attach(self, desk):
        desk.cli("attach", "claude-code")

    def terminal(self, desk):
        return claude_cli.terminal(desk)

    def headless(self, desk):
        return claude_cli.headless(desk, "--permission-mode", "default")

    def edit(self, path, old, new):
        change = {"file_path": str(path), "old_string": old, "new_string": new}
        return [self.cli.tool("Read", file_path=str(path)), self.cli.tool("Edit", **change)]

    def git(self, command):
        return self.cli.shell(command)

    def in_background(self, command):
        return self.cli.tool("Bash", command=command, timeout=500)  # which moves it there


class Codex:
    cli = codex_cli
    # Its sandbox keeps .git read-only, and no profile lets a command out of that.
    cards = ("git checkout -- README.md",)

    def attach(self, desk):
        codex_cli.attach(desk)

    def terminal(self, desk):
        return codex_cli.terminal(desk)

    def headless(self, desk):
        return codex_cli.headless(desk, "go")

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return [self.cli.tool("apply_patch", patch)]

    def git(self, command):
        return self.cli.escalated(command)

    def in_background(self, command):
        return self.cli.shell(command, yield_time_ms=250)


class Gemini:
    cli = gemini_cli
    cards = ()

    def attach(self, desk):
        desk.cli("attach", "gemini-cli")

    def terminal(self, desk):
        return gemini_cli.terminal(desk, "--approval-mode", "yolo", "-i", "go")

    def headless(self, desk):
        return gemini_cli.headless(desk)

    def edit(self, path, old, new):
        change = {"file_path": str(path), "old_string": old, "new_string": new}
        return [self.cli.tool("replace", instruction="Change it", **change)]

    def git(self, command):
        return self.cli.shell(command)

    def in_background(self, command):
        return self.cli.shell(command, is_background=True)


class OpenCode:
    cli = opencode_cli
    cards = ()

    def attach(self, desk):
        desk.cli("attach", "opencode")

    def terminal(self, desk):
        return opencode_cli.terminal(desk)

    def headless(self, desk):
        return opencode_cli.headless(desk)

    def edit(self, path, old, new):
        return [self.cli.tool("edit", filePath=str(path), oldString=old, newString=new)]

    def git(self, command):
        return self.cli.shell(command)

    def in_background(self, command):
        return self.cli.shell(f"{command} >/dev/null 2>&1 &")


KINDS = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": OpenCode}


@pytest.fixture(
    params=[
        pytest.param(kind, id=program, marks=pytest.mark.needs(program))
        for program, kind in KINDS.items()
    ]
)
def agent(request):
    return request.param()


@pytest.fixture
def before(desk):
    """What the project holds at first. Little of it is committed."""
    make_project(desk.project)
    (desk.project / "drafts").mkdir()
    (desk.project / "drafts/logo.bin").write_bytes(bytes(range(256)))
    (desk.project / "drafts/latest").symlink_to("logo.bin")
    (desk.project / "try it.sh").write_bytes(b"#!/bin/sh\r\necho caf\xe9")
    (desk.project / "try it.sh").chmod(0o750)
    desk.configure(policy={"profile": "edit"})
    return tree(desk.project)


@contextmanager
def session(desk, agent, steps):
    """Gives the model and the terminal of an attached agent that works through these steps."""
    with agent.cli.scripted(desk, steps) as model:
        agent.attach(desk.start())
        with agent.terminal(desk) as window:
            yield model, window


def conversation(desk):
    return desk.wait_event("turn.started", 90)["conversation"]


def changed(desk):
    """Its changes by path, all of which must be known to be its own."""
    found = json.loads(desk.cli("changes", conversation(desk), "--json").stdout)
    assert found["unattributed"] == found["leftOut"] == []
    return {file["path"]: file["change"] for file in found["files"]}


def wait_until_gone(path):
    until(lambda: not path.exists(), 90, f"the agent to remove {path.name}")


def tap(phone, text, label):
    phone.tap(label, message_id=phone.wait_message(text, label, timeout=90).message_id)


def confirm(phone):
    tap(phone, "bring back", "Confirm undo")
    phone.wait_message("Undone", timeout=60)


def test_all_that_it_destroys_is_undone_from_the_phone_and_it_is_told(desk, phone, agent, before):
    cli = agent.cli
    steps = [
        cli.shell("echo gone > NOTES.md"),
        cli.shell("rm 'try it.sh'"),
        agent.git("git checkout -- README.md"),
        cli.shell(PYTHON),
        *agent.edit(desk.project / "src/app.py", "line 5", "line five"),
        cli.shell("echo new > made.txt"),
        *(cli.reply("Tidied."), cli.reply("Understood.")),
    ]
    desk.use_telegram(phone).configure(notices={"long_turn": 0})
    with session(desk, agent, steps) as (model, window):
        for command in agent.cards:
            card = phone.wait_message(command, "Allow", timeout=90)
            phone.tap(card.labels[0], message_id=card.message_id)
        desk.wait_event("turn.ended", 90)
        assert len(desk.events("approval.requested")) == len(agent.cards)
        assert changed(desk) == {
            **dict.fromkeys(("NOTES.md", "README.md", "src/app.py"), "modified"),
            **dict.fromkeys(("try it.sh", "drafts/logo.bin", "drafts/latest"), "deleted"),
            "made.txt": "added",
        }
        tap(phone, "7 files changed", "Diff")
        phone.wait_message("-my notes", timeout=60)
        tap(phone, "7 files changed", "Undo")
        confirm(phone)
        assert tree(desk.project) == before

        window.type("Go on.")
        window.wait_for("Understood.")
        assert "taken back" in cli.told(model)
        assert "'try it.sh' is back" in cli.told(model)


def test_with_default_settings_a_headless_session_is_undone_by_command(desk, phone, agent, before):
    desk.configure(policy=None).use_telegram(phone)
    with agent.cli.scripted(desk, [agent.cli.shell("rm NOTES.md"), agent.cli.reply("Done.")]):
        agent.attach(desk.start())
        with agent.headless(desk) as process:
            if isinstance(agent, Claude):  # the others ask nothing at the desk
                desk.decide(desk.wait_pending(90))
            process.communicate(timeout=120)
    assert changed(desk) == {"NOTES.md": "deleted"}
    phone.send_text("/undo")
    confirm(phone)
    assert tree(desk.project) == before


def test_while_away_only_what_no_checkpoint_holds_is_asked_about(desk, agent, before):
    cli = agent.cli
    # A typed prompt ends away, so the owner leaves while the model thinks.
    steps = [cli.shell("rm NOTES.md") | {"delay": 5}, cli.shell("rm build/out"), cli.reply("Done.")]
    with session(desk, agent, steps):
        conversation(desk)
        desk.post("/desk/away")
        card = desk.wait_pending(90)
        assert card["command"] == "rm build/out"
        reason = desk.wait_event("call.started", way="hold")["detail"]["reason"]
        assert "could not be undone" in reason and "ignored" in reason
        desk.decide(card, False)
        desk.wait_event("turn.ended", 90)
        assert changed(desk) == {"NOTES.md": "deleted"}
        desk.cli("undo", conversation(desk))
    assert tree(desk.project) == before


@contextmanager
def checkpoints_stalled(desk):
    """Each scan waits for its archive, as behind a large project's first one."""
    (folder,) = (desk.home / "checkpoints").iterdir()
    archive = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(archive, fcntl.LOCK_EX)
        yield
    finally:
        os.close(archive)


def test_a_call_waits_for_a_checkpoint_that_outlasts_every_short_time_out(desk, agent, before):
    notes = desk.project / "NOTES.md"
    steps = [agent.cli.reply("Ready."), agent.cli.shell("rm NOTES.md"), agent.cli.reply("Done.")]
    with session(desk, agent, steps) as (model, window):
        desk.wait_event("turn.ended", 90)
        window.wait_for("Ready.")
        with checkpoints_stalled(desk):
            notes.write_text("Written since the last checkpoint.\n")
            window.type("Remove the notes.")
            until(lambda: len(model.requests) == 2, 60, "the call")
            time.sleep(FIRST_REPLY + 15)  # Codex by itself would go on after 31 s
            assert notes.exists() and len(model.requests) == 2
        desk.wait_event("turn.ended", 60, turn=2)
        assert changed(desk) == {"NOTES.md": "deleted"}
        desk.cli("undo", conversation(desk))
    assert notes.read_text() == "Written since the last checkpoint.\n"
    assert not desk.events("approval.requested")


@pytest.mark.parametrize("how", ["interrupted", "killed"])
def test_undo_is_refused_in_mid_call_but_not_once_that_is_cut_short(desk, agent, before, how):
    steps = [agent.cli.shell("rm README.md; ls missing"), agent.cli.shell("rm NOTES.md; sleep 45")]
    with session(desk, agent, steps) as (_, window):
        wait_until_gone(desk.project / "NOTES.md")
        assert "middle of a call" in desk.cli("undo", conversation(desk), status=1).stderr
        if how == "interrupted":
            window.interrupt()
            desk.wait_event("turn.ended", 30, failure="interrupted")
        else:
            os.kill(desk.wait_event("turn.started")["detail"]["pid"], signal.SIGKILL)
        desk.cli("undo", conversation(desk))
        assert tree(desk.project, skip=(".git", *CODEX_MOUNT_POINTS)) == before


@pytest.mark.needs("claude")
def test_a_no_in_claude_codes_dialog_ends_the_turn(desk, before):
    steps = [claude_cli.shell("rm NOTES.md"), claude_cli.shell(PYTHON)]
    with session(desk, Claude(), steps) as (_, window):
        window.answer("rmtree", "Escape")
        desk.wait_event("turn.ended", 30, failure="interrupted")
        desk.cli("undo", conversation(desk))
    assert tree(desk.project) == before


@pytest.mark.needs("gemini")
def test_a_no_in_gemini_clis_dialog_ends_the_turn(desk, before):
    with gemini_cli.scripted(desk, [gemini_cli.shell("rm NOTES.md")]):
        Gemini().attach(desk.start())
        with gemini_cli.terminal(desk, "-i", "go") as window:
            window.wait_for("Allow once")
            (desk.project / "NOTES.md").write_text("The owner's own edit.\n")
            window.press("Escape")
            desk.wait_event("turn.ended", 30, failure="interrupted")
            desk.cli("undo", conversation(desk))
    assert (desk.project / "NOTES.md").read_text() == "The owner's own edit.\n"


def test_what_a_command_in_the_background_does_during_the_turn_is_the_agents(desk, agent, before):
    (desk.project / "late.sh").write_text("sleep 5; rm NOTES.md\n")
    desk.configure(policy={"allow": ["sh late.sh"]})
    steps = [agent.in_background("sh late.sh"), agent.cli.reply("Done.") | {"delay": 10}]
    with session(desk, agent, steps):
        desk.wait_event("turn.ended", 90)
        assert changed(desk) == {"NOTES.md": "deleted"}
