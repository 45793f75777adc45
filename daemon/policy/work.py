"""The budget of work that one judgement may use.

Work is counted and not timed, so that a call gets the same verdict on a busy machine as on an idle
one. A unit is about a microsecond on the benchmark's machine; tests/bench/policy.py checks that.
"""

from daemon.policy.model import NeedsTime

QUICK = 5_000  # on the event loop
FULL = 1_200_000  # in a worker
LAST_LOOK = 250_000  # for what plainly stands in a command that could not be followed

# What each step costs. Where text is scanned, its length is charged besides.
COMMAND = 60
WORD = 8
PATH = 70
PATTERN = 150  # making an expression of one that the agent wrote
FOLDER = 25
ENTRY = 2
GIT = 50_000  # a question to git, for which a quick judgement never has room
SCREENING = 4  # asking whether an entry is a secret, or may be one that a rule is about


class OutOfWork(Exception):
    """The judgement ends here, with part of the call unread."""


class Work:
    """What is left of one judgement's budget.

    A quick judgement that runs out is done again in full, off the event loop. A full one is held.
    """

    def __init__(self, units: int, *, quick: bool = False) -> None:
        self._left = units
        self._quick = quick

    def spend(self, units: int) -> None:
        """Called before the work is done, so that no single step can overrun the budget."""
        self._left -= units
        if self._left < 0:
            raise NeedsTime if self._quick else OutOfWork

    @property
    def running_low(self) -> bool:
        """A walk through folders should stop, and leave the rest for the commands that follow."""
        return not self._quick and self._left < FULL // 10
