"""Tells the owner of sentinels' findings. Many at once become one summary.

A burst begins with a finding and lasts `BURST` seconds, whichever sentinels speak in it. Its first
two findings are messages of their own. From the third on, one summary stands for all of them and
is edited as more come; those of their own that have not gone out yet never do.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from daemon.base.masking import excerpt
from daemon.base.text import new_id, shorten
from daemon.notices.board import Notices
from daemon.notices.model import FINDING, Button, Notice, Priority
from daemon.notices.timing import BURST
from daemon.store.database import Store

MOST_ALONE = 2
MOST_LISTED = 50
MOST_BUTTONS = 20
_ROOM = 3500  # characters, so that a summary fits into one chat message


@dataclass(frozen=True)
class Entry:
    """What a summary needs of a finding."""

    sentinel: str
    key: str  # of its own notice
    title: str
    text: str
    conversation: str | None
    buttons: Sequence[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Burst:
    """The findings of one priority that came close together. It is stored, to outlast a restart."""

    began: float
    key: str  # of its summary
    count: int = 0
    entries: Sequence[Entry] = ()  # the first `MOST_LISTED`


def announce(
    store: Store, notices: Notices, now: float, sentinel: str, found: Sequence[Notice]
) -> None:
    """Call this in a transaction."""
    # Each priority has bursts of its own: an edit of a silent summary would make no sound.
    for priority in dict.fromkeys(notice.priority for notice in found):
        alike = [replace(n, key=FINDING + new_id(16)) for n in found if n.priority == priority]
        store_key = f"findings:{priority}"
        before = _current_burst(store.get(store_key), now)
        listed = [_entry(sentinel, n) for n in alike[: MOST_LISTED - len(before.entries)]]
        burst = replace(before, count=before.count + len(alike), entries=[*before.entries, *listed])
        store.put(store_key, asdict(burst))
        if burst.count <= MOST_ALONE:
            for notice in alike:
                notices.post(sentinel, replace(notice, buttons=(_votes(sentinel), *notice.buttons)))
        else:
            for entry in before.entries[:MOST_ALONE]:
                notices.close(entry.key)
            notices.post(sentinel, _summary(burst, priority))


def _current_burst(stored: dict[str, Any] | None, now: float) -> Burst:
    """The stored burst while it lasts, and otherwise a new one."""
    if stored and 0 <= now - stored["began"] < BURST:
        entries = [Entry(**entry) for entry in stored["entries"]]
        return replace(Burst(**stored), entries=entries)
    return Burst(began=now, key=FINDING + new_id(16))


def _entry(sentinel: str, notice: Notice) -> Entry:
    buttons = (replace(b, plugin=b.plugin or sentinel) for row in notice.buttons for b in row)
    return Entry(
        sentinel=sentinel,
        key=notice.key,
        title=excerpt(" ".join(notice.title.split()), 300),
        text=excerpt(" ".join(notice.text.split()), 300),
        conversation=notice.conversation,
        buttons=[asdict(button) for button in buttons],
    )


def _votes(sentinel: str, suffix: str = "") -> tuple[Button, ...]:
    return (
        Button(f"Useful{suffix}", "useful", sentinel, "plugins"),
        Button(f"Not useful{suffix}", "not-useful", sentinel, "plugins"),
    )


def _summary(burst: Burst, priority: Priority) -> Notice:
    entries = burst.entries
    sentinels = list(dict.fromkeys(entry.sentinel for entry in entries))
    conversations = {entry.conversation for entry in entries}
    votes = [_votes(name, f": {name}" if len(sentinels) > 1 else "") for name in sentinels]
    actions = [
        (replace(Button(**button), label=f"{number}. {button['label']}"),)
        for number, entry in enumerate(entries, 1)
        for button in entry.buttons
    ]
    unlisted = burst.count - len(entries)
    return Notice(
        key=burst.key,
        title=f"{burst.count} findings from {', '.join(sentinels)}",
        text=_listing(entries),
        footer=f"And {unlisted} more: see `nightdesk tail --sentinels`." if unlisted else "",
        priority=priority,
        buttons=(*votes, *actions[:MOST_BUTTONS]),
        conversation=conversations.pop() if len(conversations) == 1 else None,
    )


def _listing(entries: Sequence[Entry]) -> str:
    lines = (f"{n}. {entry.title}\n{entry.text}".strip() for n, entry in enumerate(entries, 1))
    return "\n".join(shorten(line, _ROOM // len(entries)) for line in lines)
