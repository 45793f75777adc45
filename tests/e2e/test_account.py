"""Each real agent answers at length, gets a message, and is killed in the middle of a command."""

import contextlib

import psutil
import pytest

from tests.checkouts import make_project
from tests.e2e.test_undo import Claude, agent, session  # noqa: F401
from tests.harness import until

pytestmark = pytest.mark.needs("git", "tmux")

REPLY = " ".join(f"File {number**3} is fine." for number in range(50)) + "\n\nShall I go on?"


def test_the_account_of_a_session_that_is_killed(desk, agent):  # noqa: F811
    make_project(desk.project)
    steps = [agent.cli.shell("ls"), agent.cli.reply(REPLY), agent.cli.shell("sleep 300")]

    def words():
        return "".join(who["words"] for who in desk.get("/conversations")["conversations"])

    with session(desk, agent, steps) as (_, terminal):
        until(lambda: words().endswith("and asks you something"), 90)
        (who,) = desk.get("/conversations")["conversations"]
        assert who["needsOwner"]
        desk.cli("tell", who["id"], "Yes, go on")
        if not isinstance(agent, Claude):  # only that one can be woken
            terminal.type("carry on")
        until(lambda: words().startswith("Running `sleep 300` for "), 90)
        desk.post("/desk/away")
        launcher = psutil.Process(int(terminal.tmux("display-message", "-p", "#{pane_pid}")))
        for process in [launcher, *launcher.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: words() == "Gone", 30)

    assert desk.get("/status")["conversations"] == []
    assert len([each for each in desk.notices() if "has gone" in each["title"]]) == 1
    first, second = desk.get(f"/conversations/{who['session']}")["turns"]
    assert (first["prompt"], first["reply"]) == ("go", REPLY) and first["usd"] > 0
    assert [(call["summary"], call["result"]) for call in first["calls"]] == [("ls", "Done")]
    said = [second["prompt"], *(message["text"] for message in second["messages"])]
    assert said.count("Yes, go on") == 1 and second["outcome"] == "gone"
