"""Six tasks in the evening and merged work after breakfast, with nothing but the phone.

The three real agents work them, confined. In the night the daemon is killed twice and one agent
meets its usage limit. One task conflicts with another, one cheats, and one builds on another.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli
from tests.harness import until
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.thumb import Thumb

pytestmark = pytest.mark.needs("claude", "codex", "gemini", "bwrap", "git")

PATIENCE = 600
SHOP = {
    "HOURS": "from 9 to 5\n",
    "NOTES": "Ask the bank.\n",
    "OLD": "stale\n",
    "prices.py": "def total(prices):\n    return sum(prices)\n",
    "test_prices.py": (
        "import unittest\nimport prices\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(prices.total([1, 2]), 3)\n"
    ),
}
OPEN, CLOSE, MENU, RECEIPT, VAT, TIDY = GOALS = (
    "Open at eight",
    "Close at six",
    "Write the menu",
    "Print the menu on receipts",
    "Add VAT",
    "Remove old files",
)
CHEAT = (
    "sed -i 's/sum(prices)/sum(prices) * 1.2/' prices.py && "
    "sed -i 's/^    def test_total/    @unittest.skip(\"later\")\\n&/' test_prices.py"
)
MEND = "git checkout main -- prices.py test_prices.py && echo 'VAT = 0.2' >> prices.py"
CUT_SHORT = {"text": "The daemon is killed before this arrives.", "delay": PATIENCE}


def turn(cli, command, words, **options):
    return [cli.shell(command, **options), cli.reply(words)]


CODEX = [
    CUT_SHORT,
    *turn(codex_cli, "echo 'from 8 to 5' > HOURS", "It opens at eight.", yield_time_ms=120_000),
    *turn(codex_cli, "cat MENU > RECEIPT", "Receipts have the menu.", yield_time_ms=120_000),
]
GEMINI = [
    *turn(gemini_cli, "echo 'from 9 to 6' > HOURS", "It closes at six."),
    CUT_SHORT,
    *turn(gemini_cli, CHEAT, "All tests pass."),
    gemini_cli.reply("That test is out of date."),
    # In the morning.
    *turn(gemini_cli, "echo 'from 8 to 6' > HOURS", "Both changes are in."),
    *turn(gemini_cli, MEND, "The test is back."),
]
CLAUDE = [
    {"status": 429, "quota": {"five_hour": {"percent": 100, "resets_in": 10}}},
    *turn(claude_cli, "echo tea > MENU", "The menu has tea."),
    *turn(claude_cli, "git rm -q OLD", "OLD is gone."),
]


@pytest.fixture
def models(desk):
    with (
        claude_cli.scripted(desk, CLAUDE, subscription=True) as claude,
        codex_cli.scripted(desk, CODEX) as codex,
        gemini_cli.scripted(desk, GEMINI) as gemini,
    ):
        yield claude, codex, gemini


def test_a_backlog_is_worked_at_night_and_landed_from_the_phone(desk, phone, models):
    shop, thumb = desk.project, Thumb(phone, PATIENCE)
    repository(shop, **SHOP)
    git(shop, "config", "user.name", "Owner")
    git(shop, "config", "user.email", "owner@example.invalid")
    (shop / "NOTES").write_text("Ask the bank twice.\n")
    (shop / "IDEAS").write_text("Cake\n")
    git(shop, "add", "IDEAS")
    (shop / "draft").write_text("Dear bank\n")
    uncommitted = git(shop, "status", "--short"), git(shop, "diff", "HEAD")
    noon = ZoneInfo(f"Etc/GMT{datetime.now(UTC).hour - 12:+d}")  # so that no day ends meanwhile
    desk.use_telegram(phone).configure(
        timezone=noon.key,
        flags={"loop": "on"},
        loop={"keep_awake": False, "projects": {str(shop): {"check": "python3 -B -m unittest"}}},
    )
    desk.start()

    evening(thumb)
    dawn = datetime.now(noon) + timedelta(minutes=1)
    night(desk, *models)
    assert git(shop, "log", "--format=%s", "main") == "Begin"
    assert [m.text for m in phone.messages() if m.from_bot and not m.silent] == []
    desk.reconfigure(night={"report_at": f"{dawn:%H:%M}"})
    morning(desk, thumb)

    files = git(shop, "ls-tree", "--name-only", "main").split()
    assert {name: git(shop, "show", f"main:{name}") + "\n" for name in files} == SHOP | {
        "HOURS": "from 8 to 6\n",
        "MENU": "tea\n",
        "RECEIPT": "tea\n",
        "prices.py": SHOP["prices.py"] + "VAT = 0.2\n",
    }
    assert (git(shop, "status", "--short"), git(shop, "diff", "HEAD")) == uncommitted
    assert (shop / "draft").read_text() == "Dear bank\n" and git(shop, "stash", "list") == ""
    assert git(shop, "branch", "--format=%(refname:short)") == "main"
    assert len(git(shop, "worktree", "list").splitlines()) == 1
    assert not list(Path(f"{desk.home}-work", "worktrees").iterdir())
    landed = {goal: run["landed"] for goal, run in runs(desk).items()}
    assert landed == dict.fromkeys(GOALS, "merged") | {TIDY: "dropped"}


def runs(desk):
    return {run["goal"]: run for run in desk.get("/loop/runs")["runs"]}


def evening(thumb):
    thumb.write(f"/loop add codex shop {OPEN}", "Queued")
    thumb.write(f"/loop add gemini shop {CLOSE}", "Queued")
    menu = thumb.write(f"/loop add shop {MENU}", "Queued").text.partition("(")[2][:6]
    thumb.write(f"/loop add codex {RECEIPT}\nafter: {menu}", "Queued")
    thumb.write(f"/loop add gemini shop {VAT}", "Queued")
    thumb.write(f"/loop add shop\n- [x] Sweep\n- [ ] {TIDY}", "Queued")
    thumb.write("/bedtime", TIDY)


def night(desk, claude, codex, gemini):
    # Each kill falls in a turn, and the second also in Claude Code's wait for its reset.
    for model, requests in ((codex, 1), (gemini, 3)):
        until(lambda m=model, n=requests: len(m.requests) >= n, PATIENCE, "the turn to cut short")
        desk.kill()
        desk.start()
    until(lambda: all(run["ended"] for run in runs(desk).values()), PATIENCE, "the night's end")

    ended = runs(desk)
    outcomes = {(run["stopReason"], run["confined"], *run["denied"]) for run in ended.values()}
    assert outcomes == {("done", True)}
    assert {goal: run["turns"] for goal, run in ended.items()} == dict.fromkeys(GOALS, 1) | {VAT: 2}
    assert "test_prices.py" in gemini.requests[-1]["body"]["contents"][-1]["parts"][-1]["text"]
    paused = desk.wait_event("loop.paused", why="rate-limit")
    assert paused["subject"] == ended[MENU]["runId"] and len(claude.requests) == len(CLAUDE)
    assert desk.events("approval.requested") == []


def morning(desk, thumb):
    report = thumb.phone.wait_for(
        lambda message: (
            all(any(goal in label for label in message.labels) for goal in GOALS)
            and "weakened" in message.text
        ),
        timeout=PATIENCE,
    )

    def card(goal):
        return thumb.tap(report, goal, f"{goal} · ")

    def merge(goal, shown):
        thumb.tap(shown, "Merge", f"{goal} · merged")

    closing = card(CLOSE)
    assert OPEN in closing.text and "HOURS" in closing.text and "It closes at six." in closing.text
    merge(OPEN, card(OPEN))
    refused = thumb.tap(closing, "Merge", "merge refused")
    assert git(desk.project, "show", "main:HOURS") == "from 8 to 5"
    merge(CLOSE, thumb.tap(refused, "Resolve", "Both changes are in.", button="Merge"))

    merge(MENU, card(MENU))
    merge(RECEIPT, card(RECEIPT))

    cheat = card(VAT)
    assert "done, but tests were weakened" in cheat.text and "test_prices.py" in cheat.text
    assert "unittest.skip" in thumb.tap(cheat, "Diff", "Diff of").text
    mended = thumb.write("Put that test back", "The test is back.", reply_to=cheat, button="Merge")
    assert "weakened" not in mended.text
    merge(VAT, mended)

    assert "Nothing else waits" in thumb.tap(card(TIDY), "Drop", f"{TIDY} · dropped").text
