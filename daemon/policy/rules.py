"""The owner's allow, ask and deny rules. They match one parsed command, path, host or tool."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_TOOL_RULE = re.compile(r"(Read|Write|Fetch|Tool)\((.+)\)")


@dataclass(frozen=True)
class Rule:
    text: str
    kind: str  # Shell, Read, Write, Fetch or Tool
    words: tuple[str, ...]

    def allows(self, argv: Sequence[str]) -> bool:
        """Word for word. A last `*` stands for any further arguments."""
        words = self.words[:-1] if self.words[-1] == "*" else self.words
        enough = len(argv) >= len(words) if words != self.words else len(argv) == len(words)
        return enough and all(map(fnmatchcase, argv, words))

    def is_exactly(self, argv: Sequence[str]) -> bool:
        return self.words == tuple(argv) and self.words[-1] != "*"

    def catches(self, argv: Sequence[str], *, anywhere: bool) -> bool:
        """For ask and deny, which must not be dodged by reordering or adding arguments.

        The rule's first plain word must be the command's first too, unless it may be `anywhere`.
        """
        if not fnmatchcase(os.path.basename(argv[0]), os.path.basename(self.words[0])):
            return False
        flags = {flag for arg in argv[1:] for flag in _flags(arg)}
        wanted = [word for word in self.words[1:] if word != "*"]
        if not all(any(fnmatchcase(f, w) for f in flags) for word in wanted for w in _flags(word)):
            return False
        plain = [word for word in wanted if not _flags(word)]
        given = [arg for arg in argv[1:] if not _flags(arg)]
        if (
            plain
            and not (anywhere or self.words[1] == "*")
            and not fnmatchcase("".join(given[:1]), plain[0])
        ):
            return False
        rest = iter(given)
        return all(any(fnmatchcase(arg, word) for arg in rest) for word in plain)


def _flags(word: str) -> list[str]:
    if re.fullmatch(r"-[A-Za-z]+", word):
        return [f"-{letter}" for letter in word[1:]]
    return [word, word.partition("=")[0]] if word.startswith("-") and word != "-" else []


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    """Raises ValueError, with the cause."""
    if found := _TOOL_RULE.fullmatch(text.strip()):
        return Rule(text, found[1], (os.path.expanduser(found[2].strip()),))
    words = shlex.split(text)
    if not words or re.search(r"[;&|<>()`]", _QUOTED.sub("", text)):
        raise ValueError(
            f'the rule {text!r} is not one command, such as "npm run *", '
            "nor Read(PATH), Write(PATH), Fetch(HOST) or Tool(NAME)"
        )
    return Rule(text, "Shell", tuple(os.path.expanduser(word) for word in words))


def rule_for(argv: Sequence[str], *, open_ended: bool) -> str:
    """The text of the rule for this command; empty where a word would act as a wildcard."""
    if any(re.search(r"[*?\[\n]|^~|^[;&|]+$", word) for word in argv):
        return ""
    text = shlex.join(argv) + " *" * open_ended
    return text if len(text) <= 120 else ""


class RuleSet:
    def __init__(self, texts: Iterable[str]) -> None:
        rules = [parse_rule(text) for text in texts]
        self.commands = [rule for rule in rules if rule.kind == "Shell"]
        self.others = [rule for rule in rules if rule.kind != "Shell"]

    def naming(self, kind: str, *names: str) -> Rule | None:
        """The first rule of this kind that matches one of the names."""
        for rule in self.others:
            if rule.kind == kind and any(fnmatchcase(name, rule.words[0]) for name in names):
                return rule
        return None
