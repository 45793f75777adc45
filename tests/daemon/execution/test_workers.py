"""The processes that do what would stall the event loop."""

import os
import time

import pytest

from daemon.api.routing import parse_object
from daemon.base.errors import Invalid
from daemon.base.masking import mask, remember_secret
from daemon.execution.workers import Workers, WorkFailed


async def test_a_worker_knows_the_secrets_and_is_replaced_when_it_fails():
    workers = Workers()
    remember_secret("correcthorse")
    assert await workers.run(mask, "a correcthorse", patience=60) == "a [masked]"
    first = await workers.run(os.getpid, patience=60)
    await workers.run(print, "noise", patience=60)
    with pytest.raises(Invalid, match="not JSON"):
        await workers.run(parse_object, b"{", patience=60)
    with pytest.raises(WorkFailed, match="ValueError"):
        await workers.run(int, "x", patience=60)
    assert await workers.run(os.getpid, patience=60) == first
    with pytest.raises(WorkFailed, match="longer than"):
        await workers.run(time.sleep, 60, patience=0.2)
    with pytest.raises(WorkFailed, match="process failed"):
        await workers.run(os._exit, 1, patience=60)
    assert await workers.run(os.getpid, patience=60) != first
    await workers.close()
