"""Edits JSON that has comments. Every byte outside the values that change stays as it is."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from daemon.base.errors import ConfigError

_STRING = r'"(?:[^"\\]|\\.)*+"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s\[\]{{}},:]+")


def without_comments(text: str) -> str:
    """The same text with blanks in their place, so that positions stay true."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"[^\r\n]", " ", found[0]), text
    )


def lenient_object(text: str, source: str) -> dict[str, Any]:
    """For reading only: it may have comments and trailing commas, or be blank."""
    bare = _STRING_OR_LAST_COMMA.sub(r"\1", without_comments(text))
    try:
        value = json.loads(bare.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{source} is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise ConfigError(f"{source} must be a JSON object")
    return value


@dataclass
class _Node:
    """Where a value stands in the text."""

    begin: int  # of its key if it has one, and otherwise the same as `start`
    start: int
    end: int
    key: str | None = None
    members: list["_Node"] = field(default_factory=list)


def _outline(bare: str) -> _Node:
    top = _Node(0, 0, 0)
    parents = [top]
    key: re.Match[str] | None = None  # one that still waits for its value
    for token in _TOKEN.finditer(bare):
        parent = parents[-1]
        if token[0] in ("]", "}"):
            parents.pop().end = token.end()
        elif key is None and parent is not top and bare[parent.start] == "{":
            key = token
        else:
            node = _Node(begin=(key or token).start(), start=token.start(), end=token.end())
            if key:
                node.key = json.loads(key[0])
            parent.members.append(node)
            if token[0] in ("[", "{"):
                parents.append(node)
            key = None
    return top.members[0]


def rewritten(text: str, wanted: Any) -> str:
    """`text`, which must be valid, changed so that it reads as `wanted`."""
    while json.loads(bare := without_comments(text)) != wanted:
        text = _Editor(text, bare).step(_outline(bare), wanted)
    return text


@dataclass(frozen=True)
class _Editor:
    """Makes a single change to a text. Every position is stale after that."""

    text: str
    bare: str  # the same without comments

    def step(self, node: _Node, wanted: Any) -> str:
        """Make one change towards `wanted`, as deep down as possible."""
        present = self._value(node)
        if isinstance(present, dict) and isinstance(wanted, dict):
            # Of two members with the same key, only the last counts.
            for member in {member.key or "": member for member in node.members}.values():
                if member.key not in wanted:
                    return self._remove(node, member)
                if present[member.key] != wanted[member.key]:
                    return self.step(member, wanted[member.key])
            key = next(key for key in wanted if key not in present)
            return self._append(node, f"{json.dumps(key, ensure_ascii=False)}: ", wanted[key])
        if isinstance(present, list) and isinstance(wanted, list):
            for index, member in enumerate(node.members):
                if wanted[index : index + 1] != [present[index]]:
                    if len(present) > len(wanted) and present[index] not in wanted[index:]:
                        return self._remove(node, member)
                    return self.step(member, wanted[index])
            return self._append(node, "", wanted[len(present)])
        return self.text[: node.start] + self._render(wanted, self._indent(node)) + self._rest(node)

    def _value(self, node: _Node) -> Any:
        return json.loads(self.bare[node.start : node.end])

    def _rest(self, node: _Node) -> str:
        return self.text[node.end :]

    @property
    def _newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def _indent(self, node: _Node) -> str:
        line = self.text[self.text.rfind("\n", 0, node.begin) + 1 : node.begin]
        return line[: len(line) - len(line.lstrip())]

    def _render(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", self._newline + indent)

    def _append(self, parent: _Node, label: str, value: Any) -> str:
        """After the last member, and after any comment that follows it."""
        close = parent.end - 1
        at = len(self.text[:close].rstrip())
        head = self.text[:at]
        gap = self.text[at:close]
        indent = self._indent(parent) + "  "
        if parent.members:
            last = parent.members[-1]
            head = f"{head[: last.end]},{head[last.end :]}"
            indent = self._indent(last) or indent
        elif not gap:
            gap = self._newline + self._indent(parent)
        entry = f"{self._newline}{indent}{label}{self._render(value, indent)}"
        return head + entry + gap + self.text[close:]

    def _remove(self, parent: _Node, member: _Node) -> str:
        """With one comma. Comments stay, even those within it."""
        inside = _STRING_OR_COMMENT.findall(self.text, member.begin, member.end)
        line = self._newline + self._indent(member)
        kept = "".join(line + comment for comment in inside if comment[0] == "/")
        head = self.text[: member.begin].rstrip()
        tail = self._rest(member)
        if member is not parent.members[-1]:
            comma = self.bare.index(",", member.end) - member.end
            tail = tail[:comma] + tail[comma + 1 :]
        elif len(parent.members) > 1:
            comma = self.bare.rindex(",", 0, member.begin)
            head = head[:comma] + head[comma + 1 :]
        ends_in_comment = "//" in (head + kept).rpartition("\n")[2]
        goes_on_in_same_line = tail.lstrip(" \t")[:1] not in "\r\n"
        if ends_in_comment and goes_on_in_same_line:
            tail = line + tail
        return head + kept + tail
