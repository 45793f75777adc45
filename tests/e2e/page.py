"""Chromium on the page of a scratch daemon, and a scripted Claude Code that feeds it."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


def link(desk):
    return desk.post("/web/links")["url"]


class Agent:
    def __init__(self, desk, session="one", cwd=None):
        self.desk = desk
        self.base = {
            "session_id": session,
            "cwd": str(cwd or desk.project),
            "permission_mode": "default",
        }

    def report(self, event, **fields):
        body = {**self.base, "hook_event_name": event, **fields}
        return self.desk.post("/hooks/claude-code", body, token="agent")

    def request(self, tool, **arguments):
        """The connection of a hook that now waits for a person."""
        body = {"hook_event_name": "PermissionRequest", "tool_name": tool, "tool_input": arguments}
        return self.desk.connect("POST", "/hooks/claude-code", self.base | body, token="agent")


PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 900}}

_MISFITS = """() => {
  const name = (node) => `${node.localName}.${node.className} ${node.textContent.slice(0, 40)}`;
  const targets = "a[href], button:not(#skip), select, textarea, input, summary";
  const small = [...document.querySelectorAll(targets)].filter((node) => {
    const { width, height } = node.getBoundingClientRect();
    return node.checkVisibility() && Math.min(width, height) < 43.9;
  });
  const wide = [...document.querySelectorAll("html, nav, .scroller")].filter(
    (node) => node.scrollWidth > node.clientWidth + 1,
  );
  return [
    ...small.map((node) => `too small: ${name(node)}`),
    ...wide.map((node) => `scrolls sideways: ${name(node)}`),
  ];
}"""


def misfits(page):
    """On a phone: the targets under 44 px, and whatever scrolls sideways."""
    return page.evaluate(_MISFITS)
