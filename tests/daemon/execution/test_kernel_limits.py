import os
import sys

import pytest

from daemon.base.errors import Refusal
from daemon.execution.process import run_to_end
from daemon.execution.sandbox import Grants

BOTH = pytest.mark.parametrize(
    "sandbox", [False, pytest.param(True, marks=pytest.mark.needs("bwrap"))]
)


async def run(bench, tmp_path, script, **grants):
    (tmp_path / "work").mkdir(exist_ok=True)
    return await bench.core.sandbox.run(
        script, str(tmp_path / "work"), Grants(**grants), cache="c", timeout=60
    )


@BOTH
@pytest.mark.parametrize("letters", ["é" * 70_000, "😀" * 99_900], ids=["two", "four"])
async def test_a_script_of_many_bytes_runs_as_a_short_one_does(bench, tmp_path, sandbox, letters):
    script = f"printf %s '{letters}$1' | wc -c\necho $0 $#\n(exit 3) | cat\necho not reached"
    done = await run(bench, tmp_path, script, sandbox=sandbox)
    assert (done.status, done.output.split()) == (3, [str(len(letters.encode()) + 2), "bash", "0"])


@BOTH
async def test_what_cannot_be_started_is_named(bench, tmp_path, sandbox):
    with pytest.raises(Refusal, match="the variable BIG takes 140,004 bytes"):
        await run(bench, tmp_path, ":", sandbox=sandbox, env={"BIG": "é" * 70_000})
    many = {f"V{n}": "x" * 100_000 for n in range(os.sysconf("SC_ARG_MAX") // 100_000 + 1)}
    with pytest.raises(Refusal, match="arguments and variables take"):
        await run(bench, tmp_path, ":", sandbox=sandbox, env=many)


async def test_an_argument_that_is_too_long_is_named_for_any_child():
    with pytest.raises(OSError, match="argument 1 of echo takes 140,000 bytes"):
        await run_to_end(["echo", "é" * 70_000], cwd="/", env={}, timeout=5)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
async def test_a_child_is_ended_before_the_daemon_when_memory_runs_out(bench, tmp_path):
    done = await run(bench, tmp_path, "cat /proc/self/oom_score_adj", sandbox=False)
    assert done.output == "500\n"
