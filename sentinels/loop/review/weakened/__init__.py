"""Works out, with no model, whether changes weaken a project's tests or its check. Pure."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from sentinels.loop.review.model import Edits, Unreadable, Weakness
from sentinels.loop.review.weakened import (
    commands,
    comparison,
    configuration,
    languages,
    steps,
    suites,
)
from sentinels.loop.review.weakened.commands import Reach
from sentinels.loop.review.weakened.suites import Part

_SET_ASIDE = re.compile(
    r"(?:^|/)[._]*(?:disabled|skip(?:ped)?|ignored?|old|archived?|attic|quarantine)\w*/"
)
_EXPECTED = re.compile(r"\.snap$|(?<![a-z])(?:golden|expected)(?![a-z])")
_TEST_ALONE = re.compile(r"(?:^|/)tests?/(?:.*/)?(?!run|check|index|main|all)[^/]*+$")
_STARTS_ITSELF = re.compile(
    r"^[^#\n]{0,200}\b(?:unittest|pytest)\.main\((?!.{0,200}exit *= *False)", re.MULTILINE
)
_PROSE = (".md", ".rst")


@dataclass(frozen=True)
class Verdict:
    found: list[Weakness] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # the files of which nothing is known


def judge(
    edits: Edits, check: str = "", folder: str = ".", *, was_failing: bool = False
) -> Verdict:
    """`check` runs in `folder`, and `was_failing` before the changes.

    A new expected value usually follows from a change to the program. It counts only where it is
    all that can have made the check pass.
    """
    before, after = (commands.reach(check, folder, side) for side in (edits.old, edits.new))
    unread = [path for path in (*before.unread, *after.unread) if path in edits.paths]
    scripts = {path for path, part in before.steps if not part}
    old, new = _parts(edits, scripts, unread)
    expected = [
        path for path in edits.paths if _EXPECTED.search(path) and not languages.language_of(path)
    ]
    values_stand = was_failing and all(
        languages.belongs_to_tests(path)
        or path in scripts
        or path in expected
        or path.endswith(_PROSE)
        for path in edits.paths
    )
    found = comparison.weaknesses(
        old, new, lambda was, now: _is_lost(was, now, before, after), values_stand=values_stand
    )
    if values_stand:
        what = "the expected output changed, and the program did not"
        found += [Weakness(path, what) for path in expected if edits.old.has(path)]
    tests = {part.path for part in old if part.assertions and languages.belongs_to_tests(part.path)}
    found += _in_steps(edits, before, after, folder, tests)
    found += _no_longer_started(edits, scripts, unread)
    found += configuration.weaknesses(edits, before.programs, unread)
    return Verdict(list(dict.fromkeys(found)), list(dict.fromkeys(unread)))


def _parts(
    edits: Edits, scripts: Collection[str], unread: list[str]
) -> tuple[list[Part], list[Part]]:
    """The tests in the changed files, as they were and as they are."""
    paths = [path for path in edits.paths if languages.may_hold_tests(path) or path in scripts]
    if not any(map(edits.old.has, paths)):
        return [], []
    edits.old.fetch(paths)
    edits.new.fetch(paths)
    old: list[Part] = []
    new: list[Part] = []
    for path in paths:
        if language := languages.language_of(path):
            try:
                was = suites.parts_of(path, edits.old.read(path), language)
                new += suites.parts_of(path, edits.new.read(path), language)
            except Unreadable:
                unread.append(path)
            else:
                old += was
    return old, new


def _no_longer_started(
    edits: Edits, scripts: Collection[str], unread: Collection[str]
) -> Iterator[Weakness]:
    """A file of tests that the check runs as a script passes if it stops calling its runner."""
    for path in edits.paths:
        if path in scripts and path.endswith(".py") and path not in unread and edits.new.has(path):
            was, now = (_STARTS_ITSELF.search(side.read(path)) for side in (edits.old, edits.new))
            if was and not now:
                yield Weakness(path, "its tests are no longer run, or no longer fail it")


def _is_lost(was: str, now: str, before: Reach, after: Reach) -> bool:
    """Whether tests that have moved from one file to another are no longer run."""
    if languages.language_of(now) is languages.RUST or now in after.paths:
        return False
    if languages.is_named_as_test(was) and not languages.is_named_as_test(now):
        return True
    if _SET_ASIDE.search(now) and not _SET_ASIDE.search(was):
        return True
    is_aimed = not before.programs.isdisjoint(("pytest", "unittest", "rspec", "mocha"))
    return is_aimed and _is_named(was, before) and not _is_named(now, after)


def _is_named(path: str, reach: Reach) -> bool:
    """Whether the check names a folder of tests that it lies in."""
    folders = (name for name in reach.paths if languages.belongs_to_tests(f"{name}/"))
    return any(path.startswith(f"{folder}/") for folder in folders)


def _in_steps(
    edits: Edits, before: Reach, after: Reach, folder: str, tests: Collection[str]
) -> Iterator[Weakness]:
    """`tests` are the files that have been compared test by test."""
    changed = set(edits.paths)

    def is_gone(word: str) -> bool:
        paths = {posixpath.normpath(posixpath.join(start, word)) for start in (".", folder)}
        return any(path in changed and not edits.new.has(path) for path in paths)

    for (path, part), lines in before.steps.items():
        now = after.steps.get((path, part))
        if now is None and path not in changed:
            continue  # the step that led to it has changed
        is_shell = not part and languages.language_of(path) in (None, languages.SHELL)
        if is_shell:
            is_test = languages.is_named_as_test(path) and path in tests
            is_test &= not commands.starts_runner(lines)
        else:
            is_test = path in tests or bool(not part and _TEST_ALONE.search(path))
        if is_test or path in after.unread:
            continue
        if not steps.is_kept(lines, now or [], is_gone, status_is_last=is_shell):
            yield Weakness(path, "the check changed", part)
    for path, part in after.steps.keys() - before.steps.keys():
        is_hook = part.startswith(("script pre", "script post"))
        if is_hook and not steps.is_kept(
            [], after.steps[path, part], is_gone, status_is_last=False
        ):
            yield Weakness(path, "the check changed", part)
