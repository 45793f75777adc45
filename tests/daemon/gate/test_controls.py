"""What stopping, resuming and coming back do to the calls that wait."""

import asyncio
from dataclasses import replace

import pytest

from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.budget.model import Usage
from daemon.gate.model import Hook, RunRules


def shell(command):
    return Call(kind="shell", command=command, cwd="/tmp")


async def held(bench, group, command):
    """A hook that has come to wait for its card."""
    hook = group.create_task(bench.core.gate.before_call(bench.ref, shell(command), Hook()))
    while not bench.core.approvals.pending():
        assert not hook.done()
        await asyncio.sleep(0.01)
    return hook


async def test_a_stop_ends_the_turn_at_the_call_that_waits_and_at_the_next(bench):
    core = bench.core
    bench.configure(policy={"ask": ["make *"]})
    core.reports.started(replace(bench.ref, session="idle"))
    async with asyncio.TaskGroup() as group:
        hook = await held(bench, group, "make")
        (stopped,) = core.controls.stop("all", "cli")
    assert stopped.session == bench.ref.session
    following = await core.gate.before_call(bench.ref, shell("ls"), Hook())
    for ruled in (hook.result(), following):
        assert (ruled.outcome, ruled.halt, ruled.by) == ("deny", True, "owner")


async def test_a_call_that_a_ceiling_held_goes_on_when_the_owner_is_back(bench):
    core = bench.core
    bench.configure(budget={"daily_usd": 1, "prices": {"priced": {"input": 2, "output": 0}}})
    who = core.conversations.meet(bench.ref)
    await core.budget.record(who, [Usage(key="reply", model="priced", input=10**6)])
    core.desk.set_away(True, by="cli")
    async with asyncio.TaskGroup() as group:
        chore = group.create_task(core.controls.release_holds())
        hook = await held(bench, group, "ls")
        core.desk.set_away(False, by="cli")
        assert (await hook).outcome == "allow"
        chore.cancel()


async def test_an_offer_to_raise_a_ceiling_lapses_with_its_day(bench):
    bench.configure(budget={"daily_usd": 1})
    day = bench.core.budget.today().start
    bench.core.controls.accept_raise("daily_usd", 2, day=day, by="phone")
    assert [ceiling.limit for ceiling in bench.core.budget.ceilings()] == [2]
    bench.now += 86400
    with pytest.raises(Refusal, match="another day"):
        bench.core.controls.accept_raise("daily_usd", 2, day=day, by="phone")


@pytest.mark.parametrize(
    ("run", "reason"),
    [("", "answered elsewhere: the turn has ended"), ("r1", "the turn has ended")],
)
async def test_only_a_conversation_with_a_terminal_was_answered_elsewhere(bench, run, reason):
    core = bench.core
    bench.configure(policy={"ask": ["make *"]})
    bench.ref = replace(bench.ref, run=run)
    core.gate.govern("r1", RunRules(profile="read", ask_timeout=60))
    async with asyncio.TaskGroup() as group:
        await held(bench, group, "make")
        (card,) = core.approvals.pending()
        core.reports.turn_ended(bench.ref)
    assert core.approvals.get(card.id).reason == reason
