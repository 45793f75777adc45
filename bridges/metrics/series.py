"""Counters and histograms as plain numbers, with a bounded set of labels."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import product

MOST_SERIES = 100  # of one metric; any further ones share the label value "other"

Labels = tuple[str, ...]


class Metric:
    """A counter or, with `buckets`, a histogram.

    Each keyword names a label, and gives those of its values that are shown as zero before
    anything has been counted for them.
    """

    def __init__(
        self, name: str, help: str, buckets: tuple[float, ...] = (), **labels: Iterable[str]
    ) -> None:
        self.name = name
        self.help = help
        self.buckets = buckets
        self.labels = tuple(labels)
        self.sums: dict[Labels, float] = dict.fromkeys(product(*labels.values()), 0.0)
        self.counts: dict[Labels, list[int]] = {}  # for each bucket, and one beyond the last

    def add(self, *labels: str, amount: float = 1) -> None:
        if labels not in self.sums and len(self.sums) >= MOST_SERIES:
            labels = ("other",) * len(labels)
        amount = max(amount, 0)  # a clock that is put back must not make a counter fall
        self.sums[labels] = self.sums.get(labels, 0) + amount
        if self.buckets:
            counts = self.counts.setdefault(labels, [0] * (len(self.buckets) + 1))
            counts[bisect_left(self.buckets, amount)] += 1
