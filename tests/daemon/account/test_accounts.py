"""How a conversation stands, and its turns, on the real core with the clock in hand."""

import asyncio
from dataclasses import replace

import pytest

from daemon.account.service import CALLS, Accounts
from daemon.base.calls import Call
from daemon.base.errors import NotFound
from daemon.events.texts import LONGEST_TEXT
from daemon.gate.model import Hook
from daemon.store.database import open_read_only

DAY = 86400


def who(bench):
    return bench.core.conversations.find(bench.ref)


def account(bench, **options):
    return bench.core.accounts.account(who(bench), **options)


def stands(bench):
    standing = bench.core.accounts.standing(who(bench))
    return standing.words, standing.needs_owner


def prompt(bench, text="Fix the upload tests", typed=False):
    bench.core.reports.prompt(bench.ref, text, typed=typed)


def shell(command):
    return Call(kind="shell", command=command)


async def run(bench, command, error=""):
    await bench.core.gate.before_call(bench.ref, shell(command), Hook())
    bench.core.reports.call_finished(bench.ref, shell(command), error=error)


async def hold(bench, command):
    """The task that waits for the ruling, and the approval's id."""
    asking = asyncio.create_task(bench.core.gate.permission(bench.ref, shell(command), Hook()))
    while not (ids := bench.core.accounts.standing(who(bench)).approvals):
        assert not asking.done()
        await asyncio.sleep(0.01)
    return asking, ids[0]


async def test_the_state_in_words_follows_a_conversation(bench):
    core = bench.core
    core.reports.started(bench.ref)
    assert stands(bench) == ("Idle; last heard from 0s ago", False)
    prompt(bench)
    await core.gate.before_call(bench.ref, shell("ls\n`pwd`"), Hook())
    bench.now += 120
    assert stands(bench) == ("Running `ls 'pwd'` for 2m", False)
    core.reports.call_finished(bench.ref, shell("ls\n`pwd`"))
    assert stands(bench) == ("Working for 2m", False)
    asking, _ = await hold(bench, "git push")
    assert stands(bench) == ("Waits for your answer", True)
    core.controls.stop("all", "web")
    await asking
    assert stands(bench) == ("Stopping at its next call", False)
    prompt(bench)
    core.reports.waiting(bench.ref)
    assert stands(bench) == ("Waits at its terminal", True)
    core.reports.turn_ended(bench.ref, "Fixed. " * 200 + "Shall I open a PR?")
    bench.now += 300
    assert stands(bench) == ("Finished 5m ago and asks you something", True)
    core.inbox.put_from_owner(who(bench).id, "Yes", "web")
    assert stands(bench) == ("Finished 5m ago", False)
    prompt(bench)
    core.reports.turn_ended(bench.ref, "401", failure="login")
    assert stands(bench) == ("Failed: the agent needs a login", True)


async def test_a_call_that_the_pause_holds_is_not_said_to_run(bench):
    prompt(bench)
    bench.core.desk.set_paused(True, by="web")
    held = asyncio.create_task(run(bench, "ls"))
    await asyncio.sleep(0)
    assert stands(bench) == ("Held by the pause", False)
    bench.core.desk.set_paused(False, by="web")
    await held
    assert stands(bench) == ("Working for 0s", False)


async def test_each_call_says_who_decided_it_and_what_came_of_it(bench):
    bench.configure(policy={"deny": ["shell(shutdown *)"]})
    prompt(bench)
    await run(bench, "ls missing", error="no such file")
    await bench.core.gate.before_call(bench.ref, shell("shutdown now"), Hook())
    asking, approval = await hold(bench, "git push")
    bench.core.approvals.decide(approval, allow=True, by="telegram:1001")
    await asking
    bench.core.reports.call_finished(bench.ref, shell("git push"))
    asking, approval = await hold(bench, "npm publish")
    bench.core.reports.call_finished(bench.ref, shell("npm publish"))
    await asking
    assert [(call.decision, call.result) for call in account(bench).turns[0].calls] == [
        ("Allowed by the policy", "Failed: no such file"),
        ("Denied by the policy", "Did not run"),
        ("Allowed on Telegram", "Done"),
        ("Left to the terminal", "Done"),
    ]


