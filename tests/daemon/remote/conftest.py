import pytest

from daemon.base.calls import Call
from daemon.gate.model import Hook
from tests.daemon.remote.chatting import Owner, waiting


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
    async with waiting(owner, owner.core.gate.before_call(ref, call, Hook())) as approval:
        yield approval, owner.last_id
