import asyncio

from daemon.gate.model import ScriptRequest
from daemon.runtime import upkeep
from tests.harness import until


def test_each_outage_of_the_audit_log_is_reported(desk):
    audit = desk.home / "logs/audit.jsonl"

    def reports():
        return [n for n in desk.notices() if "cannot write its logs" in n["title"]]

    desk.start().wait_event("daemon.started")
    for outage in (1, 2):
        audit.unlink()
        audit.symlink_to(desk.project)  # a folder, which not even root can append to
        asked = desk.ask("ls")
        until(lambda outage=outage: len(reports()) == outage)
        audit.unlink()
        desk.wait_event("approval.decided", subject=asked["id"])
        desk.wait_event("daemon.recovered")
    assert len(reports()) == 2


async def test_a_chore_is_reported_once_for_each_outage(bench, monkeypatch):
    monkeypatch.setattr(upkeep, "RETRY", 0)
    monkeypatch.setattr(upkeep, "STEADY", 0.01)
    lives = [0, 0, 0, 0.05, 0, 0]

    async def chore():
        if lives:
            if life := lives.pop(0):
                await asyncio.sleep(life)
            raise OSError(f"it is broken, with {len(lives)} to go")

    await bench.core.upkeep.keep_going("do that", chore)
    assert bench.titles() == ["nightdesk cannot do that, and keeps trying"] * 2
    latest = [notice.text for _, _, notice in bench.core.notices.recent(0)]
    assert sorted(latest) == ["it is broken, with 0 to go", "it is broken, with 3 to go"]
    assert bench.core.store.get("incident:daemon:do that") is None


async def test_each_new_mistake_in_the_config_gets_a_message(bench):
    for mistake in ("[budget", "[budget", "budget = 3"):
        bench.core.home.config.write_text(mistake)
        await bench.core.reloader.reload()
    assert bench.titles() == ["The config was not loaded"] * 2


async def test_retention_deletes_the_old_but_nothing_that_waits(bench):
    core = bench.core
    waiting = core.scripts.ask("Still?", ScriptRequest(timeout=10**9))
    core.approvals.decide(core.scripts.ask("Old?", ScriptRequest()).id, allow=True, by="test")
    core.reports.prompt(bench.ref, "Old", typed=False)
    newest = core.events.last_seq()
    bench.now += 91 * 86400
    await core.upkeep.sweep_once()
    counts = [
        core.store.value(f"SELECT count(*) FROM {t}")
        for t in ("events", "approvals", "notices", "conversations")
    ]
    assert counts == [1, 1, 1, 0] and core.events.last_seq() == newest
    assert core.approvals.get(waiting.id).status == "pending"
