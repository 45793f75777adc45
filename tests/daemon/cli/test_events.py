import json
import subprocess

import pytest

from tests.checkouts import Worker, make_project
from tests.harness import NIGHTDESK, Desk, until
from tests.hooks import Agent


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A running daemon with one sentinel, which has seen one turn of the session s1."""
    desk = Desk(tmp_path_factory.mktemp("desk")).configure(flags={"stall": "shadow"})
    agent = Agent(desk.start())
    agent.send("UserPromptSubmit", prompt="Use `x`\n# and GITHUB_TOKEN=abcd1234")
    agent.send("Stop", last_assistant_message="Done")
    yield desk
    desk.stop()


def test_tail_shows_a_family_of_events_and_follows_it(desk):
    words = [NIGHTDESK, "tail", "--event", "turn", "--json"]
    with subprocess.Popen(words, env=desk.env, stdout=subprocess.PIPE) as tail:
        seen = [json.loads(tail.stdout.readline())["event"] for _ in range(2)]
        Agent(desk, "s2").send("UserPromptSubmit", prompt="More")
        seen.append(json.loads(tail.stdout.readline())["event"])
        tail.terminate()
    assert seen == ["turn.started", "turn.ended", "turn.started"]


def test_tail_shows_the_sentinels_alone_and_in_colour(desk, monkeypatch):
    monkeypatch.setitem(desk.env, "FORCE_COLOR", "1")
    (line,) = desk.cli("tail", "--sentinels", "--no-follow").stdout.splitlines()
    assert "plugin.started" in line and "\x1b[" in line


def test_a_span_is_exported_as_the_log_has_it(desk):
    exported = json.loads(desk.cli("export", "--since", "1h", "--json").stdout)
    until(lambda: desk.events()[: len(exported)] == exported)
    assert json.loads(desk.cli("export", "--until", "2020-01-01", "--json").stdout) == []


def test_checkpoints_are_shown_to_a_person_only_where_they_have_news(desk, tmp_path):
    agent = Worker(desk, "s3", cwd=make_project(tmp_path / "cart"))
    agent.turn("rm NOTES.md")
    agent.undo()
    tail = ("tail", "--no-follow", "--conversation", "s3")
    text = desk.cli(*tail).stdout
    assert "Checkpoint taken · cart · turn 1 · after a call · 1 deleted\n" in text
    assert "Changes undone" in text and "· cart · 1 file restored" in text
    assert "at its end" not in text
    assert "at its end" in desk.cli(*tail, "--event", "checkpoint").stdout
    assert "turn-end" in desk.cli(*tail, "--json").stdout
