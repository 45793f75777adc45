from tests.bridges.mailbox.client import edit

OK = {"ok": True}


def test_an_agent_is_as_its_registration_and_heartbeats_say(box, desk):
    assert box.post("agents/register", agentId="w@1", name="W", pid=7, role="worker") == OK
    [fresh] = box.agents()
    assert fresh == {
        "agentId": "w@1",
        "name": "W",
        "role": "worker",
        "sessionId": "external",
        "status": "idle",
        "iterations": 0,
        "toolCalls": 0,
        "lastActivityAt": fresh["lastSeenAt"],
        "lastSeenAt": fresh["lastSeenAt"],
        "online": True,
        "pid": 7,
        "source": "http",
    }
    box.post("agents/heartbeat", agentId="w@1", status="busy", currentTool="grep", toolCalls=3)
    edit(desk, "UPDATE mailbox_agents SET beat = beat + 4")
    assert box.post("agents/heartbeat", agentId="w@1", status="too soon") == OK
    assert box.agents()[0].items() >= {"status": "busy", "currentTool": "grep"}.items()
    edit(desk, "UPDATE mailbox_agents SET beat = beat - 70, seen = seen - 61")
    assert (box.agents("/online"), box.agents()[0]["online"]) == ([], False)
    box.post("agents/heartbeat", agentId="w@1", iterations=2, toolCalls=None)
    assert box.agents("/online")[0].items() >= {"iterations": 2, "toolCalls": 3}.items()

    assert box.post("agents/heartbeat", agentId="nobody") == OK
    box.post("agents/heartbeat", agentId="new", name="N", sessionId="s")
    assert [(a["agentId"], a["sessionId"]) for a in box.agents()] == [
        ("new", "s"),
        ("w@1", "external"),
    ]
    box.post("agents/register", agentId="w@1", name="W", pid=8)
    assert box.agents()[0].items() >= {"status": "idle", "toolCalls": 0, "pid": 8}.items()


def test_only_silent_clients_are_purged(box, desk):
    for client in ("tui", "web"):
        assert box.post("register-client", clientId=client, name=client, pid=1) == OK
    edit(desk, "UPDATE mailbox_clients SET seen = seen - 61")
    assert box.post("heartbeat", clientId="web") == OK
    assert [box.post("purge-clients") for _ in "12"] == [OK | {"purged": 1}, OK | {"purged": 0}]
