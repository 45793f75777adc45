"""The page says no more than is known, and fits a phone."""

import re
import signal
import time

import pytest
from playwright.sync_api import expect

from bridges.web.search import STRETCH
from tests.bridges.web.test_data import change
from tests.e2e.lively import lively_night
from tests.e2e.page import PHONE, Agent, link, misfits
from tests.e2e.test_page import browser, card, go, page, press
from tests.harness import until
from tests.sentinels.loop.stage import Stage

__all__ = ["browser", "page"]

pytestmark = pytest.mark.needs("chromium")

RAW_CODES = r"telegram:\d|\b\w+_usd\b|spawn-failure|by (?:web|api|cli)\b|undefined|\bnull\b|NaN"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_every_view_fits_a_phone_and_keeps_what_was_typed(desk, browser):
    with lively_night(desk), browser.new_context(**PHONE) as context:
        page = context.new_page()
        page.goto(link(desk))
        card(page, "git push").get_by_role("textbox").fill("Not to that branch")
        card(page, "be rounded").get_by_role("radio", name="Half even").tap()
        page.locator(".lane summary").first.tap()
        assert misfits(page) == []
        go(page, "Events")
        page.get_by_role("searchbox").fill("denied publish")

        for view in page.get_by_role("navigation").get_by_role("link").all():
            view.tap()
            expect(view).to_have_attribute("aria-current", "page")
            expect(page.get_by_role("heading", level=2).first).to_be_visible()
            assert misfits(page) == [], view.inner_text()
            assert not re.findall(RAW_CODES, page.locator("body").inner_text()), view.inner_text()

        go(page, "Events")
        expect(page.get_by_role("searchbox")).to_have_value("denied publish")
        row = page.locator(".event summary", has_text="Denied by you")
        assert "npm publish · Not before the review" in row.inner_text()
        go(page, "Tonight")
        expect(card(page, "git push").get_by_role("textbox")).to_have_value("Not to that branch")
        expect(card(page, "be rounded").get_by_role("radio", name="Half even")).to_be_checked()
        reply = page.locator(".notice", has_text="Write the changelog")
        expect(reply.locator("strong")).to_have_text("3 entries")
        reply.get_by_role("link", name="Reply").tap()
        expect(page.get_by_label("Message to the agent")).to_be_visible()


def test_nothing_is_claimed_of_a_frozen_daemon_and_the_timeline_shows_an_outage(desk, page):
    page.goto(link(desk.start()))
    Agent(desk).report("UserPromptSubmit", prompt="Fix the cart")
    desk.post("/desk/pause")
    body = page.locator("body")
    claims = ("all clear", "Nothing is waiting", "every further call is held", "Now: Paused")
    for claim in claims:
        expect(body).to_contain_text(claim)

    desk.process.send_signal(signal.SIGSTOP)
    try:
        # Well before a request that hangs would be given up.
        expect(body).to_contain_text("The daemon cannot be reached", timeout=25_000)
        expect(body).to_contain_text("the pause holds nothing, and agents' calls run unjudged")
        for claim in claims:
            expect(body).not_to_contain_text(claim)
        expect(page.get_by_role("switch")).to_have_count(0)
        expect(page.get_by_label("Outages")).to_contain_text("No answer from the daemon")
    finally:
        desk.process.send_signal(signal.SIGCONT)
    expect(body).to_contain_text("all clear")

    desk.stop()
    desk.start()
    expect(page.get_by_label("Outages")).to_contain_text("Agents had no gate for")
    night = desk.get("/web/timeline")
    outage, (lane,) = night["outages"][-1], night["lanes"]
    spanned = night["end"] - min(span["start"] for span in lane["spans"])
    assert sum(lane["seconds"].values()) < spanned - (outage["end"] - outage["start"]) + 0.01


@pytest.mark.needs("bwrap", "git")
def test_an_agent_that_cannot_go_on_and_a_run_that_fails_need_you(desk, page):
    stage = Stage(desk)
    page.goto(link(desk.start()))
    needs = region(page, "Needs you")
    expect(needs).to_contain_text("Nothing is waiting")
    waiting, failing = Agent(desk, "one"), Agent(desk, "two")
    waiting.report("UserPromptSubmit", prompt="Fix the cart")
    waiting.report("Notification", notification_type="permission_prompt", message="Allow?")
    failing.report("UserPromptSubmit", prompt="Upgrade Django")
    failing.report("StopFailure", error="authentication_failed")
    failing.report("SessionEnd")
    stage.work({}, goal="Tidy the shelves", maxTurns=1)
    for name, words in (
        ("Fix the cart", "Waits at its terminal"),
        ("Upgrade Django", "needs a login"),
        ("Tidy the shelves", "out of turns"),
    ):
        expect(needs.locator(".problem", has_text=name)).to_contain_text(words)
    expect(page.locator(".tile").first.locator("b")).to_have_text("3")
    go(page, "Jobs")
    page.reload()
    expect(page.get_by_role("link", name="Tonight")).to_have_text("Tonight3 waiting")
    go(page, "Tonight")

    press(needs, re.compile("^Dismiss: “Upgrade"))
    expect(needs.locator(".problem")).to_have_count(2)
    needs.get_by_role("link", name="Fix the cart").click()
    expect(page.locator(".state")).to_contain_text("Waits at its terminal")


