"""Measures the same-work detector on labelled boards: `python -m tests.bench.overlap DATA.jsonl`.

A line is `{"activities": [{"id", "focus", "detail", "files"}], "duplicates": [[id, id]]}`, perhaps
with a `"repository"`. Without one, boards are grouped by the language that most of their files are
in, which separates the repositories as long as each has a language of its own.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from sentinels.overlap.activity import Activity
from sentinels.overlap.same_work import MODEL, Model, Signals, compare, find_same_work
from tests.bench.overlap_baseline import hybrid_scores

# The targets. NUDGED is the share of boards without duplicates on which anything is flagged.
PRECISION = 0.85
RECALL = 0.45
NUDGED = 0.03
LANGUAGES = {".c", ".cpp", ".cs", ".go", ".java", ".js", ".php", ".py", ".rb", ".rs", ".ts"}

Pair = frozenset[str]


class Board:
    """A labelled board, with what the detector and the baseline measure on it."""

    def __init__(self, repository: str, activities: Iterable[Activity], truth: set[Pair]) -> None:
        self.repository = repository
        self.activities = list(activities)
        self.truth = truth
        self.compared = {frozenset((c.first.id, c.second.id)): c for c in compare(self.activities)}
        self.hybrid = dict(hybrid_scores(self.activities))


Detector = Callable[[Board], set[Pair]]


@dataclass
class Tally:
    """Counts of pairs, and of the boards without duplicates (`clean`) and those `nudged`."""

    correct: int = 0
    flagged: int = 0
    labelled: int = 0
    clean: int = 0
    nudged: int = 0

    def add(self, boards: Iterable[Board], detect: Detector) -> Tally:
        for board in boards:
            found = detect(board)
            self.correct += len(found & board.truth)
            self.flagged += len(found)
            self.labelled += len(board.truth)
            self.clean += not board.truth
            self.nudged += bool(found) and not board.truth
        return self

    def rates(self) -> tuple[float, float, float]:
        return (
            self.correct / max(self.flagged, 1),
            self.correct / max(self.labelled, 1),
            self.nudged / max(self.clean, 1),
        )

    def worst_margin(self) -> float:
        """The distance to the nearest target, in standard errors; negative for a miss."""
        precision, recall, nudged = self.rates()
        return min(
            (precision - PRECISION) * math.sqrt(self.flagged / (PRECISION * (1 - PRECISION))),
            (recall - RECALL) * math.sqrt(self.labelled / (RECALL * (1 - RECALL))),
            (NUDGED - nudged) * math.sqrt(self.clean / (NUDGED * (1 - NUDGED))),
        )

    def __str__(self) -> str:
        return "{:.3f}  {:.3f}  {:5.1%} ({:2}/{:3})".format(*self.rates(), self.nudged, self.clean)


def load(path: Path) -> list[Board]:
    boards = []
    with path.open(encoding="utf-8") as lines:
        for record in map(json.loads, filter(str.strip, lines)):
            activities = [
                Activity(**{**each, "files": tuple(each.get("files", ()))})
                for each in record["activities"]
            ]
            truth = {frozenset(pair) for pair in record["duplicates"]}
            boards.append(
                Board(record.get("repository") or language(activities), activities, truth)
            )
    return boards


def language(activities: list[Activity]) -> str:
    used = [sorted({Path(name).suffix for name in each.files} & LANGUAGES) for each in activities]
    counts = Counter(suffix for suffixes in used for suffix in suffixes)
    return max(counts, key=counts.__getitem__, default="other")


def shipped(board: Board) -> set[Pair]:
    return {frozenset((pair.first, pair.second)) for pair in find_same_work(board.activities)}


def detector(model: Model) -> Detector:
    return lambda board: {pair for pair, c in board.compared.items() if c.score(model) >= 0.5}


def baseline(threshold: float) -> Detector:
    return lambda board: {pair for pair, score in board.hybrid.items() if score >= threshold}


def best_threshold(boards: list[Board], make: Callable[[float], Detector], top: float) -> float:
    """The threshold that is furthest inside all three targets; of equals, the quietest."""
    grid = [top * step / 200 for step in range(200, 80, -1)]
    return max(grid, key=lambda level: Tally().add(boards, make(level)).worst_margin())


def fit(boards: list[Board]) -> Model:
    examples = [
        ((*each.signals, 1.0), pair in board.truth)
        for board in boards
        for pair, each in board.compared.items()
        if each.signals and not each.settled
    ]
    *slopes, intercept = logistic_regression(examples)
    weights = Signals(*(round(slope, 2) for slope in slopes))
    top = 2 * abs(intercept)
    level = best_threshold(boards, lambda level: detector(Model(weights, level)), top)
    return Model(weights, round(level, 2))


def logistic_regression(examples: Sequence[tuple[Sequence[float], bool]]) -> list[float]:
    """Newton's method, with a slight ridge to keep it finite on separable data."""
    ridge = 0.1
    size = len(Signals._fields) + 1
    weights = [0.0] * size
    for _ in range(15):
        # Each row is a row of the Hessian, followed by the gradient.
        rows = [[0.0] * size + [ridge * weight] for weight in weights]
        for i in range(size):
            rows[i][i] = ridge
        for values, label in examples:
            p = (1 + math.tanh(sum(w * v for w, v in zip(weights, values, strict=True)) / 2)) / 2
            for row, value in zip(rows, values, strict=True):
                for j, other in enumerate(values):
                    row[j] += p * (1 - p) * value * other
                row[size] += (p - label) * value
        for i in range(size):  # Gauss-Jordan elimination leaves the step in the last column
            pivot = [cell / rows[i][i] for cell in rows[i]]
            rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
            rows[i] = pivot
        weights = [weight - row[size] for weight, row in zip(weights, rows, strict=True)]
    return weights


