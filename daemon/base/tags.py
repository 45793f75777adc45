"""The words of a text that say what it is about."""

import re
import unicodedata

MOST_TAGS = 30

_TOKEN = re.compile(r"#\d+|\w+(?:[/._-]+\w+)*")
_CODE_LIKE = re.compile(r"[/._#-]|[a-z][A-Z]")
_GENERIC_WORDS = """
    about added adding after again agreed ahead also another anything approved back been before
    being better both branch build carry change changes check cleanup code commit complete continue
    could does doing done each else error errors everything failed failing feature file files fine
    finish first fixed fixes fixing from going good great have help here implement improve into
    issue just keep later left lets lgtm like look looks make merge more most much need needs next
    nice okay once only other over pass perfect plan please proceed project push refactor remaining
    remove rest resume review right running same should some something sounds start step
    still stop stuff support sure take task test testing tests than thank thanks that their them
    then there these they thing things think this those through todo update used using very want
    well were what when where which while will with without work working works would yeah your
"""
_GENERIC = frozenset(_GENERIC_WORDS.split())


def tags(*texts: str) -> list[str]:
    """In the order of their first mention."""
    found = (
        token.lower()
        for text in texts
        for token in _TOKEN.findall(unicodedata.normalize("NFC", text))
        if len(token) >= (3 if _CODE_LIKE.search(token) else 4) and token.lower() not in _GENERIC
    )
    return list(dict.fromkeys(found))[:MOST_TAGS]


def names_a_goal(prompt: str) -> bool:
    """False for "yes, go ahead" and "fix the tests", which carry on with the work at hand."""
    found = tags(prompt)
    # A script without spaces gives one long token for a whole sentence.
    return len(found) >= 2 or any(
        _CODE_LIKE.search(tag) or (len(tag) > 10 and not tag.isascii()) for tag in found
    )
