"""Chooses the pairs that are worth comparing, in time linear in the size of the board."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

from sentinels.overlap.profiles import Profile

_COMPARE_ALL_UP_TO = 40
_PARTNERS = 3  # nominated by each activity
_POSTINGS = 120  # read for each activity


def candidates(board: Sequence[Profile]) -> Iterator[tuple[Profile, Profile]]:
    """Pairs in board order: all of a small board, else each activity with its likeliest partners.

    An inverted index alone is still quadratic when everyone shares a word or a file. So each
    activity reads a fixed number of postings, those of its rarest keys first.
    """
    if len(board) <= _COMPARE_ALL_UP_TO:
        yield from combinations(board, 2)
        return

    index: defaultdict[Hashable, list[int]] = defaultdict(list)
    # For each activity, the lists of postings that it is in, each with its place there.
    memberships = []
    for position, profile in enumerate(board):
        own = []
        for postings in (index[key] for key in (*profile.terms, *_paths(profile))):
            own.append((postings, len(postings)))
            postings.append(position)
        memberships.append(own)

    pairs = set(_chained(board))
    for position, own in enumerate(memberships):
        for partner in _partners(position, own):
            pairs.add((min(position, partner), max(position, partner)))
    for first, second in sorted(pairs):
        yield board[first], board[second]


def _paths(profile: Profile) -> list[tuple[str]]:
    # Wrapped, so that a file is not taken for a term with the same name.
    return [(path,) for path in profile.files]


def _partners(position: int, memberships: list[tuple[list[int], int]]) -> list[int]:
    """The activities that stand near this one in the most lists of postings."""
    met: list[int] = []
    for postings, place in sorted(memberships, key=lambda each: len(each[0])):
        room = _POSTINGS - len(met)
        if room <= 0:
            break
        if len(postings) > 1:
            start = max(0, place - room // 2)
            met += postings[start : start + room]
    votes = Counter(met)
    del votes[position]
    return [partner for partner, _ in votes.most_common(_PARTNERS)]


def _chained(board: Sequence[Profile]) -> Iterator[tuple[int, int]]:
    """Links each activity to the last with its issue or its focus, however common the words."""
    last: dict[Hashable, int] = {}
    for position, profile in enumerate(board):
        for key in (*profile.issues, (frozenset(profile.focus), profile.numbers)):
            if key in last:
                yield last[key], position
            last[key] = position
