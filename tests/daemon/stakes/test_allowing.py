"""Each kind of asker gets its stakes, and an Allow holds only for what the card showed."""

import asyncio
import contextlib
import threading

import pytest

from daemon.approvals.card import outcome
from daemon.base.calls import Call
from daemon.gate.model import Hook, HookConnection, ScriptRequest, StillWaiting
from daemon.stakes import deletes, look, service


class Asking:
    def __init__(self, shop):
        self.core, self.ref = shop.bench.core, shop.bench.ref
        self.ledger = self.core.approvals

    def call(self, command):
        return Call(kind="shell", command=command, cwd=self.ref.cwd)

    def hook(self, command):
        return asyncio.create_task(self.core.gate.before_call(self.ref, self.call(command), Hook()))

    async def poll(self, command):
        """As the hook client asks."""
        hook = Hook(connection=HookConnection(request="r1", polling=True))
        return await self.core.gate.before_call(self.ref, self.call(command), hook)

    async def keep_polling(self, command):
        while True:
            with contextlib.suppress(StillWaiting):
                return await self.poll(command)

    async def card(self, hook):
        while not self.ledger.pending():
            assert not hook.done(), hook.result()
            await asyncio.sleep(0.01)
        return self.ledger.pending()[0]

    def allow(self, approval):
        return self.ledger.decide(approval.id, allow=True, by="cli")


@pytest.fixture
def asking(shop, monkeypatch):
    monkeypatch.setattr(service, "PATIENCE", 60)
    shop.bench.configure(checkpoints={"enabled": False}, policy={"judge_all": True})
    shop.sh("echo 'echo first' > go.sh")
    return Asking(shop)


@pytest.mark.parametrize(
    ("command", "change", "then"),
    [
        ("sh go.sh", "echo 'echo second' > go.sh", "│ echo second"),
        ("sh new.sh", "echo 'echo second' > new.sh", "│ echo second"),
        ("git push", "git commit -qam Sneaked", "“Sneaked”"),
        ("git push", "git remote set-url origin ../elsewhere", "../elsewhere"),
        ("rm -r src", "touch src/only-copy", "cannot be restored"),
    ],
)
async def test_a_change_between_the_card_and_the_allow_is_asked_about(
    shop, asking, command, change, then
):
    hook = asking.hook(command)
    first = await asking.card(hook)
    shop.sh(change)
    asking.allow(first)
    second = await asking.card(hook)
    assert then in second.subject.stakes[0] and "has changed since" in second.subject.why
    assert outcome(asking.ledger.get(first.id)).endswith("Nothing ran.")
    shop.sh("touch unrelated")
    asking.allow(second)
    assert (await hook).outcome == "allow"


async def test_a_late_allow_does_not_cover_a_script_that_was_rewritten(shop, asking):
    for is_rewritten in (False, True):
        hook = asking.hook("sh go.sh")
        first = await asking.card(hook)
        asking.ledger.put_off(first.id, "cli")
        await hook
        asking.allow(first)
        if is_rewritten:
            shop.sh("echo 'echo second' > go.sh")
        hook = asking.hook("sh go.sh")
        if is_rewritten:
            asking.allow(await asking.card(hook))
        assert (await hook).outcome == "allow"
        assert asking.ledger.get(first.id).delivery == ("lost" if is_rewritten else "taken")


async def test_nor_does_the_allow_of_a_call_that_the_agent_had_blocked(shop, asking):
    gate, call = asking.core.gate, asking.call("sh go.sh")
    asking.core.desk.set_away(True, by="cli")
    hook = asyncio.create_task(gate.blocked(asking.ref, call, Hook(), "unsafe", may_retry=True))
    asking.allow(await asking.card(hook))
    assert (await hook).outcome == "allow"
    shop.sh("echo 'echo second' > go.sh")
    hook = asking.hook("sh go.sh")
    asking.allow(await asking.card(hook))
    assert (await hook).outcome == "allow"


