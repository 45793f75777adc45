"""A plan's Markdown as styled text that hides none of its words."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from daemon.chats.markup import Run, Style, plain

# Links, images, references, entities and HTML stay as they were typed: each can hide text.
_PARSER = MarkdownIt("zero").enable(
    ["heading", "list", "fence", "code", "blockquote", "newline", "backticks", "emphasis"]
)


def styled(source: str) -> list[Run]:
    runs = list(_blocks(_PARSER.parse(source)))
    if _letters(plain(runs)) != _letters(source):  # the parser drops what is nested too deeply
        return [(source, "pre")]
    return runs


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)


def _blocks(tokens: list[Token]) -> Iterator[Run]:
    gap = ""  # the line breaks that are owed before the next block
    lead = ""  # the bullets and quote marks that it begins with
    depth = 0  # of nested lists
    heading = False
    for token in tokens:
        match token.type:
            case "heading_open" | "heading_close":
                heading = token.nesting > 0
            case "blockquote_open":
                lead += "▎"
            case "list_item_open":
                lead += "   " * depth + (f"{token.info}. " if token.info else "• ")
                depth += 1
            case "list_item_close":
                depth -= 1
            case "inline":
                yield gap + lead, ""
                yield from _inline(token.children or [], "b" if heading else "")
                gap = "\n"
                lead = ""
            case "fence" | "code_block":
                yield gap + lead, ""
                if token.info:
                    yield f"{token.info}\n", "i"
                yield token.content.rstrip("\n"), "pre"
                gap = "\n"
                lead = ""
        ends_outer_block = token.level == 0 and token.nesting <= 0
        if ends_outer_block and gap:
            gap = "\n\n"


def _inline(tokens: list[Token], base: Style) -> Iterator[Run]:
    opened: list[tuple[Style, bool]] = [(base, False)]  # with whether its marks stay in the text
    text = ""  # of the token before
    for token in tokens:
        style, marks_stay = opened[-1]
        if token.nesting > 0:
            # The marks in __init__.py and src/*.py are not emphasis.
            within_word = text[-1:].strip(" \n(") != ""
            if token.markup.startswith("_") or within_word:
                opened.append((style, True))
                text = token.markup
            else:
                opened.append(("b" if token.tag == "strong" else "i", False))
                text = ""
        elif token.nesting < 0:
            opened.pop()
            text = token.markup if marks_stay else ""
        else:
            text = "\n" if token.type.endswith("break") else token.content
        yield text, "code" if token.type == "code_inline" else style
