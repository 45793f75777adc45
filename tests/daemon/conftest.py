import pytest

from tests.in_process import Bench


@pytest.fixture
async def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    await bench.core.scanner.close()
    await bench.core.store.close()
