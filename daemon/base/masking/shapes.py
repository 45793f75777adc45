"""Secrets that can be told by their own form: vendors' tokens and private keys."""

import re
from collections.abc import Iterator

from daemon.base.masking.words import Span, any_word

# A token's prefix stays in sight, since it tells the reader which kind of secret stood there.
_PREFIXES = """
    sk-ant- sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_
    glpat- glrt- xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp- ndk_ npm_ pypi- hf_ AIza GOCSPX-
    dop_v1_ shpat_ tskey- AGE-SECRET-KEY- gsk_ xai- sbp_ dckr_pat_ lin_api_ sntrys_ ATATT hvs.
    syt_
"""
_SHORTEST = 19  # the shortest prefix, and sixteen characters
_ALNUM = "A-Za-z0-9"
_TOKENS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{any_word(_PREFIXES, not_after=_ALNUM)}([\w-]{{16,}})",
        rf"{any_word('SG. ya29.', not_after=_ALNUM)}([\w.-]{{20,}})",
        rf"({any_word('AKIA ASIA', not_after=_ALNUM)}[A-Z0-9]{{16}})",
        r"(eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",  # a JSON web token
        r"[:%](?<=\d{5}.)(?:(?<=:)|3A)([\w-]{30,})",  # a Telegram bot's
    )
]
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^-]++|-(?!--))*+")
# A full line of base64, or the short and padded last one.
_KEY_LINE = re.compile(
    r"(?:^\+|\\[nr])?+([A-Za-z0-9+/]{40,}+={0,2}|(?<![A-Za-mo-z0-9/])[A-Za-z0-9+/]{4,39}+={1,2})",
    re.MULTILINE,
)


def find(text: str) -> Iterator[Span]:
    if len(text) < _SHORTEST:
        return
    for pattern in _TOKENS:
        for found in pattern.finditer(text):
            yield found.span(1)
    for block in _KEY_BLOCK.finditer(text):
        for found in _KEY_LINE.finditer(text, *block.span()):
            line = found[1]
            # A long path is made of the same letters as a key, but has few capitals.
            if line.endswith("=") or sum(map(str.isupper, line)) * 6 > len(line):
                yield found.span(1)
