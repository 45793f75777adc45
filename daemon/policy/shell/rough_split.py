"""Cuts a command line that could not be followed into pieces that can be judged one by one.

It is only used to find what must be refused, so it may miss commands. It must not take quoted
text or the body of a here-document for one.
"""

import re
from collections.abc import Iterator

LONGEST_WORD = 500
MOST_WORDS = 100

# The start of a here-document, the end of a pipeline, a comment, or a word with its quotes.
_TOKEN = re.compile(
    r"""(?P<document>(?<!<)<<-?[ \t]*+['"\\]?(?P<delimiter>[\w.-]++)['"]?)
    | (?P<end>&&|\|\||[;\n`)]|\$?\(|&(?!>))
    | \#[^\n]*+
    | (?P<word>(?:[<>]&|&>|\|(?!\|)|[^\s;&|()`'"\\$<]++|<<<|<(?!<)|\$(?!\()|\\.
        |'[^']*+'?|"(?:[^"\\]++|\\.)*+"?)++)""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "{", "!")


def pipelines(text: str) -> Iterator[str]:
    """Each is cut down to a size that can be read: padding goes, and the two ends stay."""
    words: list[str] = []
    delimiters: list[str] = []  # of the here-documents that begin after this line
    at = 0
    text += "\n"
    while token := _TOKEN.search(text, at):
        at = token.end()
        if token["document"]:
            delimiters.append(token["delimiter"])
        elif (word := token["word"]) and (words or word not in _KEYWORDS):
            words.append(word if len(word) <= LONGEST_WORD else "x")
        elif token["end"] and words:
            del words[MOST_WORDS // 2 : -MOST_WORDS // 2]
            yield " ".join(words)
            words.clear()
        while token["end"] == "\n" and delimiters:
            at = _after_document(text, at, delimiters.pop(0))


def _after_document(text: str, at: int, delimiter: str) -> int:
    while (end := text.find("\n", at)) >= 0:
        line = text[at:end]
        at = end + 1
        if line.lstrip("\t") == delimiter:
            break
    return at
