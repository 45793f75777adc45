"""The owner's allow, ask and deny rules. They match one parsed command, path, host or tool."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

from daemon.config import spelling

Kind = Literal["Shell", "Read", "Write", "Fetch", "Tool"]


# The names that rules go by in agents' own settings, in lower case.
_KINDS: dict[Kind, tuple[str, ...]] = {
    "Shell": ("shell", "bash", "run_shell_command", "shelltool"),
    "Read": (
        "read",
        "read_file",
        "readfiletool",
        "read_many_files",
        "readmanyfilestool",
        "grep",
        "glob",
    ),
    "Write": (
        "write",
        "edit",
        "multiedit",
        "notebookedit",
        "write_file",
        "writefiletool",
        "replace",
        "edittool",
    ),
    "Fetch": ("fetch", "webfetch", "web_fetch", "webfetchtool"),
}
_SEARCHING_TOOLS = ("Grep", "Glob")  # bare, each names the one tool and not every read
_PREFIX_RULES = ("run_shell_command", "ShellTool")  # with these, a command is a prefix
# NAME(TEXT) stands for Tool(NAME: TEXT).
_TOOLS_WITH_DETAIL = ("Agent", "Task", "Skill", "PowerShell", "invoke_agent", "activate_skill")
_RENAMED = {"Task": "Agent"}  # agents' settings still take a tool's former name
# The host, and then the port and path.
_ADDRESS = re.compile(r"(?:domain: ?)?(?:[\w*]+://)?(\[.*?\]|::1|[^/:]*)(.*)", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class Rule:
    """One parsed rule. It can match a command itself; `daemon.policy.rule_set` does the rest.

    An allow rule is read narrowly (`allows`), and an ask or deny rule widely (`catches`).
    """

    text: str
    kind: Kind
    words: tuple[str, ...]  # a command's words, or patterns for a path, a host or a tool's name
    detail: str = ""  # Fetch: a port and a path. Tool: what the tool must be told to do
    loose: bool = False  # Shell, in an agent's spelling: a `*` may also span words
    granted: bool = False  # added from a card, so it covers no more than that card showed

    @property
    def open_ended(self) -> bool:
        return self.words[-1] == "*"

    @property
    def has_assignments(self) -> bool:
        """It begins with variables, as `CI=1 make` does."""
        return _ASSIGNMENT.match(self.words[0]) is not None

    def allows(self, argv: Sequence[str]) -> bool:
        """Word for word. A last `*` stands for any further arguments."""
        words = self.words[:-1] if self.open_ended else self.words
        enough = len(argv) >= len(words) if self.open_ended else len(argv) == len(words)
        if enough and all(map(fnmatchcase, argv, words)):
            return True
        # A wildcard in the program's name must not let another program's arguments match.
        return self.loose and fnmatchcase(argv[0], self.words[0]) and self._matches_whole_line(argv)

    def _matches_whole_line(self, argv: Sequence[str]) -> bool:
        return fnmatchcase(" ".join(argv), " ".join(self.words))

    def is_exactly(self, argv: Sequence[str]) -> bool:
        return self.words == tuple(argv) and not self.open_ended

    def catches(self, argv: Sequence[str], *, anywhere: bool) -> bool:
        """For ask and deny, which must not be dodged by reordering or adding arguments.

        The rule's first plain word must be the command's first too, unless it may be `anywhere`.
        """
        if self.words[0].startswith("*") and self._matches_whole_line(argv):
            return True
        if not self.is_about(argv[0]):
            return False
        wanted = [word for word in self.words[1:] if word != "*"]
        given_flags = {flag for arg in argv[1:] for flag in _flags(arg)}
        wanted_flags = (flag for word in wanted for flag in _flags(word))
        if not all(any(fnmatchcase(given, flag) for given in given_flags) for flag in wanted_flags):
            return False
        wanted_words = [word for word in wanted if not _flags(word)]
        given_words = [arg for arg in argv[1:] if not _flags(arg)]
        if wanted_words and not (anywhere or self.words[1] == "*"):
            first = given_words[0] if given_words else ""
            if not fnmatchcase(first, wanted_words[0]):
                return False
        # The words must come in the rule's order, so each search goes on where the last one ended.
        remaining = iter(given_words)
        return all(any(fnmatchcase(arg, word) for arg in remaining) for word in wanted_words)

    def is_about(self, program: str) -> bool:
        """Whether the rule's first word names this program, in whatever folder it lies."""
        folder, name = os.path.split(self.words[0])
        if folder and not name.strip("*"):  # `scripts/*` is not about every program there is
            pattern = "*/" + self.words[0].removeprefix("./").lstrip("/")
            return "/" in program and fnmatchcase(f"/{program}", pattern)
        return fnmatchcase(os.path.basename(program), name)


