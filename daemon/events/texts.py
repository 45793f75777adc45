"""Prompts and replies in full. Their events, and so the log files, hold only the beginning."""

from daemon.base.masking import excerpt
from daemon.store.database import Store

LONGEST_TEXT = 50_000  # characters


def keep_text(store: Store, text: str, *, beyond: int) -> None:
    """Store it for the event that this transaction has just emitted, which holds `beyond` of it."""
    kept = excerpt(text, LONGEST_TEXT)
    if len(kept) > beyond:
        store.execute("REPLACE INTO texts SELECT max(seq), ?, ? FROM events", (kept, len(text)))
