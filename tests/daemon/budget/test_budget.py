import json
from dataclasses import replace
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from daemon.budget.ceilings import day_of, week_of
from daemon.budget.model import Quota, Spend, Usage
from daemon.budget.transcripts import TranscriptFormat
from tests.harness import until
from tests.hooks import Agent, outcome, ruling

PRICES = {"m": {"input": 1_000_000, "output": 1_000_000}}  # a dollar a token


async def spend(bench, key, dollars, run=""):
    conversation = bench.core.conversations.meet(replace(bench.ref, session=run or "s", run=run))
    await bench.core.budget.record(conversation, [Usage(key=key, model="m", output=dollars)])


def test_one_night_is_one_day_also_when_the_clocks_change():
    berlin = ZoneInfo("Europe/Berlin")
    night = datetime(2027, 3, 28, 2, tzinfo=UTC).timestamp()
    day = day_of(night, time(6), berlin)
    week = week_of(night, time(6), berlin)
    assert (day.end - day.start, day.end - night) == (23 * 3600, 2 * 3600)
    assert datetime.fromtimestamp(week.start, berlin).isoformat() == "2027-03-22T06:00:00+01:00"


async def test_each_ceiling_warns_once_refuses_and_resets(bench):
    budget = bench.core.budget
    bench.configure(budget={"daily_usd": 10, "weekly_tokens": 20, "prices": PRICES})
    for key, dollars in (("a", 1), ("a", 8), ("a", 2), ("b", 1)):
        await spend(bench, key, dollars)
    assert budget.spent_since(0) == Spend(9, 9) and budget.check("robot") is None
    await spend(bench, "c", 1)
    await spend(bench, "d", 1)
    assert budget.check("robot").message.endswith("$11.00 of $10.00. It resets Thu 06:00 UTC.")
    assert [title.partition(":")[0] for title in bench.titles()] == [
        "The daily spending ceiling is past 80%",
        "The daily spending ceiling is reached",
    ]
    budget.raise_today("daily_usd", 15, "test")
    assert budget.check("robot") is None
    bench.now += 86400
    await spend(bench, "e", 9)
    assert [(c.limit, c.reached) for c in budget.ceilings()] == [(10, False), (20, True)]


async def test_its_events_keep_their_form(bench):
    budget = bench.core.budget
    bench.configure(budget={"daily_usd": 10, "prices": PRICES})
    details = {}
    bench.core.events.subscribe(lambda event: details.update({event.event: event.detail}))
    await spend(bench, "a", 9)
    await spend(bench, "a", 11)
    budget.raise_today("daily_usd", 20, "test")
    budget.record_quota("robot", Quota(window="weekly", percent=5, resets_at=bench.now + 60))
    conversation = bench.core.conversations.meet(bench.ref)
    assert details["usage.recorded"] == {
        "agent": "robot",
        "label": conversation.label,
        "project": conversation.project,
        "run": "",
        "model": "m",
        "usd": 2,
        "tokens": 2,
        "input": 0,
        "output": 2,
        "cacheRead": 0,
        "cacheWrite": 0,
        "first": bench.now,
        "last": bench.now,
    }
    assert details["budget.warned"] == {"used": 9, "limit": 10, "resetsAt": budget.today().end}
    assert details["budget.reached"] == {"used": 11, "limit": 10, "resetsAt": budget.today().end}
    assert details["budget.raised"] == {"limit": 20, "by": "test"}
    assert details["quota.read"] == {"window": "weekly", "percent": 5, "resetsAt": bench.now + 60}


async def test_runs_share_the_remainder_and_have_ceilings_of_their_own(bench):
    budget = bench.core.budget
    bench.configure(budget={"daily_usd": 10, "run_usd": 6, "turn_tokens": 3, "prices": PRICES})
    await spend(bench, "a", 4, run="one")
    assert budget.check("robot", run="one", turn_began_at=Spend(2, 2)) is None
    assert budget.check("robot", run="one", turn_began_at=Spend(1, 1)).name == "turn_tokens"
    assert budget.check("robot", run="one", max_usd=4).name == "maxUsd"
    await spend(bench, "b", 6, run="two")
    assert budget.check("robot", run="one").name == "daily_usd"