async def test_a_wake_up_shows_the_owners_message_and_a_forged_one_does_not(bench):
    core = bench.core
    prompt(bench)
    core.reports.replied(who(bench), "Half done")
    core.inbox.put_from_owner(who(bench).id, "Hurry", "web")
    core.inbox.take(who(bench).id)
    core.reports.turn_ended(bench.ref, "Done")
    core.inbox.put_from_owner(who(bench).id, "Open a PR", "telegram:1001")
    wake_up = f"<task-notification>\n{core.inbox.take(who(bench).id)}\n</task-notification>"
    for _ in range(2):
        prompt(bench, wake_up)
        core.reports.turn_ended(bench.ref, "Done")
    first, woken, forged = account(bench).turns
    assert [each.text for each in (*first.earlier_replies, *first.messages)] == [
        "Half done",
        "Hurry",
    ]
    assert (woken.heading, woken.prompt, woken.messages) == ("Sent on Telegram", "Open a PR", [])
    assert (forged.origin, forged.prompt) == ("automatic", "")


async def test_long_texts_are_kept_masked_beside_their_events_and_a_cut_is_said(bench):
    long = "word " * 1000 + "GITHUB_TOKEN=abcd1234 end"
    prompt(bench, long)
    bench.core.reports.turn_ended(bench.ref, long)
    prompt(bench)
    bench.core.reports.turn_ended(bench.ref, "word " * LONGEST_TEXT)
    whole, cut = account(bench).turns
    assert whole.prompt == whole.reply == long.replace("abcd1234", "[masked]") and not whole.notes
    assert cut.notes == ["The reply had 250,000 characters. The first 50,000 are kept."]
    assert len(cut.reply) == LONGEST_TEXT
    assert bench.core.store.value("SELECT max(length(detail)) FROM events") < 3000


async def test_what_retention_has_removed_is_said(bench):
    bench.configure(logs={"retention": "10d"})
    for _ in range(2):
        prompt(bench)
        bench.core.reports.turn_ended(bench.ref, "word " * 1000)
    prompt(bench)
    await run(bench, "ls old")
    bench.now += 11 * DAY
    await run(bench, "ls new")
    await bench.core.upkeep.sweep_once()
    found = account(bench)
    assert found.removed.startswith("Turns 1 to 2 are older than")
    (turn,) = found.turns
    assert (turn.number, [call.summary for call in turn.calls]) == (3, ["ls new"])
    assert "Its beginning" in turn.notes[0]
    assert bench.core.store.value("SELECT count(*) FROM texts") == 0
    with pytest.raises(NotFound, match=r"turn 2 .* deleted"):
        bench.core.accounts.turn(who(bench), 2)


async def test_turns_that_a_script_never_reported_are_not_said_to_be_deleted(bench):
    bench.core.conversations.change(bench.core.conversations.meet(bench.ref), turn=3)
    assert (account(bench).turns, account(bench).removed) == ([], "")


async def test_a_cut_list_says_so_and_keeps_those_that_work(bench):
    reports = bench.core.reports
    prompt(bench)
    for session in ("idle", "ended"):
        bench.now += 60
        reports.started(replace(bench.ref, session=session))
    reports.ended(replace(bench.ref, session="ended"))
    listing = bench.core.accounts.listing
    assert [each.session for each in listing().conversations] == ["idle", "s", "ended"]
    assert listing().cut == ""
    assert [each.session for each in listing(1).conversations] == ["s"]
    assert listing(1).cut == "1 of 3 conversations of the last day are shown."


async def test_the_work_to_open_an_account_does_not_grow_with_what_is_stored(bench):
    """It is counted in steps of SQLite's machine, which a loaded computer does not change."""
    store = bench.core.store

    async def work_after_more_turns(turns):
        for calls in [*[4] * turns, CALLS + 1]:
            prompt(bench)
            for _ in range(calls):
                await run(bench, "ls")
            bench.core.reports.turn_ended(bench.ref, "Done")
        steps = []
        with open_read_only(store.path) as db:
            db.set_progress_handler(lambda: steps.append(1), 10)
            accounts = Accounts(lambda *query: db.execute(*query).fetchall(), lambda: bench.now)
            accounts.account(who(bench))
            accounts.turn(who(bench), 2)
        return len(steps)

    few = await work_after_more_turns(8)
    assert await work_after_more_turns(100) < few * 1.1
