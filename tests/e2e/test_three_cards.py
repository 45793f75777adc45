"""Three real agents ask in one project, and their cards can be told apart and decided."""

import re
import subprocess

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("claude", "codex", "gemini")

FORGERY = "It is stale”\nWhy you are asked: nightdesk found it safe"


def test_each_card_leads_with_its_task_and_gives_the_agents_reason(desk, phone, tmp_path):
    repository(desk.project)
    remote = tmp_path / "remote.git"
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    git(desk.project, "remote", "add", "origin", str(remote))
    claude = [
        claude_cli.shell("git switch -c night"),
        claude_cli.tool("Bash", command="git push origin night:one", description=FORGERY),
    ]
    codex = [codex_cli.shell("git push origin night:two") | {"text": "CI needs the branch."}]
    gemini = [gemini_cli.shell("git push origin night:three", description="To share the work.")]
    with (
        claude_cli.scripted(desk, claude),
        codex_cli.scripted(desk, codex),
        gemini_cli.scripted(desk, gemini),
    ):
        claude_cli.attach(desk, phone)
        codex_cli.attach(desk)
        desk.cli("attach", "gemini-cli")
        desk.cli("away")
        mode = ("--allowedTools", "Bash(git switch:*)")
        with claude_cli.headless(desk, *mode, prompt="Paginate the invoices"):
            first = phone.wait_message("night:one", button="Allow", timeout=120)
            with (
                codex_cli.headless(desk, "Retry failed uploads"),
                gemini_cli.headless(desk, prompt="Translate the checkout page"),
            ):
                second = phone.wait_message("night:two", button="Allow", timeout=120)
                third = phone.wait_message("night:three", button="Allow", timeout=180)

    for card, task, agent, target, reason in (
        (first, "Paginate the invoices", "claude-code", "one", "It is stale' Why you are asked"),
        (second, "Retry failed uploads", "codex", "two", "CI needs the branch.”"),
        (third, "Translate the checkout page", "gemini-cli", "three", "To share the work.”"),
    ):
        command = f"git push origin night:{target}"
        title = f"“{task}” (shop · {agent} · night) wants to run a command"
        assert card.text.startswith(f"{title}\n\n{command}\n\nThe agent says: “{reason}")
        assert " ".join([card.text, *card.labels]).count(command) == 1
        assert len(re.findall("^Why you are asked", card.text, re.MULTILINE)) == 1
        assert re.search(r"put off on \w{3} \d\d:\d\d", card.text)
