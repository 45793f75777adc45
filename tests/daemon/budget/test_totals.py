"""Claude Code's running total, against the ledger."""

from dataclasses import replace

import pytest

from bridges.agents.claude_code.usage import read_session
from tests.daemon.budget.rows import MODEL, append, reply, total


@pytest.fixture
async def cents(bench, tmp_path):
    """Adds rows to a session's transcript, reads it, and gives all that has been spent."""

    async def read(*rows, session="s"):
        append(path := tmp_path / f"{session}.jsonl", *rows)
        conversation = bench.core.conversations.meet(replace(bench.ref, session=session))
        await read_session(bench.core, conversation, str(path))
        return round(bench.core.budget.spent_since(0).usd * 100, 6)

    yield read
    await bench.core.workers.close()
    await bench.core.store.close()


async def test_what_only_the_total_shows_counts_once(bench, cents, tmp_path):
    now = bench.now
    append(tmp_path / "s/subagents/agent-1.jsonl", reply("sub", 2000, now))
    assert await cents(reply("a", 1000, now), total(7000, now)) == 7
    assert await cents(total(7000, now)) == 7
    await bench.core.store.close()
    bench.restart()
    assert await cents(reply("b", 1000, now)) == 8  # resumed
    assert await cents(total(9000, now)) == 9
    bench.core.store.execute("DELETE FROM transcripts")
    assert await cents() == 9
    assert bench.core.budget.spent_since(0).tokens == 9000


async def test_a_fork_pays_only_for_its_own_part(bench, cents):
    now = bench.now
    copied = reply("a", 1000, now, sessionId="fork", requestSessionId="s")
    assert await cents(reply("a", 1000, now), total(5000, now)) == 5
    assert await cents(copied, reply("b", 1000, now), total(8000, now), session="fork") == 8
    assert await cents(reply("c", 9000, now), total(15_000, now)) == 18
    assert await cents(copied, total(9000, now), session="fork of the fork") == 19


async def test_a_fork_whose_origins_total_was_never_seen_is_not_charged_for_it(bench, cents):
    now = bench.now
    copied = reply("a", 1000, now, sessionId="fork", requestSessionId="s")
    assert await cents(reply("a", 1000, now)) == 1
    assert await cents(copied, reply("b", 1000, now), total(50_000, now), session="fork") == 2
    assert await cents(total(53_000, now), session="fork") == 5


async def test_a_total_that_a_kill_has_left_short_lowers_nothing(bench, cents):
    now = bench.now
    assert await cents(reply("lost", 5000, now), reply("a", 1000, now), total(1000, now)) == 6


async def test_an_old_sessions_remainder_is_not_spent_today(bench, cents):
    last_week = bench.now - 7 * 86400
    assert await cents(reply("a", 1000, last_week), total(9000, last_week)) == 9
    assert bench.core.budget.spent_since(bench.core.budget.today().start).usd == 0


async def test_rows_past_their_retention_are_not_charged_again(bench, cents):
    began = bench.now
    await cents(reply("a", 9000, began), total(9000, began))
    bench.now += 100 * 86400
    bench.core.store.execute("DELETE FROM ledger")
    await cents(reply("b", 1000, bench.now), total(10_000, began))
    assert bench.core.budget.spent_since(1).tokens == 1000


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        (MODEL, {"usd": 0.03}, 3),
        ("claude-opus-99", {"usd": 0.02}, 2),
        ("claude-opus-99", {"usd": 0.02, "hasUnknownModelCost": True}, 7.5),
        ("qwen3-coder:30b", {"usd": 0.02, "hasUnknownModelCost": True}, 0),
        ("claude-haiku-4-5", {"usd": 0.02}, 10),
    ],
)
async def test_the_agents_dollars_win_unless_it_guesses_or_the_owner_gave_a_price(
    bench, cents, model, given, expected
):
    bench.configure(budget={"prices": {"claude-haiku-4-5": {"input": 1, "output": 100}}})
    rows = reply("a", 1000, bench.now, model), total(1000, bench.now, model=model, **given)
    assert await cents(*rows) == expected
    assert bench.core.store.value("SELECT max(guessed) FROM ledger") == (expected == 7.5)


async def test_a_web_search_counts_before_any_total(bench, cents):
    result = {"query": "q", "durationSeconds": 1.5, "searchCount": 8}
    search = {"type": "user", "uuid": "u", "toolUseResult": result}
    assert await cents(reply("a", 1000, bench.now), search, search) == 9


async def test_long_and_absurd_rows_hold_up_no_other(bench, cents):
    now = bench.now
    absurd = reply("b", 10**30, now), reply("c", float("inf"), now), total(1, now, usd=float("nan"))
    long = reply("a", 1000, now, text="x" * 2**21)
    assert await cents(*absurd, long, reply("d", 1000, now)) == 2
