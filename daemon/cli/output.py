"""Printing. Whatever an agent wrote reaches the terminal as text, never as escape codes."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from daemon.base.masking import mask
from daemon.base.text import visible


def say(*lines: str) -> None:
    print(visible("\n".join(lines)), flush=True)


def complain(message: str) -> None:
    print(f"nightdesk: {visible(mask(message))}", file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None), flush=True)


def show(value: object, as_json: bool, *lines: str) -> None:
    """The value for a program, or the lines for a person."""
    if as_json:
        say_json(value)
    else:
        say(*lines)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines with aligned columns."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _cell(value: object) -> str:
    return "-" if value in (None, "") else " ".join(str(value).split())


def local_time(moment: str | None) -> str:
    """An ISO time from the daemon, on this machine's clock."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def prompt(question: str) -> str:
    """One line from the person. At the end of input it is empty, which keeps the default."""
    try:
        return input(question).strip()
    except EOFError:
        print()
        return ""
