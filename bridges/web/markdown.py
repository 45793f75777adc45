"""Markdown as a tree that hides none of its words. The page turns it into elements."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

MOST_TOKENS = 10_000
DEEPEST = 16

Node = str | dict[str, Any]  # text, or an element with its "tag" and "children"

# HTML, entities, escapes, images, and the titles and definitions of links stay as they were typed,
# since each can hide text. Only an address becomes a link, so a link's text is where it leads.
_PARSER = MarkdownIt("zero").enable(
    [
        *("heading", "list", "fence", "code", "blockquote", "hr", "table"),
        *("newline", "backticks", "emphasis"),
    ]
)
# Only a plain host: a name before an @, or a letter that looks like another, would mislead.
_ADDRESS = re.compile(
    r"(?<![\w/])(https?://[A-Za-z0-9.-]*[A-Za-z0-9](?::\d+)?"
    r"(?:[/?#](?:[\w.~:/?#@!$&*+,;=%-]*[\w/=#-])?)?)(?![.:]*[\w@%-])"
)
_PLAIN_LINK = re.compile(r"(?<!!)\[([^][]+)\]\((https?://[^\s()]+)\)")
_LAYOUT = re.compile(r"[][\s#*_`~>|:.()+\\-]")


def tree(source: str) -> list[Node] | None:
    """None if it is too intricate, or the parser drops something, such as a table's spare cell."""
    blocks = _PARSER.parse(source)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    if len(tokens) > MOST_TOKENS or any(token.level > DEEPEST for token in tokens):
        return None
    nodes = _all(SyntaxTreeNode(blocks).children)
    return nodes if _LAYOUT.sub("", _words(nodes)) == _LAYOUT.sub("", source) else None


def _words(nodes: Sequence[Node]) -> str:
    return "".join(
        node if isinstance(node, str) else node.get("number", "") + _words(node["children"])
        for node in nodes
    )


def _all(parsed: Sequence[SyntaxTreeNode]) -> list[Node]:
    return [node for one in parsed for node in _nodes(one)]


def _element(tag: str, *children: Node) -> dict[str, Any]:
    return {"tag": tag, "children": children}


def _nodes(parsed: SyntaxTreeNode) -> Iterator[Node]:
    children = _all(parsed.children)
    match parsed.type:
        case "text":
            text = _PLAIN_LINK.sub(r"\1: \2", parsed.content)
            for index, part in enumerate(_ADDRESS.split(text)):
                yield _element("a", part) if index % 2 else part
        case "softbreak" | "hardbreak":
            yield "\n"
        case "inline":
            yield from children
        case "code_inline":
            yield _element("code", parsed.content)
        case "fence" | "code_block":
            if parsed.info.strip():
                yield _element("small", parsed.info)
            yield _element("pre", parsed.content.removesuffix("\n"))
        case "list_item" if parsed.info:
            yield _element("li", *children) | {"number": parsed.info}
        case "strong" if _is_bold(parsed, _words(children)):
            yield _element("strong", *children)
        case "strong" | "em":
            # The marks in __init__.py, *cache* and **/build/** may be part of a name.
            yield _element("em", parsed.markup, *children, parsed.markup)
        case _:
            yield _element(parsed.tag, *children)


def _is_bold(parsed: SyntaxTreeNode, words: str) -> bool:
    before = parsed.previous_sibling
    within_word = before is not None and before.content[-1:].strip(" (") != ""
    return parsed.markup == "**" and not (within_word or words.startswith("/"))
