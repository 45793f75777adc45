"""Words that the owner may have meant for nightdesk, and not for an agent."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from daemon.base.text import is_like_an_id

_WORD = re.compile(r"[^\W_]+")
_SLASHED = re.compile(r"[^\w/\\]*[/\\]")
_PATH = re.compile(r"[^\w/]*/[\w.-]+/[\w.-]|/[/*]")  # or a comment of some code
_PROGRAM = "nightdesk"
_FEW_WORDS = 4

# Other words for a command. Whoever means to decide is shown the cards, and decides there.
_STANDS_FOR = {
    **dict.fromkeys(("cancel", "abort", "halt", "kill", "quit", "exit"), "stop"),
    **dict.fromkeys(("allow", "approve", "deny", "reject", "later"), "pending"),
    **dict.fromkeys(("merge", "drop", "publish"), "loop"),
    "diff": "changes",
    "revert": "undo",
}
_FILLERS = {"all", "it", "now", "please", "pls", "that", "this", "everything", "agent", "run"}
_YES = {"y", "yes", "yeah", "yep", "yup", "ok", "okay", "k", "sure", "fine", "go", "do", "proceed"}
_YES |= {"allow", "allowed", "approve", "approved", "accept", "confirm", "lgtm", "👍", "✅", "👌"}
_NO = {"n", "no", "nope", "deny", "denied", "reject", "👎", "❌"}
_AROUND_AN_ANSWER = _FILLERS | {"ahead", "for", "on", "thanks"}


@dataclass(frozen=True)
class Lookalike:
    typed: str  # the word in the place of the command
    has_slash: bool
    meant: str  # the command that comes nearest, if one is near


def lookalike(text: str, commands: Collection[str]) -> Lookalike | None:
    """For text that is no command as it stands: "/stpo", "/ stop", "stop", "nightdesk status"."""
    text = _folded(text)
    words = _WORD.findall(text)
    has_slash = bool(_SLASHED.match(text)) and not _PATH.match(text)
    is_addressed = words[:1] == [_PROGRAM]
    if len(words) > 1 and words[0] in (_PROGRAM, "please"):
        words = words[1:]
    first, *rest = words or [""]
    known = {name: name for name in commands} | _STANDS_FOR
    near = difflib.get_close_matches(first, known, n=1, cutoff=0.7 if has_slash else 0.75)
    meant = known[near[0]] if near else ""
    if first in known:
        is_bare = is_addressed or _are_arguments(rest)
    else:
        is_bare = bool(near and not rest and len(first) > 3) or (is_addressed and len(rest) < 2)
    if has_slash or is_bare:
        return Lookalike(first, has_slash, meant if meant in commands else "")
    return None


def _are_arguments(words: list[str]) -> bool:
    """As against the rest of a sentence, such as "stop the server first"."""
    ids = [word for word in words[:2] if is_like_an_id(word) or is_like_an_id(word, 8)]
    if words[:1] == ["add"] or not all(word.isalpha() for word in ids):
        return True
    return all(word in _FILLERS or word in ids or word.isdecimal() for word in words)


def yes_or_no(text: str) -> bool | None:
    """True or False for a text that says no more than that."""
    words = re.findall(r"[^\W_]+|[👍✅👌👎❌]", _folded(text))
    said = set(words) - _AROUND_AN_ANSWER
    if not said or len(words) > _FEW_WORDS:
        return None
    return True if said <= _YES else False if said <= _NO else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
