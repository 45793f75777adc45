"""Taps on a phone's screen, at fixed points, as a finger makes them."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.e2e import claude_cli
from tests.e2e.page import DESKTOP, chromium, link
from tests.harness import until

pytestmark = pytest.mark.needs("chromium")

expect.set_options(timeout=30_000)

# Lands where the finger was, the moment a card has gone: a slow machine cannot make it late.
TAP_AGAIN = """([x, y, kind, cards]) => new MutationObserver((_, observer) => {
  if (document.querySelectorAll(kind).length === cards) return;
  observer.disconnect();
  setTimeout(() => (window.tapped = document.elementFromPoint(x, y)).click(), 300);
}).observe(document.querySelector("main"), {childList: true, subtree: true})"""

# A control sends its request from within its click handler, so none can follow a tap that is over.
RECORD_WRITES = """
window.writes = [];
const send = window.fetch;
window.fetch = (address, options) => {
  const reply = send(address, options);
  if (options?.method !== "GET") window.writes.push(reply);
  return reply;
};"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, desk):
    desk.start()
    with browser.new_context(viewport={"width": 390, "height": 640}, has_touch=True) as context:
        context.add_init_script(RECORD_WRITES)
        yield context.new_page()


def button(page, text, name):
    card = page.locator(".approval, .notice", has_text=text)
    return card.get_by_role("button", name=name).first


def rest(page):
    expect(page.get_by_role("region", name="Timeline", exact=True)).to_be_visible()
    expect(page.locator("[aria-disabled=true]")).to_have_count(0)


def wait_for_writes(page):
    """Until the daemon has answered all that the taps and keys so far have asked of it."""
    page.evaluate("async () => { await Promise.allSettled(window.writes); }")


def middle(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tap_twice(page, control):
    """Returns the label of what the second tap landed on, once that has had its effect."""
    point = middle(control)
    kind = ".approval" if page.locator(".approval").count() else ".notice"
    page.evaluate(TAP_AGAIN, [*point, kind, page.locator(kind).count()])
    page.touchscreen.tap(*point)
    label = page.wait_for_function("() => window.tapped?.textContent").json_value()
    wait_for_writes(page)
    return label


@pytest.mark.parametrize("name", ["Allow", "Deny", "Always in this project"])
def test_a_double_tap_decides_one_card(desk, page, name):
    for target in "abc":
        desk.ask(f"make {target}")
    page.goto(link(desk))
    rest(page)
    top = page.locator(".approval", has_text="make b")
    top.evaluate("card => scrollBy(0, card.getBoundingClientRect().top)")
    assert tap_twice(page, button(page, "make b", name)) == name
    assert [approval["command"] for approval in desk.pending()] == ["make a", "make c"]

    rest(page)
    button(page, "make c", name).tap()
    expect(page.locator(".approval")).to_have_count(1)


def test_a_double_tap_dismisses_one_notice(desk, page):
    for text in ("One", "Two", "Six"):
        desk.post("/notices", {"text": text})
    page.goto(link(desk))
    rest(page)
    dismiss = button(page, "Two", "Dismiss")
    dismiss.scroll_into_view_if_needed()
    assert tap_twice(page, dismiss) == "Dismiss"
    assert len(desk.get("/web/desk")["dismissed"]) == 1


def test_a_card_that_stands_still_takes_a_tap_while_others_come(desk, page):
    first = desk.ask("make a")
    page.goto(link(desk))
    rest(page)
    button(page, "make a", "Allow").scroll_into_view_if_needed()
    desk.ask("make b")
    expect(page.locator(".approval")).to_have_count(2)
    page.touchscreen.tap(*middle(button(page, "make a", "Allow")))
    assert desk.get(f"/approvals/{first['id']}?wait=10")["status"] == "allowed"


@pytest.mark.parametrize("key", "ad")
def test_a_key_decides_no_card_that_is_out_of_sight(desk, page, key):
    for target in "abcd":
        desk.ask(f"make {target}")
    page.goto(link(desk))
    rest(page)
    page.keyboard.press("j")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press(key)
    wait_for_writes(page)
    assert len(desk.pending()) == 4
    expect(page.locator(".approval").first).to_be_in_viewport()
    page.keyboard.press(key)
    expect(page.locator(".approval")).to_have_count(3)


def test_a_key_opens_a_view_at_its_top(desk, page):
    for target in "abcd":
        desk.ask(f"make {target}")
    page.goto(link(desk))
    rest(page)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.get_by_role("navigation")).not_to_be_in_viewport()
    page.keyboard.press("1")
    expect(page.get_by_role("navigation")).to_be_in_viewport()


