import time

from daemon.base.clock import iso
from tests.bridges.mailbox.client import Attached, edit


def test_the_sweep_takes_only_what_is_spent(box, desk):
    agent = Attached(desk)
    box.send("ann", agent.id, "expired", ttlMs=1)
    everyone = [box.send("ann", "*", body)["id"] for body in ("read by all", "read by one")]
    for name in ("a", "gone"):
        box.post("agents/register", agentId=name, name=name, pid=1)
    for message, reader in [(0, "a"), (0, agent.id), (1, "a")]:
        box.post("ack", messageId=everyone[message], readerId=reader)
    assert box.bodies("query") == ["read by one", "read by all"]

    edit(desk, "UPDATE mailbox_receipts SET read = ?", iso(time.time() - 601))
    edit(desk, "UPDATE mailbox_agents SET seen = seen - 61 WHERE id = 'gone'")
    desk.reconfigure(mailbox={"requests_per_minute": 500})  # a start begins with a sweep
    desk.wait_event("mailbox.swept", count=2)
    assert box.bodies("query") == ["read by one"]
    assert {found["agentId"] for found in box.agents()} == {"a", agent.id}
    assert agent.hears() == ""
