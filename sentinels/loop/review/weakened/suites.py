"""Finds the tests in a file: what each asserts, and what keeps it from running. Pure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sentinels.loop.review.model import Unreadable
from sentinels.loop.review.weakened import languages, statements
from sentinels.loop.review.weakened.assertions import Assertion, assertion, failure
from sentinels.loop.review.weakened.languages import Language
from sentinels.loop.review.weakened.statements import (
    Group,
    Item,
    Statement,
    is_string,
    parted,
    words,
)

SKIPPED = "skipped"
ALWAYS_SKIPPED = "skipped always"
RETURNS_EARLY = "returns before it asserts"
UNFOCUSED = "left out, since another test is marked as the only one"
UNDISCOVERED = "no longer found by the test runner"
FOCUSED = "focused"

_LEAVES = re.compile(
    r"^return(?:$| (?:None|nil|null|undefined|true|True|0|Ok\(\(\)\)|done\(\)|\w+\.end\(\))$)"
    r"|^continue$|^exit(?: 0)?$"
    r"|^(?:(?:sys|os|process)\.)?_?[eE]xit\(0?\)$|^raise SystemExit(?:\(0?\))?$"
)
_LEAVES_IF = re.compile(r"^if\b.*\)return$|^return (?:if|unless)\b|(?:&&|\|\|)(?:exit|return) 0$")
_NEVER = re.compile(
    r"^(?:if|while)[ (](?:[Ff]alse|0)(?:\)|\{|$|&&| and\b)"
    r"|^with .*suppress\((?:Assert|Exception|Base)"
)
_ALWAYS = re.compile(r"^if[ (](?:[Tt]rue|1)\)?(?:\{\}|return)?$")
_CONDITION = re.compile(r"(?:if|elif|else|unless|guard|except|catch|rescue|case|switch|match)\b")
_CONDITIONAL_MARK = re.compile(
    r"(?:[iI]f|Unless|cfg|cfg_attr|importorskip|[aA]ssume\w*)\((?![Tt]rue\b)"
    r"|mark\.xfail\((?!True\b|\w++=(?!=)|\))"
)
_LOOP = re.compile(r"^(?:for|foreach|while)\b|\.(?:forEach|each)\b")
_CATCHES_FAILURE = re.compile(
    r"^(?:except|rescue)$|^(?:except|rescue|catch)\b.*\b(?:Assertion\w*|Throwable|BaseException)\b"
    r"|^except\b.*\bException\b|^rescue Exception|^catch(?:\(\w+(?::\w+)?\))?\{"
    r"|^catch\(\\?Exception\b"
)
_PASSES_IT_ON = re.compile(
    r"raise|throw|fail\w*|Fail\w*|reject|done|assert\w*|expect|exit|exitCode|append|push|\+"
)
_FOR_ALL = re.compile(r"(?i)set_?up\w*|before\w*|TestMain")
_OPTION = re.compile(r"[{ ](skip|todo|only) : (?!false)(true|\")?")
_RUN_CLASS = re.compile(r"^class Test|Mixin|Base|\((?!\)|object\))")  # itself, or by inheritance
_HIDDEN_TAG = re.compile(r'"\[(?:\.|!hide|!mayfail|!shouldfail)')
_BUILD_TAG = re.compile(r"^//(?:go:build| \+build) ", re.MULTILINE)
_DOC_MARK = re.compile(r"/\*\*(?:[^*@]|\*(?!/)){0,500}+@test\b(?:[^*]|\*(?!/)){0,500}+\*/")


@dataclass(eq=False)
class Part:
    """A test, a group of tests, a function that tests use, or the file itself."""

    path: str
    kind: str  # "case", "group", "helper" or "file"
    name: str = ""
    parent: "Part | None" = None
    body: tuple[str, ...] = ()  # its tokens, without its name
    data: tuple[str, ...] = ()  # the tokens of its marks
    assertions: list[Assertion] = field(default_factory=list)
    marks: Counter[str] = field(default_factory=Counter)
    mentions: list[str] = field(default_factory=list)  # names, of which some are helpers
    rows: int = 0  # in its table of cases
    repeats: bool = False  # it has a table or a loop
    has_parts: bool = False

    def around(self) -> Iterator["Part"]:
        """Itself, and all that it lies in."""
        part: Part | None = self
        while part:
            yield part
            part = part.parent

    @property
    def full_name(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.around())


@dataclass(frozen=True)
class _Place:
    """Where a statement stands."""

    part: Part
    guard: Statement | None = None
    is_conditional: bool = False
    counts: bool = True  # an assertion that fails here fails the test
    is_nested: bool = False  # in a function within the test
    is_for_tests: bool = True  # a file of Rust holds the program too


def parts_of(path: str, text: str, language: Language) -> list[Part]:
    """Its tests and its helpers. Assertions outside any make a test of the file itself."""
    if language is languages.PHP:
        text = _DOC_MARK.sub("#[Test]", text)
    file = Part(path, "file")
    if language is languages.GO and _BUILD_TAG.search(text):
        file.marks[SKIPPED] += 1
    reader = _Reader(language)
    is_for_tests = language is not languages.RUST or languages.belongs_to_tests(path)
    try:
        reader.read(statements.read(text, language), _Place(file, is_for_tests=is_for_tests))
    except (statements.TooDeep, RecursionError):
        raise Unreadable(path) from None
    parts = reader.parts
    if language is languages.PYTHON:  # a second definition replaces the first
        parts = list({part.full_name: part for part in parts}.values())
    cases = [
        part for part in parts if part.kind == "case" and (part.assertions or not part.has_parts)
    ]
    marks = {case: sum((part.marks for part in case.around()), Counter[str]()) for case in cases}
    has_focus = any(FOCUSED in part.marks for part in parts)
    for case in cases:
        case.marks = marks[case]
        if not case.marks.pop(FOCUSED, 0) and has_focus:
            case.marks[UNFOCUSED] = 1
    helpers = [part for part in parts if part.kind == "helper"]
    return [*cases, *helpers, file]


class _Reader:
    def __init__(self, language: Language) -> None:
        self._language = language
        self.parts: list[Part] = []

    def read(self, block: Sequence[Statement], place: _Place) -> None:
        marks: list[Statement] = []
        for index, whole in enumerate(block):
            own, statement = self._without_marks(whole)
            marks += own
            if not statement or (index and _is_repeat(whole, block[index - 1])):
                continue
            if not self._declaration(statement, marks, place):
                is_swallowed = statement.code in ("try", "try{}", "begin") and _swallows(
                    block, index
                )
                self._plain(statement, replace(place, counts=False) if is_swallowed else place)
            marks = []
            if _LEAVES.search(statement.code) or _always_leaves(statement, self._language):
                rest = _Place(Part("", "helper")) if place.part.kind == "helper" else place
                self._leave(block[index + 1 :], rest)
                return

    def _leave(self, rest: Sequence[Statement], place: _Place) -> None:
        """What follows a `return` never runs."""
        part = place.part
        if place.is_conditional and not (
            place.is_nested or part.assertions or part.kind == "helper"
        ):
            part.marks[RETURNS_EARLY] += 1
        first = len(self.parts)
        dead = replace(place, counts=False, is_conditional=False)
        self.read([each for each in rest if not _LEAVES.search(each.code)], dead)
        for declared in self.parts[first:]:
            declared.marks[ALWAYS_SKIPPED] += 1

    def _without_marks(self, statement: Statement) -> tuple[list[Statement], Statement | None]:
        """Parts the decorators, annotations and attributes from what they are put on."""
        items, marks, start = statement.items, [], 0
        while start < len(items) and (end := self._end_of_mark(items, start)):
            marks.append(Statement(items[start:end]))
            start = end
        if not marks:
            return [], statement
        return marks, Statement(items[start:], 0, statement.indented) if items[start:] else None

    def _end_of_mark(self, items: Sequence[Item], start: int) -> int:
        first, end = items[start], start + 1
        if isinstance(first, Group):
            return end if self._language is languages.CSHARP and first.opener == "[" else 0
        if first not in ("@", "#") or (
            self._language.by_indent and self._language is not languages.PYTHON
        ):
            return 0
        if self._language is languages.PYTHON:
            return len(items)
        end += items[end : end + 1] == ["!"]
        if end < len(items) and isinstance(items[end], Group):
            return end + 1
        while items[end + 1 : end + 2] == ["."]:
            end += 2
        has_arguments = end + 1 < len(items) and isinstance(items[end + 1], Group)
        return 0 if first == "#" else end + 1 + has_arguments

    def _declaration(self, statement: Statement, marks: Sequence[Statement], place: _Place) -> bool:
        """Reads it if it begins a test, a group or a helper."""
        language, code, outer = self._language, statement.code, place.part
        function = language.function.search(code)
        is_local = outer.kind in ("case", "helper")
        found = language.case.search(code)
        if found and not _is_call(statement, language, is_local):
            kind = "case"
        elif function and any(language.case_mark.search(mark.code) for mark in marks):
            kind, found = "case", function
        elif (found := language.group.search(code)) and not (is_local and found.lastindex):
            kind = "group"
        elif function and (
            outer.kind in ("file", "group") or (language is languages.JAVASCRIPT and not is_local)
        ):
            kind, found = "helper", function
        else:
            return False
        assert found
        name = found[found.lastindex] if found.lastindex else _title(statement)
        is_for_tests = (
            place.is_for_tests or kind == "case" or any("cfg(test" in mark.code for mark in marks)
        )
        part = Part(outer.path, kind, name.replace("DISABLED_", ""), outer)
        outer.has_parts |= kind == "case"
        if kind != "group":
            own = (name, f'"{name}"')
            part.body = tuple(word for word in statement.words() if word not in own)
            part.data = tuple(word for mark in marks for word in mark.words())
            part.mentions = [
                word for word in (*words(_head(statement)), *part.data) if word != name
            ]
            part.repeats = bool(place.guard and _LOOP.search(place.guard.code))
        self._mark(part, statement, marks)
        if kind == "case" and not place.counts:
            part.marks[ALWAYS_SKIPPED] += 1
        if is_for_tests:
            self.parts.append(part)
        inner = _Place(part, is_for_tests=is_for_tests)
        if kind == "case" and (expression := _expression(statement)):
            self._plain(expression, inner)
        else:
            for block in statement.blocks(language):
                self.read(block, inner)
        if kind == "helper" and (_FOR_ALL.fullmatch(name) or "autouse" in part.data):
            outer.marks += part.marks
        return True

    def _mark(self, part: Part, statement: Statement, marks: Sequence[Statement]) -> None:
        language = self._language
        codes = [mark.code for mark in marks]
        if part.kind != "helper":
            own = [] if language is languages.PYTHON else [_with_options(statement)]
            for code in (*codes, *own):
                if language.skip_mark.search(code):
                    is_conditional = _CONDITIONAL_MARK.search(code) or "pytest.param(" in code
                    part.marks[SKIPPED if is_conditional else ALWAYS_SKIPPED] += 1
                if language.focus.search(code):
                    part.marks[FOCUSED] = 1
        is_class = language is languages.PYTHON and part.kind == "group"
        if is_class and not _RUN_CLASS.search(statement.code):
            part.marks[UNDISCOVERED] = 1
        part.rows = sum(bool(language.row.search(code)) for code in codes)
        part.rows += sum(_rows(each, language) for each in (*marks, statement))
        if part.kind == "helper" and statement.items[-2:-1] == ["="]:
            part.rows = _length(statement.items[-1])
        part.repeats |= part.rows > 0 or any(language.table.search(code) for code in codes)

    def _plain(self, statement: Statement, place: _Place) -> None:
        language, part, code = self._language, place.part, statement.code
        if _NEVER.search(code):
            place = replace(place, counts=False)
        if language.skip.search(code):
            is_conditional = place.is_conditional or _CONDITIONAL_MARK.search(code)
            part.marks[SKIPPED if is_conditional else ALWAYS_SKIPPED] += 1
        elif _LEAVES_IF.search(code):
            self._leave((), replace(place, is_conditional=True))
        elif place.counts and place.is_for_tests and not _asserts_tuple(statement, language):
            if language.failure.search(code):
                part.assertions.append(failure(place.guard))
            elif language.assertion.search(code) and (
                found := assertion(statement, is_shell=language is languages.SHELL)
            ):
                part.assertions.append(found)
            else:
                part.mentions += _called(statement, language)
        part.repeats |= bool(_LOOP.search(code))
        part.rows += _rows(statement, language)
        is_function = bool(re.search(r"=>|\b(?:function|func|def|fn)\b", code))
        inner = replace(
            place,
            guard=statement,
            is_conditional=place.is_conditional or bool(_CONDITION.match(code)),
            is_nested=place.is_nested or is_function or bool(_LOOP.search(code)),
        )
        for block in statement.blocks(language):
            self.read(block, inner)


def _is_repeat(statement: Statement, previous: Statement) -> bool:
    """The same assertion twice in a row says no more than once, unless it counts or pops."""
    is_same = statement.code == previous.code and list(statement.words()) == list(previous.words())
    return is_same and not re.search(r"(?i)next|pop|shift|read|recv|get|\(\)", statement.code)


def _asserts_tuple(statement: Statement, language: Language) -> bool:
    """In Python, `assert (claim, "message")` is always true."""
    is_bare = language is languages.PYTHON and statement.items[:-1] == ["assert"]
    return is_bare and len(_arguments(statement)) > 1


def _head(statement: Statement) -> list[Item]:
    """A function's parameters, by which pytest hands it fixtures."""
    return statement.items if statement.indented else []


