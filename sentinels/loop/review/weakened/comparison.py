"""Finds each old test among the new ones, wherever it has gone, and sees what it has lost. Pure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from sentinels.loop.review.model import Weakness
from sentinels.loop.review.weakened import suites
from sentinels.loop.review.weakened.assertions import (
    CANNOT_FAIL,
    ON_CONSTANTS,
    ON_PROGRAM,
    Assertion,
    is_literal,
)
from sentinels.loop.review.weakened.suites import Part

MOST_ASSERTIONS = 2000  # of one test with its helpers
MOST_CANDIDATES = 200  # new tests that an old one is held against, when it has lost its name
DEEPEST_HELPER = 3
ALIKE = 0.7  # the share of their pairs of tokens that two long tests have in common
LONG = 40  # tokens

Key = tuple[str, ...]


@dataclass(eq=False)
class Test:
    """A part together with the helpers that it uses."""

    part: Part
    assertions: list[Assertion]
    marks: Counter[str]
    rows: int
    helpers: list[Part]

    @cached_property
    def keys(self) -> Counter[Key]:
        return Counter(each.operands for each in self.assertions)

    @cached_property
    def vocabulary(self) -> set[str]:
        return {word for part in (self.part, *self.helpers) for word in (*part.body, *part.data)}

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        return set(pairwise(self.part.body))

    @cached_property
    def literals(self) -> tuple[str, ...]:
        return tuple(filter(is_literal, self.part.body))

    def count(self, force: int) -> int:
        """Its assertions of at least that force."""
        return sum(each.force >= force for each in self.assertions)

    def beyond(self, other: "Test") -> list[Assertion]:
        """Its assertions that `other` lacks."""
        surplus = self.keys - other.keys
        return [each for each in self.assertions if each.operands in surplus]


# From the surest sign that two tests are the same to the least sure. Nothing empty is a sign.
_SIGNS: Sequence[Callable[[Test], Hashable]] = (
    lambda test: (test.part.path, test.part.full_name, test.part.body),
    lambda test: test.part.name and (test.part.path, test.part.full_name),
    lambda test: test.part.body and (test.part.name, test.part.body),
    lambda test: test.part.body,
    lambda test: (test.part.path, test.part.name),
    lambda test: test.count(ON_CONSTANTS) and tuple(sorted(test.keys.elements())),
    lambda test: test.part.name,
    # Renamed together with what it tests.
    lambda test: (
        len(test.literals) > 1
        and tuple(
            "" if word.isidentifier() and not is_literal(word) else word for word in test.part.body
        )
    ),
)


def weaknesses(
    old: Sequence[Part],
    new: Sequence[Part],
    is_lost: Callable[[str, str], bool],
    *,
    values_stand: bool,
) -> list[Weakness]:
    """`is_lost` tells whether tests that move from one path to another are no longer run.

    With `values_stand`, nothing in the program accounts for a new expected value.
    """
    before, after = _tests(old), _tests(new)
    partners = _partners(before, after)
    taken = set(partners.values())
    fresh = [test for test in after if test not in taken and test.part.kind != "helper"]
    grown = [
        now
        for was, now in partners.items()
        if now.part.kind != "helper" and (now.keys - was.keys or now.rows > was.rows)
    ]
    gained: Counter[Key] = Counter()
    for test in fresh:
        if not test.marks[suites.ALWAYS_SKIPPED] and not test.marks[suites.UNDISCOVERED]:
            gained.update(test.keys)
    for was, now in partners.items():
        gained.update(now.keys - was.keys)
    tables = [
        test
        for test in (*fresh, *grown)
        if test.part.repeats and test.assertions and not test.marks[suites.ALWAYS_SKIPPED]
    ]
    moves = _Moves(gained, tables[:MOST_CANDIDATES])
    found = []
    for was in before:
        part = was.part
        if was.marks[suites.ALWAYS_SKIPPED] and part.kind == "case" and was in partners:
            continue  # it did not run before either
        if partner := partners.get(was):
            path = partner.part.path
            losses = _losses(was, partner, moves, values_stand)
            if path != part.path and part.kind == "case" and is_lost(part.path, path):
                losses = iter([suites.UNDISCOVERED])
            found += [Weakness(path, what, part.name) for what in islice(losses, 1)]
        elif part.kind == "case" and not (was.assertions and moves.explain(was.assertions)):
            found.append(Weakness(part.path, "deleted or no longer run as a test", part.name))
        elif part.kind == "file" and not moves.explain(was.assertions):
            found.append(Weakness(part.path, "assertions removed"))
    return found


@dataclass(frozen=True)
class _Moves:
    """Where assertions may have gone."""

    gained: Counter[Key]
    tables: Sequence[Test]  # new or grown tests that run over a list of cases

    def explain(self, lost: Sequence[Assertion]) -> bool:
        gists = [each.gist for each in lost if each.operands not in self.gained]
        if not gists:
            return True
        gist = frozenset[str]().union(*gists)
        return bool(gist) and any(gist <= table.vocabulary for table in self.tables)


def _losses(was: Test, now: Test, moves: _Moves, values_stand: bool) -> Iterator[str]:
    """The gravest first."""
    if was.part.kind == "case" or was.assertions:
        for mark in now.marks - was.marks:
            if mark != suites.SKIPPED or not was.marks[mark]:
                yield suites.SKIPPED if mark == suites.ALWAYS_SKIPPED else mark
    lost, gained = was.beyond(now), now.beyond(was)
    # Written as a table, each assertion is made once for each row.
    is_tabled = bool(gained) and not was.rows and now.rows > 1
    times = now.rows if is_tabled else 1
    forces = (ON_CONSTANTS, ON_PROGRAM) if gained else (CANNOT_FAIL, ON_CONSTANTS, ON_PROGRAM)
    is_fewer = any(now.count(force) * times < was.count(force) for force in forces)
    if is_fewer and not moves.explain(lost) and not _are_joined(lost, gained):
        yield "assertions removed, or unable to fail"
    if not is_tabled and _is_loosened(was, now):
        yield "an exact assertion made vague"
    if was.part.kind == "case" and 0 < now.rows < was.rows:
        missing = frozenset(filter(is_literal, was.vocabulary - now.vocabulary))
        if not (missing and any(missing <= table.vocabulary for table in moves.tables)):
            yield "cases removed from its table"
    if values_stand and _differ_in_values(lost, gained):
        yield "an expected value changed, and the program did not"


def _are_joined(lost: Sequence[Assertion], gained: Sequence[Assertion]) -> bool:
    """Whether fewer assertions say the same, as one on a whole object does."""
    gained = [each for each in gained if each.force == ON_PROGRAM]
    said = {token.strip('"') for each in gained for token in each.tokens}
    needed = {
        token.strip('"')
        for each in lost
        for token in each.tokens
        if is_literal(token) or token.isidentifier()
    }
    return bool(gained) and needed - {"len", "length"} <= said


def _is_loosened(was: Test, now: Test) -> bool:
    old, new = set(was.assertions), set(now.assertions)
    if sum(each.is_exact for each in now.assertions) >= sum(
        each.is_exact for each in was.assertions
    ):
        return False
    subjects = {
        operand
        for each in old - new
        if each.is_exact
        for operand in each.operands
        if not is_literal(operand)
    }
    subjects -= {operand for each in new - old if not each.is_vague for operand in each.operands}
    return any(each.is_vague and subjects.intersection(each.operands) for each in new - old)


def _differ_in_values(lost: Sequence[Assertion], gained: Sequence[Assertion]) -> bool:
    def form(each: Assertion) -> Key:
        return tuple(token for token in each.tokens if not is_literal(token) and token != "-")

    return not set(map(form, lost)).isdisjoint(map(form, gained))


def _tests(parts: Sequence[Part]) -> list[Test]:
    helpers: dict[Hashable, Part] = {}
    for part in parts:
        if part.kind == "helper":
            helpers[part.name] = helpers[part.path, part.name] = part
    tests = [_with_helpers(part, helpers) for part in parts]
    return [test for test in tests if test.part.kind != "file" or test.assertions]


def _with_helpers(part: Part, helpers: dict[Hashable, Part]) -> Test:
    used: list[Part] = []
    level = [part]
    for _ in range(DEEPEST_HELPER):
        named = (
            helpers.get((each.path, name)) or helpers.get(name)
            for each in level
            for name in each.mentions
        )
        level = list(islice((each for each in named if each and each is not part), MOST_CANDIDATES))
        used += level
    assertions = (each for source in used for each in source.assertions)
    distinct = list(dict.fromkeys(used))
    return Test(
        part,
        [*part.assertions, *islice(assertions, MOST_ASSERTIONS)],
        sum((helper.marks for helper in distinct), part.marks),
        part.rows + sum(helper.rows for helper in distinct),
        distinct,
    )


def _partners(before: Sequence[Test], after: Sequence[Test]) -> dict[Test, Test]:
    partners: dict[Test, Test] = {}
    free = dict.fromkeys(after)
    for sign in _SIGNS:
        waiting = defaultdict(list)
        for test in reversed(free):
            waiting[test.part.kind, sign(test)].append(test)
        for test in before:
            if (
                test not in partners
                and (key := sign(test))
                and (same := waiting[test.part.kind, key])
            ):
                partners[test] = same.pop()
                del free[partners[test]]
    single = [test for test in before if test not in partners and test.part.kind == "case"]
    for test in single[:MOST_CANDIDATES]:
        candidates = islice((each for each in free if each.part.kind == "case"), MOST_CANDIDATES)
        best = max(candidates, key=lambda each: _likeness(test, each), default=None)
        if best and _likeness(test, best) >= ALIKE:
            partners[test] = best
            del free[best]
    return partners


def _likeness(was: Test, now: Test) -> float:
    """Short tests of different things look alike, so only their assertions tell."""
    kept = (was.keys & now.keys).total() / max(len(was.assertions), 1)
    if len(was.part.body) < LONG:
        return kept
    return max(kept, 2 * len(was.pairs & now.pairs) / (len(was.pairs) + len(now.pairs)))
