import json

import pytest

from tests.harness import until
from tests.hooks import Agent

SOURCE = """
import asyncio
from pathlib import Path
from daemon.plugin import Notice, Route, Table

HERE = Path(__file__).parent
(HERE / "imported").touch()

class Settings(Table):
    word: str = "hello"

async def setup(context):
    if (HERE / "hang").exists():
        await asyncio.Event().wait()

    async def serve(request):
        return {"word": context.settings.word}

    async def unload(reason):
        with (HERE / "reasons").open("a") as file:
            print(reason, file=file)

    context.route(Route("GET", "/probe", serve))
    context.on_unload(unload)
    context.subscribe(lambda event: 1 / 0, "desk.away")
    context.notify(Notice(title="probe is up"))
"""


@pytest.fixture
def probe(desk, tmp_path):
    """A third party's plug-in, found through its entry point."""
    package, record = tmp_path / "site/probe", tmp_path / "site/probe-1.dist-info"
    package.mkdir(parents=True)
    record.mkdir()
    (package / "__init__.py").write_text(SOURCE)
    (package / "plugin.toml").write_text('routes = ["/probe"]')
    (record / "METADATA").write_text("Name: probe\nVersion: 1")
    (record / "entry_points.txt").write_text("[nightdesk.plugins]\nprobe = probe")
    desk.env["PYTHONPATH"] = str(package.parent)
    return package


def state(desk):
    return desk.get("/status")["flags"]["probe"]["state"]


def test_off_shadow_on_and_a_bad_table(desk, probe):
    desk.start()
    assert desk.http("GET", "/probe")[0] == 409 and not (probe / "imported").exists()
    desk.cli("flag", "probe", "shadow")
    assert state(desk) == "running" and desk.notices() == []
    desk.reconfigure(flags={"probe": "on"}, probe={"word": "hi"})
    assert until(desk.notices)[0]["title"] == "probe is up" and desk.get("/probe") == {"word": "hi"}
    desk.reconfigure(probe={"wrod": 1})
    until(lambda: state(desk) == "failed")
    assert "'word'" in desk.notices()[0]["text"] and desk.ask("ls")["status"] == "allowed"
    desk.reconfigure(probe=None)
    until(lambda: state(desk) == "running")
    desk.stop()
    assert (probe / "reasons").read_text().split() == ["off", "failure", "shutdown"]
    logged = [
        (e["to"], e["shadow"]) for e in desk.events(log="sentinel-events") if e["source"] == "probe"
    ]
    assert logged[:3] == [("running", True), ("off", True), ("running", False)]
    assert [to for to, _ in logged[3:]] == ["failed", "running", "off"]


def test_one_that_raises_is_restarted_and_reported_once(desk, probe):
    desk.configure(flags={"probe": "on"}).start()
    for crashes in (1, 2):
        desk.post("/desk/away")
        desk.post("/desk/back")
        until(lambda crashes=crashes: len(desk.events("plugin.failed")) == crashes)
        until(lambda: state(desk) == "running")
    assert [n["text"] for n in desk.notices() if n["text"]] == [
        "ZeroDivisionError: division by zero"
    ]


def test_one_that_hangs_holds_up_nothing_and_recovers(desk, probe):
    (probe / "hang").touch()
    desk.configure(flags={"probe": "on", "stall": "on"}).start()
    assert desk.ask("ls")["status"] == "allowed" and desk.http("GET", "/probe")[0] == 503
    (probe / "hang").unlink()
    assert "Timeout" in desk.wait_event("plugin.failed", timeout=30)["detail"]["error"]
    until(lambda: state(desk) == "running")


def test_a_sentinel_is_judged_by_shadow_counts_votes_and_replay(desk):
    agent = Agent(desk.configure(flags={"stall": "shadow"}, stall={"after": 0.5}).start())
    agent.send("UserPromptSubmit", prompt="Think")
    assert desk.wait_event("stall.nudged")["shadow"] and desk.notices() == []
    desk.reconfigure(flags={"stall": "on"})
    (notice,) = until(desk.notices)  # what it said in shadow does not silence it
    desk.kill()
    desk.start()
    until(lambda: desk.get("/status")["flags"]["stall"]["lastTick"], what="its first look")
    assert len(desk.notices()) == 1
    for button in notice["buttons"]:
        desk.post(f"/buttons/{button['token']}")
    flag = json.loads(desk.cli("flags", "--json").stdout)["flags"]["stall"]
    counts = {"spoke": 1, "wouldHaveSpoken": 1, "useful": 0, "notUseful": 1}
    assert {key: flag[key] for key in counts} == counts
    assert "spoken 1 time" in desk.cli("replay", "stall", "--since", "7d").stdout
    assert "spoken 0 time" in desk.cli("replay", "stall", "--set", "after=1h").stdout