def _called(statement: Statement, language: Language) -> list[str]:
    if language.by_indent and language is not languages.PYTHON:  # no brackets are needed
        return [item for item in statement.items[:1] if isinstance(item, str)]
    return re.findall(r"\b(\w++)(?:!?\(|(?:\{\})?$)", statement.code)


def _is_call(statement: Statement, language: Language, is_local: bool) -> bool:
    """Whether it only looks like the beginning of a test."""
    if language is languages.PYTHON:
        return is_local
    if language is not languages.JAVASCRIPT:
        return False
    return is_local and not re.search(r"=>|\bfunction\b|\"\",\w+\)$", statement.code)


def _title(statement: Statement) -> str:
    """The string that names it. In `test.each(rows)("title", …)` it is in the last brackets."""
    calls = [
        item.items for item in statement.items if isinstance(item, Group) and item.opener == "("
    ]
    for items in (statement.items, *reversed(calls)):
        first = next(iter(parted(items)), [])
        if title := next((item for item in first if isinstance(item, str) and is_string(item)), ""):
            return title[1:-1]
    return ""


def _arguments(statement: Statement) -> list[list[Item]]:
    calls = (item for item in statement.items if isinstance(item, Group) and item.opener == "(")
    return [argument for call in calls for argument in parted(call.items)]


