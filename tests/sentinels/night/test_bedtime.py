import json
import os

import pytest

from daemon.budget.model import Ceiling
from daemon.plugin import Quota
from sentinels.night.bedtime import forecast, machine
from sentinels.night.bedtime.forecast import Usual
from tests.harness import until
from tests.sentinels.loop.stage import Stage
from tests.sentinels.sessions import Session


def checks(desk):
    found = desk.get("/bedtime")["checks"]
    return {check["name"]: (check["state"], check["detail"]) for check in found}


def test_with_no_phone_the_owner_cannot_walk_away_and_a_check_sets_nothing(desk):
    desk.env["PATH"] = os.defpath
    desk.start()
    assert "✗ Phone" in desk.cli("bedtime", "--check", status=1).stdout
    assert not desk.get("/bedtime")["away"]
    assert desk.http("POST", "/bedtime", token="agent")[0] == 403


def test_the_phone_the_hooks_and_who_waits_are_checked(desk, phone):
    desk.env["PATH"] = os.defpath
    desk.use_telegram(phone).start()
    desk.cli("attach", "claude-code")
    Session(desk, "a").prompt("Go")
    push = desk.ask("git push")
    until(lambda: desk.get("/status").get("telegram", {}).get("state") == "ok", 60)
    found = checks(desk)
    assert found["Telegram"] == ("ok", "reachable")
    assert found["claude-code"][0] == "ok"
    assert "its hooks work; last heard" in found["claude-code"][1]
    assert found["Waiting"][0] == "problem"
    assert push["id"] in found["Waiting"][1]

    (hook,) = desk.home.rglob("*hook*.py")
    hook.unlink()
    reply = json.loads(desk.cli("bedtime", "--json").stdout)
    assert (reply["away"], reply["ready"]) == (True, False)
    assert any(line.startswith("✗ claude-code") for line in reply["summary"])


def test_frequent_calls_are_listed_with_their_rule_until_it_is_added(desk, phone):
    desk.env["PATH"] = os.defpath
    desk.use_telegram(phone).configure(policy={"allow": []}).start()
    session = Session(desk, "a").prompt("Go")
    for command in ["make lint", "frobnicate --all", "ls"] * 3 + ["terraform plan"]:
        session.shell(command)
    for _ in range(3):
        desk.ask("git push")

    stops = {stop["example"]: stop for stop in desk.get("/bedtime")["wouldWait"]}
    times = {name: stop["times"] for name, stop in stops.items()}
    assert times == {"make lint": 3, "frobnicate --all": 3, "git push": 3}
    assert stops["git push"]["risky"]
    rules = stops["frobnicate --all"]["rules"]
    desk.reconfigure(policy={"projects": {str(desk.project): {"allow": rules}}})
    assert desk.ask("frobnicate --all")["status"] == "allowed"
    until(lambda: desk.get("/status").get("telegram", {}).get("state") == "ok", 60)
    phone.send_text("/bedtime")
    text = phone.wait_message("Away is set", timeout=90).text
    assert f"allow = {json.dumps(stops['make lint']['rules'])}" in text
    assert "frobnicate" not in text
    desk.wait_event("desk.away", by="telegram:1001")


@pytest.mark.needs("claude")
def test_with_no_agent_attached_nothing_is_watched(desk):
    found = checks(desk.start())
    assert (found["claude-code"][0], found["Agents"][0]) == ("unknown", "problem")
    assert "nightdesk attach claude-code" in found["claude-code"][1]


def test_a_count_of_runs_that_was_cut_off_says_so(desk):
    desk.env["PATH"] = os.defpath
    desk.configure(jobs={"tick": {"every": "20s", "notify": "Tick"}}).start()
    assert checks(desk)["Jobs"][1].startswith("at least 1,000 runs")


def test_past_runs_forecast_the_night(desk):
    stage = Stage(desk)
    job = {"every": "1h", "prompt": "Tidy up", "cwd": str(desk.project), "agent": "puppet"}
    desk.env["PATH"] = os.defpath
    desk.configure(budget={"weekly_usd": 500}, jobs={"tidy": job}).start()
    assert checks(desk)["Budget weekly_usd"][0] == "unknown"
    stage.script({"tokens": [2]})
    desk.post("/jobs/tidy/run")
    desk.wait_event("run.ended", timeout=60, to="succeeded")
    state, detail = checks(desk)["Budget weekly_usd"]
    assert (state, "jobs need about $" in detail) == ("ok", True)
    desk.reconfigure(budget={"weekly_usd": 5}, flags={"loop": "off"})
    until(lambda: desk.get("/status")["flags"]["loop"]["state"] == "off")
    found = checks(desk)
    assert found["Budget weekly_usd"][0] == "problem"
    assert found["Jobs"] == ("problem", "tidy cannot run. Fix: nightdesk flag loop on")


@pytest.mark.parametrize(
    ("used", "before", "after", "state"),
    [(6, 2, 5, "ok"), (6, 3, 0, "problem"), (6, 0, 6, "problem"), (10, 0, 0, "problem")],
)
def test_runs_after_the_reset_count_against_a_fresh_ceiling(used, before, after, state):
    ceiling = Ceiling(name="daily_usd", unit="usd", used=used, limit=10)
    job = Usual(agent="a", usd=2, tokens=9)
    assert forecast.against_ceiling(ceiling, [(job, before)], [(job, after)]).state == state


@pytest.mark.parametrize(
    ("spent", "runs", "state"), [(6, 3, "ok"), (6, 5, "problem"), (0, 1, "unknown")]
)
def test_a_quota_is_priced_by_what_has_filled_it(spent, runs, state):
    quota = Quota(window="weekly", percent=60, resets_at=9000)
    due = [(Usual(agent="a", usd=1, tokens=9), runs)]
    assert (
        forecast.against_quota("a", quota, limit=100, spent=spent, runs=due, now=0).state == state
    )


GNOME = "power sleep-inactive-ac-timeout 900\npower sleep-inactive-ac-type '{}'\n"


def test_sleep_is_unknown_unless_a_setting_tells(tmp_path):
    etc = tmp_path / "etc/systemd"
    for name in ("logind.conf.d", "system"):
        (etc / name).mkdir(parents=True)
    (etc / "logind.conf").write_text("[Login]\n#IdleAction=suspend\n")
    assert machine.linux_sleep(tmp_path, "")[0] == "unknown"
    assert machine.linux_sleep(tmp_path, GNOME.format("nothing"))[0] == "ok"
    assert "15 idle minutes" in machine.linux_sleep(tmp_path, GNOME.format("suspend"))[1]
    (etc / "logind.conf.d/idle.conf").write_text("[Login]\r\nIdleAction = suspend\r\n")
    assert machine.linux_sleep(tmp_path, "")[0] == "problem"
    (etc / "system/sleep.target").symlink_to(os.devnull)
    assert machine.linux_sleep(tmp_path, GNOME.format("suspend"))[0] == "ok"


@pytest.mark.parametrize(
    ("line", "state"),
    [
        (" sleep 0", "ok"),
        (" sleep 1 (sleep prevented by caffeinate)", "ok"),
        (" sleep 1 (sleep prevented by powerd)", "problem"),
        ("", "unknown"),
    ],
)
def test_pmset_is_read(line, state):
    assert machine.mac_sleep(f"Currently in use:\n displaysleep 0\n{line}\n")[0] == state


def test_too_little_disk_is_a_problem(tmp_path):
    folders = [str(tmp_path), str(tmp_path / "gone")]
    assert [machine.disk(folders, least).state for least in (0, 2**70)] == ["ok", "problem"]
