"""Takes a checkpoint of each checkout that will be worked in, and says what it holds."""

import asyncio
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from daemon.base.text import visible
from daemon.plugin import Context, Refusal, excerpt
from sentinels.night.views import CheckResult, State, TakenCheckpoint
from sentinels.night.wording import folder, some

PATIENCE = 15.0


class Checkout(NamedTuple):
    path: str  # empty for a conversation outside any project
    host: str = ""


class Outcome(NamedTuple):
    line: CheckResult
    taken: TakenCheckpoint | None = None


async def check(context: Context, checkouts: Iterable[Checkout], *, take: bool) -> list[Outcome]:
    """Without `take`, it only says where none would be taken."""
    if not context.config.checkpoints.enabled:
        detail = "they are off, so nothing can be undone. See `enabled` in [checkpoints]"
        return [Outcome(CheckResult(name="Checkpoints", state="unknown", detail=detail))]
    # A run's worktree has its branch to go back to.
    wanted = [one for one in checkouts if not context.checkpoints.is_a_runs_worktree(one.path)]
    return await asyncio.gather(*(_check_one(context, one, take=take) for one in sorted(wanted)))


async def _check_one(context: Context, checkout: Checkout, *, take: bool) -> Outcome:
    def line(state: State, detail: str) -> CheckResult:
        where = folder(checkout.path) + (f" on {checkout.host}" if checkout.host else "")
        name = f"Checkpoint of {where}" if checkout.path else "Checkpoints"
        return CheckResult(
            name=" ".join(visible(name).split()), state=state, detail=visible(detail)
        )

    if why := context.checkpoints.why_not_covered(*checkout):
        return Outcome(line("unknown", f"{why}, so nothing there can be undone"))
    if not take:
        return Outcome(line("ok", "`nightdesk bedtime` takes one; this check does not"))
    try:
        async with asyncio.timeout(PATIENCE):
            checkpoint = await context.checkpoints.take_at_bedtime(checkout.path)
    except TimeoutError:
        detail = "still being taken, and calls that change files wait for it"
        return Outcome(line("unknown", f"{detail}. See: nightdesk checkpoints"))
    except (Refusal, sqlite3.Error) as error:
        detail = f"none could be taken: {error}. Each call that may change a file there will wait"
        return Outcome(line("problem", detail))
    taken = TakenCheckpoint(
        id=checkpoint.id, checkout=visible(checkout.path), left_out=checkpoint.left_out
    )
    detail = f"nightdesk undo --to {checkpoint.id} goes back to it"
    if checkpoint.left_out:
        detail += f". It leaves out {await _what_is_left_out(context, checkout, taken.left_out)}"
    return Outcome(line("ok", detail), taken)


async def _what_is_left_out(context: Context, checkout: Checkout, how_many: int) -> str:
    try:
        async with asyncio.timeout(PATIENCE):
            by_cause = await context.checkpoints.left_out(checkout.path)
    except (Refusal, TimeoutError):
        by_cause = {}
    return _listed(by_cause) or f"{how_many:,} of its files and folders"


def _listed(by_cause: Mapping[str, Sequence[str]]) -> str:
    """Those near the top come first: a `.env` there says more than a cache deep down."""
    parts = []
    for cause, paths in by_cause.items():
        names = [excerpt(path, 40) for path in sorted(paths, key=lambda path: path.count("/"))]
        parts.append(f"{some(names)} ({cause})")
    return "; ".join(parts)
