"""What the checkpoints tell the rest of the daemon, and plug-ins."""

from dataclasses import dataclass
from typing import Literal

from daemon.base.text import count

MICROSECONDS = 1_000_000  # the moments in a second

How = Literal["added", "modified", "deleted"]
Why = Literal["turn-start", "turn-end", "before-call", "after-call", "bedtime", "undo"]


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    id: str
    checkout: str
    moment: int
    at: float
    conversation: str | None
    turn: int | None
    why: Why
    about: str  # the call that it came before or after, masked and shortened
    left_out: int  # how many files and folders it does not hold


@dataclass(frozen=True)
class FileChange:
    """`path` is relative to the checkout. Bytes of it that are not UTF-8 are lone surrogates."""

    path: str
    change: How
    why: str = ""  # it is left out, or cannot be attributed


@dataclass(frozen=True, kw_only=True)
class Commits:
    """What a conversation did to the history of one repository. An undo leaves that as it is."""

    repository: str  # relative to the checkout; empty for its own
    branch: str  # the one that it left checked out; empty for none
    made: tuple[tuple[str, str], ...]  # the id and the subject of each commit, oldest first
    way_back: str


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What one conversation or turn has done to its checkout."""

    checkout: str = ""
    files: tuple[FileChange, ...] = ()
    undone: tuple[str, ...] = ()  # those of the files whose changes have all been taken back
    unattributed: tuple[FileChange, ...] = ()  # changed meanwhile, perhaps by someone else
    left_out: tuple[FileChange, ...] = ()  # its own changes to what no checkpoint holds
    commits: tuple[Commits, ...] = ()
    insertions: int = 0
    deletions: int = 0
    lost: int = 0  # the deleted files whose content it has not moved to another name
    files_before: int = 0  # how many the checkout held when it began
    first_turn: int = 1  # earlier turns have no checkpoints, or none any more
    diff: str = ""  # if it was asked for. Masked, and cut at 1 MiB

    @property
    def diffstat(self) -> str:
        if not self.files:
            return "no files changed"
        files = count(len(self.files), "file")
        return f"{files} changed, +{self.insertions} -{self.deletions}"


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A file that a conversation is known to have changed."""

    path: str
    moment: int  # of its latest change
    stands: bool  # False once it is undone, or as the conversation found it
    head_has_moved: bool  # since that change, so a commit may have taken it in


@dataclass(frozen=True, kw_only=True)
class Undone:
    """What an undo has done or, in a dry run, would do."""

    checkout: str
    restored: tuple[FileChange, ...] = ()  # each with what the undo does to it
    folders: tuple[FileChange, ...] = ()
    conflicts: tuple[tuple[str, str], ...] = ()  # the files that it leaves alone, and why
    in_part: tuple[FileChange, ...] = ()  # restored files in which some of the work stays
    unattributed: tuple[FileChange, ...] = ()
    left_out: tuple[FileChange, ...] = ()
    commits: tuple[Commits, ...] = ()
    first_turn: int = 1
    plan: str = ""  # the same for two undos that would do the same
    checkpoint: str | None = None  # the state just before it; None in a dry run

    @property
    def changes_nothing(self) -> bool:
        return not (self.restored or self.folders)


@dataclass(frozen=True, kw_only=True)
class Span:
    """A time in which a conversation was in a turn or in a call, between two moments."""

    conversation: str
    turn: int
    checkout: str
    began: int
    ended: int | None = None
    is_call: bool = False
    marks: frozenset[str] = frozenset()  # call: of the paths that it is known to change
    anywhere: bool = True  # call: it may change other files too
    lingers: bool = False  # call: it leaves a process behind
    asked: bool = False  # call: the span includes a dialog at the terminal
    finished: bool = False  # call: its result has come
    ran_from: int = 0  # finished call: from when it is taken to have run, should it have been asked
    unattended: bool = False  # turn: nobody but the agent is known to work meanwhile
    doubtful: bool = False  # its end went unseen, so it may have been over long before `ended`


def on_one_line(path: str) -> str:
    """So that no name can pass for another entry of a list."""
    return path if path.isprintable() else repr(path)
