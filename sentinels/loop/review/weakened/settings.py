"""Reads the settings of test runners and linters out of the files that may hold them. Pure."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sentinels.loop.review.model import Unreadable
from sentinels.loop.review.weakened import languages, statements
from sentinels.loop.review.weakened.statements import Group, Item

Setting = tuple[
    str, str, str
]  # the tool, the key with dots between its parts, one word of its value

# Files that are all about one tool.
_OWN_FILES = {
    "pytest": "pytest.ini .pytest.ini pytest.toml",
    "coverage": ".coveragerc",
    "jest": "jest.config.*",
    "vitest": "vitest.config.* vitest.workspace.*",
    "mocha": ".mocharc* mocha.opts",
    "nyc": ".nycrc* nyc.config.* .c8rc*",
    "tap": ".taprc",
    "ava": "ava.config.*",
    "playwright": "playwright.config.*",
    "rspec": ".rspec",
    "nextest": "nextest.toml",
    "ruff": "ruff.toml .ruff.toml",
    "mypy": "mypy.ini .mypy.ini",
    "flake8": ".flake8",
    "pylint": ".pylintrc pylintrc",
    "pyright": "pyrightconfig.json",
    "eslint": ".eslintrc* eslint.config.* .eslintignore",
    "tsc": "tsconfig*.json",
    "golangci-lint": ".golangci.*",
    "rubocop": ".rubocop.yml",
}
# In the others, a section belongs to the tool that it is named after, or to this one.
_SHARED_FILES = "pyproject.toml setup.cfg tox.ini package.json vite.config.* Cargo.toml"
_SECTIONS = {"testenv": "tox", "tox": "tox", "c8": "nyc", "eslintConfig": "eslint"}
_NO_KEY = ("tool", "ini_options")


def holds_settings(path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(_owner(name)) or is_among(name, _SHARED_FILES)


def settings_of(path: str, text: str) -> set[Setting]:
    """The same in whichever file and format they stand. Raises Unreadable."""
    name = path.rpartition("/")[2]
    try:
        entries = list(_entries(name, text))
    except (ValueError, RecursionError, statements.TooDeep):
        raise Unreadable(path) from None
    found = set()
    for keys, value in entries:
        keys = [key for key in keys if key not in _NO_KEY]
        tool = _owner(name)
        if name == "Cargo.toml":
            if keys[-1] in ("test", "doctest", "autotests", "harness") and value == "false":
                found.add(("cargo", "ignored", f"{'.'.join(keys)}=false"))
            continue
        if name.startswith("vite") and keys[:1] == ["test"]:
            tool, keys = "vitest", keys[1:]
        elif keys and (keys[0] == tool or (not tool and keys[0] in (*_OWN_FILES, *_SECTIONS))):
            tool, keys = _SECTIONS.get(keys[0], keys[0]), keys[1:]
        if tool:
            found |= {(tool, ".".join(keys), word) for word in re.split(r"[\s,]+", value) if word}
    return found


def is_among(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def _owner(name: str) -> str:
    return next((tool for tool, files in _OWN_FILES.items() if is_among(name, files)), "")


def _entries(name: str, text: str) -> Iterator[tuple[list[str], str]]:
    if name.endswith(".toml"):
        return _of_data([], tomllib.loads(text))
    if (
        languages.language_of(name)
        or text.lstrip().startswith(("{", "/"))
        or name.endswith(".json")
    ):
        found = statements.read(text, languages.JAVASCRIPT)
        code = (
            each
            for each in found
            if not each.code.startswith("import") and "require(" not in each.code[:99]
        )
        return (
            entry
            for each in code
            for item in each.items
            if isinstance(item, Group)
            for entry in _of_code([], item.items)
        )
    return _of_lines(text)


def _of_data(keys: list[str], data: object) -> Iterator[tuple[list[str], str]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _of_data([*keys, key], value)
    elif isinstance(data, list):
        for value in data:
            yield from _of_data(keys, value)
    else:
        yield keys, str(data).lower() if isinstance(data, bool) else str(data)


def _of_code(keys: list[str], items: Sequence[Item]) -> Iterator[tuple[list[str], str]]:
    """JSON, or the objects in a program."""
    for entry in statements.parted(items):
        inner = keys
        if isinstance(entry[0], str) and entry[1:2] == [":"]:
            inner, entry = [*keys, entry[0].strip('"')], entry[2:]
        groups = [item for item in entry if isinstance(item, Group)]
        for group in groups:
            yield from _of_code(inner, group.items)
        if not groups and entry[:1] != ["."]:
            yield inner, "".join(word.strip('"') for word in statements.words(entry))


def _of_lines(text: str) -> Iterator[tuple[list[str], str]]:
    """INI, plain YAML, or a list of options."""
    section: list[str] = []
    key: list[str] = []
    for line in filter(None, text.splitlines()):
        line = re.sub(r"(?:^|\s)[#;].*", "", line).rstrip()
        if line.startswith("["):
            section, key = re.split(r"[:.-]", line.strip("[]")), []
        elif found := re.match(r"(\w[\w.-]*+) *+[=:](.*)", line if section else line.lstrip()):
            key = [found[1]]
            yield [*section, *key], re.sub(r"[\[\]\"']", "", found[2])
        else:
            yield [*section, *key], re.sub(r"^\s*+- |[\"']", "", line)
