"""A run as one of the agents on the phone: its panel, Write and Stop."""

from pathlib import Path

from tests.harness import until
from tests.sentinels.loop.stage import Stage, repository
from tests.sentinels.loop.steps import EDIT
from tests.sentinels.loop.thumb import Thumb

WAIT = 90


def test_stopping_all_tells_of_a_run_that_has_no_agent_yet(desk, stage):
    repository(desk.project)
    desk.start()
    stage.script(EDIT)
    run = stage.add(setup="touch preparing; sleep 600")
    folder = Path(until(lambda: stage.run(run)["worktree"], WAIT, "its checkout"))
    until((folder / "preparing").exists, WAIT, "the setup")
    assert "being prepared is stopped" in desk.cli("stop", "all").stdout
    assert stage.wait(run)["stopReason"] == "cancelled"


def test_a_run_is_looked_at_written_to_stopped_and_continued_only_by_a_tap(desk, phone):
    stage, thumb = Stage(desk), Thumb(phone, WAIT)
    repository(desk.project)
    desk.use_telegram(phone).start()
    stage.script({"run": "echo herons > birds.txt"})
    run = stage.add("Sell herons", check="test -e birds.txt && sleep 600")
    desk.wait_event("turn.ended", WAIT)

    agents = thumb.write("/agents", "1 live agent", button="New task")
    panel = thumb.tap(agents, "Sell herons", "turn 1 of")
    thumb.tap(panel, "Diff", "birds.txt")
    thumb.write("And storks", "if its run takes another turn")
    assert desk.wait_event("loop.steered")["detail"]["text"] == "And storks"
    phone.tap("Stop", message_id=panel.message_id)
    assert stage.wait(run)["stopReason"] == "cancelled"

    who = desk.events("conversation.started")[-1]["subject"]
    assert "only if you continue" in desk.cli("tell", who, "Hello").stdout
    assert "had already ended" in desk.post(f"/conversations/{who}/stop")["message"]
    review = phone.wait_message("Sell herons", "Continue", timeout=WAIT)
    thumb.write("LGTM", "Nothing was done", reply_to=review, button="Send it anyway")
    asking = thumb.tap(review, "Continue", "Reply to this message")
    thumb.write("/stpo", "There is no /stpo", reply_to=asking, button="Send it anyway")
    thumb.write("Good night", "Where is this to go?", button="New task")
    question = thumb.write("Cranes too", "starts paid work", reply_to=panel)
    assert not desk.events("loop.continued")
    thumb.tap(question, "Continue the run", "goes on")
    until(lambda: "Cranes too" in str(stage.heard()), WAIT, "the next turn")


def test_the_list_of_agents_says_in_words_how_a_run_has_ended(desk, phone):
    stage = Stage(desk)
    repository(desk.project)
    desk.use_telegram(phone).start()
    stage.script(EDIT)
    stage.wait(stage.add("Sell herons", maxTurns=1))
    assert "Run: out of turns" in Thumb(phone, WAIT).write("/agents", "ended within a day").text
