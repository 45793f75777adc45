"""How a run came out, and whether it still needs the owner. Pure."""

import re

from daemon.base import plain
from daemon.base.backlog import WEAKENED, EndedRun
from daemon.base.text import count
from daemon.execution.git import NO_CHANGES


def has_failed(run: EndedRun) -> bool:
    return run.stop_reason not in ("done", "cancelled")


def has_weakened_tests(run: EndedRun) -> bool:
    return any(warning.kind == WEAKENED for warning in run.warnings)


def left_out(run: EndedRun) -> list[str]:
    return [warning.text for warning in run.warnings if warning.kind == "left-out"]


def has_work_to_review(run: EndedRun) -> bool:
    """A branch whose diffstat could not be taken may hold work."""
    may_have_changed = run.diffstat != NO_CHANGES and bool(run.diffstat or run.branch)
    return not run.landed and (may_have_changed or bool(run.warnings))


def in_words(run: EndedRun) -> str:
    return qualified(run, plain.failure(run.stop_reason, run.stop_detail))


def qualified(run: EndedRun, words: str) -> str:
    if run.changed_nothing:
        words += ", with no changes"
    if has_weakened_tests(run):
        words += ", but tests were weakened"
    if left_out(run):
        words += ", with work left out"
    return f"{run.landed} ({words})" if run.landed else words


def size(run: EndedRun) -> str:
    if run.diffstat in ("", NO_CHANGES):
        return run.diffstat or "changes not known"
    # Git words it as "2 files changed, 5 insertions(+), 1 deletion(-)", and leaves out a zero.
    figures = {word: int(n) for n, word in re.findall(r"(\d+) (file|ins|del)", run.diffstat)}
    return diffstat(figures.get("file", 0), figures.get("ins", 0), figures.get("del", 0))


def diffstat(files: int, insertions: int, deletions: int) -> str:
    return f"{count(files, 'file')} +{insertions} −{deletions}"
