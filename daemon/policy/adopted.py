"""Which of the allow rules in an agent's own settings count in its runs."""

import contextlib
from collections.abc import Iterable, Iterator

from daemon.config.rules import Rule, parse_rules


def adoptable(texts: Iterable[str]) -> Iterator[Rule]:
    """The settings are the agent's, so a rule that means nothing here is no error."""
    for text in texts:
        with contextlib.suppress(ValueError):
            yield from (rule for rule in parse_rules(text) if not _is_blanket(rule))


def _is_blanket(rule: Rule) -> bool:
    """Whether it allows every command, write or tool, which would make a run's profile void."""
    names_nothing = not rule.words[0].strip("*:./~")
    return rule.words[0] == "<write>" or (names_nothing and rule.kind not in ("Read", "Fetch"))