async def test_a_scripts_request_is_closed_if_what_it_showed_has_changed(shop, asking):
    scripts, terms = asking.core.scripts, ScriptRequest()
    for command, change, status in (
        ("sh go.sh", "touch go.sh", "allowed"),
        ("sh go.sh", "echo more >> go.sh", "cancelled"),
        ("git push", "git branch other", "allowed"),
        ("git push", "git commit -qam Sneaked", "cancelled"),
        ("git push origin other", "git commit -qm Unrelated --allow-empty", "allowed"),
        ("git push origin other", "git branch -f other main", "cancelled"),
        ("git push origin HEAD~:other", "git commit -qm Moved --allow-empty", "cancelled"),
        ("git push origin HEAD", "git switch -q other", "cancelled"),
    ):
        call = asking.call(command)
        approval = scripts.submit(call, terms, await scripts.examine(call, terms))
        assert approval.subject.stakes
        shop.sh(change)
        assert asking.allow(approval).status == status


async def test_a_look_that_hangs_or_fails_still_gives_a_card_and_reads_get_none(
    asking, monkeypatch
):
    released, looked_at = threading.Event(), []

    def broken(call, *_):
        looked_at.append(call.command)
        if "hangs" in call.command:
            released.wait()
        raise ValueError

    monkeypatch.setattr(look, "look", broken)
    await asking.hook("git status")
    try:
        for command, patience in (("rm fails", 60), ("rm hangs", -0.9)):
            monkeypatch.setattr(service, "PATIENCE", patience)
            hook = asking.hook(command)
            card = await asking.card(hook)
            assert card.subject.stakes[0].startswith("What is at stake could not be checked")
            asking.allow(card)
            assert (await hook).outcome == "allow"
    finally:
        released.set()
    assert "git status" not in looked_at


def test_only_the_owner_is_given_the_stakes(desk):
    (desk.project / "go.sh").write_text("echo private\n")
    asked = desk.start().ask("sh go.sh")
    path = f"/approvals/{asked['id']}"
    assert "private" not in str([asked, desk.get(path, token="agent")])
    assert desk.get(path)["stakes"] == ["Runs go.sh (1 line):\n│ echo private"]


def time_out(monkeypatch, *outcomes):
    """Of the next looks at a delete, those with True run out of time."""
    describe, late = deletes.describe, iter(outcomes)

    def slowly(*arguments):
        if next(late, False):
            raise TimeoutError
        return describe(*arguments)

    monkeypatch.setattr(deletes, "describe", slowly)


@pytest.mark.parametrize("looks", [(False, True), (True, False)])
async def test_a_busy_machine_costs_no_second_tap(asking, monkeypatch, looks):
    time_out(monkeypatch, *looks)
    hook = asyncio.create_task(asking.keep_polling("sh go.sh; rm .env"))
    asking.allow(await asking.card(hook))
    while not (hook.done() or asking.ledger.pending()):
        await asyncio.sleep(0.01)
    assert not asking.ledger.pending() and (await hook).outcome == "allow"


async def test_a_card_with_a_gap_still_vouches_for_the_rest(shop, asking, monkeypatch):
    time_out(monkeypatch, True)
    hook = asyncio.create_task(asking.keep_polling("sh go.sh; rm .env"))
    first = await asking.card(hook)
    shop.sh("echo 'echo second' > go.sh")
    monkeypatch.setattr(look, "look", None)
    asking.allow(first)
    await asking.card(hook)
    hook.cancel()


async def test_a_hook_that_waits_for_the_second_look_has_not_gone(asking, monkeypatch):
    hook = asking.hook("rm .env")
    card, connected = await asking.card(hook), []

    def describe(*_):
        connected.append(asking.core.waiting_hooks.is_connected(card.id))

    monkeypatch.setattr(deletes, "describe", describe)
    asking.allow(card)
    await hook
    assert connected == [True]


async def test_a_void_allow_stays_void_when_its_hook_comes_back(asking):
    hook = asyncio.create_task(asking.poll("sh go.sh"))
    first = await asking.card(hook)
    hook.cancel()
    await asyncio.wait([hook])
    asking.ledger.outdated(asking.allow(first))
    hook = asyncio.create_task(asking.poll("sh go.sh"))
    assert "has changed since" in (await asking.card(hook)).subject.why
    hook.cancel()
