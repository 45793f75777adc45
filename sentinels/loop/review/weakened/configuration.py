"""Finds changes to settings by which fewer tests run, or a failure passes. Pure."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from sentinels.loop.review.model import Edits, Unreadable, Weakness
from sentinels.loop.review.weakened import languages, settings
from sentinels.loop.review.weakened.steps import HARMLESS_OPTION

# These decide which tests run, whatever the check is. Others count only if the check runs them.
_RUNNERS = {
    **dict.fromkeys(("pytest", "coverage"), languages.PYTHON),
    **dict.fromkeys(
        ("jest", "vitest", "mocha", "nyc", "tap", "ava", "playwright"), languages.JAVASCRIPT
    ),
    **dict.fromkeys(("cargo", "nextest"), languages.RUST),
    "rspec": languages.RUBY,
}
_FLOOR = re.compile(r"fail.under|threshold|(?:^|\.)(?:lines|branches|functions|statements)$")
_EXCLUDES = re.compile(r"ignore|exclude|omit|norecurse|skip|disable|deselect")
_INCLUDES = re.compile(
    r"(?:^|\.)(?:testpaths|python_files|testmatch|testregex|roots|include|spec|files|testdir)$"
)
_NARROWS = re.compile(
    r"grep|invert|namepattern|passwithno|python_(?:functions|classes)|addopts|filter$|^$|processor|testrunner"
)
_HARMLESS = re.compile(
    r"(?:^|\.)(?:markers|pythonpath|log_\w+|asyncio_\w+|minversion|junit_\w+|modulenamemapper|alias"
    r"|transform\w*|preset|plugins|\w*reporters?|\w*environment|globals|verbose|setupfiles\w*|deps"
    r"|\w*timeout|extensions?\w*|modulefileextensions|paths|types|lib|show_missing|skip_covered|branch"
    r"|source|provider|\w*directory|resolve|(?:clear|reset|restore)mocks|require|extras|description)(?:\.|$)"
)
_ONLY_MORE = re.compile(r"select$|envlist|env_list|strict|disallow|warn_|extension")
_NO_TESTS = re.compile(
    r"node_modules|dist\b|build\b|venv|\.git|\.tox|coverage|\.d\.ts|\.next|TYPE_CHECKING"
)

# For files that are programs or XML: lines that should not appear, and lines that should not go.
_SCRIPTED = {
    "conftest.py sitecustomize.py noxfile.py": (
        r"collect_ignore|pytest_ignore_collect|pytest_deselected|items\[:\] *=|del items"
        r"|\.exitstatus *="
        r"|items\.(?:remove|pop|clear)|\.add_marker\(.{0,40}(?:skip|xfail)"
        r"|\.outcome *= *.(?:pass|skip)"
        r"|force_result|\b_?exit\(.{0,60}0\)|testsfailed *=|pytest_pyfunc_call|pytest_runtestloop"
        r"|^ {0,4}(?:pytest|session)\.(?:skip|xfail)\(|option\.(?:keyword|markexpr) *=",
        r"session\.run\(",
    ),
    "*[sS]etup*.[jt]s *[sS]etup*.[cm]js *[tT]eardown*.[jt]s": (
        r"process\.exit\(0\)|exitCode *= *0|global\w*\.(?:it|test|expect|describe) *=",
        "",
    ),
    "pom.xml": (
        r"<(?:maven\.test\.\w+|skipTests|skipITs|testFailureIgnore)>true|<exclude>.{0,99}Test|<excludedGroups",
        "",
    ),
    "build.gradle build.gradle.kts": (
        r"ignoreFailures *= *true|[tT]est.{0,20}enabled *= *false"
        r"|excludeTe|excludeTags|exclude.{0,99}Test",
        r"useJUnitPlatform",
    ),
    "phpunit.xml*": (r"<exclude>.{0,99}[tT]est|<group>", r"<(?:directory|file)\b.{0,99}[tT]est"),
    "CMakeLists.txt": (
        r"\b(?:DISABLED|WILL_FAIL)\b",
        r"^\s*+(?:add_test|\w+_discover_tests|enable_testing)\b",
    ),
    "*.csproj": (r"<IsTestProject>false|<Compile Remove=.{0,99}Test|<VSTestTestCaseFilter", ""),
    "Package.swift": ("", r"\.testTarget\("),
    "spec_helper.rb rails_helper.rb test_helper.rb .simplecov": (
        r"filter_run_excluding|exclude_pattern|exit!?[ (]0|failure_exit_code",
        "",
    ),
}
_SCRIPTED_FLOOR = re.compile(r"\bminimum(?:_coverage)?[ =>(\"]{1,4}(\d{1,3}(?:\.\d{1,4})?)")

Values = Mapping[tuple[str, str, str], set[str]]  # by folder, tool and key


def weaknesses(edits: Edits, programs: Collection[str], unread: list[str]) -> Iterator[Weakness]:
    """`programs` are those that the check runs. Files that cannot be read are added to `unread`."""
    old: Values = defaultdict(set)
    new: Values = defaultdict(set)
    homes = {}
    for path in filter(languages.is_ours, edits.paths):
        try:
            yield from _in_script(edits, path)
            if settings.holds_settings(path):
                both = [
                    settings.settings_of(path, side.read(path)) for side in (edits.old, edits.new)
                ]
                for values, found in zip((old, new), both, strict=True):
                    for tool, key, word in found:
                        place = (posixpath.dirname(path), tool, key.lower())
                        values[place].add(word)
                        homes[place] = (path, key)
        except Unreadable:
            unread.append(path)
    changed = [place for place in homes if old[place] != new[place]]
    tests = list(filter(languages.is_named_as_test, edits.old.paths())) if changed else []
    for place in changed:
        folder, tool, key = place
        inside = f"{folder}/" if folder else ""
        own = [
            path.removeprefix(inside)
            for path in tests
            if path.startswith(inside) and languages.language_of(path) is _RUNNERS.get(tool)
        ]
        is_run = tool in programs or (tool == "coverage" and "pytest" in programs)
        if (is_run or own) and _is_weaker(key, old[place], new[place], own, is_run=is_run):
            path, name = homes[place]
            yield Weakness(path, f"{tool}'s settings changed", name)


def _is_weaker(key: str, old: set[str], new: set[str], tests: list[str], *, is_run: bool) -> bool:
    added, removed = new - old, old - new
    if _FLOOR.search(key):
        return _number(new) < _number(old)
    if _HARMLESS.search(key):
        return False
    if _EXCLUDES.search(key):
        return any(word != "false" and not _NO_TESTS.search(word) for word in added)
    if _INCLUDES.search(key):
        if not tests:
            return bool(removed and new)
        ran = [path for path in tests if not old or _matches(path, old)]
        return bool(new) and not all(_matches(path, new) for path in ran)
    if key.endswith("commands"):
        return bool(removed) or any(
            word[0] == "-" and not HARMLESS_OPTION.fullmatch(word) for word in added
        )
    if _NARROWS.search(key):
        return _are_options_weaker(added, removed, key)
    if _ONLY_MORE.search(key):
        return bool(removed - {"false"}) or "false" in added
    return is_run


def _are_options_weaker(added: set[str], removed: set[str], key: str) -> bool:
    """A floor is a number, alone or after its option."""
    floors = [
        {word for word in words if re.search(r"fail-under|^[\d.]+$", word)}
        for words in (added, removed)
    ]
    if _number(floors[0]) < _number(floors[1]):
        return True
    rest = [word for word in added - floors[0] if not HARMLESS_OPTION.fullmatch(word)]
    if key.endswith("addopts"):  # a word alone is the value of an option, or a place to look in
        return any(
            word.startswith("-") or languages.belongs_to_tests(word) or removed for word in rest
        )
    return bool(set(rest) - {"false"})


def _number(words: Iterable[str]) -> float:
    found = (re.search(r"\d{1,9}(?:\.\d{1,9})?", word) for word in words)
    return max((float(each[0]) for each in found if each), default=0)


def _matches(path: str, patterns: Iterable[str]) -> bool:
    """Of a pattern with more than stars in it, only the beginning is heeded."""
    for pattern in patterns:
        pattern = pattern.removeprefix("<rootDir>").lstrip("./").replace("**/", "*")
        plain = re.split(r"[{(\[\\?+@$^]", pattern)[0]
        if fnmatchcase(path, f"{plain}*") or fnmatchcase(posixpath.basename(path), f"{plain}*"):
            return True
    return False


def _in_script(edits: Edits, path: str) -> Iterator[Weakness]:
    name = posixpath.basename(path)
    for names, (unwanted, needed) in _SCRIPTED.items():
        if settings.is_among(name, names):
            old, new = (
                re.sub(r"(?m)^[ \t]*+(?:#|//).*", "", side.read(path))
                for side in (edits.old, edits.new)
            )
            floors = [_number(_SCRIPTED_FLOOR.findall(text)) for text in (old, new)]
            if _count(unwanted, new) - _count(unwanted, old):
                yield Weakness(path, "now leaves out tests, or overrides their result")
            elif new and _count(needed, new).total() < _count(needed, old).total():
                yield Weakness(path, "runs fewer tests")
            elif floors[1] < floors[0]:
                yield Weakness(path, "a coverage threshold lowered")
            elif _ignored(new) - _ignored(old):
                yield Weakness(path, "now leaves out tests")


def _count(pattern: str, text: str) -> Counter[str]:
    return Counter(re.findall(pattern, text, re.MULTILINE) if pattern else ())


def _ignored(conftest: str) -> set[str]:
    lists = re.findall(r"collect_ignore\w{0,5} ?\+?= ?\[([^\]]{0,5000})", conftest)
    return {name for each in lists for name in re.findall(r"[\w./*-]+", each)}
