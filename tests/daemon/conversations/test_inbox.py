"""Words reach an agent once, and always under the name of whoever said them."""

import pytest


@pytest.fixture
def conversation(bench):
    return bench.core.conversations.meet(bench.ref).id


async def test_the_owners_words_come_first_and_only_once(bench, conversation):
    inbox = bench.core.inbox
    inbox.put(conversation, "from the peer", origin="peer", sender="other")
    inbox.put_from_owner(conversation, "from the owner", "phone")
    taken = inbox.take(conversation)
    assert taken.index("from the owner") < taken.index("from the peer")
    assert inbox.take(conversation) == ""


async def test_what_is_withdrawn_or_handed_over_reaches_no_hook(bench, conversation):
    inbox = bench.core.inbox
    inbox.withdraw(inbox.put(conversation, "withdrawn", origin="peer", sender="other"))
    inbox.hand_over(inbox.put(conversation, "handed over", origin="peer", sender="other"))
    assert inbox.take(conversation) == ""
    assert [entry.text for entry in inbox.entries(conversation, "peer")] == ["handed over"]
