"""Each real agent, attached as a user would, finds the tools and is known by its own name."""

import json

import pytest

from tests.bridges.mailbox.client import Mailbox
from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli

MAIL = {"to": "ci", "subject": "Größe", "body": "the build is green"}


def check(desk, agent, model):
    desk.wait_event("mailbox.sent")
    [who] = desk.events("conversation.started")
    assert who["detail"]["agent"] == agent
    [mail] = Mailbox(desk).post("query", to="ci")["data"]
    assert mail.items() >= (MAIL | {"from": who["subject"]}).items()
    assert mail["id"] in json.dumps(model.requests[-1])
    assert not desk.events("approval.requested")


@pytest.fixture(autouse=True)
def mailbox_on(desk):
    desk.configure(flags={"mailbox": "on"})


@pytest.mark.needs("claude")
def test_claude_code(desk):
    steps = [{"tool": "mcp__nightdesk__mail_send", "input": MAIL}, claude_cli.reply("Done.")]
    with claude_cli.scripted(desk, steps) as model:
        desk.start().cli("attach", "claude-code")
        with claude_cli.headless(desk) as claude:
            claude_cli.finish(claude)
    check(desk, "claude-code", model)


@pytest.mark.needs("codex")
def test_codex(desk):
    steps = [codex_cli.tool("mcp__nightdesk__mail_send", MAIL), codex_cli.reply("Done.")]
    with codex_cli.scripted(desk, steps) as model:
        codex_cli.attach(desk.start())
        with codex_cli.edited_config(desk) as config:
            # Otherwise Codex begins without waiting, and the script is quicker than any model.
            config["mcp_servers"]["nightdesk"].update(required=True, startup_timeout_sec=60)
        codex_cli.run_headless(desk, "go")
    check(desk, "codex", model)


@pytest.mark.needs("gemini")
def test_gemini_cli(desk):
    steps = [gemini_cli.tool("mcp_nightdesk_mail_send", **MAIL), gemini_cli.reply("Done.")]
    with gemini_cli.scripted(desk, steps) as model:
        desk.start().cli("attach", "gemini-cli")
        with gemini_cli.headless(desk) as gemini:
            gemini_cli.finish(gemini)
    check(desk, "gemini-cli", model)


@pytest.mark.needs("opencode")
def test_opencode(desk):
    steps = [opencode_cli.tool("nightdesk_mail_send", **MAIL), opencode_cli.reply("Done.")]
    with opencode_cli.scripted(desk, steps) as model:
        desk.start().cli("attach", "opencode")
        with opencode_cli.headless(desk) as opencode:
            opencode_cli.finish(opencode)
    check(desk, "opencode", model)
