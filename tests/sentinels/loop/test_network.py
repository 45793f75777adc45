"""What a run reaches, tried by a puppet in the real daemon on servers of the test's own."""

import contextlib
import json
import shutil
import signal

import pytest

from tests.fakes.site import Site
from tests.harness import until
from tests.sentinels.loop.stage import repository

pytestmark = pytest.mark.needs("bwrap", "curl")

# Through the proxy, also for an address that curl would take for the cell's own.
GET = "curl -s --noproxy ''"


@pytest.fixture
def confined(stage):
    repository(stage.desk.project)
    stage.confine()
    return stage


@pytest.fixture
def sites():
    with contextlib.ExitStack() as stack:
        yield lambda *address: stack.enter_context(Site(*address))


def turn(script):
    return {"run": script, "reply": "OUTPUT\nMARKER"}


def said(run):
    assert run["history"], run
    return run["history"][-1]["reply"]


def card_for(desk, host):
    return until(lambda: [c for c in desk.pending() if c["command"] == host], 90, host)[-1]


def test_a_run_reaches_what_is_listed_and_what_its_setup_used(confined, sites):
    desk = confined.desk
    listed, of_setup, other, upstream = sites(), sites(), sites(), sites()
    desk.env["http_proxy"] = f"http://me:open-sesame@{upstream.host}"  # stands for the internet
    desk.configure(loop={"hosts": [f"http://LocalHost:{listed.port}/docs"]}).start()
    desk.cli("away")
    setup = f"{GET} -f {of_setup.url}/setup; curl -sf http://packages.invalid/setup"
    script = f"""
        curl -s {listed.url}/door; {GET} -p {listed.url}/tunnel; {GET} {of_setup.url}/again
        curl -s http://packages.invalid/again
        curl -s {of_setup.url}/direct {other.url}/direct || echo no door
        curl -s http://eu.telemetry.invalid/
        curl -s http://unlisted.invalid/; curl -s https://unlisted.invalid/
        env | grep -c sesame
    """
    check = "curl -sf http://packages.invalid/check"
    run = confined.work(turn(script), worktree=True, setup=setup, check=check)

    assert run["stopReason"] == "done" and "no door" in said(run)
    assert "The owner has been asked" in said(run) and said(run).split()[-1] == "0"
    assert (listed.paths, of_setup.paths) == (["/door", "/tunnel"], ["/setup", "/again"])
    assert {path.split("/")[2] for path in upstream.paths} == {"packages.invalid"}
    assert len(upstream.paths) == 4 and other.paths == []
    assert [(card["command"], card["putOff"]) for card in desk.pending()] == [
        ("unlisted.invalid", True)
    ]
    visits = [(each["host"], each["port"], each["outcome"], each["step"]) for each in run["hosts"]]
    assert visits == [
        ("127.0.0.1", of_setup.port, "reached", "setup"),
        ("packages.invalid", 80, "reached", "setup"),
        ("localhost", listed.port, "reached", "turn"),
        ("127.0.0.1", listed.port, "reached", "turn"),
        ("eu.telemetry.invalid", 80, "refused", "turn"),
        ("unlisted.invalid", 80, "refused", "turn"),
        ("unlisted.invalid", 443, "refused", "turn"),
    ]
    desk.wait_event("loop.ended", subject=run["runId"])
    logged = [event for event in desk.events() if event["event"].startswith("network.")]
    assert [(e["detail"]["host"], e["event"], e["subject"]) for e in logged] == [
        (host, f"network.{outcome}", run["runId"]) for host, _, outcome, _ in visits
    ]
    assert "Hosts refused: eu.telemetry" in desk.cli("loop", "show", run["runId"]).stdout


