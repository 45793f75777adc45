"""The repository that a confined run sees in place of the owner's. All of this blocks."""

from daemon.execution.cell import Cell
from daemon.execution.mounts import Overlay


def overlays(cell: Cell) -> list[Overlay]:
    """The worktree's link to the owner's repository cannot be written, and leads nowhere."""
    pointer = cell.checkout / ".git"
    return [Overlay(pointer, pointer)]
