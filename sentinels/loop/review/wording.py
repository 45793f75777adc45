"""Makes a warning out of names that a run has chosen. Pure."""

from collections.abc import Iterable, Sequence

from daemon.base.masking import excerpt, mask
from daemon.base.text import visible
from sentinels.loop.keeping.rules import MOST_LISTED, MOST_NAMED
from sentinels.loop.model import Run, RunWarning

UNEXAMINED = "unexamined"  # the kind of a warning that says what could not be worked out


def warning(kind: str, paths: Iterable[str], text: str) -> RunWarning:
    shown = [_storable(path) for path in dict.fromkeys(paths)][:MOST_LISTED]
    return RunWarning(kind=kind, paths=tuple(shown), text=mask(visible(_storable(text))))


def listing(names: Sequence[str], most: int = MOST_NAMED) -> str:
    """The first few, on one line."""
    named = ", ".join(excerpt(" ".join(_storable(name).split()), 120) for name in names[:most])
    return f"{named} and {len(names) - most:,} more" if len(names) > most else named


def named(run: Run) -> str:
    return f"“{run.order.title}” (run {run.id})"


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
