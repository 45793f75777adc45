"""The backlog and the review on the page, in a real browser at a phone's size."""

import pytest
from playwright.sync_api import expect

from tests.e2e.page import link
from tests.e2e.test_page import MARKUP, assert_plain_and_narrow, browser, go, page, press
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

__all__ = ["browser", "page"]

pytestmark = pytest.mark.needs("chromium", "bwrap", "git")

SMALL_TARGETS = """() =>
  [...document.querySelectorAll("main :is(button, a, select, input, summary)")]
  .filter((one) => one.checkVisibility() && Math.min(one.offsetWidth, one.offsetHeight) < 44)
  .map((one) => one.outerHTML)"""


@pytest.fixture
def stage(desk, page):
    repository(desk.project)
    page.set_viewport_size({"width": 390, "height": 844})
    page.on("dialog", lambda dialog: dialog.accept())
    return Stage(desk)


def assert_fit_for_a_phone(page):
    assert_plain_and_narrow(page)
    assert page.evaluate(SMALL_TARGETS) == []


def test_tasks_are_added_found_moved_cancelled_and_released(desk, page, stage):
    desk.configure(loop={"projects": {str(desk.project): {"check": "true"}}}).start()
    desk.post("/desk/pause")
    page.goto(link(desk))
    go(page, "Loops")
    box = page.get_by_label("What is to be done")
    box.press_sequentially("Fix 1/2?")  # each of the last four is a shortcut elsewhere
    page.get_by_text("More options").click()
    page.get_by_label("Base branch").fill("gone")
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("no local branch 'gone'")
    page.get_by_label("Base branch").fill("")
    page.reload()
    expect(box).to_have_value("Fix 1/2?")
    press(page, "Add")
    goals = page.locator(".task h3")
    expect(goals).to_have_text(["Fix 1/2?"])
    expect(box).to_have_value("")

    box.fill(f"- [x] Old\n- {MARKUP}\n" + "".join(f"- Task {n}\n" for n in range(3, 101)))
    press(page, "Add each item")
    for text in ("Added 99 tasks.", "Skipped line 1, ticked: Old", "Showing 20 of 100."):
        expect(page.get_by_text(text)).to_be_visible()
    expect(goals.nth(1)).to_have_text(MARKUP)
    assert_fit_for_a_phone(page)

    def queue():
        runs = [run for run in desk.get("/loop/runs")["runs"] if run["position"]]
        return sorted(runs, key=lambda run: run["position"])

    first, *_, last = (run["runId"] for run in queue())
    page.get_by_label("Find a task").fill("task 100")
    press(page, f"Move to the top: {last}")
    page.get_by_label("Find a task").fill("")
    expect(goals.first).to_have_text("Task 100")
    press(page, f"Move down: {last}")
    expect(goals.nth(1)).to_have_text("Task 100")
    press(page, f"Cancel: {first}")
    expect(goals.first).to_have_text("Task 100")

    desk.post("/conversations/all/stop")
    press(page, f"Release: {last}")
    until(lambda: [run["waitsFor"] for run in queue()[:2]] == ["pause", "held"])


def test_finished_work_is_reviewed_continued_merged_and_dropped(desk, page, stage):
    gate = desk.user_home / "gate"
    gate.mkdir()
    desk.configure(loop={"read": [str(gate)]}).start()
    check = f"while [ -e {gate}/shut ]; do sleep 0.1; done; test -e cart && ! ls broken"
    stage.script({"run": "echo one > cart", "reply": MARKUP, "tokens": [2]})
    cart = stage.wait(stage.add("Fix the cart", check=check))["runId"]
    stage.script({"run": "echo logo > logo", "reply": "MARKER"})
    logo = stage.wait(stage.add("Draw a logo"))["runId"]

    page.goto(link(desk))
    expect(page.get_by_text("2 finished runs to review")).to_be_visible()
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator(".review h3")).to_have_text(["Fix the cart", "Draw a logo"])
    card = page.locator(f"#run-{cart}")
    expect(card.locator("> .account")).to_have_text(f"In the words of puppet{MARKUP}")
    for text in ("The check passed", "$2.00", "1 file changed"):
        expect(card).to_contain_text(text)

    go(page, "Tonight")
    press(page.locator(".notice", has_text="Fix the cart"), "Continue")
    card.get_by_label("What the agent is to do next").fill("Add a second line")
    press(page, f"Drop: {logo}")
    press(page, f"Restore: {logo}")
    expect(page.locator(".review")).to_have_count(2)
    assert_fit_for_a_phone(page)
    stage.script({"run": "echo two >> cart", "reply": "Added it."})
    press(page, f"Send: {cart}")
    expect(card.locator("> .account")).to_contain_text("Added it.")
    assert "Add a second line" in stage.heard()[0]["prompt"]

    (desk.project / "broken").touch()
    git(desk.project, "add", "broken")
    git(desk.project, "commit", "-qm", "Break it")
    press(page, f"Merge: {cart}")
    expect(card).to_contain_text("The merge was refused.")
    expect(card).to_contain_text(stage.run(cart)["refusal"]["text"].splitlines()[0])

    git(desk.project, "revert", "--no-edit", "HEAD")
    (gate / "shut").touch()
    with page.expect_event("requestfailed", lambda sent: sent.url.endswith("/merge")):
        press(page, f"Merge: {cart}")  # the page hangs up, and the check goes on
    expect(card).to_contain_text("Merging")
    (gate / "shut").unlink()
    expect(card.locator(".badge").first).to_have_text("Merged")
    expect(card).to_contain_text(stage.run(cart)["landedNote"])
    assert (desk.project / "cart").read_text() == "one\ntwo\n"
