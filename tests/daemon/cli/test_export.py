"""`export` as Markdown."""

import contextlib
import sqlite3
import time
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from daemon.base.clock import iso
from daemon.cli.document import Document
from daemon.events.kinds import LoopEnded
from daemon.store.database import open_read_only
from tests.checkouts import Worker, make_project
from tests.harness import Desk
from tests.hooks import Agent

POSING = "Done\n## Turn 7\n```\n# Changes\n<h1>Hi</h1>\rTitle\n===\n[a](https://example.com) `<b>``"


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """By name, what is written of two conversations, with a daemon and then with none."""
    desk = Desk(tmp_path_factory.mktemp("desk")).start()
    try:
        worker = Worker(desk, "s1", cwd=make_project(desk.project))
        worker.turn("rm NOTES.md")
        worker.undo()
        time.sleep(0.01)
        middle = iso(time.time())
        time.sleep(0.01)
        desk.post("/desk/away")
        for agent in (Agent(desk, "s1"), Agent(desk, "s2")):
            agent.send("UserPromptSubmit", prompt=f"Use GITHUB_TOKEN=abcd1234 <h2>now {POSING}")
            agent.send("PreToolUse", f"echo '{POSING}'", tool_use_id="a")
            agent.send("PostToolUseFailure", f"echo '{POSING}'", tool_use_id="a", error=POSING)
            agent.send("Stop", last_assistant_message=POSING)
        found = {"one": desk.cli("export", "s1").stdout}
    finally:
        desk.stop()
    return found | {
        "no daemon": desk.cli("export", "s1").stdout,
        "span": desk.cli("export", "--since", middle).stdout,
    }


def headings(text):
    """As they are rendered, which must also be how they look in the source."""
    tokens = MarkdownIt().parse(text)
    kinds = {part.type for token in tokens for part in (token, *(token.children or ()))}
    assert not kinds & {"html_block", "html_inline", "link_open"}
    found = [tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open"]
    assert len(found) == sum(line.startswith("#") for line in text.splitlines())
    return ["NAME" if heading.startswith("“") else heading for heading in found]


def test_a_conversation_reads_as_an_account_in_which_no_text_poses_as_a_heading(exports):
    text = exports["one"]
    assert headings(text) == ["NAME", "Turn 1", "Turn 2", "Changes", "Also"]
    assert "**The agent answered**\n\n    Done\n    ## Turn 7\n" in text
    assert "- `NOTES.md`: deleted, undone since" in text and "Changes undone" in text
    assert "abcd1234" not in text and "turn.started" not in text


def test_without_a_daemon_only_the_checkpoints_are_missing(exports):
    assert exports["no daemon"].count("The agent answered") == exports["one"].count(
        "The agent answered"
    )
    assert "Its checkpoints cannot be asked: the daemon does not answer." in exports["no daemon"]


def test_a_span_has_the_turns_within_it_and_then_the_rest(exports):
    assert headings(exports["span"])[1:] == [
        *("NAME", "Turn 2", "Changes"),
        *("NAME", "Turn 1", "Changes"),
        "Everything else",
    ]
    assert "Away switched on" in exports["span"]


async def test_a_run_on_a_branch_has_the_changes_with_which_it_ended(bench):
    who = bench.core.reports.prompt(replace(bench.ref, run="r1"), "Go", typed=False)
    ended = LoopEnded(branch="nightdesk/r1", diffstat="2 files changed")
    bench.core.events.emit("loop", ended, "r1")
    with open_read_only(bench.home.database) as db:
        paragraphs = list(Document(db, None, None).of_conversation(who))
    assert "When its run ended, on `nightdesk/r1`: 2 files changed." in paragraphs


def test_a_database_of_the_first_release_is_exported_before_any_daemon_has_opened_it(desk):
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db:
        db.executescript((Path(__file__).parents[2] / "homes/0.1.0/state.sql").read_text())
    assert "    Retry uploads" in desk.cli("export", "s1").stdout
    assert "    Retry uploads" in desk.cli("export", "--since", "2020-01-01").stdout
