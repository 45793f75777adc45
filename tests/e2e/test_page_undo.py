"""Changes and undo on the page, in a real browser."""

import os

import pytest
from playwright.sync_api import expect

from tests.checkouts import Worker, make_project, shell, tree
from tests.e2e.page import link
from tests.e2e.test_page import MARKUP, assert_plain_and_narrow, browser, go, page, press

__all__ = ["browser", "page"]

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture
def agent(desk, page):
    make_project(desk.project)
    page.goto(link(desk.configure(notices={"long_turn": 0}).start()))
    return Worker(desk)


def test_a_finished_turn_is_shown_undone_and_redone(agent, desk, page):
    before = tree(desk.project)
    agent.turn("rm NOTES.md", "mkdir new; echo x > new/file")
    after = tree(desk.project)
    notice = page.locator(".notice", has_text="Turn 1: 2 files changed, +1 -1")
    press(notice, "Diff")
    page.get_by_role("button", name="deleted NOTES.md").click()
    expect(page.get_by_role("region", name="Diff")).to_contain_text("-my notes")
    go(page, "Tonight")
    press(notice, "Undo")
    undo = page.locator(".undo")
    expect(undo).to_contain_text("bring back NOTES.md")
    assert tree(desk.project) == after
    press(undo, "Confirm undo")
    expect(undo).to_contain_text("Undone: 2 files restored")
    expect(page.locator(".diff li", has_text="deleted NOTES.md")).to_contain_text("Undone")
    assert tree(desk.project) == before

    shell(desk.project, "echo mine > later.txt")
    press(undo, "Undo the undo")
    expect(undo).to_contain_text("remove NOTES.md")
    press(undo, "Confirm undo")
    expect(undo).to_contain_text("removed NOTES.md")
    assert tree(desk.project, skip=(".git", "later.txt")) == after
    assert (desk.project / "later.txt").exists()

    go(page, "Tonight")
    expect(page.locator(".lane .mark.undo")).to_have_count(2)
    expect(page.locator(".lane")).to_contain_text("Its changes to 2 files were taken back")
    go(page, "Events")
    rows = page.locator(".event summary", has_text="turn 1")
    expect(rows.filter(has_text="Changes undone on the page")).to_contain_text("2 files")
    expect(rows.filter(has_text="1 deleted").last).to_contain_text("after a call")


def test_a_lane_leads_to_an_undo_that_waits_for_a_call_and_shows_a_new_plan(agent, desk, page):
    agent.turn("rm NOTES.md")
    agent.turn("sed -i 's/line 2/agent/' src/app.py")
    page.locator(".lane summary").click()
    page.locator(".lane").get_by_role("link").first.click()
    press(page, "Changes of turn 2")
    expect(page.get_by_role("heading", name="1 file changed")).to_be_visible()
    press(page, "Changes of turn 2")
    page.goto(f"{desk.url}/#changes/{agent.session}")
    expect(page.get_by_role("heading", name="2 files changed")).to_be_visible()

    agent.prompt()
    _, finish = agent.begin("make")
    press(page, "Undo")
    undo = page.locator(".undo")
    expect(undo).to_contain_text("in the middle of a call")
    expect(undo).not_to_contain_text("--force")
    finish()
    agent.stop()
    press(undo, "Try again")
    expect(undo).to_contain_text("change back src/app.py")
    shell(desk.project, "sed -i 's/agent/owner/' src/app.py")
    press(undo, "Confirm undo")
    expect(undo).to_contain_text("This is the new plan")
    expect(undo).to_contain_text("Conflicts, left unchanged")
    assert not (desk.project / "NOTES.md").exists()
    press(undo, "Confirm undo")
    expect(undo).to_contain_text("Partly undone: 1 file restored")
    assert "owner" in (desk.project / "src/app.py").read_text()


def test_odd_names_stay_text_and_fit_a_phone(agent, desk, page):
    page.set_viewport_size({"width": 360, "height": 740})
    agent.prompt()
    _, finish = agent.begin("make")
    for name in (MARKUP, "two\nlines", "long" * 60, os.fsdecode(b"caf\xe9")):
        (desk.project / name).write_text(MARKUP)
    shell(desk.project, f"git add .; git commit -qm '{MARKUP}'")
    finish()
    agent.stop()
    after = tree(desk.project)
    press(page.locator(".notice", has_text="It made 1 commit"), "Undo")
    undo = page.locator(".undo")
    expect(undo).to_contain_text(f"remove {MARKUP}")
    expect(undo).to_contain_text(r'remove "two\nlines"')
    expect(undo).to_contain_text("git reset")
    assert_plain_and_narrow(page)
    press(undo, "Confirm undo")
    press(undo, "Undo the undo")
    press(undo, "Confirm undo")
    expect(undo).to_contain_text(f"brought back {MARKUP}")
    assert tree(desk.project) == after
