"""Runs one errand outside the sandbox, as the owner."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from daemon.base.tasks import despite_cancellation
from daemon.base.text import span, visible
from daemon.execution.cell import remove_tree
from daemon.execution.process import run_to_end
from daemon.plugin import Refusal
from sentinels.loop.outward.environment import owners_environment
from sentinels.loop.outward.model import Errand
from sentinels.loop.outward.scratch import Scratch

TIME_LIMIT = 900.0

Ending = Literal["succeeded", "failed", "unknown"]

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


async def carry_out(
    errand: Errand, folder: Path, own_pushes: Collection[str], begin: Callable[[], bool]
) -> tuple[Ending, str]:
    """How it ended, and its output. `folder` is made and removed.

    `begin` is asked at the last moment, so that an errand which is cut off sooner stays due.
    """
    root, failure = folder / "repository", folder / "failure"
    scratch = Scratch(root, errand)
    try:
        await despite_cancellation(asyncio.to_thread(_prepare, folder, errand, scratch, own_pushes))
        if not begin():
            return "unknown", ""
        done = await run_to_end(
            ["bash", "--norc", str(folder / "script"), str(failure)],
            cwd=str(root / errand.folder),
            env=owners_environment(),
            timeout=TIME_LIMIT,
        )
    except (Refusal, OSError) as error:
        return "failed", f"It was not run: {error}"
    else:
        with contextlib.suppress(Refusal, OSError):  # the owner's next fetch does the same
            await despite_cancellation(asyncio.to_thread(scratch.report_back))
        output = visible("\n".join(_COLOUR.sub("", done.output).splitlines()))
        if done.status is None:
            return "unknown", f"{output}\nIt was ended after {span(TIME_LIMIT)}.".strip()
        status = failure.read_text().strip() if failure.exists() else done.status
        if status:
            return "failed", f"{output}\nExit status {status}.".strip()
        return "succeeded", output
    finally:
        await despite_cancellation(asyncio.to_thread(remove_tree, folder))


def _prepare(folder: Path, errand: Errand, scratch: Scratch, own_pushes: Collection[str]) -> None:
    remove_tree(folder)
    folder.mkdir(mode=0o700, parents=True)
    (folder / "script").write_bytes(errand.script.encode())
    scratch.build(own_pushes)
