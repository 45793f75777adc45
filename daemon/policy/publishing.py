"""Tells the outward calls: those that reach other people with the owner's credentials."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from daemon.policy import known
from daemon.policy.programs import program_name

_FORGE_CLIENTS = ("gh", "glab", "hub")
_API_FIELD = re.compile(r"-[fF]|--(?:field|raw-field|input)\b")
_API_METHOD = re.compile(r"(?:^| )(?:-X|--method)[ =]?(\S+)")
_PLAIN_QUERY = re.compile(r"query=\s*(?:query\b|\{)")
MOST_WORDS = 12  # of a command's first operands, among which its subcommand is sought


@dataclass(frozen=True, kw_only=True)
class _Publisher:
    """One entry of data/publishing.toml."""

    form: str  # a verbose expression for the first operands, joined by blanks
    valued: str = ""  # the options that take a value, and may stand before those operands
    given: str = ""  # options with which it publishes, whatever the operands
    unless: str = ""  # options with which it does not

    def publishes(self, args: Sequence[str]) -> bool:
        if {"--help", *self.unless.split()} & set(self._without_values(args)):
            return False
        operands = [word for word in self._without_values(args) if not word.startswith("-")]
        subcommand = " ".join(word[:100] for word in operands[:MOST_WORDS])
        by_option = not set(self.given.split()).isdisjoint(args)
        return by_option or re.match(rf"(?x:{self.form})(?: |$)", subcommand) is not None

    def _without_values(self, args: Sequence[str]) -> Iterator[str]:
        valued = self.valued.split()
        return (arg for before, arg in zip(["", *args], args, strict=False) if before not in valued)


@cache
def _publishers() -> dict[str, _Publisher]:
    entries = tomllib.loads((known.DATA / "publishing.toml").read_text("utf-8"))
    return {
        name.strip(): _Publisher(**entry)
        for names, entry in entries.items()
        for name in names.split(",")
    }


def is_outward_command(argv: Sequence[str]) -> bool:
    name, args = program_name(argv[0]), argv[1:]
    if name in _FORGE_CLIENTS and args and args[0] == "api":
        return _writes_by_api(args[1:])
    publisher = _publishers().get(name)
    return publisher is not None and publisher.publishes(args)


def _writes_by_api(args: Sequence[str]) -> bool:
    """Fields make a request a POST. GraphQL sends its queries that way too."""
    if "graphql" in args:
        is_query = any(_PLAIN_QUERY.search(arg) for arg in args)
        return not is_query or any(re.search(r"\bmutation\b", arg) for arg in args)
    if methods := _API_METHOD.findall(" ".join(arg for arg in args if " " not in arg)):
        return methods[-1].upper() not in ("GET", "HEAD")
    return any(map(_API_FIELD.match, args))


def is_outward_tool(tool: str) -> bool:
    """By its name, such as `mcp__forge__create_pull_request` or `postMessage`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", tool.rpartition("__")[2][:200]).lower()
    words = re.split(r"[_.-]", name)

    def has(kind: str) -> bool:
        return any(known.listed(kind, word) for word in words)

    return has("posting_verbs") and has("posted_things") and not has("unposted_words")
