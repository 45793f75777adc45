import json
import tomllib

import pytest

from bridges.agents.codex.attach import ATTACHER
from bridges.agents.codex.settings import Settings
from daemon.agents.attach.merging import our_hooks
from daemon.plugin import Attachment, ConfigError, Home

EVENTS = (
    *("PreToolUse", "PermissionRequest", "PostToolUse", "PostModelRequest"),
    *("SessionStart", "UserPromptSubmit", "Stop", "Interrupt", "SessionEnd"),
    *("SubagentStart", "SubagentStop"),
)
GUARD = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./guard"}]}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "café codex").mkdir()
    return folder


def settings(folder):
    return Settings(command=str(folder / "absent"), env={"CODEX_HOME": str(folder)})


def attach(folder, hours=8):
    servers = {"nightdesk": ["/bin/nightdesk", "mcp"]}
    attachment = Attachment(
        home=Home(folder / "desk"),
        settings=settings(folder),
        longest_hold=hours * 3600,
        servers=servers,
    )
    return "\n".join(ATTACHER.attach(attachment))


def detach(folder):
    ATTACHER.detach(Home(folder / "desk"), settings(folder))


def config(folder):
    return tomllib.loads((folder / "config.toml").read_text("utf-8-sig"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# mine\nmodel = "gpt-5.5" # fast\n\n[mcp_servers.docs]\ncommand = "docs" # é\n',
        '\ufeff# mine\r\nmodel = "gpt-5.5"\r\n[features]\r\n# why\r\nplugins = false\r\n',
        "features = { plugins = false } # inline\nmcp_servers = { a = { command = 'a' } }\n",
        "features.plugins = false # dotted\nmodel = 'x'\n",
        "features.a = false\nmcp_servers.a.command = 'a'\nmodel = 'x'\nfeatures.b = true\n",
        "[features]\ncode_mode.enabled = true # dotted\nplugins = false",
        "[features.code_mode] # header\n# about it\n",
        "[features.a]\nb = 1\n[mcp_servers.a]\nb = 1\n[features.c] # apart\n[mcp_servers.c]\n",
    ],
)
def test_attach_twice_and_detach_keep_what_is_the_users(folder, text):
    (folder / "config.toml").write_bytes(text.encode())
    hooks = folder / "hooks.json"
    original = config(folder)
    hooks.write_text(json.dumps({"hooks": {"PreToolUse": [GUARD]}}), "utf-8-sig")
    comments = [line[line.index("#") :] for line in text.splitlines() if "#" in line]
    for hours in (8, 8, 12):
        attach(folder, hours)
        installed = json.loads(hooks.read_text())
        ours = our_hooks(installed)
        assert {event: len(found) for event, found in ours.items()} == dict.fromkeys(EVENTS, 1)
        assert installed["hooks"]["PreToolUse"][0] == GUARD
        assert all(
            ours[e][0]["timeout"] > hours * 3600 for e in ("PreToolUse", "PermissionRequest")
        )
        now = config(folder)
        assert now["features"]["code_mode"]["default_exec_yield_time_ms"] > hours * 3_600_000
        assert now["mcp_servers"]["nightdesk"]["args"] == ["mcp"]
    detach(folder)
    assert json.loads(hooks.read_text()) == {"hooks": {"PreToolUse": [GUARD]}}
    assert config(folder) == original
    assert all(comment in (folder / "config.toml").read_text() for comment in comments)


def test_the_owners_own_code_mode_settings_stay(folder):
    (folder / "config.toml").write_text("[features]\ncode_mode = false\n")
    attach(folder)
    assert config(folder)["features"]["code_mode"]["enabled"] is False
    detach(folder)
    (folder / "config.toml").write_text("[features.code_mode]\ndefault_exec_yield_time_ms = 5\n")
    assert "may give up on a call before you tap" in attach(folder)
    detach(folder)
    assert config(folder) == {"features": {"code_mode": {"default_exec_yield_time_ms": 5}}}


@pytest.mark.parametrize(
    ("name", "text"), [("config.toml", "a ="), ("config.toml", "features = 1"), ("hooks.json", "{")]
)
def test_a_broken_file_is_named_and_nothing_is_written(folder, name, text):
    (folder / name).write_text(text)
    with pytest.raises(ConfigError, match=name):
        attach(folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: text}
