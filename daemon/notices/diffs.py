"""Shows a diff in a chat: a short one whole, a longer one as a list with a button for each file.

The patch is kept as it was when it was asked for, so every page belongs to the same diff. The
buttons edit their message in place.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from daemon.base.patches import FileDiff, by_file, is_cut
from daemon.base.text import fingerprint
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.diff_pages import PAGE_BYTES, counts, heading, lines_of, pages, path_end
from daemon.notices.model import Button, Notice, Press
from daemon.store.database import Store

SOURCE = "diffs"
FILES_A_PAGE = 8
MOST_KEPT = 30
FILE_NAME = "changes.diff.txt"  # a phone has no program for .diff
_INCOMPLETE = "This diff stops at the limit of 1 MiB. Lines, and perhaps files, are missing."

Rows = tuple[tuple[Button, ...], ...]


@dataclass(frozen=True)
class _Diff:
    summary: str
    patch: str

    @cached_property
    def id(self) -> str:
        return fingerprint(self.summary, self.patch)

    @cached_property
    def files(self) -> list[FileDiff]:
        return by_file(self.patch)

    def to_list(self, label: str, first_file: int) -> Button:
        return Button(label, "list", f"{self.id}:{first_file}", SOURCE, stands_alone=True)

    def to_file(self, label: str, file: int, page: int = 0) -> Button:
        return Button(label, "file", f"{self.id}:{file}:{page}", SOURCE, stands_alone=True)


class Diffs:
    def __init__(self, store: Store, notices: Notices, chat: Chat) -> None:
        self._store = store
        self._notices = notices
        chat.add_action(SOURCE, "list", self._turn_to)
        chat.add_action(SOURCE, "file", self._turn_to)

    def shown_in(self, notice: Notice, patch: str) -> Notice:
        """The notice with the diff in it, for the caller to post. `patch` is masked already."""
        summary = "\n".join(filter(None, (notice.text, _INCOMPLETE if is_cut(patch) else "")))
        diff = _Diff(summary, patch)
        notice = replace(notice, text=summary, language="diff", block_is_masked=True)
        if (whole := _on_one_page(diff)) is not None:
            return replace(notice, block=whole)
        self._keep(diff)
        return replace(_list(notice, diff, 0), block=patch, block_file=FILE_NAME)

    def _keep(self, diff: _Diff) -> None:
        with self._store.transaction():
            kept = [*(each for each in self._store.get(SOURCE) or () if each != diff.id), diff.id]
            for old in kept[:-MOST_KEPT]:
                self._store.put(f"{SOURCE}:{old}", None)
            self._store.put(SOURCE, kept[-MOST_KEPT:])
            self._store.put(f"{SOURCE}:{diff.id}", [diff.summary, diff.patch])

    def _turn_to(self, press: Press) -> str:
        diff_id, *place = press.id.split(":")
        stored = self._store.get(f"{SOURCE}:{diff_id}")
        notice = self._notices.get(self._notices.find(press.notice_key) or 0)
        if not (stored and notice):
            return "This diff is no longer kept. Ask for it again."
        others = tuple(row for row in notice.buttons if row[0].plugin != SOURCE)
        notice = replace(notice, block="", block_file="", buttons=others)
        view = _list if len(place) == 1 else _file
        self._notices.post(SOURCE, view(notice, _Diff(*stored), *map(int, place)))
        return ""


def _on_one_page(diff: _Diff) -> str | None:
    if len(diff.patch) > 4 * PAGE_BYTES:
        return None
    lines = [line for file in diff.files for line in ("", f"▸ {heading(file)}", *lines_of(file))]
    first, *more = pages(lines[1:])
    return None if more or len(first) + len(diff.summary) > PAGE_BYTES + 500 else first


def _list(notice: Notice, diff: _Diff, first: int) -> Notice:
    total = len(diff.files)
    listed = list(enumerate(diff.files))[first : first + FILES_A_PAGE]
    last = first + len(listed)
    lines = [heading(file, 100) for _, file in listed]
    if len(listed) < total:
        lines.insert(0, f"Files {first + 1} to {last} of {total:,}:")
    rows: Rows = tuple(
        (diff.to_file(f"{path_end(file.path, 32)} {counts(file)}", index),)
        for index, file in listed
    )
    back = [diff.to_list("‹ Previous", first - FILES_A_PAGE)] if first else []
    onward = [diff.to_list("More files ›", last)] if last < total else []
    return replace(
        notice,
        text="\n\n".join(filter(None, (diff.summary, "\n".join(lines)))),
        footer="Tap a file to read it here. The attached file has them all.",
        buttons=(*rows, (*back, *onward), *notice.buttons),
    )


def _file(notice: Notice, diff: _Diff, index: int, page: int) -> Notice:
    file = diff.files[index]
    parts = pages(list(lines_of(file)))
    place = f"File {index + 1} of {len(diff.files):,}"
    if len(parts) > 1:
        place += f", part {page + 1} of {len(parts):,}"
    turning = [diff.to_file("‹ Previous part", index, page - 1)] if page else []
    if page + 1 < len(parts):
        turning.append(diff.to_file("Next part ›", index, page + 1))
    leaving = [diff.to_list("All files", index - index % FILES_A_PAGE)]
    if index + 1 < len(diff.files):
        leaving.append(diff.to_file("Next file ›", index + 1))
    return replace(
        notice,
        text=heading(file),
        block=parts[page],
        footer=f"{place}.",
        buttons=(tuple(turning), tuple(leaving), *notice.buttons),
    )
