"""Turns an order into a run: where it will work, and what it begins from."""

import asyncio
import contextlib
import os
import subprocess
from dataclasses import replace
from pathlib import Path

from daemon.base.home import Home
from daemon.base.masking import mask
from daemon.base.text import did_you_mean, new_id
from daemon.conversations.model import find_project
from daemon.execution.process import base_environment
from daemon.plugin import Context, Invalid, excerpt
from sentinels.loop import checkout, cleanup
from sentinels.loop.checkout import git, resolve
from sentinels.loop.landing.by_hand import holds
from sentinels.loop.landing.tidying import last_tip
from sentinels.loop.model import Order, Run
from sentinels.loop.settings import Settings


async def plan(context: Context[Settings], order: Order, earlier: Run | None = None) -> Run:
    """Nothing is stored or made yet. `earlier` is the run that it comes after. Raises Invalid."""
    worktrees = context.home.worktrees.resolve()
    if order.queued and not order.job and worktrees in Path(order.cwd).parents:
        other = cleanup.run_of(Path(order.cwd).relative_to(worktrees).parts[0])
        raise Invalid(
            f"cwd is the checkout of run {other}, which goes when that lands. For more of that run "
            f"use `nightdesk loop continue {other}`, and for a task on top of it `--after {other}`"
        )
    await context.learn_secrets(order.cwd)
    for name, script in (("check", order.check), ("setup", order.setup)):
        if script:
            await asyncio.to_thread(_check_syntax, name, script)
    run = Run(
        id=new_id(),
        order=order,
        project=find_project(order.cwd) or order.cwd,
        workdir=order.cwd,
        marker=new_marker(),
        started=context.now(),
    )
    if order.worktree:
        run = placed(context.home, await asyncio.to_thread(_with_base, run, earlier))
    return run


def new_marker() -> str:
    return f"NIGHTDESK-DONE-{new_id(10)}"


def placed(home: Home, run: Run) -> Run:
    """With the names of its worktree and its branch, which its id decides."""
    worktree = str(home.worktrees / f"{Path(run.project).name}-{run.id}")
    workdir = os.path.normpath(Path(worktree, os.path.relpath(run.order.cwd, run.project)))
    return replace(run, worktree=worktree, workdir=workdir, branch=f"nightdesk/{run.id}")


def starting_point(run: Run, earlier: Run | None) -> tuple[str, str]:
    """The commit that its changes are measured against, and its branch's tip if that is another.

    It blocks.
    """
    if run.tip and run.baseline:
        tip = resolve(run.project, f"refs/heads/{run.branch}") or run.tip
        return run.baseline.commit or git(run.project, "merge-base", "HEAD", tip), tip
    if run.handover:
        return run.base_commit, run.handover.commit
    if earlier and earlier.landed == "merged":
        head, work = _head(run, earlier.base or run.base), last_tip(earlier)
        # Its pull request may be merged and not yet pulled.
        return (work if work and not holds(run.project, head, work) else head), ""
    return (earlier and _result_of(earlier)) or _head(run, run.base), ""


def _head(run: Run, base: str | None) -> str:
    return (base and resolve(run.project, f"refs/heads/{base}")) or run.base_commit


def _result_of(earlier: Run) -> str:
    """The commit that has its work. Empty if the later run is to begin from its own base."""
    project = earlier.project
    if earlier.has_branch:
        return resolve(project, f"refs/heads/{earlier.branch}")
    # One that added nothing may still have been given more than its base.
    builds_on_more = not earlier.landed and (earlier.order.after or earlier.handover)
    return resolve(project, f"{earlier.tip}^{{commit}}") if builds_on_more and earlier.tip else ""


def _with_base(run: Run, earlier: Run | None) -> Run:
    order = run.order
    project = checkout.repository(order.cwd)
    if earlier and earlier.project != project:
        raise Invalid(f"run {earlier.id} works in {earlier.project}, and this task in {project}")
    if earlier and not earlier.order.worktree:
        raise Invalid(f"run {earlier.id} has no worktree, so it leaves no result to start from")
    if earlier and not order.base and (earlier.base or earlier.base_commit):
        return replace(run, project=project, base=earlier.base, base_commit=earlier.base_commit)
    base = order.base or checkout.current_branch(project)
    if not base:  # HEAD is detached
        return replace(run, project=project, base_commit=resolve(project, "HEAD"))
    branches = checkout.refs(project, "refs/heads")
    if f"refs/heads/{base}" not in branches:
        hint = did_you_mean(base, [name.removeprefix("refs/heads/") for name in branches])
        raise Invalid(f"base: {project} has no local branch {excerpt(base, 200)!r}{hint}")
    return replace(run, project=project, base=base, base_commit=branches[f"refs/heads/{base}"])


def _check_syntax(name: str, script: str) -> None:
    """With -n bash runs nothing, so this needs no keeper."""
    argv = ("bash", "-n", "-O", "extglob", "-c", script)
    with contextlib.suppress(subprocess.TimeoutExpired):  # its first run will tell
        parsed = subprocess.run(
            argv, cwd="/", env=base_environment(), capture_output=True, timeout=60, check=False
        )
        if parsed.returncode:
            cause = mask(parsed.stderr.decode(errors="replace")).strip()
            raise Invalid(f"the {name} cannot run: {cause}")
