"""Real agents go on when a call is put off, and make it again after a late Allow."""

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.e2e.test_own_allow_rules import asked, with_programs
from tests.harness import until


@pytest.mark.parametrize(
    ("agent", "cli"),
    [
        pytest.param("claude-code", claude_cli, marks=pytest.mark.needs("claude")),
        pytest.param("codex", codex_cli, marks=pytest.mark.needs("codex")),
        pytest.param("gemini-cli", gemini_cli, marks=pytest.mark.needs("gemini")),
        pytest.param("opencode", opencode_cli, marks=pytest.mark.needs("opencode")),
    ],
)
def test_a_run_goes_on_after_later_and_nothing_counts_as_denied(desk, agent, cli):
    stage = with_programs(desk, agent, "shelftool")
    desk.configure(loop={"ask_timeout": 600})
    commands = ["shelftool one", "shelftool two", "shelftool one"]
    with cli.scripted(desk, [*map(cli.shell, commands), cli.reply("Done.")]):
        desk.start()
        run = stage.start(maxTurns=1)
        first = desk.wait_pending(timeout=120)
        desk.cli("later", first["id"])
        until(lambda: len(desk.pending()) == 2, 120, "the next call")
        second = desk.pending()[1]
        desk.decide(first)
        assert not (desk.project / "shelftool-one").exists()
        desk.cli("later", second["id"])
        ended = stage.wait(run)
    assert ended["denied"] == []
    assert [call["state"] for call in ended["putOff"]] == ["taken", "unused"]
    assert "shelftool two [not run" in desk.cli("loop", "show", run).stdout
    assert asked(desk) == commands[:2]
    assert [path.name for path in desk.project.glob("shelftool-*")] == ["shelftool-one"]
    until(lambda: "the run has ended" in desk.pending()[0]["note"])


@pytest.mark.needs("claude", "tmux")
def test_later_closes_claude_codes_dialog_and_the_allow_wakes_it(desk, phone):
    touch = claude_cli.shell("touch made")
    steps = [touch, claude_cli.reply("It is queued."), touch, claude_cli.reply("It is made.")]
    with claude_cli.scripted(desk, steps) as model:
        claude_cli.attach(desk, phone)
        with claude_cli.terminal(desk) as window:
            card = claude_cli.card(phone, "touch made")
            phone.tap("Later", message_id=card.message_id)
            window.wait_for("It is queued.")
            desk.wait_event("turn.ended", 60)
            assert "has not run" in claude_cli.told(model) and not (desk.project / "made").exists()
            phone.tap("Allow", message_id=card.message_id)
            window.wait_for("It is made.")
            claude_cli.closed(phone, card, "Allowed on Telegram")
    assert (desk.project / "made").exists() and len(asked(desk)) == 1