def _flags(word: str) -> list[str]:
    """The options in a word: `-rf` holds `-r` and `-f`, and `--a=b` counts as `--a` too."""
    if re.fullmatch(r"-[A-Za-z]+\*?", word):
        return [f"-{letter}" for letter in word[1:].rstrip("*")]
    return [word, word.partition("=")[0]] if word.startswith("-") and word != "-" else []


@lru_cache(maxsize=4096)
def parse_rules(text: str) -> tuple[Rule, ...]:
    """All that an entry of the config stands for. Raises ValueError, with the cause."""
    try:
        parts = [parse_rule(part) for part in spelling.separate(text)]
    except ValueError:
        parts = [parse_rule(text)]  # its commas or quotes were not what they seemed
    return tuple(reading for rule in parts for reading in _readings(rule))


def _readings(rule: Rule) -> list[Rule]:
    """The rule, and what else its spelling may mean."""
    if rule.kind != "Shell":
        return [rule]
    *start, last = rule.words
    if len(rule.words) == 1 and not rule.loose and re.fullmatch(r"\w+|mcp_[\w*.-]+", last):
        return [rule, _tool_rule(rule.text, last)]  # a lone word may name a program or a tool
    if last[1:].endswith(":*"):  # `npm run test:*` is `npm run test *`, or `npm run test:unit`
        return [replace(rule, words=(*start, last[:-2], "*")), rule]
    return [rule]


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    """One rule, in any spelling. Raises ValueError, with the cause."""
    try:
        return _parse(text, spelling.plain(text))
    except ValueError as error:
        raise ValueError(f"the rule {text!r} cannot be used: {error}") from None


def _parse(text: str, plain: str) -> Rule:
    """`text` is the rule as it was written, and `plain` the same in its plain spelling."""
    if not (named := spelling.named(plain)):
        # In lower case, `read` and `bash` are programs.
        kind = kind_of(plain) if not plain.islower() or "_" in plain else None
        if kind and plain not in _SEARCHING_TOOLS:
            # A bare `Bash` or `Edit` stands for every call of that kind, from any agent.
            if kind == "Shell":
                return Rule(text, kind, ("*",))
            return _tool_rule(text, f"<{kind.lower()}>")
        return Rule(text, "Shell", _words(plain))
    name, inner = named
    if not inner:
        raise ValueError("there is nothing between its brackets")
    match kind_of(name):
        case "Shell":
            words = _words(re.sub(r"\s+:\*$", ":*", inner))
            if name in _PREFIX_RULES and not words[-1].endswith("*"):
                words += ("*",)
            return Rule(text, "Shell", words, loose=True)
        case "Read" | "Write" as kind:
            return Rule(text, kind, (_without_quotes(inner),))
        case "Fetch":
            address = _ADDRESS.fullmatch(_without_quotes(inner))
            assert address  # every part is optional
            host = address[1].strip("[]").rstrip(".").lower()
            return Rule(text, "Fetch", (f"*{host}" if host[:1] == "." else host,), address[2])
    if name.lower() == "tool":
        tool, _, detail = inner.partition(": ")
        return _tool_rule(text, _without_quotes(tool), detail.strip())
    if name in _TOOLS_WITH_DETAIL:
        return _tool_rule(text, name, re.sub(r":\*$", " *", inner))
    raise ValueError(
        f'{name}(…) is not a form that is known. Write a command, such as "git push *", '
        "or Read(PATH), Write(PATH), Fetch(HOST) or Tool(NAME)"
    )


def kind_of(name: str) -> Kind | None:
    """The kind of rule that an agent's name for a tool stands for, if any."""
    return next((k for k, names in _KINDS.items() if name.lower() in names), None)


def _without_quotes(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"'.+'|\".+\"", text) else text


def _tool_rule(text: str, name: str, detail: str = "") -> Rule:
    if name in _RENAMED:
        return Rule(text, "Tool", (name, _RENAMED[name]), detail)
    is_server = re.fullmatch(r"mcp__(?:(?!__).)+", name)
    return Rule(text, "Tool", (name, f"{name}__*") if is_server else (name,), detail)


def _words(command: str) -> tuple[str, ...]:
    if found := re.search(r"[;&|<>()`]", spelling.blot_quotes(command)):
        raise ValueError(
            f'with its {found[0]} it is not one command, such as "npm run *", nor Read(PATH), '
            "Write(PATH), Fetch(HOST) or Tool(NAME). Each command of a line takes its own rule"
        )
    if not (words := shlex.split(command)):
        raise ValueError("it is empty")
    return tuple("*" if word == "**" else word for word in words)
