"""Runs a run's setup and check on the merged result, in a checkout that is made for that.

Its repository only borrows the owner's objects, so theirs has no trace of it. Once the setup has
run, the checkout is the agent's code's, and the daemon runs no git in it.
"""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from daemon.base.tasks import despite_cancellation
from daemon.execution.cell import Cell, remove_tree
from daemon.execution.cell_check import check_walls
from daemon.execution.mounts import Overlay
from daemon.plugin import Context
from sentinels.loop import private_repository
from sentinels.loop.checkout import git, refs
from sentinels.loop.keeping import submodules
from sentinels.loop.keeping.notes import Script
from sentinels.loop.landing import dependencies
from sentinels.loop.model import Checked, Run
from sentinels.loop.scripts import run_script_in
from sentinels.loop.settings import Settings


async def failure(
    context: Context[Settings], run: Run, commit: str, folder: Path
) -> tuple[Script, Checked] | None:
    """The script that fails on `commit`, if one does. Raises Refusal or OSError."""
    order = run.order
    assert order.check and run.worktree
    root = folder / "trial" / Path(run.project).name
    borrowed = await despite_cancellation(asyncio.to_thread(_check_out, run.project, commit, root))
    if order.confined:
        cell = await despite_cancellation(asyncio.to_thread(_cell, context, run, root, borrowed))
        there = run
    else:
        cell = None
        grants = replace(order.grants, read=(*order.grants.read, *borrowed))
        workdir = str(root / os.path.relpath(run.workdir, run.worktree))
        there = replace(
            run, order=replace(order, grants=grants), worktree=str(root), workdir=workdir
        )
    if order.setup:
        ran = await run_script_in(context, there, cell, "setup", order.setup)
        if not ran.passed:
            return "setup", ran
    await despite_cancellation(asyncio.to_thread(dependencies.bring, run, root))
    ran = await run_script_in(context, there, cell, "check", order.check)
    return None if ran.passed else ("check", ran)


def _check_out(project: str, commit: str, root: Path) -> list[str]:
    """Returns the folders of objects that it borrows."""
    remove_tree(root.parent)
    root.mkdir(parents=True)
    objects = private_repository.copy(project, root / ".git", refs(project))
    (root / ".git/index").unlink(missing_ok=True)
    (root / ".git/HEAD").write_text(f"{commit}\n")
    on_all_cores = {"GIT_CONFIG_PARAMETERS": "'checkout.workers=0'"}
    git(str(root), "read-tree", "--reset", "-u", commit, env=on_all_cores)
    filled = submodules.fill(project, str(root))
    return private_repository.borrowed_folders([objects, *filled.values()])


def _cell(context: Context[Settings], run: Run, root: Path, borrowed: list[str]) -> Cell:
    """The run's own, with `root` in its checkout's place: what is installed there names that."""
    assert run.worktree
    cell = context.sandbox.cell(run.id, run.project, run.worktree, run.order.grants)
    cell.furnish()
    shown = (Overlay(folder, folder) for folder in map(Path, borrowed) if folder.is_dir())
    cell = replace(cell, overlays=[Overlay(root, cell.checkout, writable=True), *shown])
    check_walls(cell)
    return cell
