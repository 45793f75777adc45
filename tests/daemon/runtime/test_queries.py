"""`context.queries`, but for events, which have tests of their own."""

import pytest

from daemon.approvals.model import Subject
from daemon.conversations.model import SessionRef
from daemon.plugin import Notice
from daemon.runtime.queries import Queries


@pytest.fixture
def queries(bench):
    core = bench.core
    return Queries(core.store, core.live, core.manifests, core.status, core.accounts)


def meet(bench, session, agent="robot", run="", state="idle"):
    bench.now += 10
    who = bench.core.conversations.meet(SessionRef(agent=agent, session=session, cwd="", run=run))
    bench.core.store.update("conversations", who.id, state=state)
    return bench.core.conversations.get(who.id)


async def test_conversations_are_found_by_id_or_by_their_turn(bench, queries):
    old = meet(bench, "old", state="working")
    idle = meet(bench, "idle")
    waiting = meet(bench, "waiting", state="waiting")
    assert await queries.conversations.by_id([old.id, "unknown"]) == {old.id: old}
    assert await queries.conversations.in_a_turn(seen_since=idle.seen) == {waiting.id: waiting}


async def test_an_agent_is_not_heard_through_the_daemons_own_runs(bench, queries):
    meet(bench, "first")
    last = meet(bench, "second")
    meet(bench, "driven", run="r1")
    meet(bench, "driven", agent="puppet", run="r2")
    assert await queries.conversations.last_heard() == {"robot": last.seen}


async def test_settled_approvals_are_those_that_waited_for_a_person(bench, queries):
    def store(name, created, decided):
        bench.core.store.insert(
            "approvals",
            id=name,
            status="allowed" if decided else "pending",
            delivery="none",
            turn=0,
            fingerprint="",
            asker="",
            created=created,
            expires=99,
            decided=decided,
            answers="[]",
            subject=Subject(kind="shell", body="ls").dump(),
        )

    store("long ago", 1, 2)
    store("slow", 3, 30)
    store("quick", 11, 12)
    store("by a rule", 20, 20)
    store("pending", 21, None)
    for limit, expected in ((9, ["slow", "quick"]), (1, ["slow"])):
        settled = await queries.approvals.settled(since=10, limit=limit)
        assert [approval.id for approval in settled] == expected


async def test_a_notices_revision_grows_with_each_edit(bench, queries):
    post = bench.core.notices.post
    old = post("test", Notice(title="Old"))
    bench.now += 10
    post("test", Notice(key="edited", title="Draft"))
    edited = post("test", Notice(key="edited", title="Final"))
    assert queries.notices.revisions([old, edited, 999]) == {old: 1, edited: 2}
    assert queries.notices.revisions([old, edited], posted_since=bench.now) == {edited: 2}


async def test_spend_is_summed_by_time_and_agent(bench, queries):
    for agent, at, usd, guessed in (
        ("a", 5, 100, 1),
        ("a", 10, 1, 0),
        ("b", 11, 2, 1),
        ("a", 25, 4, 0),
    ):
        bench.core.store.insert(
            "ledger",
            agent=agent,
            key=str(at),
            at=at,
            conversation="c",
            project="",
            run="",
            model="m",
            input=10,
            output=5,
            cache_read=0,
            cache_write=0,
            usd=usd,
            guessed=guessed,
        )
    costs = [await queries.spend.cost(since=10, agent=agent) for agent in (None, "a", "unknown")]
    assert [(cost.usd, cost.estimated) for cost in costs] == [(7, True), (5, False), (0, False)]
    totals = await queries.spend.running_totals(10, 40, steps=3)
    assert [(total.at, total.usd, total.tokens) for total in totals] == [(11, 3, 30), (25, 7, 45)]
