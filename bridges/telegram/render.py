"""A notice as one Telegram message, and a file for what does not fit.

A plan or a long file takes tens of milliseconds, so the daemon renders in a thread.
"""

import re
from dataclasses import dataclass, field, replace
from typing import TypeVar

from bridges.telegram.markup import MOST_ENTITIES, Run, cut, entities, inert, plain, to_html, units
from bridges.telegram.quotes import shortened, with_quotes
from daemon.base.text import fingerprint
from daemon.plugin import Notice

LONGEST = 4096
_LONGEST_TITLE = 400
_LONGEST_FOOTER = 1200
_LINE_BREAKS = 8  # between the parts of a message
_COMMAND = re.compile(r"(?<!\S)(/[a-z_]+)(?!\S)")
_CUT = "✂️ Shortened. The whole text is in the attached file; read that first."
_REFUSED = "Telegram would not show this as a message. It is in the attached file; read that first."
_SUFFIXES = {"diff": "diff.txt", "markdown": "md"}

T = TypeVar("T")


@dataclass
class Rendered:
    """A message that is ready to be sent: its text, its buttons, and its file if it has one."""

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
    if notice.block_file:
        rest = render(replace(notice, block="", block_file=""))
        attachment = "\n\n".join(filter(None, (rest.attachment, notice.block)))
        return Rendered(rest.html, rest.keys, attachment, notice.block_file)
    parts = (notice.title, notice.text, notice.block, notice.footer)
    if sum(units(part[: LONGEST + 1]) for part in parts) <= LONGEST - _LINE_BREAKS:
        runs = _layout(notice)
        attachment = ""
    else:
        short = _shortened(notice)
        runs = _layout(short, remark=_CUT)
        only_block_is_cut = replace(short, block=notice.block) == notice
        if only_block_is_cut:
            attachment = notice.block
        else:
            attachment = _whole(notice, with_footer=short.footer != notice.footer)
    return Rendered(
        html=to_html(runs, notice.language),
        keys=_keys(notice),
        attachment=attachment,
        filename=f"whole.{_SUFFIXES.get(notice.language, 'txt')}",
    )


def render_as_file(notice: Notice) -> Rendered:
    """The second try, for a message that Telegram has refused."""
    return Rendered(_REFUSED, _keys(notice), _whole(notice, with_footer=True))


def _shortened(notice: Notice) -> Notice:
    """Cut to fit one message. The block gets its share, and what the text leaves over.

    That is half of the room, or three quarters where the block is what the text is about.
    """
    title = cut(notice.title, _LONGEST_TITLE)
    footer = cut(notice.footer, _LONGEST_FOOTER)
    room = LONGEST - _LINE_BREAKS - units(title + _CUT + footer)
    share = room * 3 // 4 if notice.block_first else room // 2
    kept_for_block = min(units(notice.block[:room]), share)
    text = shortened(notice.text, room - kept_for_block)
    block = cut(notice.block, max(room - units(text), 1))
    return replace(notice, title=title, text=text, block=block, footer=footer)


def _whole(notice: Notice, *, with_footer: bool) -> str:
    footer = notice.footer if with_footer else ""
    body = _in_order(notice, notice.text, notice.block)
    return "\n\n".join(filter(None, (notice.title, *body, footer)))


def _in_order(notice: Notice, text: T, block: T) -> tuple[T, T]:
    return (block, text) if notice.block_first else (text, block)


def _keys(notice: Notice) -> tuple[tuple[tuple[str, str], ...], ...]:
    return tuple(tuple((b.label.strip() or "…", b.token) for b in row) for row in notice.buttons)


def _layout(notice: Notice, remark: str = "") -> list[Run]:
    """The richest form that stays within Telegram's limits."""
    as_typed: list[Run] = [(notice.block, "pre")]
    bodies = [as_typed]
    if notice.language == "markdown":
        from bridges.telegram.markdown import styled  # most daemons never see a plan

        rich = styled(notice.block)
        plainer: list[Run] = [(part, "" if style in ("b", "i") else style) for part, style in rich]
        bodies = [rich, plainer, *bodies]
    # Every second part of the split is a command. In the footer alone, those stay tappable.
    footer: list[Run] = [
        (part, "own" if index % 2 else "")
        for index, part in enumerate(_COMMAND.split(notice.footer))
    ]
    for body in bodies:
        block = inert(body)
        if notice.quoted and body is not as_typed:
            block = [("", "indent"), *block, ("", "outdent")]
        middle = _in_order(notice, inert(with_quotes(notice.text)), block)
        runs = _joined(inert([(notice.title, "b")]), *middle, [(remark, "i")], inert(footer))
        if entities(runs) <= MOST_ENTITIES and units(plain(runs)) <= LONGEST:
            return runs
    text: list[Run] = [(notice.text, "code")]
    return _joined(
        [(notice.title, "code")],
        *_in_order(notice, text, as_typed),
        [(remark, "i")],
        [(notice.footer, "code")],
    )


def _joined(*parts: list[Run]) -> list[Run]:
    runs: list[Run] = []
    for part in parts:
        if plain(part).strip():
            runs += [("\n\n", ""), *part] if runs else part
    return runs or [("(empty)", "i")]
