"""The page in a real browser, against a real daemon."""

import http.server
import json
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.e2e.page import Agent, chromium, link
from tests.harness import answer, free_port, until
from tests.sentinels.loop.stage import Stage, repository

pytestmark = pytest.mark.needs("chromium")

MARKUP = '<img src=x onerror="window.ran=1"><b id=made>'
VIEWS = ("Tonight", "Spend", "Jobs", "Loops", "Flags", "Events")

# A click that the page refuses does not come back up to the document.
NOTE_PRESS = """() => {
  window.pressed = false;
  document.onclick = (event) => void (window.pressed = event.target.closest("button") !== null);
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(request, browser, desk):
    """Fails on a script error, a breach of the content policy, or a request to another host."""
    desk.configure(server={"port": free_port()})
    context = browser.new_context(**getattr(request, "param", {}))
    faults = []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    context.close()
    assert not faults


def card(page, text):
    return page.locator(".approval", has_text=text)


def touch(target):
    """With a finger on a phone, and otherwise with the mouse."""
    if target.page.evaluate("navigator.maxTouchPoints"):
        target.tap()
    else:
        target.click()


def press(place, name):
    """As a person does: again, if the card moved under the finger and so took no press."""
    button = place.get_by_role("button", name=name, exact=True)
    for _ in range(3):
        button.page.evaluate(NOTE_PRESS)
        touch(button)
        if button.page.evaluate("window.pressed"):
            return
    pytest.fail(f"{name} takes no press")


def go(page, view):
    touch(page.get_by_role("navigation").get_by_role("link", name=view))


def ruling(hook):
    return answer(hook)[1]["hookSpecificOutput"]["decision"]


def test_a_call_is_allowed_denied_with_a_reason_or_allowed_for_good(desk, page):
    page.goto(link(desk.start()))
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert page.url == f"{desk.url}/" and page.evaluate("document.cookie") == ""
    agent = Agent(desk)
    agent.report("UserPromptSubmit", prompt="Ship the cart")

    hook = agent.request("Bash", command="git push origin main && echo 'done'")
    push = card(page, "git push")
    expect(push.locator(".program")).to_have_text(["git", "echo"])
    expect(push).to_contain_text(desk.wait_pending()["why"].replace("`", ""))
    expect(push.locator(".facts")).to_contain_text(re.compile(r"expires (on \w+ )?at \d\d:\d\d"))
    expect(page).to_have_title("(1) Tonight · nightdesk")
    expect(page.locator(".lane", has_text="Ship the cart")).to_contain_text("Now: Waiting")
    press(push, "Allow")
    assert ruling(hook)["behavior"] == "allow"
    expect(page.get_by_label("Latest answers")).to_contain_text("Allowed")

    path = str(desk.project / "cart.py")
    hook = agent.request("Edit", file_path=path, old_string="floor", new_string="round")
    edit = card(page, "cart.py")
    expect(edit.locator(".removed")).to_contain_text("-floor")
    edit.get_by_role("textbox").fill("Use Decimal")
    desk.post("/notices", {"text": "An update in mid-sentence"})
    expect(page.get_by_text("An update in mid-sentence")).to_be_visible()
    page.keyboard.press("Enter")
    assert "Use Decimal" in ruling(hook)["message"]

    assert desk.ask("make lint")["rules"] == ["make lint"]
    expect(card(page, "make lint").locator(".remember")).to_contain_text("this very command")
    press(card(page, "make lint"), "Always in this project")
    expect(page.locator(".approval")).to_have_count(0)
    assert desk.ask("make lint")["status"] == "allowed"


def test_questions_are_answered_and_a_plan_is_allowed(desk, page):
    page.goto(link(desk.start()))
    agent = Agent(desk)
    agent.report("UserPromptSubmit", prompt="Ship the cart")
    options = [{"label": name, "description": ""} for name in ("red", "green", "blue")]
    questions = [
        {"question": text, "header": "", "options": options, "multiSelect": many}
        for text, many in (("First?", False), ("Colours?", True), ("Name?", False))
    ]
    hook = agent.request("AskUserQuestion", questions=questions)
    desk.decide(desk.wait_pending(), answers=["from the phone"])
    asked = card(page, "Answered: from the phone")
    for colour in ("red", "blue"):
        asked.get_by_role("checkbox", name=colour).check()
    press(asked, "Send answer")
    expect(page.get_by_text("Every question needs an answer")).to_be_visible()
    asked.get_by_role("radio", name="green").check()
    asked.get_by_label("Your own answer to: Name?").fill("Basket")  # in place of the option
    press(asked, "Send answer")
    assert ruling(hook)["updatedInput"]["answers"] == {
        "First?": "from the phone",
        "Colours?": "red, blue",
        "Name?": "Basket",
    }

    hook = agent.request("ExitPlanMode", plan="# Plan\n1. Round once")
    press(card(page, "Round once"), "Allow plan")
    assert ruling(hook)["behavior"] == "allow"


def test_a_key_or_click_that_comes_twice_decides_one_call(desk, page):
    desk.start()
    first, second, third = (desk.ask(f"git push origin {name}") for name in "abc")
    page.goto(link(desk))
    expect(card(page, "origin a").get_by_role("button", name="Allow", exact=True)).to_be_enabled()
    for key in "ad":  # nothing is selected yet
        page.keyboard.press(key)
    for key in "jjka":
        page.keyboard.press(key)
    expect(page.locator(".approval")).to_have_count(2)
    page.keyboard.press("a")
    assert desk.get(f"/approvals/{first['id']}")["status"] == "allowed"

    # A click in the very moment at which the next card takes the place of a settled one.
    expect(card(page, "origin c").get_by_role("button", name="Allow", exact=True)).to_be_enabled()
    page.evaluate(
        """new MutationObserver((_, observer) => {
          const buttons = document.querySelectorAll(".allow");
          if (buttons.length === 1) { observer.disconnect(); buttons[0].click(); }
        }).observe(document.querySelector("main"), {childList: true, subtree: true})"""
    )
    assert desk.decide(second, allow=False)["status"] == "denied"
    expect(page.get_by_text("Not allowed yet")).to_be_visible()
    assert [one["id"] for one in desk.pending()] == [third["id"]]

    for key in "jr":
        page.keyboard.press(key)
    page.keyboard.type("a bad idea\n")
    expect(page.locator(".approval")).to_have_count(0)
    assert desk.get(f"/approvals/{third['id']}")["reason"] == "a bad idea"
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("decided bad idea")
    expect(page.locator(".event")).to_have_count(1)


def test_the_page_outlives_a_restart_and_claims_no_more_than_it_knows(desk, page):
    page.goto(link(desk.start()))
    hook = Agent(desk).request("Bash", command="git push")
    waiting = desk.ask("npm publish")
    expect(page.locator(".approval")).to_have_count(2)
    desk.kill()
    hook.close()
    expect(page.get_by_text("The daemon cannot be reached")).to_be_visible()
    press(card(page, "npm publish"), "Allow")
    expect(page.get_by_text("may not have been saved")).to_be_visible()

    desk.start()
    expect(page.get_by_text("The daemon cannot be reached")).to_be_hidden()
    press(card(page, "npm publish"), "Allow")
    assert desk.get(f"/approvals/{waiting['id']}?wait=30")["by"] == "web"
    press(card(page, "git push"), "Allow")
    outcome = page.get_by_label("Latest answers").get_by_role("listitem").filter(has_text="push")
    expect(outcome.locator(".badge")).to_have_text("Not yet taken")

    press(page, "Log out")
    expect(page.get_by_text("This browser is not logged in")).to_be_visible()
    assert page.reload().status == 401
    expect(page.get_by_text("nightdesk open")).to_be_visible()


def test_a_sentinel_is_followed_from_shadow_to_its_notice_and_its_failure(desk, page):
    desk.configure(flags={"stall": "shadow"}, stall={"after": 0.2}).start()
    Agent(desk).report("UserPromptSubmit", prompt="Think")
    desk.wait_event("stall.nudged")
    page.goto(link(desk))
    go(page, "Flags")
    stall = page.get_by_role("listitem").filter(has=page.get_by_label("Mode of stall"))
    expect(stall).to_contain_text("would have spoken 1 time")
    press(stall, "On")
    expect(stall).to_contain_text("spoke 1 time")
    go(page, "Tonight")
    expect(page.locator(".track .mark.shadow, .track .mark.nudge")).to_have_count(2)
    expect(page.locator(".lane")).to_contain_text("Now: Stalled")
    nudge = page.locator(".notice", has_text="may have stalled")
    press(nudge, "Useful")
    assert desk.wait_event("stall.voted", useful=True)["detail"]["by"] == "web"
    press(nudge, re.compile("^Dismiss"))
    expect(nudge).to_have_count(0)

    desk.configure(flags={"stall": "on"}, stall={"after": "soon"})
    expect(page.locator(".problem", has_text="stall has failed")).to_contain_text("stall.after")


def test_the_switches_in_the_header_move_the_desk(desk, page):
    page.goto(link(desk.start()))
    for name, key in (("Away", "away"), ("Pause", "paused")):
        for on in (True, False):
            page.get_by_role("switch", name=name).click()
            expect(page.get_by_role("switch", name=name)).to_be_checked(checked=on)
            assert desk.get("/status")[key] is on


def test_a_tab_in_the_background_notifies_once(desk, page):
    page.context.grant_permissions(["notifications"])
    page.add_init_script(
        """document.hasFocus = () => false;
        Object.defineProperty(document, "hidden", {value: true});
        window.shown = [];
        window.Notification = class extends Notification {
          static permission = "granted";
          constructor(title, options) { super(title, options); shown.push(options.body); }
        };"""
    )
    desk.start().ask("git push origin old")
    page.goto(link(desk))
    expect(page.locator(".approval")).to_have_count(1)
    for number, name in enumerate(("new", "newer"), 2):
        desk.ask(f"git push origin {name}")
        expect(page.locator(".approval")).to_have_count(number)
    assert page.evaluate("shown") == ["git push origin new", "git push origin newer"]
    expect(page.locator("[aria-live=assertive]")).to_contain_text("wants to run a command")


def test_what_an_agent_writes_stays_text_and_fits_a_phone(desk, page):
    folder = desk.project.with_name(MARKUP)
    folder.mkdir()
    desk.configure(budget={"daily_usd": 5}).start()
    agent = Agent(desk, MARKUP, folder)
    command = f"echo '{MARKUP}' \u202e {'x' * 400}\n\n\nrm a"
    transcript = folder / "transcript.jsonl"
    usage = {"input_tokens": 10, "output_tokens": 5}
    reply = {"type": "assistant", "message": {"id": "m", "model": MARKUP, "usage": usage}}
    transcript.write_text(json.dumps(reply) + "\n")
    agent.report("UserPromptSubmit", prompt=MARKUP, transcript_path=str(transcript))
    option = {"label": MARKUP, "description": MARKUP}
    hooks = [
        agent.request("Bash", command=command),
        agent.request("Write", file_path=f"{folder}/{MARKUP}", content=MARKUP),
        agent.request("WebFetch", url=f"https://docs.example/{MARKUP}", prompt=MARKUP),
        agent.request(f"mcp__{MARKUP}", **{MARKUP: MARKUP}),
        agent.request("ExitPlanMode", plan=f"# {MARKUP}"),
        agent.request("AskUserQuestion", questions=[{"question": MARKUP, "options": [option]}]),
    ]
    desk.post("/approvals", {"tool": "ask", "text": MARKUP}, token="agent")
    desk.decide(desk.ask(f"curl '{MARKUP}'"), allow=False, reason=MARKUP)
    desk.post("/notices", {"text": MARKUP}, token="agent")
    desk.wait_event("usage.recorded")

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(link(desk))
    expect(card(page, MARKUP)).to_have_count(len(hooks) + 1)
    shown = card(page, "rm a").locator("pre").text_content()
    assert shown == command.replace("\u202e", "⟨U+202E⟩")
    for view, places in {
        "Tonight": (".notice", ".lane", ".option", "legend", ".list", ".approval h3"),
        "Spend": ("[aria-label='Spend by model']", "[aria-label='Spend by project']"),
        "Events": (".event summary",),
    }.items():
        go(page, view)
        for place in places:
            expect(page.locator(place, has_text=MARKUP).first).to_be_visible()
        assert_plain_and_narrow(page)
    for hook in hooks:
        hook.close()


@pytest.mark.needs("bwrap", "git")
def test_a_loop_run_shows_its_turns_and_diff_and_can_be_stopped(desk, page):
    stage = Stage(desk)
    repository(desk.project)
    desk.configure(flags={"loop": "off"}).start()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(link(desk))
    go(page, "Loops")
    press(page, "Turn the loop on")
    expect(page.get_by_text("No loop has run yet")).to_be_visible()

    edit = {"run": f"echo '{MARKUP}' > cart.py", "reply": MARKUP, "tokens": [2]}
    run = stage.start(edit, {"run": "exec sleep 200"}, goal=MARKUP, check="cat cart.py; false")
    page.get_by_role("link", name="Turns and diff").click()
    for text in (MARKUP, "Check failed", "$2.00"):
        expect(page.locator(".turn")).to_contain_text(text)
    expect(page.get_by_label("Diff of cart.py").locator(".added")).to_have_text(f"+{MARKUP}")
    page.get_by_text("Output of the check").click()
    expect(page.get_by_label("Check of turn 1")).to_have_text(MARKUP)
    assert_plain_and_narrow(page)

    page.once("dialog", lambda dialog: dialog.accept())
    press(page, f"Stop: {run}")
    expect(page.locator(".badge").first).to_have_text("Cancelled")
    go(page, "Tonight")
    expect(page.locator(".lane b")).to_have_text([f"Loop {run}"])

    go(page, "Loops")
    stage.work({"run": "echo KEY=1 > .env", "ask": ["git push"], "reply": "MARKER"}, worktree=True)
    newest = page.locator("article.card").first
    expect(newest.locator(".badge")).to_have_text(["Done", "Work left out"])
    for text in ("Not on the branch: .env", "not confined", "git push [waits for your answer]"):
        expect(newest).to_contain_text(text)
    assert_plain_and_narrow(page)


def test_a_job_is_run_and_paused_and_its_failure_and_log_are_shown(desk, page):
    command = f"printf '\\033[31m%s\\033[0m' '{MARKUP}'; exit 3"
    job = {"every": "6h", "run": command, "cwd": str(desk.project), "sandbox": False}
    desk.configure(jobs={"audit": job, "typo": {"cron": "soon", "notify": "Hello"}}).start()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(link(desk))
    expect(page.locator(".problem")).to_contain_text("The job typo cannot run")
    go(page, "Jobs")
    press(page, "Run now: audit")
    expect(page.locator("article", has_text="audit").locator(".badge")).to_have_text("Failed")

    go(page, "Tonight")
    expect(page.locator(".lane", has_text="audit").locator(".mark.failure")).to_have_count(1)
    page.get_by_role("link", name="The last run of audit failed").click()
    expect(page.get_by_role("table", name="Runs").locator(".badge")).to_have_text(["Failed"])
    expect(page.get_by_role("region", name="Log")).to_have_text(MARKUP)
    assert_plain_and_narrow(page)
    press(page, "Pause: audit")
    expect(page.get_by_role("button", name="Resume: audit")).to_be_visible()
    assert next(job for job in desk.get("/jobs")["jobs"] if job["name"] == "audit")["paused"]


def assert_plain_and_narrow(page):
    assert page.locator("#made, main img").count() == 0 and not page.evaluate("window.ran")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_every_view_is_labelled_and_has_both_themes(desk, page):
    desk.start().ask("git push")
    page.goto(link(desk))
    for number, view in enumerate(VIEWS, 1):
        expect(page.get_by_role("navigation")).to_be_visible()
        page.keyboard.press(str(number))
        expect(page.locator("[aria-current=page]")).to_contain_text(view)
        expect(page.get_by_role("heading", level=2).first).to_be_visible()
        nameless = r"- '?(button|link|textbox|searchbox|switch|radio|checkbox|img|meter)(?! \")"
        assert not re.search(nameless, page.locator("body").aria_snapshot())

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    press(page, "Light")
    page.reload()
    until(lambda: background() == light)


class Neighbour(http.server.BaseHTTPRequestHandler):
    """A development server on another port of the same host."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f'<a href="{self.server.link}">Log in</a>'.encode())


def test_a_page_on_another_port_gets_nothing(desk, page):
    approval = desk.start().ask("git push")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        server.link = link(desk)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            other = page.context.new_page()
            other.goto(f"http://127.0.0.1:{server.server_port}/")
            page.goto(other.url)
        finally:
            server.shutdown()
    page.get_by_role("link").click()
    expect(card(page, "git push")).to_be_visible()
    page.reload()
    expect(card(page, "git push")).to_be_visible()

    decision = f"{desk.url}/approvals/{approval['id']}/decision"
    with other.expect_response(decision) as sent:
        other.evaluate(
            """(url) => fetch(url, {method: "POST", mode: "no-cors", credentials: "include",
              body: '{"allow": true}'}).catch(() => {})""",
            decision,
        )
    assert sent.value.status == 403
    read = "(url) => fetch(url, {credentials: 'include'}).then((r) => r.text(), () => 'refused')"
    assert other.evaluate(read, f"{desk.url}/approvals") == "refused"
    assert [one["id"] for one in desk.pending()] == [approval["id"]]
