"""Follows a check through the scripts, make targets and package scripts that it runs. Pure."""

import contextlib
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from sentinels.loop.review.model import Files, Unreadable
from sentinels.loop.review.weakened import languages, makefiles

MOST_STEPS = 200
LONGEST_LINE = 10_000

_RUNNERS = re.compile(
    r"py\.?test|unittest|tox|nox|jest|vitest|mocha|tape?|ava|--test|rspec|phpunit|ctest|bats"
    r"|ruff|mypy|eslint"
)
_BUILDERS = re.compile(r"cargo|go|mvn|(?:\./)?gradlew?|dotnet|swift|rake|make|npm|yarn|pnpm|bun")
_MANAGERS = ("npm", "yarn", "pnpm", "bun", "composer", "run-s", "run-p", "npm-run-all")
_SHELLS = ("sh", "bash", "zsh", "dash", "source", ".")
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php")
_BEFORE_PROGRAM = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|do|env|exec|time|timeout|nice|xvfb-run|npx|uvx?|poetry"
    r"|pipenv|pdm|run|bundle|cross-env|c8|nyc|coverage"
)
_CHECKS = re.compile(r"(?:^|[^a-z])(?:(?:run)?(?:check|test)s?|verify|ci|smoke)(?![a-z])")
_ASSERTS = re.compile(r"(?:.*\| )?grep -q|(?:test|\[\[?|diff|cmp) ")
_ASSERTS_AT_TOP = re.compile(r"^assert\b", re.MULTILINE)

Line = tuple[str, ...]  # its words, without comments and quotes
Key = tuple[str, str]  # a file, and the part of it: empty for all of it


@dataclass
class Reach:
    """What a check runs."""

    steps: dict[Key, list[Line]] = field(default_factory=dict)
    programs: set[str] = field(default_factory=set)  # every word, without its folder
    paths: set[str] = field(default_factory=set)  # every word, as a path from the project's root
    unread: list[str] = field(default_factory=list)


def reach(check: str, folder: str, files: Files) -> Reach:
    follower = _Follower(files)
    follower.script(lines_of(check), folder)
    return follower.found


def lines_of(script: str) -> list[Line]:
    lines = (_words(line) for line in script.replace("\\\n", " ").splitlines() if line)
    return [line for line in lines if line]


def _words(line: str) -> Line:
    line = re.sub(r"(?:^|\s)#.*", "", line)
    if len(line) <= LONGEST_LINE:
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        with contextlib.suppress(ValueError):  # a quote that goes on in the next line
            return tuple(lexer)
    return tuple(line.split())


def _commands(line: Line) -> Iterator[tuple[list[str], bool]]:
    """Each with whether its output is looked at, as that of the program under test would be."""
    words: list[str] = []
    is_captured = False
    for word in (*line, ";"):
        if word and not word.strip("();|&"):
            yield words, is_captured or word == "|"
            is_captured = word == "(" and bool(words)
            words = []
        else:
            words.append(word)


def _inside(folder: str, word: str) -> str:
    """A variable at its start is taken for the folder, as in `$ROOT/check.sh`."""
    return posixpath.normpath(posixpath.join(folder, re.sub(r"^\$[^/]*/", "", word)))


def _option(words: Sequence[str], *names: str) -> str:
    return next((after for word, after in pairwise(words) if word in names), "")


