"""The real Codex CLI in a desk's scratch home, talking to the fake model."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

import tomlkit

from bridges.agents.codex import launch
from daemon.agents.headless.process import start_process
from tests.e2e.terminal import Terminal
from tests.fakes.openai_model import Account, FakeOpenAI
from tests.harness import AGENT_BIN

CODEX = str(AGENT_BIN / "codex")
SETTINGS = """\
# A model on loopback.
model_provider = "fake"
check_for_update_on_startup = false
analytics = {{ enabled = false }}

[features]
plugins = false
daemon_auto_start = false

[model_providers.fake]
name = "fake"
base_url = "{url}"
env_key = "FAKE_API_KEY"
wire_api = "responses"
stream_max_retries = 0
request_max_retries = 0
"""


def tool(name, arguments, **step):
    """A call as the default model makes it: from a cell of JavaScript."""
    code = f"text(await tools.{name}({json.dumps(arguments)}))"
    return {"tool": {"name": "exec", "input": code}, **step}


def shell(command, **arguments):
    return tool("exec_command", {"cmd": command, **arguments})


def escalated(command, **arguments):
    """A shell call that asks to leave the sandbox."""
    return shell(command, sandbox_permissions="require_escalated", justification="Why", **arguments)


def reply(text):
    return {"text": text}


def served_tokens(model):
    return model.served_tokens


def told(model):
    """All that the model was told in its latest request."""
    return json.dumps(model.requests[-1]["body"]["input"], ensure_ascii=False)


def config_file(desk):
    return desk.user_home / ".codex" / "config.toml"


def environment(desk):
    # Codex makes no helper programs in a home that lies under its temporary directory.
    return {"FAKE_API_KEY": "dummy", "TMPDIR": str(desk.user_home / "tmp")}


@contextmanager
def scripted(desk, steps):
    with FakeOpenAI(steps) as model:
        for folder in (".codex", "tmp"):
            (desk.user_home / folder).mkdir(exist_ok=True)
        config_file(desk).write_text(SETTINGS.format(url=model.base_url))
        desk.configure(agents={"codex": {"env": environment(desk)}})
        yield model


@contextmanager
def edited_config(desk):
    document = tomlkit.parse(config_file(desk).read_text())
    yield document
    config_file(desk).write_text(tomlkit.dumps(document))


def log_in(desk, model, **options):
    """With ChatGPT, at the built-in provider. Gives the account."""
    model.account = Account(**options)
    config_file(desk).with_name("auth.json").write_text(model.account.auth_json())
    with edited_config(desk) as config:
        del config["model_provider"]
        config["openai_base_url"] = model.base_url
        # By another name, or Codex would follow the account's routing to HTTPS.
        config["chatgpt_base_url"] = model.base_url.replace("127.0.0.1", "localhost")
        config["features"].update(enable_request_compression=False, apps=False)
    desk.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = model.renewal_url
    return model.account


def listed_hooks(desk):
    async def ask():
        cwd = str(desk.project)
        env = desk.env | environment(desk)
        async with start_process([CODEX, "app-server"], cwd=cwd, env=env) as process:
            return await launch.list_hooks(await launch.connect(process), cwd)

    return asyncio.run(ask())


def trust_hooks(desk):
    """What the owner's "Trust all and continue" stores."""
    state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed_hooks(desk)}
    with edited_config(desk) as config:
        config["hooks"] = {"state": state}


def attach(desk, *options):
    desk.cli("attach", "codex", *options)
    trust_hooks(desk)


@contextmanager
def headless(desk, *words):
    """`codex exec`, as a person starts it."""
    argv = [CODEX, "exec", "--json", "--skip-git-repo-check", "-s", "workspace-write", *words]
    env = desk.env | environment(desk)
    with subprocess.Popen(
        argv, cwd=desk.project, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_headless(desk, *words):
    with headless(desk, *words) as process:
        return [json.loads(line) for line in process.communicate(timeout=120)[0].splitlines()]


def terminal(desk, *options, prompt="go"):
    """An interactive session, in a project that the owner trusts."""
    with edited_config(desk) as config:
        config["projects"] = {str(desk.project): {"trust_level": "trusted"}}
    window = Terminal(desk, desk.env | environment(desk) | {"TERM": "xterm"})
    return window.running(CODEX, *options, prompt)
