"""Which turns the owner hears of, and with what sound."""

import asyncio

import pytest

from daemon.conversations.model import GONE
from daemon.notices.outbox import Outbox
from daemon.remote.model import FailureReporter
from daemon.remote.turn_ends import AWAITED


def end(owner, reply="Done.", *, seconds=5, task="Fix the upload tests", **how):
    ref, _ = owner.agent(task)
    owner.bench.now += seconds
    owner.core.reports.turn_ended(ref, reply, **how)


def turns(owner):
    return [notice for notice in owner.chat().values() if notice.key.startswith("turn:")]


async def test_at_the_desk_only_a_long_turn_is_told(owner):
    end(owner, "Want me to open a PR?")
    assert not turns(owner)
    end(owner, "Want me to open a PR?", seconds=300)
    assert [notice.priority for notice in turns(owner)] == ["routine"]


@pytest.mark.parametrize(
    ("reply", "failure", "priority", "title"),
    [
        ("All **done**.", None, "routine", "finished after 1m"),
        ("Want me to open a PR?", None, "important", "asks you"),
        ("Overloaded", "error", "important", "failed after 1m"),
        ("Log in", "login", "important", "needs a login"),
        ("", "interrupted", "routine", "broke off"),
    ],
)
async def test_while_away_every_turn_is_told(owner, reply, failure, priority, title):
    owner.core.desk.set_away(True, by="cli")
    end(owner, reply, seconds=90, failure=failure)
    (notice,) = turns(owner)
    assert (notice.block, notice.priority, notice.quoted) == (reply, priority, True)
    assert title in notice.title and "Fix the upload tests" in notice.title


async def test_a_long_reply_is_whole_and_masked(owner):
    owner.core.desk.set_away(True, by="cli")
    end(owner, "word " * 5000 + "ghp_" + "a1B2" * 9 + " the end")
    assert owner.last.block.endswith("the end") and "a1B2" not in owner.last.block


async def test_quiet_hours_do_not_hold_back_the_answer_to_the_owner(owner, bench):
    core = owner.core
    bench.configure(notices={"quiet_hours": "11:00-13:00"}, checkpoints={"enabled": False})
    outbox = Outbox("chat", core.store, core.notices, core.live, core.clock)
    outbox.open()
    core.desk.set_away(True, by="cli")
    end(owner, "Nobody waits for this.", task="Tidy the docs folder")
    ref, who = owner.agent()
    core.remote.write(who, "How far are you?", "chat:ann")
    core.inbox.take(who)
    core.reports.turn_ended(ref, "Half way.")
    outbox.done(await outbox.next())  # the receipt
    answer = await outbox.next()
    outbox.done(answer)
    assert (answer.notice.block, answer.silent) == ("Half way.", True)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(outbox.next(), 0.05)


async def test_the_owners_word_counts_for_one_turn(owner):
    ref, who = owner.agent()
    owner.write("Also the docs")
    owner.core.inbox.take(who)
    owner.core.reports.turn_ended(ref, "Both are done.")
    end(owner, "Typed at the terminal.")
    assert [notice.block for notice in turns(owner)] == ["Both are done."]


async def test_that_an_answer_is_awaited_is_forgotten_with_the_conversation(owner, bench):
    _, who = owner.agent()
    owner.write("Also the docs")
    owner.core.inbox.take(who)
    await owner.core.upkeep.sweep_once()
    assert owner.core.store.get(AWAITED + who)
    bench.now += 91 * 86400
    await owner.core.upkeep.sweep_once()
    assert not owner.core.store.get(AWAITED + who)


async def test_the_same_failure_rings_once_until_a_turn_succeeds(owner):
    owner.core.desk.set_away(True, by="cli")
    for request in (101, 102, 103):
        end(owner, f"Overloaded, request {request}", failure="error")
    end(owner, "Overloaded, request 104", failure="error", task="Tidy the docs folder")
    first, other = turns(owner)
    assert "3 times in a row" in first.title and other.silent
    assert not first.silent, "it may not have gone out yet"
    end(owner)
    end(owner, "Overloaded, request 105", failure="error")
    assert len(turns(owner)) == 4 and not owner.last.silent


async def test_a_rate_limit_is_left_to_the_plug_in_that_tells_of_it(owner, bench):
    owner.core.desk.set_away(True, by="cli")
    end(owner, "Limit", failure="rate-limit", resets_at=bench.now + 3605, continues_itself=True)
    assert "resets in 1h" in owner.last.text and owner.last.priority == "routine"
    owner.core.registry.provide(FailureReporter, "rate-limit", FailureReporter())
    end(owner, "Another limit", failure="rate-limit")
    assert len(turns(owner)) == 1


async def test_a_stopped_turn_is_confirmed_and_a_runs_turn_is_left_to_its_driver(owner):
    ref, who = owner.agent()
    owner.core.remote.stop(who, "chat:ann")
    owner.core.reports.turn_ended(ref, failure="interrupted")
    owner.core.desk.set_away(True, by="cli")
    owner.core.reports.turn_ended(owner.agent("Work on a goal", run="r1")[0], "Which one?")
    (notice,) = turns(owner)
    assert "has stopped, as you asked" in notice.title and notice.priority == "reply"


async def test_an_agent_that_is_killed_in_a_turn_rings_and_an_idle_one_does_not(owner):
    idle, _ = owner.agent("Tidy the docs folder")
    owner.core.reports.turn_ended(idle)
    owner.core.desk.set_away(True, by="cli")
    for ref in (idle, owner.agent()[0]):
        owner.core.reports.ended(ref, GONE)
    (notice,) = turns(owner)
    assert "has gone" in notice.title and notice.priority == "important"


async def test_what_ends_after_the_evenings_last_prompt_is_told_when_away_returns(owner, bench):
    owner.core.desk.go_to_bed(bench.now + 8 * 3600, by="cli")
    owner.core.desk.someone_typed("shop")
    end(owner, "German or French?", task="Translate the checkout page")
    end(owner, "Want me to open a PR?", seconds=200)
    end(owner, "Overloaded", failure="error", task="Tidy the docs folder")
    end(owner, "Is this one seen?", task="Retry the failed uploads")
    owner.agent("Retry the failed uploads")
    assert not turns(owner)
    await owner.restart()
    for _ in range(2):
        owner.core.desk.set_away(True, by="bedtime")
        owner.core.desk.someone_typed("shop")
    assert {notice.block: notice.priority for notice in turns(owner)} == dict.fromkeys(
        ("German or French?", "Want me to open a PR?", "Overloaded"), "important"
    )
    assert len(turns(owner)) == 3
    end(owner, "Is this too old?")
    bench.now += 2 * 3600
    owner.core.desk.set_away(True, by="bedtime")
    assert len(turns(owner)) == 3


async def test_a_full_context_is_named(owner):
    owner.core.desk.set_away(True, by="cli")
    end(owner, "Prompt is too long", failure="error")
    assert owner.last.title.endswith("failed: the agent's context is full")
    assert "context is full" in owner.write("/agents").text
