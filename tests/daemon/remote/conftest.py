import asyncio

import pytest

from daemon.base.calls import Call
from daemon.base.tasks import owned_task
from daemon.gate.model import Hook
from tests.daemon.remote.chatting import Owner


@pytest.fixture
async def owner(bench):
    bench.configure(checkpoints={"enabled": False})
    return Owner(bench)


@pytest.fixture
async def card(owner):
    """A pending approval of another agent's, and the id of its notice."""
    ref, _ = owner.agent("Ship the new release")
    owner.core.desk.set_away(True, by="cli")
    call = Call(kind="shell", command="git push", cwd=ref.cwd)
    async with owned_task(owner.core.gate.before_call(ref, call, Hook())):
        async with asyncio.timeout(30):
            while not owner.core.approvals.pending():
                await asyncio.sleep(0.01)
        yield owner.core.approvals.pending()[0], owner.last_id
