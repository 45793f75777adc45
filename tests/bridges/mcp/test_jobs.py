import asyncio

import pytest

from tests.bridges.mailbox.client import Attached, named_token
from tests.bridges.mcp.client import connected
from tests.harness import until

HOURLY = {"intervalMs": 3_600_000, "action": "look at the build"}


async def test_a_timer_writes_to_its_own_conversation(desk):
    desk.configure(jobs={"backup": {"every": "1h", "notify": "Back up"}}).start()
    agent = Attached(desk)
    async with (
        connected(desk, CLAUDE_CODE_SESSION_ID=agent.session) as tools,
        connected(desk) as unhooked,
    ):
        made = await tools("cron_schedule", name="poll", intervalMs=0, action="touch not-a-command")
        assert made.items() >= {"ok": True, "name": "poll", "intervalMs": 1000}.items()
        assert made["nextRun"] < made["expires"]
        heard = until(agent.hears)
        assert "not from your owner" in heard
        assert "touch not-a-command" in heard
        assert not list(desk.project.iterdir())
        assert "already" in await tools.refused("cron_schedule", name="poll", **HOURLY)

        for name in ("backup", "poll", f"{agent.id}~poll"):
            assert "no job" in await unhooked.refused("cron_cancel", name=name)
        assert (await unhooked("cron_list"))["jobs"] == []

        for name in "abcd":
            await tools("cron_schedule", name=name, enabled=False, **HOURLY)
        assert "5" in await tools.refused("cron_schedule", name="e", **HOURLY)
        listed = await tools("cron_list")
        jobs = {job["name"]: job for job in listed["jobs"]}
        assert (listed["count"], listed["maxConcurrent"]) == (5, 5)
        assert jobs["a"].items() >= (HOURLY | {"enabled": False, "runCount": 0}).items()
        assert jobs["poll"]["runCount"] > 0
        assert await tools("cron_cancel", name="poll") == {"ok": True, "name": "poll"}
        assert len(desk.get("/jobs")["jobs"]) == 5

        await unhooked("cron_schedule", name="poll", intervalMs=1000, action="wake up")
        me = next(job for job in desk.get("/jobs")["jobs"] if job["text"] == "wake up")["name"]
        desk.wait_event("inbox.queued", conversation=me.partition("~")[0])
        assert [m["body"] for m in (await unhooked("cron_list"))["messages"]] == ["wake up"]


@pytest.mark.needs("bwrap")
async def test_a_scheduled_command_is_judged_at_every_firing_and_confined(desk):
    desk.configure(policy={"deny": ["mkdir *"]}, jobs={"sandbox": False}).start()
    outside = desk.user_home / "escaped"

    def fire(name):
        [job] = [job for job in desk.get("/jobs")["jobs"] if job["name"].endswith(f"~{name}")]
        return desk.post(f"/jobs/{job['name']}/run")["id"]

    def ending(run):
        return desk.wait_event("run.ended", subject=str(run), timeout=30)["to"]

    async with connected(desk) as tools:
        command = f"touch inside {outside}"
        made = await tools("cron_schedule", name="a", intervalMs=1, action="x", command=command)
        assert made["intervalMs"] == 60_000
        await tools("cron_cancel", name="a")
        await tools("cron_schedule", name="risky", command=command, **HOURLY)
        await tools("cron_schedule", name="banned", command="mkdir made", **HOURLY)

        assert ending(fire("banned")) == "skipped"
        run, card = fire("risky"), desk.wait_pending()
        assert card["command"] == command
        assert (
            desk.http("POST", f"/approvals/{card['id']}/decision", {"allow": True}, "agent")[0]
            == 403
        )
        desk.decide(card, allow=False)
        assert ending(run) == "skipped"
        assert not list(desk.project.iterdir())

        await tools("cron_schedule", name="allowed", command=f"{command} too", **HOURLY)
        for _ in "12":
            run = fire("allowed")
            desk.decide(desk.wait_pending())
            ending(run)
        assert sorted(path.name for path in desk.project.iterdir()) == ["inside", "too"]
        assert not outside.exists()


def test_another_machine_gets_no_command_and_no_watch(desk):
    token = named_token(desk.start(), "laptop")
    there = f"/mcp/conversations/{Attached(desk, token).id}"
    remote = {"name": "n", "command": "ls", **HOURLY}
    assert desk.http("POST", f"{there}/cron_schedule", remote, token)[0] == 403
    assert desk.http("POST", f"{there}/watch_start", {"paths": ["."]}, token)[0] == 403


async def reported(desk, tools, touched, count):
    """Add files to these folders until so many are reported: a watch takes a moment to begin."""
    folders = set()
    for attempt in range(60):
        for folder in touched:
            (desk.project / folder / str(attempt)).touch()
        await asyncio.sleep(1)
        for message in (await tools("mail_inbox"))["messages"]:
            folders |= {path.rpartition("/")[0] for path in message["body"].splitlines()[1:]}
        if len(folders) >= count:
            break
    return folders


async def test_a_flat_watch_leaves_subfolders_out(desk):
    (desk.project / "src/deep").mkdir(parents=True)
    desk.configure(flags={"mailbox": "on"}).start()
    async with connected(desk) as tools:
        await tools("watch_start", paths=[".", "src"], recursive=False)
        assert await reported(desk, tools, ("src/deep", "src", "."), 2) == {"src", ""}


async def test_a_watch_is_listed_reports_its_own_paths_and_stops(desk):
    for folder in ("src", "pages/[id] é/deep", "docs/src"):
        (desk.project / folder).mkdir(parents=True)
    desk.configure(flags={"mailbox": "on"}).start()
    async with connected(desk) as tools:
        flat = await tools("watch_start", paths=["src/"], recursive=False, events=["add"])
        deep = await tools("watch_start", paths=[str(desk.project / "pages/[id] é")])
        listed = {watch["id"]: watch for watch in (await tools("watch_list"))["watches"]}
        for made, expected in [
            (flat, {"paths": ["src"], "events": ["add"], "recursive": False}),
            (deep, {"paths": ["pages/[id] é"], "recursive": True}),
        ]:
            assert made.items() >= expected.items()
            assert listed[made["watch_id"]].items() >= expected.items()

        touched = ("docs/src", "src", "pages/[id] é/deep")
        assert await reported(desk, tools, touched, 2) == {"src", "pages/[id] é/deep"}

        assert "no job" in await tools.refused("cron_cancel", name=flat["watch_id"])
        for made in (flat, deep):
            assert (await tools("watch_stop", watch_id=made["watch_id"]))["ok"]
        assert "no watch" in await tools.refused("watch_stop", watch_id=flat["watch_id"])
        assert (await tools("watch_list"))["watches"] == []


async def test_a_watch_takes_only_so_many_paths_and_only_in_the_project(desk):
    (desk.project / "src").mkdir()
    (desk.project / "out").symlink_to(desk.user_home)
    async with connected(desk.start()) as tools:
        for path in ("..", "/etc", "out", "~"):
            assert "outside the project" in await tools.refused("watch_start", paths=[path])
        assert "patterns" in await tools.refused("watch_start", paths=["src/*.py"])
        assert "16" in await tools.refused("watch_start", paths=["src"] * 17)

        for _ in range(4):
            assert (await tools("watch_start", paths=list("abcdefghijklmnop")))["ok"]
        assert "64" in await tools.refused("watch_start", paths=["src"])
