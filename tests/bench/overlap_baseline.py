"""The simple hybrid that the same-work detector is measured against.

`0.55 * sqrt(text) + 0.45 * sqrt(files) + 0.1 * (same issue)`, where text and files are cosines with
plain IDF within the board. It reads words as the detector does, so only the scoring differs.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from sentinels.overlap.activity import Activity
from sentinels.overlap.profiles import file_role
from sentinels.overlap.terms import issue_numbers, terms

Vector = dict[str, float]


def hybrid_scores(board: Sequence[Activity]) -> Iterator[tuple[frozenset[str], float]]:
    texts = _unit_vectors(
        [{t.key: 1 for t in terms(a.detail)} | {t.key: 2 for t in terms(a.focus)} for a in board]
    )
    files = _unit_vectors([{path: file_role(path) for path in a.files} for a in board])
    issues = [issue_numbers(f"{a.focus} {a.detail}") for a in board]
    for i, j in combinations(range(len(board)), 2):
        score = 0.55 * _dot(texts[i], texts[j]) ** 0.5 + 0.45 * _dot(files[i], files[j]) ** 0.5
        yield frozenset((board[i].id, board[j].id)), score + 0.1 * bool(issues[i] & issues[j])


def _unit_vectors(bags: list[Vector]) -> list[Vector]:
    counts = Counter(key for bag in bags for key in bag)
    vectors = []
    for bag in bags:
        vector = {key: w * math.log((len(bags) + 1) / counts[key]) for key, w in bag.items()}
        norm = math.hypot(*vector.values())
        vectors.append({key: w / norm for key, w in vector.items()})
    return vectors


def _dot(a: Vector, b: Vector) -> float:
    return sum(w * b.get(key, 0) for key, w in a.items())
