"""What counts as a slash command, and the text that stands for one."""

import pytest

from bridges.agents.gemini_cli import commands as gemini
from daemon.agents.commands import SlashCommand, inert, read_command
from daemon.agents.headless import templates


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("/tidy", ("tidy", "")),
        ("\n /git:commit  a b\nc\n", ("git:commit", "a b\nc")),
        ("/prüfen\u00a0x", ("prüfen", "x")),
        ("/etc/hosts is wrong", None),
        ("/..:..:secret", None),
        ("Run /tidy", None),
        ("/ tidy", None),
    ],
)
def test_a_command_is_a_name_at_the_very_start(text, parsed):
    command = SlashCommand.parse(text, "/shop")
    assert (command and (command.name, command.arguments)) == parsed


def test_a_header_is_read_also_as_windows_saves_it(tmp_path):
    (path := tmp_path / "c.md").write_bytes(b'\xef\xbb\xbf---\r\nmodel: "opus"\r\n---\r\nGo.\r\n')
    assert read_command(path) == ({"model": "opus"}, "Go.")


def test_foreign_text_mentions_no_file_and_no_skill():
    assert inert("@a b@c.de\u3002@d $e 5$") == "\\@a b@c.de\u3002\\@d $\u2060e 5$"


@pytest.mark.parametrize(
    ("body", "arguments", "task"),
    [
        ("Fix $ARGUMENTS.", "a $0", "Fix a $0."),
        ("$1, $ARGUMENTS[0], $who, $HOME, $7", "'a b' c", "c, a b, a b, $HOME, $7"),
        ("Fix it.", "don't rush", "Fix it.\n\nARGUMENTS: don't rush"),
        ("Fix $ARGUMENTS", "!`rm x`", "Fix !`rm x`"),
    ],
)
def test_placeholders_in_a_markdown_command(body, arguments, task):
    assert templates.expand(body, arguments, ["who"]) == task


def test_snippets_become_requests_with_their_arguments():
    task = templates.expand("See !`git log $0` and\n```!\nls\npwd\n```", "main")
    assert "!" not in task and "```\ngit log main\n```" in task and "```\nls\npwd\n```" in task


def test_gemini_clis_injections_become_requests_too():
    command = SlashCommand(name="c", arguments="a; b", folder="/")
    task = gemini.expand("{{args}}: !{awk '{print}' {{args}}} @{notes.md}", command)
    assert task.startswith("a; b: [the output of snippet 1] [the content of notes.md")
    assert "```\nawk '{print}' 'a; b'\n```" in task
    with pytest.raises(ValueError, match="never closed"):
        gemini.expand("!{ls", command)