class _Follower:
    def __init__(self, files: Files) -> None:
        self._files = files
        self.found = Reach()

    def script(self, lines: Sequence[Line], folder: str) -> None:
        for line in lines:
            for words, is_captured in _commands(line):
                self.found.programs.update(word.rpartition("/")[2] for word in words)
                self.found.paths.update(_inside(folder, word.rpartition("=")[2]) for word in words)
                while words and _BEFORE_PROGRAM.fullmatch(words[0]):
                    words = words[1:]
                if words[:1] == ["cd"] and len(words) == 2 and "$" not in words[1]:
                    folder = _inside(folder, words[1])
                elif words:
                    self._command(words, folder, is_captured)

    def _command(self, words: Sequence[str], folder: str, is_captured: bool) -> None:
        program, *arguments = words
        name = program.rpartition("/")[2]
        operands = [word for word in arguments if not word.startswith("-")]
        if name in ("make", "gmake", "just"):
            self._make(name, arguments, _inside(folder, _option(arguments, "-C")))
        elif name in _MANAGERS:
            folder = _inside(folder, _option(arguments, "--prefix", "-C", "--cwd", "--dir"))
            manifest = "composer.json" if name == "composer" else "package.json"
            self._package(
                _inside(folder, manifest), ["test" if each == "t" else each for each in operands]
            )
        elif name in _SHELLS and (script := _option(arguments, "-c", "-ec", "-lc")):
            self.script(lines_of(script), folder)
        elif name in _SHELLS or _INTERPRETER.fullmatch(name):
            if module := _option(arguments, "-m"):
                operands = [f"{module.replace('.', '/')}.py"]
            for operand in operands[:1]:
                self._file(_inside(folder, operand), folder, is_captured)
        elif "/" in program:
            self._file(_inside(folder, program), folder, is_captured)

    def _read(self, path: str) -> str:
        try:
            return self._files.read(path)
        except Unreadable:
            self.found.unread.append(path)
            return ""

    def _step(self, key: Key, lines: list[Line]) -> bool:
        """Whether it is new."""
        if key in self.found.steps:
            return False
        if len(self.found.steps) >= MOST_STEPS:
            self.found.unread.append(key[0])
            return False
        self.found.steps[key] = lines
        return True

    def _file(self, path: str, folder: str, is_captured: bool) -> None:
        """It is part of the check if its name says so, or what it does."""
        if not self._files.has(path) or (path, "") in self.found.steps:
            return
        language = languages.language_of(path)
        is_named = languages.belongs_to_tests(path) or (
            _CHECKS.search(path.lower()) and not is_captured
        )
        if not is_named and language not in (None, languages.SHELL):
            with contextlib.suppress(Unreadable):
                is_named = not is_captured and bool(_ASSERTS_AT_TOP.search(self._files.read(path)))
            if not is_named:
                return
        text = self._read(path)
        is_shell = language is languages.SHELL or (not language and "sh" in text.partition("\n")[0])
        if language is languages.JAVASCRIPT:
            text = re.sub(r"(?m)(?:^|\s)//.*", "", text)
        lines = lines_of(text)
        is_check = is_named or (is_shell and (starts_runner(lines) or _mostly_asserts(lines)))
        if is_check and self._step((path, ""), lines) and is_shell:
            self.script(lines, folder)

    def _package(self, path: str, names: Sequence[str]) -> None:
        try:
            scripts = dict(json.loads(self._read(path) or "{}").get("scripts", {}))
        except (ValueError, TypeError, AttributeError, RecursionError):
            self.found.unread.append(path)
            return
        for name in (f"{when}{name}" for name in names for when in ("pre", "", "post")):
            if name in scripts:
                lines = lines_of(str(scripts[name]))
                if self._step((path, f"script {name}"), lines):
                    self.script(lines, posixpath.dirname(path))

    def _make(self, program: str, arguments: Sequence[str], folder: str) -> None:
        usual = (
            ("justfile", "Justfile")
            if program == "just"
            else ("GNUmakefile", "makefile", "Makefile")
        )
        given = _option(arguments, "-f")
        paths = (_inside(folder, name) for name in ([given] if given else usual))
        if not (path := next(filter(self._files.has, paths), "")):
            return
        makefile = makefiles.read(self._read(path))
        for name in makefile.includes[:MOST_STEPS]:
            makefile.take(makefiles.read(self._read(_inside(folder, name))))
        goals = [word for word in arguments if word in makefile.rules] or list(makefile.rules)[:1]
        for target, recipe in makefile.recipes(goals):
            lines = lines_of(recipe)
            if self._step((path, f"target {target}"), lines):
                self.script([(first.lstrip("-"), *rest) for first, *rest in lines], folder)


def starts_runner(lines: Sequence[Line]) -> bool:
    words = {word.rpartition("/")[2] for line in lines for word in line}
    return any(map(_RUNNERS.fullmatch, words)) or any(
        _BUILDERS.fullmatch(first) and "test" in rest for first, *rest in lines
    )


def _mostly_asserts(lines: Sequence[Line]) -> bool:
    asserting = sum(bool(_ASSERTS.match(" ".join(line))) for line in lines)
    return asserting * 2 >= len(lines) > 0
