"""Removes what is left of runs that are landed or forgotten, or were never admitted."""

import asyncio
from collections.abc import Callable

from daemon.execution.cell import remove_tree
from daemon.plugin import Context
from sentinels.loop import admissions, cleanup
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


async def sweep(
    context: Context[Settings], records: Records, is_busy: Callable[[str], bool]
) -> None:
    home = context.home
    for run_id in await asyncio.to_thread(admissions.begun, home):
        if not is_busy(run_id):
            settle = admissions.end if records.knows(run_id) else admissions.undo
            await asyncio.to_thread(settle, home, run_id)
    cells = await asyncio.to_thread(lambda: list(home.cells.glob("*")))
    busy = {cell.name for cell in cells if is_busy(cell.name)}
    spare = await asyncio.to_thread(cleanup.spare_folders, home)
    for folder in {*spare, *(cell for cell in cells if not records.knows(cell.name))}:
        run_id = cleanup.run_of(folder.name)
        if run_id not in busy and not is_busy(run_id):
            await asyncio.to_thread(remove_tree, folder)
