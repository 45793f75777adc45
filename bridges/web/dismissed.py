"""The notices that the owner has put away on the page."""

from collections.abc import Sequence

from bridges.web.kinds import NoticesDismissed
from daemon.plugin import Context

SHOWN_FOR = 72 * 3600  # as far back as the page shows notices


class DismissedNotices:
    """Remembers the revision at which each was put away, so that one that is edited comes back."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def ids(self) -> list[int]:
        stored = self._stored()
        current = self._context.queries.notices.revisions(stored)
        return [notice for notice, revision in stored.items() if current.get(notice) == revision]

    def add(self, notices: Sequence[int]) -> None:
        """Also forgets those that are too old to be shown."""
        store = self._context.store
        stored = self._stored()
        still_shown = self._context.queries.notices.revisions(
            [*stored, *notices], posted_since=self._context.now() - SHOWN_FOR
        )
        with store.transaction():
            for notice in still_shown.keys() & notices:
                store.execute(
                    "REPLACE INTO web_dismissed VALUES (?, ?)", (notice, still_shown[notice])
                )
            for notice in stored.keys() - still_shown.keys():
                store.execute("DELETE FROM web_dismissed WHERE notice = ?", (notice,))
            self._context.emit(NoticesDismissed(notices=tuple(notices)), "web")

    def _stored(self) -> dict[int, int]:
        rows = self._context.store.all("SELECT notice, revision FROM web_dismissed ORDER BY notice")
        return {row["notice"]: row["revision"] for row in rows}
