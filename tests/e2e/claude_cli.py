"""The real Claude Code CLI, in a scratch home, against the fake model."""

import json
import time
from contextlib import contextmanager

from tests.e2e.headless import started
from tests.e2e.terminal import Terminal
from tests.fakes.anthropic_model import FakeModel
from tests.harness import AGENT_BIN, until

CLAUDE = str(AGENT_BIN / "claude")


def shell(command):
    return {"tool": "Bash", "input": {"command": command}}


def reply(text):
    return {"text": text}


def served_tokens(model):
    return model.served_tokens


def model_env(model, *, subscription=False):
    return {
        "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


@contextmanager
def scripted(desk, steps, *, subscription=False, subagent=None):
    """Serve these steps to the daemon's runs, and to `headless` and `terminal`."""
    path = desk.user_home / ".claude.json"
    state = json.loads(path.read_text()) if path.exists() else {}
    state |= {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(desk.project): {"hasTrustDialogAccepted": True}},
    }
    path.write_text(json.dumps(state))
    with FakeModel(steps, subagent=subagent) as model:
        desk.configure(agents={"claude-code": {"env": model_env(model, subscription=subscription)}})
        yield model


def _environment(desk):
    scratch = {"TERM": "xterm-256color", "TMPDIR": str(desk.project.parent)}
    return desk.env | scratch | desk.settings["agents"]["claude-code"]["env"]


def told(model):
    """All that the model was told in its latest request."""
    return json.dumps(model.requests[-1]["messages"], ensure_ascii=False) if model.requests else ""


def headless(desk, *options, prompt="go"):
    """`claude -p`, as a person would start it. `finish` gives its result."""
    command = [CLAUDE, "-p", prompt, "--output-format", "json", *options]
    return started(desk, command, _environment(desk))


def finish(process):
    return json.loads(process.communicate(timeout=120)[0])


class ClaudeTerminal(Terminal):
    def answer(self, call, key):
        """Press a key in the call's dialog, which ignores keys for a moment after it appears."""

        def asking():
            return call in (screen := self.screen()) and "Do you want to proceed?" in screen

        until(asking, 60, "the dialog")
        time.sleep(1)
        self.press(key)


def terminal(desk, *options, mode="default", prompt="go"):
    """An interactive session."""
    window = ClaudeTerminal(desk, _environment(desk))
    return window.running(CLAUDE, prompt, "--permission-mode", mode, *options)


def tool(name, **given):
    return {"tool": name, "input": given}


def write_settings(folder, **settings):
    path = folder / ".claude" / "settings.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings))
    return path


def attach(desk, phone=None, *options):
    """Start the daemon and attach Claude Code to it."""
    if phone:
        desk.use_telegram(phone)
    desk.start().cli("attach", "claude-code", *options)


def card(phone, text, button="Allow"):
    return phone.wait_message(text, button, timeout=60)


def closed(phone, message, text):
    """Wait until a card has lost its buttons and says this."""
    return phone.wait_for(
        lambda m: m.message_id == message.message_id and text in m.text and not m.labels, timeout=60
    )
