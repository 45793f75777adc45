"""Continues one of the owner's conversations as a run, with its history and its files."""

from sentinels.loop.handover.forking import with_fork
from sentinels.loop.handover.obstacles import obstacle
from sentinels.loop.handover.storage import discard, register
from sentinels.loop.handover.taking import plan

__all__ = ["discard", "obstacle", "plan", "register", "with_fork"]
