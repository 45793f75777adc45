"""Whether an agent's reply leaves its owner with a question."""

import re

_CLOSING = 4000  # characters at the end, in which a question can stand
_CLOSING_PARAGRAPHS = 2

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
# Code, addresses, quotations and headings. A mark at the very end of an address is the sentence's.
_NOT_ITS_OWN = re.compile(
    r"`[^`\n]*`|(?:://|\bwww\.)\S*[^\s?]|\"[^\"\n]*\"|“[^”\n]*”"
    r"|^ {0,3}(?:[>|]|#+ ).*|^(?: {4}|\t)(?!\s*(?:[-*+•]|\d+[.)]) ).*",
    re.MULTILINE,
)
_ITEM = re.compile(r"\s*(?:[-*+•] |\W{0,2}(?:option )?(?:\d+|[a-z])[.):])", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_)]*\s+|(?<=[。？])")
_WORD = re.compile(r"[^\W_]")
_ASKS = re.compile(r"(?:[\w)*_%] ?|(?<=[^\x00-\x7f]))[?？؟][?!*_)\s]*$")
_ADDRESSES_OWNER = re.compile(
    r"\W*(?!why\b).*\b(?:you|your|i|me|we|which|should|shall|want|prefer|ok|okay|proceed)\b",
    re.IGNORECASE,
)
_REQUESTS = re.compile(
    r"\b(?:let me know|tell me) (?:which|whether|what|how|where|when|your)\b"
    r"|\bplease (?:confirm|choose|pick|clarify|specify|advise|decide|provide|tell me)\b"
    r"|\b(?:I need|waiting for|awaiting) your (?:answer|approval|confirmation|decision|go|input)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(r"\b(?:anything|what) else\b|\bhow it goes\b", re.IGNORECASE)


def asks_a_question(reply: str) -> bool:
    """It ends on a question, or its closing words ask the owner something. Options may follow."""
    prose = _NOT_ITS_OWN.sub("_", _FENCED.sub("", reply)[-_CLOSING:])
    lines = [line for line in _closing(prose).splitlines() if _WORD.search(line)]
    sentences = [each for line in lines for each in _sentences(line)]
    before_options = [line for line in lines if not _ITEM.match(line)]
    last = [_sentences(line)[-1] for line in (*before_options[-1:], *lines[-1:])]
    return any(
        _REQUESTS.search(sentence)
        or (_ASKS.search(sentence) and (sentence in last or _ADDRESSES_OWNER.match(sentence)))
        for sentence in sentences
        if not _COURTESY.search(sentence)
    )


def closing_words(reply: str) -> str:
    """The part of a reply in which its question stands, with any options."""
    return _closing(reply[-_CLOSING:])


def _sentences(line: str) -> list[str]:
    return list(filter(_WORD.search, _SENTENCE_END.split(line)))


def _closing(prose: str) -> str:
    """The last paragraphs, with the lists among and after them."""
    paragraphs = re.split(r"\n\s*\n", prose.strip())
    plain = [index for index, each in enumerate(paragraphs) if not _ITEM.match(each)]
    return "\n".join(paragraphs[min(plain[-_CLOSING_PARAGRAPHS:], default=0) :])
