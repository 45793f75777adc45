"""A notice as one message of styled text, and a file for what does not fit.

A plan or a long file takes tens of milliseconds, so the daemon does this in a thread.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from daemon.chats.markup import Run, cut, inert, plain, units
from daemon.chats.quotes import shortened, with_quotes
from daemon.notices.model import Notice

LONGEST = 4096  # UTF-16 units. Every service takes that, and a phone is no place to read more
_LONGEST_TITLE = 400
_LONGEST_FOOTER = 1200
_LINE_BREAKS = 8  # between the parts of a message
_COMMAND = re.compile(r"(?<!\S)(/[a-z_]+)(?!\S)")
_CUT = "✂️ Shortened. The whole text is in the attached file; read that first."
_SUFFIXES = {"diff": "diff.txt", "markdown": "md"}

T = TypeVar("T")
Fits = Callable[[list[Run]], bool]  # a limit of the service's own


@dataclass(frozen=True)
class Layout:
    runs: list[Run]
    attachment: str = ""
    filename: str = "whole.txt"


def lay_out(notice: Notice, fits: Fits = lambda runs: True) -> Layout:
    if notice.block_file:
        rest = lay_out(replace(notice, block="", block_file=""), fits)
        attachment = "\n\n".join(filter(None, (rest.attachment, notice.block)))
        return Layout(rest.runs, attachment, notice.block_file)
    parts = (notice.title, notice.text, notice.block, notice.footer)
    if sum(units(part[: LONGEST + 1]) for part in parts) <= LONGEST - _LINE_BREAKS:
        return Layout(_styled(notice, fits))
    short = _shortened(notice)
    only_block_is_cut = replace(short, block=notice.block) == notice
    if only_block_is_cut:
        attachment = notice.block
    else:
        attachment = _whole(notice, with_footer=short.footer != notice.footer)
    filename = f"whole.{_SUFFIXES.get(notice.language, 'txt')}"
    return Layout(_styled(short, fits, remark=_CUT), attachment, filename)


def as_file(notice: Notice, service: str) -> Layout:
    """The second try, for a message that the service has refused."""
    why = f"{service} would not show this as a message."
    words = f"{why} It is in the attached file; read that first."
    return Layout([(words, "")], _whole(notice, with_footer=True))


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


def _styled(notice: Notice, fits: Fits, remark: str = "") -> list[Run]:
    """The richest form that stays within the limits."""
    as_typed: list[Run] = [(notice.block, "pre")]
    bodies = [as_typed]
    if notice.language == "markdown":
        from daemon.chats.markdown import styled  # most daemons never see a plan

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
        if fits(runs) and units(plain(runs)) <= LONGEST:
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
