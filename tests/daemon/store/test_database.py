import contextlib

import pytest

from daemon.store.database import Store


@pytest.fixture
async def store(tmp_path):
    store = Store(tmp_path / "state.db")
    store.prepare()
    yield store
    await store.close()


def test_an_inner_transaction_is_undone_with_the_outer_one(store):
    called = []
    with contextlib.suppress(LookupError), store.transaction():
        with store.transaction():
            store.put("inner", 1)
            store.after_commit(lambda: called.append("inner"))
        raise LookupError
    store.put("later", 1)
    assert (store.get("inner"), called) == (None, [])


def test_a_savepoint_undoes_only_its_own_writes_and_callbacks(store):
    called = []
    with store.transaction():
        store.put("outer", 1)
        store.after_commit(lambda: called.append("outer"))
        with contextlib.suppress(LookupError), store.savepoint():
            store.put("inner", 1)
            store.after_commit(lambda: called.append("inner"))
            raise LookupError
        assert called == []
    assert (store.get("outer"), store.get("inner"), called) == (1, None, ["outer"])
