"""The real Gemini CLI, in a scratch home, against the fake model."""

import json
from contextlib import contextmanager

from tests.e2e.headless import started
from tests.e2e.terminal import Terminal
from tests.fakes.gemini_model import FakeGemini
from tests.fakes.google_login import FakeGoogleLogin
from tests.harness import AGENT_BIN

GEMINI = str(AGENT_BIN / "gemini")
OFFLINE = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "model": {"name": "gemini-2.5-pro"},
}


def tool(name, /, **args):
    return {"tool": {"name": name, "args": args}}


def shell(command, **args):
    return tool("run_shell_command", command=command, **args)


def reply(text):
    return {"text": text}


def api_error(status, message="scripted error", **more):
    body = {"error": {"code": status, "message": message, **more}}
    return {"error": {"status": status, "body": body}}


def daily_quota_spent():
    violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
    failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}
    return api_error(429, details=[failure])


def served_tokens(model):
    return model.served_tokens


def told(model):
    """All that the model was told in its latest request."""
    body = model.requests[-1]["body"]
    return json.dumps(body.get("request", body)["contents"], ensure_ascii=False)


def settings_path(desk):
    return desk.user_home / ".gemini" / "settings.json"


def login_path(desk):
    return settings_path(desk).with_name("oauth_creds.json")


@contextmanager
def scripted(desk, steps):
    """Serve these steps to the daemon's runs, and to `headless`."""
    if not (path := settings_path(desk)).exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(OFFLINE, indent=2))
    with FakeGemini(steps) as model:
        env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model.base_url}
        desk.configure(agents={"gemini-cli": {"env": env}})
        yield model


@contextmanager
def logged_in(desk, steps):
    """As `scripted`, with a Google login in place of the key. The model's `login` issued it."""
    with scripted(desk, steps) as model, FakeGoogleLogin(desk.project.parent) as model.login:
        login_path(desk).write_text(json.dumps(model.login.stored()))
        login = {"security": {"auth": {"selectedType": "oauth-personal"}}}
        settings_path(desk).write_text(json.dumps(OFFLINE | login))
        no_key = dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"))
        env = {**no_key, **model.login.env, "CODE_ASSIST_ENDPOINT": model.base_url}
        desk.configure(agents={"gemini-cli": {"env": env}})
        yield model


def environment(desk):
    """For a Gemini CLI that a person starts, in a folder that they trust."""
    scratch = {
        "TERM": "xterm-256color",
        "TMPDIR": str(desk.project.parent),
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    return desk.env | scratch | desk.settings["agents"]["gemini-cli"]["env"]


def headless(desk, *options, prompt="go"):
    """`gemini -p` in yolo mode, as a person would start it. `finish` gives its events."""
    command = [GEMINI, "-p", prompt, "-o", "stream-json", "--approval-mode", "yolo", *options]
    return started(desk, command, environment(desk))


def finish(process):
    return [json.loads(line) for line in process.communicate(timeout=180)[0].splitlines()]


def terminal(desk, *options):
    """An interactive session."""
    return Terminal(desk, environment(desk)).running(GEMINI, *options)