def without_files(board: Board) -> Board:
    return Board(board.repository, (replace(a, files=()) for a in board.activities), board.truth)


def cut_down(board: Board, size: int) -> Board:
    """The labelled pairs, filled up to `size` with the first other activities."""
    labelled = frozenset().union(*board.truth)
    ranked = sorted(board.activities, key=lambda each: each.id not in labelled)
    return Board(board.repository, ranked[: max(size, len(labelled))], board.truth)


def split_in_twos(board: Board) -> list[Board]:
    return [
        Board(board.repository, (a, b), board.truth & {frozenset((a.id, b.id))})
        for a, b in combinations(board.activities, 2)
    ]


def report_quality(boards: list[Board]) -> None:
    def row(name: str, ours: Tally, theirs: Tally) -> None:
        print(f"{name:24}{ours!s:34}{theirs}")

    print(f"{'':24}{'detector':34}hybrid baseline")
    print(f"{'':24}{'prec.  recall nudged':34}prec.  recall nudged")
    level = best_threshold(boards, baseline, 1.0)
    for name, variant in {
        "all boards": boards,
        "no files": [without_files(board) for board in boards],
        "cut down to 3": [cut_down(board, 3) for board in boards],
        "each pair alone": [two for board in boards for two in split_in_twos(board)],
    }.items():
        row(name, Tally().add(variant, shipped), Tally().add(variant, baseline(level)))

    repositories = sorted({board.repository for board in boards})
    if len(repositories) > 1:
        print("\nleft out, with weights and thresholds refitted on the others")
        ours, theirs = Tally(), Tally()
        for repository in repositories:
            held = [board for board in boards if board.repository == repository]
            rest = [board for board in boards if board.repository != repository]
            detect, hybrid = detector(fit(rest)), baseline(best_threshold(rest, baseline, 1.0))
            row(repository, Tally().add(held, detect), Tally().add(held, hybrid))
            ours.add(held, detect)
            theirs.add(held, hybrid)
        row("pooled", ours, theirs)
    print(f"\nshipped        {MODEL}\nfitted on all  {fit(boards)}\nbaseline       {level}\n")


def report_speed(boards: list[Board]) -> None:
    pool = [activity for board in boards for activity in board.activities]
    chance = random.Random(0)
    words = [f"word{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(80)]
    paths = [f"src/module{n}.py" for n in range(20)]

    def crowded(_: int) -> Activity:
        focus, detail = (" ".join(chance.sample(words, count)) for count in (8, 60))
        return Activity(id="", focus=focus, detail=detail, files=tuple(chance.sample(paths, 10)))

    kinds: dict[str, Callable[[int], Activity]] = {
        "from the data": lambda n: pool[n % len(pool)],
        "80 words, 20 files": crowded,
        "all identical": lambda _: pool[0],
    }
    for name, make in kinds.items():
        for size in (1_000, 10_000):
            activities = [replace(make(n), id=str(n)) for n in range(size)]
            start = time.perf_counter()
            pairs = len(find_same_work(activities))
            seconds = time.perf_counter() - start
            print(f"{name:20}{size:7,} activities {seconds:6.2f} s {pairs:7,} pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled boards, one a line")
    boards = load(parser.parse_args().data)
    if not boards:
        parser.error("the file holds no boards")
    report_quality(boards)
    report_speed(boards)


if __name__ == "__main__":
    main()
