"""Text as people type it, and as agents' own settings have it, brought to one form."""

import re
import unicodedata

_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'')
# A word processor turns `--force` into one long dash, and `-f` into a short one.
_DASH = re.compile(r"(?<= )[–—−](?=(\w+))")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_NAMED = re.compile(r"([A-Za-z][\w.-]*) ?\((.*)\)", re.DOTALL)
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
# `cut -d, -f1` and `sort -k1,1` are one command each; `a *, b *` and `Read(a) Edit(b)` are two.
_BETWEEN_RULES = re.compile(
    r"\n|,\s*$|(?<! -\w),\s+(?=[A-Za-z_.~/*'\"])|(?<=[*)'\"]),|(?<=\))\s+(?=[A-Za-z])"
)
_GROUPS = re.compile(r"\([^()]*\)|\{[^{}]*\}")

MOST_ALTERNATIVES = 64


def plain(text: str) -> str:
    """Without no-break spaces, invisible marks, curly quotes or quotes around the whole."""
    if not text.isascii():
        visible = (letter for letter in text if unicodedata.category(letter) != "Cf")
        text = re.sub(r"[^\S\n]", " ", "".join(visible))
        if text.count("’") <= text.count("‘"):  # otherwise one is an apostrophe in a name
            text = text.translate(_STRAIGHT)
        text = _DASH.sub(lambda dash: "-" if _is_short(dash[1]) else "--", text)
    text = text.strip()
    wrapped = re.fullmatch(r"""(['"`])((?:(?!\1).)*(?: \*|\)))\1""", text)
    return wrapped[2] if wrapped else text


def _is_short(option: str) -> bool:
    return len(option) <= 2


def blot_quotes(text: str) -> str:
    """Of the same length, with what is quoted blotted out."""
    return _QUOTED.sub(lambda quoted: '"' * len(quoted[0]), text)


def named(text: str) -> tuple[str, str] | None:
    """The two parts of NAME(TEXT)."""
    found = _NAMED.fullmatch(text)
    return (found[1], found[2].strip()) if found else None


def separate(text: str) -> list[str]:
    """The rules in a text that may list several, also within NAME(…)."""
    text = plain(text)
    # What is quoted or in brackets is blotted out, so that no cut is made inside it.
    outline = _GROUPS.sub(lambda group: "x" * (len(group[0]) - 1) + group[0][-1], blot_quotes(text))
    # A path may hold `) ` too, so only a list of NAME(…) is cut at blanks.
    cuts = [
        cut
        for cut in _BETWEEN_RULES.finditer(outline)
        if outline.count("(", 0, cut.start()) <= 0 or cut[0] == "\n"
    ]
    starts = [0, *(cut.end() for cut in cuts)]
    ends = [*(cut.start() for cut in cuts), len(text)]
    parts = [plain(text[start:end]) for start, end in zip(starts, ends, strict=True)]
    rules = []
    for part in filter(None, parts):
        # `Read(a, b)` is two rules. `Tool(NAME: TEXT)` is one, whatever its text holds.
        if (call := named(part)) and call[1] and not re.match(r"[\w.-]+: ", call[1]):
            rules += [f"{call[0]}({inner})" for inner in separate(call[1])]
        else:
            rules.append(part)
    return rules or [text]


def alternatives(pattern: str) -> list[str]:
    """`*.{ts,tsx}` as two patterns. Raises ValueError if there are too many."""
    done: list[str] = []
    pending = [pattern]
    while pending:
        pattern = pending.pop()
        if found := _BRACES.search(pattern):
            head, tail = pattern[: found.start()], pattern[found.end() :]
            pending += [head + item + tail for item in found[1].split(",")[: MOST_ALTERNATIVES + 1]]
        else:
            done.append(pattern)
        if len(done) + len(pending) > MOST_ALTERNATIVES:
            raise ValueError(f"its braces stand for more than {MOST_ALTERNATIVES} patterns")
    return done