def _with_options(statement: Statement) -> str:
    """Its code, and a word for each option such as `{ skip: true }`."""
    code = statement.code
    for argument in _arguments(statement):
        if len(argument) == 1:
            text = " ".join(words(argument))
            if text.startswith("{"):
                for option, always in _OPTION.findall(text):
                    code += " OPTION_ONLY" if option == "only" else " OPTION_SKIP"
                    code += "" if always else " if()"
            elif _HIDDEN_TAG.match(text):
                code += " OPTION_SKIP"
    return code


def _expression(statement: Statement) -> Statement | None:
    """The body of `() => expect(…)`, which has no block."""
    for items in (statement.items, *_arguments(statement)):
        if "=>" in items and (body := items[items.index("=>") + 1 :]):
            return None if isinstance(body[0], Group) else Statement(list(body))
    return None


def _rows(statement: Statement, language: Language) -> int:
    if not language.table.search(statement.code):
        return 0
    if language is languages.GO:
        return _length(statement.items[-1])
    lists = (
        argument[-1]
        for argument in _arguments(statement)
        if "=>" not in argument
        and "function" not in argument
        and (argument[1:2] != ["="] or argument[0] == "argvalues")
    )
    lengths = [_length(each) for each in lists if isinstance(each, Group)]
    return lengths[-1] if lengths else 0


def _length(item: Item) -> int:
    return len(parted(item.items)) if isinstance(item, Group) and "for" not in item.items else 0


def _always_leaves(statement: Statement, language: Language) -> bool:
    if not _ALWAYS.search(statement.code):
        return False
    inner = (each.code for block in statement.blocks(language) for each in block)
    return statement.code.endswith("return") or any(map(_LEAVES.search, inner))


def _swallows(block: Sequence[Statement], index: int) -> bool:
    """Whether a failed assertion in the `try` at `index` is caught and forgotten."""
    for handler in block[index + 1 : index + 6]:
        if not handler.code.startswith(("except", "catch", "rescue")):
            break
        if _CATCHES_FAILURE.search(handler.code):
            return not any(map(_PASSES_IT_ON.fullmatch, handler.words()))
    return False
