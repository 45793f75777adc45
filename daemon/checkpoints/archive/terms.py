"""What the daemon and its workers tell each other about an archive."""

from dataclasses import dataclass

from daemon.checkpoints.model import Span


@dataclass(frozen=True, kw_only=True)
class Place:
    """A checkout, the folder of its archive, and the limits on what that holds."""

    checkout: str
    folder: str
    private: tuple[str, ...] = ()  # nightdesk's own folders, should they lie in the checkout
    max_file_size: int
    max_size: int  # of all archives together
    may_overfill: bool = False  # for an undo, which a full store must not prevent


@dataclass(frozen=True)
class Needed:
    """A path that a checkpoint should hold whole."""

    path: str  # absolute
    spares_ignored: bool = False  # what git ignores in it does not matter
    commit: str = ""  # only the files matter that this commit adds to the repository around it
    staged: bool = False  # only the versions matter that are in that repository's index alone


@dataclass(frozen=True, kw_only=True)
class Scanned:
    """The outcome of one scan."""

    moment: int
    oldest: int  # the earliest moment that the archive can go back to
    files: int  # that it holds
    left_out: int
    changed: bool  # since the scan before
    added: int = 0  # this and the next two count the files that it holds
    modified: int = 0
    deleted: int = 0
    crowded: bool = False  # files are left out because the checkout is too large
    stored: int = 0  # the bytes of all archives, if this scan has added to them
    unheld: str = ""  # why one of the paths that were needed is not held whole
    lacking: Needed | None = None  # that one


@dataclass(frozen=True, kw_only=True)
class Whose:
    """Picks the changes of a conversation, or of one of its turns."""

    conversation: str
    turn: int | None
    spans: tuple[Span, ...]  # everyone's, of that time, in this checkout and those that overlap it
    unattributed: bool = False  # also those that may or may not be its own

    def covers(self, span: Span) -> bool:
        return span.conversation == self.conversation and self.turn in (None, span.turn)


@dataclass(frozen=True, kw_only=True)
class BackTo:
    """Picks all that has changed since a moment."""

    moment: int
    paths: tuple[str, ...] = ()  # only in these, which are relative to the checkout
    redo: bool = False  # only the work of the undo that began at that moment
