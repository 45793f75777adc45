"""`nightdesk overlap`."""

import json
import sys
from typing import Any

from cyclopts import App
from pydantic import ValidationError

from daemon.plugin import Invalid, Model
from sentinels.overlap.activity import Activity
from sentinels.overlap.same_work import find_same_work

app = App(name="overlap", help="Try the overlap detector on boards of activities.")


class Entry(Model):
    id: str | int
    focus: str | None = None
    detail: str | None = None
    files: tuple[str, ...] | None = None


class BoardLine(Model):
    board: Any
    activities: list[Entry]


@app.command
def check(*, stdin: bool = False, json: bool = False) -> None:
    """Print the pairs of each board that pursue the same thing. It needs no daemon.

    Args:
        stdin: Read lines of {"board", "activities": [{"id", "focus", "detail", "files"}]}.
        json: The output is JSON with or without this.
    """
    if not stdin:
        raise Invalid("give --stdin, and one board a line on standard input")
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                print(_answer(BoardLine.model_validate_json(text)), flush=True)
        except UnicodeDecodeError:
            raise Invalid(f"line {number} is not UTF-8") from None
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "the board"
            raise Invalid(f"line {number}, {where}: {problem['msg']}") from None


def _answer(line: BoardLine) -> str:
    ids = {str(entry.id): entry.id for entry in line.activities}
    found = find_same_work(
        Activity(
            id=str(entry.id),
            focus=entry.focus or "",
            detail=entry.detail or "",
            files=entry.files or (),
        )
        for entry in line.activities
    )
    pairs = [[ids[pair.first], ids[pair.second]] for pair in found]
    return json.dumps({"board": line.board, "pairs": pairs})
