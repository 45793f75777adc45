"""`nightdesk init`, at a terminal and from a script."""

import json
import shlex
import tomllib

import pytest

from tests.e2e.terminal import Terminal
from tests.harness import NIGHTDESK


def saved(desk):
    return tomllib.loads((desk.home / "config.toml").read_text())


def answer(desk, *dialogue):
    command = f"{shlex.quote(str(NIGHTDESK))} init; cat"
    with Terminal(desk, desk.env).running("sh", "-c", command) as terminal:
        for question, typed in dialogue:
            terminal.wait_for(question)
            terminal.tmux("send-keys", typed, "Enter")
        terminal.wait_for("Next: `nightdesk attach`")


@pytest.mark.needs("tmux")
def test_a_newcomer_is_offered_all_of_it_and_enter_keeps_what_is_set(desk):
    answer(
        desk,
        ("Bot token", ""),
        ("Profile [read]", "commit"),
        ("Daily ceiling [none]", "$20"),
        ("Fetch prices daily? [no]", ""),
        ("Switch the loop on? [no]", "y"),
        ("Quiet hours [none]", "11pm-7am"),
        ("on the 24-hour clock", "23:00 - 7:05"),
    )
    config = saved(desk)
    assert (config["policy"]["profile"], config["budget"]) == ("commit", {"daily_usd": 20})
    assert (config["flags"]["loop"], config["notices"]["quiet_hours"]) == ("on", "23:00-07:05")
    shown = ("Bot token", "[commit]", "[$20", "daily? [no]", "on? [yes]", "[23:00-07:05]")
    answer(desk, *((question, "") for question in shown))
    assert saved(desk) == config


def test_a_script_sets_the_loop_and_quiet_hours_only_by_option(desk):
    desk.cli("init", stdin="\nedit\n5\nno\nyes\n23:00-07:00\n")
    assert "loop" not in saved(desk).get("flags", {}) and "notices" not in saved(desk)
    said = desk.cli("init", "--loop", "--quiet-hours", "22:00-6:00", "--json", stdin="").stdout
    wanted = {"profile": "edit", "dailyUsd": 5, "loop": "on", "quietHours": "22:00-06:00"}
    assert json.loads(said).items() >= wanted.items()
    before = saved(desk)
    for wrong in ("--quiet-hours=late", "--daily-usd=-1"):
        assert "such as" in desk.cli("init", "--no-loop", wrong, stdin="", status=2).stderr
    assert saved(desk) == before
    said = desk.cli("init", "--no-loop", "--quiet-hours", "none", "--json", stdin="").stdout
    assert json.loads(said).items() >= {"loop": "off", "quietHours": None}.items()
