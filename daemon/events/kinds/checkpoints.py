"""Checkpoints and undos. The subject of each is a checkpoint's id."""

from daemon.events.data import EventData


class CheckpointTaken(EventData, event="checkpoint.taken"):
    """A checkout was recorded. One at a call or a turn's start is told of only if it has news."""

    why: str = ""  # turn-start, turn-end, before-call, after-call, bedtime or undo
    checkout: str = ""
    turn: int | None = None
    files: int = 0  # that it holds
    left_out: int = 0
    added: int = 0  # this and the next two count files since the last, whoever changed them
    modified: int = 0
    deleted: int = 0


class CheckpointUndone(EventData, event="checkpoint.undone"):
    """The owner took changes back. Its checkpoint holds the state just before that."""

    by: str = ""
    checkout: str = ""
    turn: int | None = None  # None for all turns of the event's conversation
    to: str | None = None  # the checkpoint that it went back to, in place of a conversation
    restored: int = 0
    conflicts: int = 0
