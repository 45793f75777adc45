"""A run that began from another's result brings that along when it is merged."""

from collections.abc import Sequence

from sentinels.loop.model import Run, RunWarning
from sentinels.loop.review.conflicts import CONFLICT, Tips
from sentinels.loop.review.merges import Merges
from sentinels.loop.review.wording import named, warning

BUILDS_ON = "builds-on"


def carried(run: Run, tips: Tips, merges: Merges) -> Sequence[str]:
    """The paths that the earlier run's work changes, while the base lacks it. It blocks."""
    start = run.baseline.commit if run.baseline else ""
    base = tips.get(run.base or "", run.base_commit)
    if not (run.order.after and start and base) or merges.holds(base, start):
        return ()
    return merges.brought(base, start)


def warnings(run: Run, earlier: Run | None, paths: Sequence[str]) -> list[RunWarning]:
    """`earlier` is None once that run is forgotten."""
    if not paths or (earlier and earlier.landed == "merged" and earlier.base == run.base):
        return []
    name = named(earlier) if earlier else f"run {run.order.after}"
    text = f"Builds on {name}, which is not in {run.base or 'its base'}: a merge brings in both."
    if earlier and earlier.landed == "dropped":
        text += " You dropped that run."
    kinds = dict.fromkeys(each.kind for each in earlier.all_warnings) if earlier else {}
    if own := ", ".join(kind for kind in kinds if kind != CONFLICT):  # a conflict shows here too
        text += f" That run has warnings of its own: {own}."
    return [warning(BUILDS_ON, paths, text)]