def test_a_card_allows_a_host_for_the_run_or_for_the_project(confined, sites, phone):
    desk = confined.desk
    once, always, denied = (sites("127.0.0.2") for _ in range(3))
    desk.use_telegram(phone)
    desk.start().cli("away")
    first = confined.start(
        turn(f"""
            curl -s {always.url}/early
            until curl -sf {once.url}/once; do sleep 0.2; done
            until curl -s {denied.url} | grep denied; do sleep 0.2; done
        """),
        worktree=True,
    )
    assert "on your own machine" in card_for(desk, once.host)["caution"]
    message = phone.wait_message(once.host, timeout=60)
    assert message.silent
    assert message.labels == ["Allow for this run", "Allow for this project", "Deny"]
    phone.tap("Allow for this run", message_id=message.message_id)
    desk.decide(card_for(desk, denied.host), allow=False)
    confined.wait(first)
    told = " ".join(text for (text,) in desk.query("SELECT text FROM inbox"))
    assert f"has allowed {once.host}" in told and f"has denied {denied.host}" in told
    assert (once.paths, always.paths, denied.paths) == (["/once"], [], [])

    # The tap comes after the run, while the loop is off, and the daemon dies right after it.
    desk.reconfigure(flags={"loop": "off"})
    until(lambda: desk.http("GET", "/loop/hosts")[0] != 200, 30, "the loop to be off")
    (left,) = desk.pending()
    assert "only an Allow for the project" in left["note"]
    assert desk.decide(left, remember="project")["delivery"] == "none"
    desk.stop(signal.SIGKILL)
    desk.configure(flags={"loop": "on"}).start()

    both = turn(f"curl -s {always.url}/later; curl -s {once.url}/later")
    confined.work(both, worktree=True)
    assert (once.paths, always.paths) == (["/once"], ["/later"])
    (kept,) = json.loads(desk.cli("loop", "hosts", "--json").stdout)["hosts"]
    assert (kept["host"], kept["project"]) == (always.host, str(desk.project))
    assert desk.http("DELETE", f"/loop/hosts/{kept['id']}", token="agent")[0] == 403
    desk.cli("loop", "hosts", "--remove", always.host)
    confined.work(both, worktree=True)
    assert always.paths == ["/later"] and card_for(desk, always.host)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_tools_that_would_look_for_an_update_cause_no_card(confined, sites):
    registry = sites("127.0.0.2")
    confined.desk.start()
    script = f"""
        echo '{{"scripts": {{"test": "sleep 1; echo tested"}}}}' > package.json
        npm test --registry {registry.url}
        echo "pip checks: $PIP_DISABLE_PIP_VERSION_CHECK"
    """
    run = confined.work(turn(script), worktree=True)
    assert "\ntested\npip checks: 1" in said(run)
    assert run["hosts"] == confined.desk.pending() == []


def test_all_of_loopback_leaves_out_the_daemon_and_the_runs_own_servers(confined, sites):
    desk = confined.desk
    site, own = sites(), 18765  # below the ports that other tests are handed
    desk.configure(loop={"hosts": "127.0.0.1"}).start().cli("away")
    script = f"""
        curl -s {site.url}/direct; {GET} localhost:{site.port}/outside
        python3 -m http.server {own} --bind 127.0.0.1 >/dev/null 2>&1 &
        until curl -s localhost:{own}/README; do sleep 0.2; done
        curl -s {desk.url}/healthz || echo no door; {GET} {desk.url}/healthz
        for n in $(seq 12); do curl -s -o /dev/null http://$n.invalid; done
    """
    output = said(confined.work(turn(script), worktree=True))
    assert output.startswith("served /outside\nshop\nno door\n") and "nightdesk itself" in output
    assert len(desk.pending()) == 10


def test_a_jobs_hosts_reach_its_script_and_its_run_and_no_card_is_sent(confined, sites):
    desk = confined.desk
    of_loop, of_job, other = sites(), sites(), sites()
    job = {"cron": "0 0 29 2 *", "cwd": str(desk.project), "hosts": [of_job.url]}
    script = f"curl -s {of_job.url}/script; {GET} -f {other.url}"
    goal = {"goal": "Fix it", "worktree": True}
    desk.configure(loop={"hosts": [of_loop.host]})
    desk.configure(jobs={"script": job | {"run": script}, "goal": job | goal}).start()

    failed = desk.cli("jobs", "run", "script", "--wait", status=1).stdout
    assert f'add "{other.host}" to `hosts`' in failed
    assert desk.wait_event("network.refused", job="script")["detail"]["port"] == other.port
    assert f"network: only {of_job.host}" in desk.cli("jobs", "run", "script", "--dry-run").stdout

    confined.script(turn(f"curl -s {of_job.url}/goal {of_loop.url}/goal"))
    desk.cli("jobs", "run", "goal", "--wait")

    check = f"curl -sf {of_loop.url}/check && {GET} -f {other.url}"
    in_place = confined.work({}, check=check, maxTurns=1)
    assert f'add "{other.host}" to `hosts`' in in_place["history"][0]["check"]["output"]
    assert of_job.paths == ["/script", "/goal"] and of_loop.paths == ["/goal", "/check", "/check"]
    assert other.paths == desk.pending() == []
