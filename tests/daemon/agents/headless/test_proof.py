import asyncio

import pytest

from daemon.agents.headless import proof
from daemon.agents.headless.proof import Proof, UngatedError


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr(proof, "PATIENCE", 0)


async def test_an_agent_that_stays_silent_is_given_up():
    with pytest.raises(UngatedError):
        async with Proof(()).awaited():
            await asyncio.Event().wait()


async def test_any_hook_ends_the_wait_and_only_a_named_one_proves_the_gate():
    evidence = Proof(["BeforeRequest"])
    with pytest.raises(TimeoutError):  # the block's own is not taken for a missing hook
        async with evidence.awaited():
            evidence.hook_fired("Start")
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)
    assert not evidence.given
    evidence.hook_fired("BeforeRequest")
    evidence.hook_fired("Stop")
    assert evidence.given