def test_the_tables_of_spend_follow_the_period_and_add_up(desk, page):
    desk.configure(budget={"day_starts": time.strftime("%H:%M", time.gmtime(time.time() - 3600))})
    desk.configure(timezone="UTC").start()
    today, week = (desk.get(f"/web/spend?scope={scope}")["start"] for scope in ("daily", "weekly"))
    replies = [(today + 1, f"/srv/shop-{number}", 1) for number in range(13)]
    replies += [(week, "/srv/monday", 20), (week - 1, "/srv/sunday", 500)]
    change(
        desk,
        "INSERT INTO ledger VALUES ('codex', ?2, ?1, 'c', ?2, '', 'gpt-5', 10, 5, 0, 0, ?3, 0, "
        "0, 0, '{}')",
        *replies,
    )
    page.goto(f"{link(desk)}#spend")
    table = page.get_by_role("table", name="Spend by project")
    for period, total in (("Today", 33 if week == today else 13), ("This week", 33)):
        press(page, period)
        expect(region(page, f"Where it went {period.lower()}")).to_be_visible()
        *rows, last = table.locator("td:last-child").all_inner_texts()
        assert last == f"${total}.00" == page.locator("figcaption b").inner_text()
        assert sum(float(row[1:]) for row in rows) == total
        expect(table).to_contain_text("All others")
    press(page, "Show more")
    expect(table.get_by_role("row", name="/srv/")).to_have_count(14)


def test_a_jobs_failure_outlasts_skipped_runs_and_every_kept_run_is_shown(desk, page):
    gate = desk.project / "gate"
    job = {"every": "6h", "gate": f"cat {gate}; . {gate}", "run": "exit 3", "sandbox": False}
    desk.configure(jobs={"audit": job | {"cwd": str(desk.project)}}).start()
    page.set_viewport_size(PHONE["viewport"])
    page.goto(f"{link(desk)}#jobs/audit")
    for number, script in enumerate(("exit 127 # no such scanner", "exit 1"), 1):
        gate.write_text(script)
        press(page, "Run now: audit")
        expect(page.locator("#toast")).to_contain_text("audit: queued")
        until(lambda ended=number: len(desk.events("run.ended")) == ended)
    runs = page.get_by_role("table", name="Runs")
    expect(runs.locator(".badge")).to_have_text(["Skipped", "Failed"])
    expect(runs.locator("td:first-child")).to_have_text([re.compile(r"^(\w+ )?\d\d:\d\d$")] * 2)
    expect(region(page, "Log")).to_contain_text("no such scanner")
    expect(page.locator(".name .badge")).to_have_text("Failed")
    assert misfits(page) == []

    change(
        desk,
        "INSERT INTO runs (id, job, action, state, trigger, created, ended) "
        "VALUES (?1, 'audit', 'run', 'skipped', 'manual', ?1, ?1)",
        *[(number,) for number in range(1, 199)],
    )
    go(page, "Tonight")
    page.get_by_role("link", name="audit has not succeeded since 1 failed run").click()
    expect(runs.locator(".badge")).to_have_count(200)
    expect(page.get_by_text("The newest 200 runs. Older ones are not kept.")).to_be_visible()


def test_a_search_keeps_its_place_and_a_cut_list_of_notices_says_so(desk, page):
    desk.start()
    for number in range(101):
        desk.post("/notices", {"text": f"Number {number}"})
    # What is sought then lies beyond the stretch that one request reads.
    desk.stop()
    change(desk, "UPDATE events SET seq = seq + ? WHERE event = 'daemon.stopped'", (STRETCH,))
    page.goto(f"{link(desk.start())}#events/notice.posted script")
    rows = page.locator(".event")
    expect(rows).to_have_count(50)
    press(page, "Look further back")
    expect(rows).to_have_count(100)
    rows.last.locator("summary").click()
    for switch in ("pause", "resume", "pause"):
        desk.post(f"/desk/{switch}")
    expect(page.get_by_text("Paused: no work starts")).to_be_visible()
    desk.post("/notices", {"text": "The newest"})
    expect(rows).to_have_count(101)
    expect(rows.last).to_have_attribute("open", "")

    go(page, "Tonight")
    notices = region(page, "Notices")
    press(notices, "Dismiss all")
    expect(notices).to_contain_text("Only the newest 100 notices")
    press(notices, "Look further back")
    expect(notices).to_contain_text("Number 0")
