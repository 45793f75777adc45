"""Rules and Flags in a real browser, on a phone and on a desktop."""

import pytest
from playwright.sync_api import expect

from tests.daemon.policy.test_rule_book import allow_often
from tests.daemon.runtime.test_flags import go_in_circles
from tests.e2e.claude_cli import attach, finish, headless, reply, scripted, shell
from tests.e2e.page import DESKTOP, PHONE, chromium, link, misfits
from tests.e2e.test_page import go, press
from tests.sentinels.loop.stage import Stage
from tests.sentinels.loop.steps import HANG

pytestmark = pytest.mark.needs("chromium")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def page(browser, request):
    faults = []
    with browser.new_context(**request.param) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert not faults


def fits(page):
    return page.viewport_size != PHONE["viewport"] or not misfits(page)


def verdict(page):
    page.get_by_role("button", name="Try", exact=True).click()
    return page.locator(".trial")


@pytest.mark.needs("claude")
def test_a_rule_from_a_card_is_listed_tried_and_removed(desk, page):
    desk.configure(policy={"deny": ["mytool '<b id=made>'"]})
    steps = [shell("touch note"), shell("mytool wait"), shell("touch note"), reply("Done.")]
    with scripted(desk, steps):
        attach(desk)
        desk.cli("away")
        with headless(desk) as claude:
            first = desk.wait_pending(60)
            (rule,) = first["rules"]
            desk.decide(first, remember="project")
            between = desk.wait_pending(60)

            page.goto(link(desk))
            go(page, "Rules")
            row = page.get_by_role("region", name="From your taps").get_by_role("listitem")
            expect(row).to_contain_text(f"{rule}In {desk.project}added by")
            config = page.get_by_role("region", name="From the config")
            expect(config).to_contain_text("Denymytool '<b id=made>'In every project")
            expect(config.get_by_role("button")).to_have_count(0)

            page.get_by_label("Command", exact=True).fill("touch note")
            go(page, "Flags")
            go(page, "Rules")
            expect(verdict(page)).to_contain_text(f"The rule: {rule} (in {desk.project}")
            assert fits(page), misfits(page)

            press(row, f"Remove the rule {rule} in {desk.project}")
            expect(page.locator("#toast")).to_contain_text(f"Removed the rule {rule} in")
            expect(page.get_by_text("No rule has been added")).to_be_visible()
            expect(page.locator(".trial")).to_be_empty()
            expect(verdict(page).locator(".badge")).to_have_text("Ask")
            page.get_by_label("Profile").select_option("edit")
            expect(verdict(page).locator(".badge")).to_have_text("Allow")

            desk.decide(between)
            again = desk.wait_pending(60)
            assert again["rules"] == [rule]
            desk.decide(again, allow=False)
            finish(claude)

    allow_often(desk, "mytool go")
    press(page, f"Add the rule mytool go in {desk.project}")
    expect(row).to_contain_text("added on the page")
    expect(page.get_by_role("region", name="Suggestions")).to_have_count(0)


@pytest.mark.needs("bwrap", "git")
def test_flags_open_a_record_give_causes_and_ask_before_they_cancel(desk, page):
    stage = Stage(desk)
    (desk.home / ".env").write_text("NIGHTDESK_FLAGS__BURN=off\n")
    desk.configure(flags={"repeat": "shadow"}).start()
    for number in range(11):
        go_in_circles(desk, f"part {number}")
    run = stage.start(HANG)
    page.goto(link(desk))
    go(page, "Flags")

    page.get_by_role("link", name="What repeat found (22)").click()
    expect(page.get_by_text("Showing 1 to 20 of 22")).to_be_visible()
    assert fits(page), misfits(page)
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".said")).to_contain_text(["Would have told you", "told the agentYou seem"])
    expect(page.locator(".said a")).to_contain_text(["Build part 0"] * 2)
    page.get_by_role("link", name="All flags").click()

    def switch(name, mode):
        page.get_by_label(f"Mode of {name}").get_by_role("button", name=mode).click()

    switch("burn", "On")
    expect(page.locator("#toast")).to_contain_text("burn is off and stays so: NIGHTDESK_FLAGS__")
    assert fits(page), misfits(page)

    page.once("dialog", lambda question: question.dismiss())
    with page.expect_event("dialog") as asked:
        switch("loop", "Shadow")
    assert "This cancels 1 run" in asked.value.message
    assert stage.run(run)["status"] == "running" and not desk.events("flag.set")
    page.once("dialog", lambda question: question.accept())
    switch("loop", "Shadow")
    expect(page.locator("#toast")).to_contain_text("loop is in shadow.")
