"""Whether a step of the check still does all that it did. Pure."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from sentinels.loop.review.weakened import languages
from sentinels.loop.review.weakened.commands import Line, starts_runner

# These change only what is printed, or make a check stricter.
HARMLESS_OPTION = re.compile(
    r"-(?:[vqsx]+|r\w+|race|cover)|--(?:verbose|quiet|silent|colou?r|no-colou?r|tb|durations|strict"
    r"|strict-\w+|reporter|junit-?xml|cov|cov-report|cov-branch|coverage|import-mode)(?:=.*)?"
)
_FLOOR = re.compile(r"(--(?:cov-)?fail-under|--lines|--branches|--functions|--statements)[= ](\d+)")
_LEAVES_OUT = re.compile(r"ignore|deselect|exclude|skip|^(?:rm|mv|sed)$", re.IGNORECASE)
_DEFUSES = re.compile(
    r"\b(?:exit|return)\b(?! ?\(? ?[1-9$])|\|\| (?:true|:)|^set \+"
    r"|^(?:trap|alias|exec|rm|mv|sed|cp)\b|OPTS=|^if \(? ?[fF]alse|^(?:except|catch)\b|^\} catch"
)
_CHECKS_MORE = re.compile(
    r"assert|^(?:needs|\[\[?|test|grep|diff|cmp|if|ruff|mypy|eslint|tsc) |\| grep|exit \(? ?1"
)
_SAYS = re.compile(
    r"(?:echo|printf|print|console\.log|import|from)\b[^>|;&]*$|set -\w+(?: pipefail)?$"
)


def is_kept(
    old: Sequence[Line],
    new: Sequence[Line],
    is_gone: Callable[[str], bool],
    *,
    status_is_last: bool,
) -> bool:
    """It may run more tests. One that `is_gone` is judged where the tests are compared.

    `status_is_last` holds for a shell script, which exits as its last command does.
    """
    before, after = _commands(old), _commands(new)
    removed = Counter(before) - Counter(after)
    added = list((Counter(after) - Counter(before)).elements())
    for line in removed.elements():
        grown = next((each for each in added[:200] if _is_extended(line, each, is_gone)), None)
        if grown:
            added.remove(grown)
        elif not any(_is_test(word) and is_gone(word) for word in line):
            return False
    texts = [" ".join(line) for line in added]
    if any(map(_DEFUSES.search, texts)):
        return False
    if status_is_last and new and new[-1] in added and not _stops_at_failure(new):
        return not _SAYS.match(" ".join(new[-1])) and _checks_more([new[-1]])
    return _checks_more(added) or all(map(_SAYS.match, texts))


def _checks_more(lines: Sequence[Line]) -> bool:
    asserts = any(_CHECKS_MORE.search(" ".join(line)) for line in lines)
    return asserts or starts_runner(lines) or any(_is_test(word) for line in lines for word in line)


def _commands(lines: Sequence[Line]) -> list[Line]:
    """`a && b` is as good as two lines."""
    found: list[list[str]] = []
    for line in lines:
        found.append([])
        for word in line:
            if word == "&&":
                found.append([])
            elif not HARMLESS_OPTION.fullmatch(word):
                found[-1].append(word)
    return [tuple(words) for words in found if words]


def _stops_at_failure(lines: Sequence[Line]) -> bool:
    return any(re.match(r"set -\w*e", " ".join(line)) or "exit" in line for line in lines)


def _is_test(word: str) -> bool:
    return languages.belongs_to_tests(word) or languages.belongs_to_tests(f"{word}/")


def _is_extended(old: Line, new: Line, is_gone: Callable[[str], bool]) -> bool:
    """Whether it is the same command, with more tests in its list or a higher floor."""
    floors = [dict(_FLOOR.findall(" ".join(line))) for line in (old, new)]
    if any(int(floors[1].get(name, "0")[:9]) < int(floor[:9]) for name, floor in floors[0].items()):
        return False
    was, now = (_FLOOR.sub("", " ".join(line)).split() for line in (old, new))
    if was == now:
        return True
    listed, listed_now = (
        [word for word in words[1:] if _is_list_item(word)] for words in (was, now)
    )
    rest, rest_now = ([word for word in words if not _is_list_item(word)] for words in (was, now))
    if not listed or rest != rest_now or was[:1] != now[:1] or any(map(_LEAVES_OUT.search, now)):
        return False
    folders = tuple(word.partition("*")[0] for word in listed_now)
    runs_all = not listed_now and starts_runner([tuple(now)])
    return all(runs_all or word.startswith(folders) or is_gone(word) for word in listed)


def _is_list_item(word: str) -> bool:
    return word != "test" and not word.startswith("-") and _is_test(word)