async def test_quota_sheds_low_priority_first_and_keeps_a_reserve(bench):
    budget = bench.core.budget
    bench.configure(budget={"reserve_percent": 15, "five_hour_percent": 99})

    def stopped(window, percent, hours):
        budget.record_quota(
            "robot", Quota(window=window, percent=percent, resets_at=bench.now + hours * 3600)
        )
        return [
            level for level in ("low", "normal", "high") if budget.check("robot", urgency=level)
        ]

    assert stopped("five_hour", 80, 1) == ["low"]
    assert stopped("five_hour", 95, 1) == ["low", "normal"]  # full again long before the morning
    assert (
        stopped("five_hour", 99, 1) == ["low", "normal", "high"] and budget.check("other") is None
    )
    bench.now += 2 * 3600
    assert stopped("weekly", 50, 48) == []
    assert (
        stopped("weekly", 86, 48) == ["low", "normal", "high"] and budget.reached("robot") is None
    )


async def test_a_transcript_is_read_once_and_only_in_whole_lines(bench, tmp_path):
    rows = []
    path = tmp_path / "transcript.jsonl"

    def parse(row, memo):
        rows.append(row["id"])
        return [Usage(key=row["id"], model="m", output=row["usage"])]

    bench.configure(budget={"prices": PRICES})
    conversation = bench.core.conversations.meet(bench.ref)
    form = TranscriptFormat(parse, (b"usage",))
    for text in ('{"id": "a", "usage": 1}\nusage?\n{"id": "b", "us', 'age": 2}\r\n', ""):
        with path.open("a") as file:
            file.write(text)
        await bench.core.transcripts.catch_up(conversation, str(path), form)
    await bench.core.transcripts.catch_up(
        replace(conversation, host="laptop"), str(path.rename(f"{path}2")), form
    )
    assert (rows, bench.core.budget.spent_since(0).tokens) == (["a", "b"], 3)


@pytest.fixture
def transcript(tmp_path):
    """One reply of an unknown model, which is charged $7.50."""
    message = {
        "id": "m1",
        "model": "unheard-of",
        "usage": {"input_tokens": 0, "output_tokens": 100_000},
    }
    row = {"type": "assistant", "message": message, "timestamp": datetime.now(UTC).isoformat()}
    path = tmp_path / "s1.jsonl"
    path.write_text(json.dumps(row) + "\n")
    return str(path)


@pytest.fixture
def agent(desk, phone, transcript):
    """Its conversation has gone past the day's ceiling of $5."""
    agent = Agent(desk.use_telegram(phone).configure(budget={"daily_usd": 5}).start())
    agent.send("Stop", transcript_path=transcript)
    phone.wait_message("The daily spending ceiling is reached", button="Raise", timeout=60)
    return agent


def test_a_persons_conversation_is_held_only_while_they_are_away(desk, phone, agent):
    assert ruling(agent.send("PreToolUse", "ls")) == "allow"
    desk.cli("away")
    link = agent.open("PreToolUse", "ls")
    assert "daily_usd" in desk.wait_pending()["why"]
    phone.tap("Raise")
    assert outcome(link) == "allow"
    assert "of $10.00" in desk.cli("cost").stdout


def test_a_ceiling_is_raised_by_typing_and_an_old_offer_does_not_lower_it(desk, phone, agent):
    offer = phone.wait_message("is reached", timeout=30)
    phone.send_text("/cost raise")
    phone.wait_message("Nothing was raised", timeout=30)
    phone.send_text("/cost raise $30")
    phone.wait_message("is $30.00 until the day ends", timeout=30)
    tap = phone.tap("Raise", message_id=offer.message_id)
    assert "$30.00 already" in phone.wait_answer(tap.id, 30).answer
    assert desk.get("/cost")["ceilings"][0]["limit"] == 30


def test_cost_says_what_is_guessed_and_whose_usage_is_missing(desk, phone, agent, transcript):
    token = desk.cli("token", "add", "laptop").stdout.strip()
    Agent(desk, token=token).send("Stop", transcript_path=transcript)
    shown = desk.cli("cost").stdout
    for part in (
        "Today: $7.50*",
        "of $5.00",
        "cautious fallback",
        "genai-prices",
        "No usage has come from laptop",
    ):
        assert part in shown
    phone.send_text("/cost")
    until(lambda: any("By model" in message.text for message in phone.messages()))
