"""The list of agents, their panels, and what Write and Stop say."""

import asyncio

from daemon.base.calls import Call
from daemon.gate.model import Hook, HookConnection
from tests.daemon.remote.chatting import labels


async def test_a_panel_shows_the_steps_and_the_reply_and_is_refreshed_in_place(owner):
    core = owner.core
    ref, who = owner.agent()
    call = Call(kind="shell", command="ls src", cwd=ref.cwd)
    await core.gate.before_call(ref, call, Hook())
    core.reports.call_finished(ref, call, error="No such folder")
    assert "Working" in owner.write("/agents").text
    owner.tap("upload")
    assert labels(owner.last) == ["Refresh", "Diff", "Write", "Stop", "All agents"]
    assert "✗ ls src" in owner.last.text and "$0.00" in owner.last.text

    core.reports.turn_ended(ref, "There is **no** such folder.")
    shown = owner.last_id
    owner.tap("Refresh")
    assert (owner.last_id, owner.last.block) == (shown, "There is **no** such folder.")
    assert owner.last.conversation == who and who not in owner.last.text


async def test_a_long_list_says_that_it_goes_on(owner):
    for number in range(11):
        owner.agent(f"Fix the bug number {number}")
    first = labels(owner.write("/agents"))
    owner.tap("3 more")
    assert len(set(first[:-1] + labels(owner.last))) == 11


async def test_write_says_whether_the_agent_can_be_woken(owner):
    core = owner.core
    ref, who = owner.agent()

    def write():
        said = core.remote.write(who, "Go on", "cli")
        core.inbox.take(who)
        return said

    assert "at its next step" in write()
    idle = core.reports.turn_ended(ref)
    assert "cannot be woken" in write()
    hook = asyncio.create_task(core.gate.owners_word(idle, HookConnection()))
    await asyncio.sleep(0)
    assert "That wakes it" in core.remote.write(who, "Wake up", "cli")
    assert "Wake up" in await hook
    assert "cannot be woken" in core.remote.write(who, "Again", "cli")
    core.reports.ended(ref)
    assert "only if it is resumed" in owner.last.text, "the receipt follows"


async def test_stop_says_what_it_did_and_leaves_no_word_that_would_wake_the_agent(owner):
    core = owner.core
    ref, who = owner.agent()
    core.remote.write(who, "Deploy it", "cli")
    said = core.remote.stop(who, "cli").message
    assert "at its next call" in said and "Taken back: 1 message" in said
    assert not core.inbox.has_word_from_owner(who) and "Not delivered" in owner.last.title
    core.reports.turn_ended(ref)
    assert "was not working" in core.remote.stop(who, "cli").message
    core.reports.ended(ref)
    assert "had already ended" in core.remote.stop(who, "cli").message


async def test_stop_all_includes_an_agent_that_would_go_on_after_a_rate_limit(owner):
    core = owner.core
    (limited, sleeper), (finished, _) = owner.agent(), owner.agent("Tidy the docs folder")
    for ref in (limited, finished):
        core.reports.turn_ended(ref, failure="rate-limit", continues_itself=True)
    core.reports.working(finished)
    core.reports.turn_ended(finished, "Done.")
    assert core.accounts.standing(core.conversations.get(sleeper)).can_stop
    stop = core.remote.stop("all", "cli")
    assert [who.id for who in stop.conversations] == [sleeper]
    assert "will not go on" in stop.message
    assert not core.remote.busy()


async def test_commands_name_conversations_and_follow_the_message_that_they_answer(owner):
    (_, upload), (_, docs) = owner.agent(), owner.agent("Tidy the docs folder")
    assert any("Tidy the docs" in label for label in labels(owner.write("/stop")))
    assert "Fix the upload tests" in owner.write("/status").text
    owner.write("/stop", conversation=docs)
    assert [owner.core.conversations.get(who).halted for who in (upload, docs)] == [False, True]
    assert owner.write("/help").text.split("\n\n")[1].startswith("/agents")
