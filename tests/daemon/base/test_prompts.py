from typing import get_args

import pytest

from daemon.base.prompts import is_automatic
from daemon.conversations.inbox import Origin, labelled


@pytest.mark.parametrize("origin", get_args(Origin))
def test_whatever_the_inbox_writes_is_automatic(origin):
    assert is_automatic(labelled(origin, "a [sender]", "Paginate the invoices\nnow"))


def test_an_agents_own_notification_is_automatic():
    assert is_automatic("\n<task-notification>The build is done</task-notification>")


@pytest.mark.parametrize("prompt", ["", "[urgent] Fix the login", "<div> is misaligned"])
def test_a_persons_prompt_is_not(prompt):
    assert not is_automatic(prompt)
