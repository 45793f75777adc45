"""A sentinel's record, and flags that cannot be set as asked."""

import json

from tests.bridges.telegram.phone import shown
from tests.harness import until
from tests.sentinels.sessions import Session


def go_in_circles(desk, name):
    """`repeat` tells the agent, and then the owner."""
    before = len(desk.events("repeat.nudged"))
    session = Session(desk, name).prompt(f"Build {name}")
    for told, rounds in enumerate((3, 2), 1):
        for _ in range(rounds):
            session.shell("make", error="Exit code 2\nmake: no rule")
        until(lambda told=told: len(desk.events("repeat.nudged")) == before + told)
    return session


def test_the_record_has_the_words_and_to_whom_a_page_at_a_time(desk, phone):
    desk.configure(flags={"repeat": "shadow"}).use_telegram(phone).start()
    for name in ("one", "two"):
        go_in_circles(desk, name)
    assert desk.cli("flag", "repeat", "on").stdout == "repeat is on.\n"
    desk.wait_event("plugin.started", subject="repeat", mode="on")
    until(lambda: len(desk.events("repeat.nudged")) == 8, what="the standing findings again")
    session = go_in_circles(desk, "three")

    record = desk.get("/flags/repeat/record?limit=6")
    assert (record["total"], record["older"]) == (10, 4)
    (to_owner,), (to_agent,) = (said["words"] for said in record["said"][:2])
    assert (to_owner["lead"], to_agent["lead"]) == ("Told you", "Told the agent")
    assert to_agent["text"].splitlines()[-1] in session.heard
    assert "Build three" in record["said"][0]["name"]
    assert desk.http("GET", "/flags/repeat/record", token="agent")[0] == 403
    assert "'repeat'" in desk.cli("flags", "repaet", status=1).stderr

    first = desk.cli("flags", "repeat", "--limit", 6).stdout
    assert "Showing 1 to 6 of 10" in first and "Would have" not in first
    rest = desk.cli(*first.rpartition("nightdesk ")[2].split()).stdout
    assert rest.count("Would have told the agent: You seem to be going round") == 2
    assert "Showing 7 to 10 of 10" in rest and "Older" not in rest
    assert json.loads(desk.cli("flags", "stall", "--json").stdout)["said"] == []

    phone.send_text("/flags")
    panel = shown(phone, "repeat: on", button="What repeat found (10)")
    phone.tap("What repeat found (10)", message_id=panel.message_id)
    phone.tap("Older", message_id=shown(phone, "Showing 1 to 5 of 10").message_id)
    last = shown(phone, "Showing 6 to 10 of 10")
    assert "Would have told you:" in last.text and "Build one" in last.text and not last.labels


def test_a_flag_that_cannot_be_set_gives_the_cause_and_leaves_the_file(desk, phone):
    (desk.home / ".env").write_text("NIGHTDESK_FLAGS__BURN=off\n")
    desk.use_telegram(phone).start()
    phone.send_text("/flags")
    panel = shown(phone, "burn: off", button="burn → on")
    config = desk.home / "config.toml"

    def is_refused(name, cause):
        saved = config.read_bytes()
        status, reply = desk.http("POST", f"/flags/{name}", {"mode": "on"})
        assert status == 400 and cause in reply["error"]["message"]
        assert cause in desk.cli("flag", name, "on", status=2).stderr
        phone.tap(f"{name} → on", message_id=panel.message_id)
        shown(phone, reply["error"]["message"])
        assert config.read_bytes() == saved and not desk.events("flag.set")

    is_refused("burn", f"NIGHTDESK_FLAGS__BURN in {desk.home}/.env overrides")
    desk.configure(policy={"profile": "lax"})
    is_refused("stall", "policy.profile")
