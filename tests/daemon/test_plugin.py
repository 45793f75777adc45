"""What the manual of release 0.1.0 showed to the authors of plug-ins is still there."""

import pytest

from daemon import plugin

NAMES = "AgentRunner Attacher Button Channel Check Finding Home JobAction Local Table"
MEMBERS = """
name settings shadow config table home url now log
watch spawn every ticked on_unload keep_running_on_new_settings
subscribe history emit nudge notify tell_agent incident recovered
action chat_command route status_section migrate store provide lookup providers
hook_route outbox authenticator guard greeting
conversations reports inbox approvals gate budget transcripts desk notices chat sandbox
"""


@pytest.fixture
def context(bench):
    return plugin.Context(bench.core, "outsider", False, plugin.Table(), pytest.fail)


def test_the_released_names_are_exported():
    assert set(NAMES.split()) <= set(plugin.__all__)


async def test_the_context_has_the_released_members(context):
    assert [member for member in MEMBERS.split() if not hasattr(context, member)] == []


async def test_events_are_written_and_followed_by_name_with_a_plain_detail(context):
    heard = []
    context.subscribe(heard.append, "outsider.saw")
    context.emit("outsider.other", "thing")
    context.emit("outsider.saw", "thing", fileCount=2)
    stored = [event async for event in context.history(since=0, names=["outsider.saw"])]
    assert [(event.subject, event.detail) for event in heard] == [("thing", {"fileCount": 2})]
    assert stored == heard


async def test_a_kind_that_any_source_may_write_can_be_followed(context):
    heard = []
    context.subscribe(heard.append, plugin.events.Nudged)
    context.nudge(plugin.Finding(key="k", subject="thing"))
    context.emit("outsider.other", "thing")
    assert [event.event for event in heard] == ["outsider.nudged"]


async def test_a_button_whose_handler_is_async_is_refused_at_once(context):
    async def pressed(_):
        return "Done."

    with pytest.raises(TypeError, match="'snooze' runs inside a transaction"):
        context.action("snooze", pressed)
