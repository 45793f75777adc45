"""An answer for a person, as lines for a terminal or as messages for a chat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from daemon.plugin import Button, Notice

# Telegram takes 4,096 UTF-16 units and 100 buttons. Fewer buttons stay near what they belong to.
MOST_UNITS = 3800
MOST_BUTTONS = 25
LONGEST_LABEL = 40


@dataclass(frozen=True)
class Passage:
    """Lines that stay together. A chat shows the button where a terminal shows the commands."""

    text: str
    commands: Sequence[str] = ()
    button: Button | None = None
    is_heading: bool = False


def as_lines(passages: Sequence[Passage]) -> list[str]:
    lines = []
    for passage in passages:
        lines += passage.text.split("\n")
        if passage.commands:
            lines.append(f"  {' · '.join(passage.commands)}")
    return lines


def as_notices(passages: Sequence[Passage]) -> list[Notice]:
    """As many as it takes, each with the buttons of its own passages. The first is the title."""
    title, *rest = passages
    pages = list(_pages(rest)) or [[]]
    return [
        Notice(
            title=title.text if number == 1 else f"Continued, {number} of {len(pages)}",
            text="\n".join(passage.text for passage in page),
            buttons=tuple((passage.button,) for passage in page if passage.button),
        )
        for number, page in enumerate(pages, 1)
    ]


def _pages(passages: Sequence[Passage]) -> Iterator[list[Passage]]:
    """A page that begins in the middle of a section repeats its heading."""
    page: list[Passage] = []
    heading: list[Passage] = []
    for passage in passages:
        if page != heading and not _fits([*page, passage]):
            yield page[:-1] if page[-1].is_heading else page
            page = [] if passage.is_heading else heading[:]
        if passage.is_heading:
            heading = [passage]
        page.append(passage)
    if page:
        yield page


def _fits(page: Sequence[Passage]) -> bool:
    units = sum(len(passage.text.encode("utf-16-le")) // 2 + 1 for passage in page)
    return units <= MOST_UNITS and sum(bool(passage.button) for passage in page) <= MOST_BUTTONS