@pytest.mark.parametrize("taps", [1, 2])
def test_a_tap_on_the_toast_presses_nothing_beneath(desk, page, taps):
    for target in "abcd":
        desk.ask(f"make {target}")
    page.goto(link(desk))
    rest(page)
    # The toast of a failure stays until it is closed.
    page.route("**/decision", lambda request: request.abort(), times=1)
    button(page, "make a", "Deny").tap()
    toast = page.locator("#toast div")
    expect(toast).to_contain_text("may not have been saved")
    allow = button(page, "make c", "Allow")
    _, y = middle(toast)
    page.evaluate("by => scrollBy(0, by)", middle(allow)[1] - y)
    x, beneath = middle(allow)
    assert abs(beneath - y) < 2 and toast.bounding_box()["x"] < x
    page.mouse.click(x, y, click_count=taps, delay=20)
    wait_for_writes(page)
    assert len(desk.pending()) == 4
    expect(toast).to_have_count(0)


def test_later_keeps_the_card_and_counts_it_as_waiting_no_more(desk, page):
    desk.ask("make a")
    page.goto(link(desk))
    rest(page)
    button(page, "make a", "Later").tap()
    expect(page.locator(".approval")).to_contain_text("Put off")
    expect(page.locator(".tile").first.locator("dd")).to_have_text("01 put off")
    rest(page)
    button(page, "make a", "Allow").tap()
    expect(page.locator(".approval")).to_have_count(0)


def test_a_switch_takes_no_second_tap_just_after_it_has_turned(desk, page):
    page.goto(link(desk))
    rest(page)
    pause = page.get_by_role("switch", name="Pause")
    pause.evaluate(
        """(control) => new MutationObserver((_, observer) => {
          observer.disconnect();
          control.click();
        }).observe(control, {attributeFilter: ["aria-checked"]})"""
    )
    pause.tap()
    expect(page.locator("#toast")).to_contain_text("Not done yet")
    wait_for_writes(page)
    assert desk.get("/status")["paused"]


@pytest.mark.needs("claude")
def test_taps_on_a_scrolled_page_while_the_cards_of_real_agents_come_and_go(desk, browser):
    def scroll_to(page, task):
        rest(page)
        card = page.locator(".approval", has_text=task)
        card.evaluate("card => scrollBy(0, card.getBoundingClientRect().top)")
        assert page.evaluate("scrollY") > 0

    def waiting():
        return [approval["name"].split("”")[0].lstrip("“") for approval in desk.pending()]

    def open_page(**size):
        context = stack.enter_context(browser.new_context(**size | {"has_touch": True}))
        context.add_init_script(RECORD_WRITES)
        page = context.new_page()
        page.goto(link(desk))
        return page

    def begin(task):
        agent = stack.enter_context(claude_cli.headless(desk, prompt=task))
        until(lambda: task in waiting(), 90, f"the card of {task}")
        return agent

    # The agents share one script, and take its steps in the order in which they ask.
    touch, done = claude_cli.shell("touch ran-$$"), claude_cli.reply("Done.")
    steps = [touch, touch, touch, done, touch, done]
    with claude_cli.scripted(desk, steps), contextlib.ExitStack() as stack:
        claude_cli.attach(desk)
        desk.post("/desk/away")
        phone = open_page(viewport={"width": 390, "height": 640})
        _, second, _ = map(begin, ("Task one", "Task two", "Task six"))
        expect(phone.locator(".approval")).to_have_count(3)
        scroll_to(phone, "Task two")
        tap_twice(phone, button(phone, "Task two", "Allow"))
        assert claude_cli.finish(second)["result"] == "Done."
        assert waiting() == ["Task one", "Task six"]

        desktop = open_page(viewport=DESKTOP["viewport"] | {"height": 500})
        scroll_to(desktop, "Task one")
        last = begin("Task ten")
        expect(desktop.locator(".approval")).to_have_count(3)
        scroll_to(desktop, "Task six")
        # The card under the finger is answered elsewhere, and another comes in its place.
        point = middle(button(desktop, "Task six", "Allow"))
        desktop.evaluate(TAP_AGAIN, [*point, ".approval", 3])
        desk.decide(desk.pending()[1], allow=False)
        desktop.wait_for_function("() => window.tapped")
        wait_for_writes(desktop)
        assert waiting() == ["Task one", "Task ten"]
        assert len(list(desk.project.glob("ran-*"))) == 1

        last.kill()
        expect(phone.locator(".problem", has_text="Task ten")).to_contain_text(
            "Gone", timeout=90_000
        )
