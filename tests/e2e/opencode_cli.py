"""The real OpenCode, in a scratch home, against the fake model."""

import json
from contextlib import contextmanager

from tests.e2e.headless import started
from tests.e2e.terminal import Terminal
from tests.fakes.anthropic_model import FakeModel
from tests.harness import AGENT_BIN, merged

OPENCODE = str(AGENT_BIN / "opencode")
MODEL = "claude-sonnet-4-5"
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
OFFLINE = {"npm_config_offline": "true"} | {f"OPENCODE_DISABLE_{x}": "1" for x in _SWITCHED_OFF}


def tool(name, /, **given):
    return {"tool": name, "input": given}


def shell(command, **given):
    return tool("bash", command=command, **given)


def subagent(prompt="Go."):
    """Its steps follow in the same script."""
    return tool("task", description="help", prompt=prompt, subagent_type="general")


def reply(text):
    return {"text": text}


def served_tokens(model):
    return model.served_tokens


def told(model):
    """All that the model was told in its latest request."""
    return json.dumps(model.requests[-1]["messages"], ensure_ascii=False) if model.requests else ""


def config_file(desk):
    return desk.user_home / ".config" / "opencode" / "opencode.json"


def configure(desk, **settings):
    """Add to the owner's own config."""
    path = config_file(desk)
    path.parent.mkdir(parents=True, exist_ok=True)
    # As after its first start. An install that is cut short leaves a lock that holds for a minute.
    path.with_name("node_modules").mkdir(exist_ok=True)
    installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    path.with_name("package-lock.json").write_text(json.dumps(installed))
    before = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(merged(before, settings)))


@contextmanager
def scripted(desk, steps):
    """Serve these steps to the daemon's runs, and to `headless` and `terminal`."""
    with FakeModel(steps) as model:
        options = {"baseURL": f"{model.url}/v1"}
        configure(desk, model=f"anthropic/{MODEL}", provider={"anthropic": {"options": options}})
        desk.configure(agents={"opencode": {"env": OFFLINE | {"ANTHROPIC_API_KEY": "dummy"}}})
        yield model


def environment(desk):
    scratch = {"TERM": "xterm-256color", "TMPDIR": str(desk.project.parent)}
    return desk.env | scratch | desk.settings["agents"]["opencode"]["env"]


def headless(desk, *options, prompt="go"):
    """`opencode run`, as a person would start it. `finish` gives its events."""
    command = [OPENCODE, "run", "--format", "json", *options, prompt]
    return started(desk, command, environment(desk))


def finish(process):
    return [json.loads(line) for line in process.communicate(timeout=180)[0].splitlines()]


class OpenCodeTerminal(Terminal):
    def interrupt(self):
        self.press("Escape")
        self.wait_for("again to interrupt")
        self.press("Escape")


def terminal(desk, *options, prompt="go"):
    """An interactive session."""
    return OpenCodeTerminal(desk, environment(desk)).running(OPENCODE, "--prompt", prompt, *options)
