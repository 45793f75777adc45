"""Reads a Markdown list of tasks as people write one. It does no I/O.

CommonMark is too strict for that: it takes `-fix it` for prose, a list that is indented as a whole
for code, and two spaces below `1.` for a new list. So lines are read here by their indentation.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from daemon.plugin import Invalid, excerpt

MOST_TASKS = 2000
MOST_LINES = 50_000
LONGEST_LIST = 500_000  # characters

Why = Literal["ticked", "struck out", "empty", "not in a list"]

_TAB = 4
_BOX = r"\[\s*+(?P<mark>[xX✓✔✗/~>?!*-]?)\s*\](?![(\[])|(?P<sign>[☐□⬜☑☒✅✓✔])\ufe0f?"
_TICKS = "xX✓✔✗☑☒✅"
_MARKER = re.compile(
    r"""
      \(?(?P<number>\d{1,4})(?:\.\)|[.)])(?!\d)  # but not 1.5
    | [-*+–—](?=\s|$)
    | [•◦‣⁃▪●○·→►➤]
    | [-+](?![-+>\d])  # with no space after it, but not --flag, -> or +1
    | \*(?!\*|[^*]*\*(?:\W|$))  # nor *emphasis*
    """,
    re.VERBOSE,
)
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}(?=[^~]*$)")
_HEADING = re.compile(r"#+(?!\d)")
_RULE = re.compile(r"([-*_=—])(?:\s*\1){2,}")
_LABEL = re.compile(r".*:|\*\*[^*]+\*\*")
_DONE = re.compile(r"\W*(?:done|completed?|finished)\W*", re.IGNORECASE)
# With a remark after it, such as "(not needed)". Other words after it are what is wanted instead.
_STRUCK = re.compile(r"~~(?:(?!~~).)+~~(?:\W*|\s*[-–—(].*|\W*done\b.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Task:
    line: int
    goal: str


@dataclass(frozen=True)
class Skipped:
    line: int
    why: Why
    text: str  # its beginning


@dataclass(frozen=True)
class TaskList:
    tasks: list[Task]
    skipped: list[Skipped]


@dataclass(frozen=True)
class _Block:
    """One line, or a whole code fence or comment."""

    kind: Literal["item", "prose", "heading", "rule", "fence", "comment"]
    line: int
    lines: Sequence[str]
    gap: int  # blank lines before it

    @property
    def text(self) -> str:
        return self.lines[0].strip()

    @property
    def indent(self) -> int:
        return _indent(self.lines[0])

    @property
    def number(self) -> int | None:
        marker = _MARKER.match(self.text)
        return int(marker["number"]) if marker and marker["number"] else None


@dataclass
class _Item:
    head: _Block
    under_done: bool  # a heading says that the items below it are done
    detail: list[_Block] = field(default_factory=list)


def read(text: str) -> TaskList:
    """Raises Invalid if there is no task, or if it is unclear what the tasks are."""
    items, skipped = _gather(list(_blocks(_lines(text))))
    tasks = []
    for item in items:
        found = _task(item)
        if isinstance(found, Task):
            tasks.append(found)
        else:
            skipped.append(found)
    skipped.sort(key=lambda each: each.line)
    if len(tasks) > MOST_TASKS:
        raise Invalid(f"line {tasks[MOST_TASKS].line}: a list holds at most {MOST_TASKS:,} tasks")
    if not tasks:
        raise Invalid(_why_no_task(skipped))
    return TaskList(tasks, skipped)


def _why_no_task(skipped: Sequence[Skipped]) -> str:
    how = "A task is a line that starts with `-`, `1.` or `[ ]`, outside any code fence."
    if not skipped:
        return f"the list holds no task. {how}"
    first = next((each for each in skipped if each.why != "not in a list"), None)
    if first:
        return f"the list holds no open task: each is skipped, as line {first.line} is {first.why}"
    return f"the list holds no task: line {skipped[0].line} is {skipped[0].text!r}. {how}"


def _lines(text: str) -> list[str]:
    if len(text) > LONGEST_LIST:
        raise Invalid(f"the list is longer than the limit of {LONGEST_LIST:,} characters")
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    if len(lines) > MOST_LINES:
        raise Invalid(f"the list is longer than the limit of {MOST_LINES:,} lines")
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise Invalid(f"line {number} holds a NUL character: save the list as UTF-8 text")
    return lines


def _blocks(lines: Sequence[str]) -> Iterator[_Block]:
    at, gap = _after_front_matter(lines), 0
    while at < len(lines):
        text = lines[at].strip()
        if not text:
            at, gap = at + 1, gap + 1
            continue
        if fence := _FENCE.match(text):
            end = _closed_at(lines, at, at + 1, rf"^\s*{fence[0]}+\s*$", "code fence")
            yield _Block("fence", at + 1, lines[at : end + 1], gap)
        elif text.startswith("<!--"):
            end = _closed_at(lines, at, at, "-->", "comment")
            yield _Block("comment", at + 1, lines[at : end + 1], gap)
        else:
            end = at
            yield _Block(_kind(text), at + 1, [lines[at]], gap)
        at, gap = end + 1, 0


def _kind(text: str) -> Literal["item", "prose", "heading", "rule"]:
    if _RULE.fullmatch(text):
        return "rule"
    if _HEADING.match(text):
        return "heading"
    return "item" if _MARKER.match(text) or re.match(_BOX, text) else "prose"


def _after_front_matter(lines: Sequence[str]) -> int:
    """A first line of dashes with no `key:` below it is only a rule."""
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    opening, below = (*lines[first : first + 2], "")[:2]
    if opening.strip() not in ("---", "+++") or not re.match(r"\w[\w -]*[:=]", below):
        return 0
    return _closed_at(lines, first, first + 1, r"^(---|\+\+\+|\.\.\.)\s*$", "front matter") + 1


def _closed_at(lines: Sequence[str], opened: int, start: int, closing: str, what: str) -> int:
    for at in range(start, len(lines)):
        if re.search(closing, lines[at]):
            return at
    raise Invalid(f"line {opened + 1}: this {what} is never closed, so it hides all that follows")


def _gather(blocks: Sequence[_Block]) -> tuple[list[_Item], list[Skipped]]:
    """The top-level items, and the text that belongs to none."""
    items: list[_Item] = []
    stray: list[Skipped] = []
    current: _Item | None = None
    under_done = False
    stray_line = -1
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if current and _belongs(block, current, following):
            current.detail.append(block)
        elif block.kind == "item":
            current = _Item(block, under_done)
            items.append(current)
        elif block.kind != "comment":
            current = None
            is_heading = block.kind == "heading" or _is_underlined(block, following)
            if is_heading or _is_label(block, following):
                under_done = bool(_DONE.fullmatch(block.text))
            if not is_heading and block.kind != "rule":
                if block.line != stray_line + 1:  # a paragraph is reported once
                    stray.append(_skipped(block, "not in a list"))
                stray_line = block.line
    return items, stray


def _belongs(block: _Block, item: _Item, following: _Block | None) -> bool:
    depth = block.indent - item.head.indent
    if block.kind == "item":
        return _is_sub_item(block, item, depth)
    if block.kind in ("heading", "rule", "comment"):
        return depth > 1
    if depth > 0:
        return True
    if block.kind == "fence":
        return not block.gap or (item.detail or [item.head])[-1].text.endswith(":")
    # A long line that was wrapped, unless it is the title of what follows.
    return not (block.gap or _is_label(block, following) or _is_underlined(block, following, "="))


def _is_sub_item(block: _Block, item: _Item, depth: int) -> bool:
    """One space more is a slip of the hand, and so are two before the next number."""
    number = item.head.number
    if number is not None and block.number is None:
        return depth > 0 or (depth == 0 and item.head.text.endswith(":"))
    if number is not None and block.number == number + 1 and depth == 2:
        return any(each.number == number for each in item.detail)
    return depth > 1


def _is_label(block: _Block, following: _Block | None) -> bool:
    """Such as "Backend:" above a list."""
    is_above_list = following and following.kind == "item"
    return bool(block.kind == "prose" and is_above_list and _LABEL.fullmatch(block.text))


def _is_underlined(block: _Block, following: _Block | None, signs: str = "=-") -> bool:
    if block.kind != "prose" or not following:
        return False
    return following.kind == "rule" and not following.gap and following.text[0] in signs


def _task(item: _Item) -> Task | Skipped:
    head = item.head
    marker = _MARKER.match(head.text)
    title = head.text[marker.end() if marker else 0 :].strip()
    box = re.match(_BOX, title)
    mark = (box["mark"] or box["sign"] or "") if box else ""
    title = title[box.end() if box else 0 :].strip()
    if (mark and mark in _TICKS) or (item.under_done and not box):
        return _skipped(head, "ticked", title)
    if mark == "-" or _STRUCK.fullmatch(title):
        return _skipped(head, "struck out", title)
    if box and box["mark"]:
        raise Invalid(
            f"line {head.line}: is a task that is marked {box[0]} to be done? "
            "Write [ ] if it is, and [x] if not"
        )
    goal = "\n".join([title, *_detail(item)]).strip()
    return Task(head.line, goal) if goal else _skipped(head, "empty")


def _detail(item: _Item) -> Iterator[str]:
    """As it was written, less the indentation that puts it below its item."""
    deeper = [block.indent for block in item.detail if block.indent > item.head.indent]
    margin = min(deeper, default=item.head.indent)
    for block in item.detail:
        yield from [""] * block.gap
        # Code that was pasted into an indented fence may start further left than the fence.
        width = min(margin, *(_indent(line) for line in block.lines if line.strip()))
        yield from (_dedented(line, width) for line in block.lines)


def _skipped(block: _Block, why: Why, text: str = "") -> Skipped:
    return Skipped(block.line, why, excerpt(text or " ".join(" ".join(block.lines).split()), 80))


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(_TAB))


def _dedented(line: str, width: int) -> str:
    column = 0
    for at, letter in enumerate(line):
        if column >= width or not letter.isspace():
            return line[at:]
        column += _TAB - column % _TAB if letter == "\t" else 1
    return ""
