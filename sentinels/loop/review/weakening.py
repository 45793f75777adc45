"""Tells the agent and the owner where a run has weakened tests."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from daemon.agents.commands import inert
from daemon.base.backlog import WEAKENED
from daemon.plugin import Context, Refusal
from sentinels.loop import checkout
from sentinels.loop.model import Run, RunWarning
from sentinels.loop.review import edits
from sentinels.loop.review.model import Edits, Weakness
from sentinels.loop.review.weakened import Verdict, judge
from sentinels.loop.review.weakened.languages import is_named_as_test
from sentinels.loop.review.wording import UNEXAMINED, listing, warning
from sentinels.loop.settings import Settings

MOST_TOLD = 20  # lines, to the agent
MOST_SHOWN = 4  # to the owner

_OBJECTION = """\
Your changes weaken the project's tests or its check. What was found, as data:
{}
Undo that and make the code pass the tests as they were, unless the task itself asks for the \
change or you did not make it. If you keep any of it, say why: the owner is shown a warning."""


async def objection(context: Context[Settings], run: Run) -> str:
    """What the agent is told if it has weakened tests; else empty."""
    try:
        verdict = await asyncio.to_thread(lambda: _judge(run, _own(run) or edits.of_run(run)))
    except (Refusal, OSError):  # the owner is told at the run's end
        return ""
    lines = [warning("", (), f"> {line}").text for line in _lines(verdict.found, MOST_TOLD)]
    return _OBJECTION.format(inert("\n".join(lines))) if lines else ""


def warnings(run: Run, whole: Edits | None) -> list[RunWarning]:
    """`whole` is all that the run has changed. It blocks, and raises Refusal or OSError."""
    if not whole:
        return _without_git(run)
    verdict = _judge(run, _own(run) or whole)
    found = _summary(WEAKENED, "Tests were weakened.", verdict.found)
    if run.handover:
        before = _judge(run, edits.between(run.project, run.base_commit, run.handover.commit))
        paths = {each.path for each in _judge(run, whole).found} if before.found else set()
        lasting = [each for each in before.found if each.path in paths]
        found += _summary("handed-over", "The work that you handed over weakens tests.", lasting)
    if unread := verdict.unread:
        text = f"Not searched for weakened tests, being too large or malformed: {listing(unread)}."
        found.append(warning(UNEXAMINED, unread, text))
    return found


def _own(run: Run) -> Edits | None:
    """Where not all on the branch is the agent's."""
    return edits.since(run, run.handover.commit) if run.handover and run.tip else None


def _judge(run: Run, changes: Edits | None) -> Verdict:
    if not (changes and run.baseline):
        return Verdict()
    folder = os.path.relpath(run.folder_of("check"), run.worktree or run.baseline.root)
    was_failing = bool(run.first_check and not run.first_check.passed)
    return judge(changes, run.order.check or "", folder, was_failing=was_failing)


def _without_git(run: Run) -> list[RunWarning]:
    if run.baseline or run.order.worktree or not run.turns:
        return []
    files = islice(checkout.walk(run.workdir), checkout.MOST_FILES)
    if not any(is_named_as_test(os.path.relpath(path, run.workdir)) for path in files):
        return []
    text = "Not searched for weakened tests: the folder is in no git repository."
    return [warning(UNEXAMINED, (), text)]


def _summary(kind: str, lead: str, found: Sequence[Weakness]) -> list[RunWarning]:
    text = f"{lead} {'; '.join(_lines(found, MOST_SHOWN))}."
    return [warning(kind, (each.path for each in found), text)] if found else []


def _lines(found: Sequence[Weakness], most: int) -> list[str]:
    tests = defaultdict(list)
    for each in found:
        tests[each.path, each.what].append(each.test)
    lines = []
    for (path, what), names in islice(tests.items(), most):
        named = listing([name for name in dict.fromkeys(names) if name])
        lines.append(f"{listing([path])}: {what}" + (f" ({named})" if named else ""))
    return [*lines, f"and {len(tests) - most:,} more"] if len(tests) > most else lines
