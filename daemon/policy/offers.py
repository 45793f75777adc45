"""Words the rule that a card offers for a call, as the owner could write it in the config."""

import glob
import re
import shlex
from collections.abc import Sequence

from daemon.config.rules import Kind, parse_rules
from daemon.policy import known

LONGEST_OFFER = 120

# In a rule these would be a wildcard, the home or a separator, and not the word itself.
_NOT_LITERAL = re.compile(r"[*?\[\n]|^~|^\$HOME|^[;&|]+$")


def rule_for(argv: Sequence[str], *, open_ended: bool) -> str:
    """The text of the rule for this command; empty where a word would act as a wildcard."""
    if sum(map(len, argv)) > LONGEST_OFFER or any(map(_NOT_LITERAL.search, argv)):
        return ""
    words = [_quoted(word, first=index == 0) for index, word in enumerate(argv)]
    wanted = (*argv, "*") if open_ended else tuple(argv)
    text = " ".join([*words, "*"] if open_ended else words)
    return _if_read_back(text, wanted) if len(text) <= LONGEST_OFFER else ""


def _quoted(word: str, *, first: bool) -> str:
    if re.fullmatch(r"[\w.-]*,", word):  # a bare comma at its end would begin another rule
        return f"'{word}'"
    # Double quotes where they save a run of escapes, as in `python -c "print('a')"`.
    if not first and "'" in word and not re.search(r'["\\$`]', word):
        return f'"{word}"'
    return shlex.quote(word)


def path_rule_for(kind: Kind, path: str) -> str:
    if glob.has_magic(path) or "{" in path or len(path) > 4 * LONGEST_OFFER:
        return ""
    if path.startswith("/~"):  # the home on another machine
        path = path[1:]
    # In a rule, one leading slash stands for the project, unless a well-known folder follows.
    if path.startswith("/") and not known.listed("root_folders", path.split("/")[1]):
        path = f"/{path}"
    return _if_read_back(f"{kind}({path})", (path,))


def tool_rule_for(tool: str, detail: str) -> str:
    if not re.fullmatch(r"[\w.:-]+", tool) or len(detail) > LONGEST_OFFER:
        return ""
    if glob.has_magic(detail) or "\n" in detail:
        return ""
    return _if_read_back(f"Tool({tool}: {detail})" if detail else f"Tool({tool})", (tool,), detail)


def _if_read_back(text: str, words: tuple[str, ...], detail: str = "") -> str:
    """An offer may be copied into the config, and must mean the same there."""
    try:
        rules = parse_rules(text)
    except ValueError:
        return ""
    same = all((rule.words, rule.detail) == (words, detail) for rule in rules)
    return text if same else ""
