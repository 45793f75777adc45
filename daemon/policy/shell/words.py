"""Reads one word from the source, by bash's rules.

The parser says where a word lies, but not reliably what is in it: it takes some substitutions for
plain text and joins some words that bash keeps apart. So quoting is read here, and whatever the
parser's account does not explain is refused.
"""

import re
from collections.abc import Callable

from daemon.policy.shell.syntax import Node, NotUnderstood, Substitution, Text, Variable, Word

# Gives the script of the substitution that starts at a position, and where that ends.
FindSubstitution = Callable[[int], tuple[Node, int]]

_Parts = list[Text | Variable | Substitution]

_PLAIN = re.compile(rb"""[^\x00-\x20\x7f'"\\$`;&|<>()]+""")
_QUOTED = re.compile(rb'[^"\\$`]+')
_DOCUMENT = re.compile(rb"[^\\$`]+")
_VARIABLE = re.compile(rb"\$(?:([A-Za-z_]\w*|[\d?$!#@*-])|\{([A-Za-z_]\w*|\d|\?)\})")
# Only forms of ${name…} that can hold no command: a length, a plain default, pattern or slice.
_ALTERED = re.compile(
    rb"""\$\{(?:\#([A-Za-z_]\w*)|([A-Za-z_]\w*)
        (?:(?::?[-+]|\#\#?|%%?|//?|\^\^?|,,?)[\w ./*?:,@%+=-]*|:\d+(?::\d+)?))\}""",
    re.VERBOSE,
)
# zsh's, as in $name:h.
_MODIFIERS = re.compile(rb"(?::(?:[gfw]*[aAcehlPqQrstu]|[FW]))+")
# Digits only: a variable in arithmetic is evaluated, and can run a command.
_ARITHMETIC = re.compile(rb"\$\(\((?:[\d\s+*/%-]|\([\d\s+*/%-]*\))*\)\)")
_ANSI_C = re.compile(rb"\$'((?:[^'\\]|\\[nt])*)'")
_BACKTICKS = re.compile(rb"""`([^`\\]*)`""")


class WordReader:
    """Cuts a stretch of the source into its literal texts, variables and substitutions."""

    def __init__(
        self, source: bytes, find: FindSubstitution, parse: Callable[[bytes], Node]
    ) -> None:
        self._source = source
        self._find_substitution = find
        self._parse = parse  # for what stands between backticks

    def word(self, start: int, end: int) -> Word:
        source = self._source
        at = start
        parts: _Parts = []
        while at < end:
            letter = source[at : at + 1]
            if plain := _PLAIN.match(source, at, end):
                parts.append(Text(plain[0].decode(), quoted=False))
                at = plain.end()
            elif letter == b"'" and (close := source.find(b"'", at + 1, end)) > 0:
                parts.append(Text(source[at + 1 : close].decode(), quoted=True))
                at = close + 1
            elif letter == b'"':
                at = self._quoted(at + 1, end, parts, _QUOTED)
                if source[at : at + 1] != b'"' or at >= end:
                    raise NotUnderstood("a quotation that does not end where it seems to")
                at += 1
            elif letter == b"\\" and at + 1 < end and b" " <= source[at + 1 : at + 2] < b"\x7f":
                parts.append(Text(chr(source[at + 1]), quoted=True))
                at += 2
            elif source[at : at + 2] in (b"<(", b">("):
                script, at = self._find_substitution(at)
                parts.append(Substitution(script, quoted=True, as_file=True))
            elif letter in b"$`":
                at = self._expansion(at, end, parts, quoted=False)
            else:
                raise NotUnderstood("a word that bash may split differently")
        if at != end:
            raise NotUnderstood("a substitution that does not end where it seems to")
        return tuple(parts)

    def document(self, start: int, end: int) -> Word:
        """The body of a here-document whose delimiter is not quoted."""
        parts: _Parts = []
        if self._quoted(start, end, parts, _DOCUMENT) != end:
            raise NotUnderstood("a substitution that runs past its here-document")
        return tuple(parts)

    def _quoted(
        self,
        at: int,
        end: int,
        parts: _Parts,
        text: re.Pattern[bytes],
    ) -> int:
        """Add the parts up to a closing double quote or the end. Returns where it stopped."""
        source = self._source
        parts.append(Text("", quoted=True))  # even `""` is an argument
        while at < end:
            letter = source[at : at + 1]
            following = source[at + 1 : at + 2]
            if found := text.match(source, at, end):
                parts.append(Text(found[0].decode(), quoted=True))
                at = found.end()
            elif letter == b'"':
                break
            elif letter != b"\\":
                at = self._expansion(at, end, parts, quoted=True)
            elif following == b"\n":
                raise NotUnderstood("a line continuation inside quotes")
            elif following in (b"$", b"`", b"\\") or (following == b'"' and text is _QUOTED):
                parts.append(Text(following.decode(), quoted=True))
                at += 2
            else:
                parts.append(Text("\\", quoted=True))
                at += 1
        return at

    def _expansion(self, at: int, end: int, parts: _Parts, *, quoted: bool) -> int:
        """Add the part that begins with this `$` or backtick. Returns where it ends."""
        source = self._source
        following = source[at + 1 : at + 2]
        if found := _VARIABLE.match(source, at, end):
            if source[found.end() : found.end() + 1] == b"[" and not found[2]:
                raise NotUnderstood("a subscript")  # zsh, which agents also use, evaluates it
            if found[1] == b"#" and re.match(rb"[\w{]", source[found.end() : found.end() + 1]):
                raise NotUnderstood("what zsh takes for a variable's length")
            modifiers = _MODIFIERS.match(source, found.end(), end) if found[1] else None
            name = (found[1] or found[2]).decode()
            parts.append(
                Variable(name, quoted, modifiers=modifiers[0].decode() if modifiers else "")
            )
            found = modifiers or found
        elif found := _ALTERED.match(source, at, end):
            parts.append(Variable((found[1] or found[2]).decode(), quoted, altered=True))
        elif found := _ARITHMETIC.match(source, at, end):
            parts.append(Variable("?", quoted))  # some number
        elif found := _BACKTICKS.match(source, at, end):
            parts.append(Substitution(self._parse(found[1]), quoted))
        elif not quoted and (found := _ANSI_C.match(source, at, end)):
            parts.append(
                Text(found[1].decode().replace("\\n", "\n").replace("\\t", "\t"), quoted=True)
            )
        elif source[at : at + 2] == b"$(" and source[at + 2 : at + 3] != b"(":
            script, after = self._find_substitution(at)
            parts.append(Substitution(script, quoted))
            return after
        elif source[at] == ord("$") and following in (b"\"'|/.,): \n" if quoted else b" \n/"):
            parts.append(Text("$", quoted=True))
            return at + 1
        else:
            raise NotUnderstood("an expansion that can run or hide commands")
        return found.end()
