"""Writes this release's stored home: python -m tests.homes.make. Run it once, at a release."""

import sqlite3
import tempfile
from pathlib import Path

from daemon import __version__
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import Desk, until
from tests.hooks import Agent

CONFIG = """\
development = true

[approvals]
grace = 0

[logs]
retention = "3650d"

[policy]
profile = "test"
deny = ["terraform *"]

[budget]
daily_usd = 20

[jobs.greet]
cron = "0 9 29 2 *"
notify = "Hello"
"""
TEN_YEARS = 3650 * 86400


def fill(desk, phone):
    agent = Agent(desk, cwd="/srv/shop")
    agent.send("UserPromptSubmit", prompt="Retry uploads in storage/client.py")
    agent.send("PreToolUse", "ls")
    agent.send("Stop", last_assistant_message="Done")
    ask = {"tool": "shell", "cwd": "/srv/shop", "timeout": TEN_YEARS}
    desk.decide(desk.post("/approvals", ask | {"command": "npm install"}), remember="project")
    desk.post("/approvals", ask | {"command": "git push", "key": "waiting"})
    phone.wait_message("git push")
    desk.post("/jobs", {"name": "added", "cron": "0 9 29 2 *", "notify": "Hi"})
    desk.post("/jobs/greet/run")
    desk.post("/tokens", {"name": "laptop"})
    letter = {"from": "a", "to": "b", "type": "note", "subject": "s", "body": "kept"}
    desk.post("/mailbox/send", letter | {"ttlMs": TEN_YEARS * 1000})
    until(lambda: not desk.query("SELECT 1 FROM deliveries WHERE due IS NOT NULL"))


if __name__ == "__main__":
    target = Path(__file__).with_name(__version__)
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder, FakeTelegram() as phone:
        desk = Desk(Path(folder))
        (desk.home / "config.toml").write_text(CONFIG)
        telegram = {"TOKEN": phone.token, "USERS": "1001", "API_URL": phone.url}
        desk.env |= {f"NIGHTDESK_TELEGRAM__{key}": value for key, value in telegram.items()}
        desk.env["NIGHTDESK_SERVER__PORT"] = "0"
        try:
            fill(desk.start(), phone)
        finally:
            desk.stop()
        (target / "config.toml").write_text(CONFIG)
        (target / "state.sql").write_text(
            "\n".join(sqlite3.connect(desk.home / "state.db").iterdump()) + "\n"
        )
