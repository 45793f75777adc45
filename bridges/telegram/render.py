"""A notice as one Telegram message, and a file for what does not fit.

A plan or a long file takes tens of milliseconds, so the daemon renders in a thread.
"""

import re
from dataclasses import dataclass, field

from bridges.telegram.markup import MOST_ENTITIES, Run, cut, entities, inert, plain, to_html, units
from daemon.base.text import fingerprint
from daemon.plugin import Notice

LONGEST = 4096
_TITLE, _FOOTER = 400, 1200
_CUT = "✂️ Shortened. The whole text is in the attached file; read that first."
_REFUSED = "Telegram would not show this as a message. It is in the attached file; read that first."
_SUFFIXES = {"diff": "diff", "markdown": "md"}


@dataclass
class Rendered:
    html: str
    keys: tuple[tuple[tuple[str, str], ...], ...]  # rows of (label, token)
    attachment: str = ""
    filename: str = "whole.txt"
    # Fingerprints of all that it shows, and of the file alone.
    mark: str = field(init=False)
    file_mark: str = field(init=False)

    def __post_init__(self) -> None:
        self.file_mark = fingerprint(self.attachment)
        self.mark = fingerprint(self.html, self.keys, self.file_mark)


def render(notice: Notice) -> Rendered:
    parts = [notice.title, notice.text, notice.block, notice.footer]
    title, text, block, footer = parts
    frame = 8  # the line breaks between the parts
    mark = attachment = ""
    if sum(units(part[: LONGEST + 1]) for part in parts) > LONGEST - frame:
        mark, title, footer = _CUT, cut(title, _TITLE), cut(footer, _FOOTER)
        room = LONGEST - frame - units(title + mark + footer)
        text = cut(text, room - min(units(block[:room]), room // 2))
        block = cut(block, max(room - units(text), 1))
        only_block = (title, text, footer) == (notice.title, notice.text, notice.footer)
        attachment = notice.block if only_block else _whole(notice, footer != notice.footer)
    return Rendered(
        to_html(_layout(title, text, block, mark, footer, notice.language), notice.language),
        _keys(notice),
        attachment,
        f"whole.{_SUFFIXES.get(notice.language, 'txt')}",
    )


def render_as_file(notice: Notice) -> Rendered:
    """The second try, for a message that Telegram has refused."""
    return Rendered(_REFUSED, _keys(notice), _whole(notice, True))


def _whole(notice: Notice, with_footer: bool) -> str:
    footer = notice.footer if with_footer else ""
    return "\n\n".join(filter(None, (notice.title, notice.text, notice.block, footer)))


def _keys(notice: Notice) -> tuple[tuple[tuple[str, str], ...], ...]:
    return tuple(tuple((b.label.strip() or "…", b.token) for b in row) for row in notice.buttons)


def _layout(title: str, text: str, block: str, mark: str, footer: str, language: str) -> list[Run]:
    """The richest form that stays within Telegram's limits."""
    bodies: list[list[Run]] = [[(block, "pre")]]
    if language == "markdown":
        from bridges.telegram.markdown import styled  # most daemons never see a plan

        rich = styled(block)
        bodies[:0] = [rich, [(part, "" if style in ("b", "i") else style) for part, style in rich]]
    ending: list[Run] = [
        (part, "own" if index % 2 else "")
        for index, part in enumerate(re.split(r"(?<!\S)(/[a-z_]+)(?!\S)", footer))
    ]
    for body in bodies:
        runs = inert(_joined([(title, "b")], [(text, "")], body, [(mark, "i")], ending))
        if entities(runs) <= MOST_ENTITIES and units(plain(runs)) <= LONGEST:
            return runs
    return _joined(
        [(title, "code")], [(text, "code")], bodies[-1], [(mark, "i")], [(footer, "code")]
    )


def _joined(*parts: list[Run]) -> list[Run]:
    runs: list[Run] = []
    for part in parts:
        if plain(part).strip():
            runs += [("\n\n", ""), *part] if runs else part
    return runs or [("(empty)", "i")]
