"""The list of what a line does to git's stash. The shell's walk fills it, `stashes` weighs it."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

# What a push takes away, and so needs to find if it is to make an entry. Empty if that is unclear.
Takes = Literal["", "staged", "tracked", "all"]


@dataclass(frozen=True, kw_only=True)
class Spot:
    """Where in a line a command stands."""

    command: int = 0  # the same for each folder in which one command may run
    forks: tuple[int, ...] = ()  # the parts around it that may be skipped, the outermost first
    repeats: bool = False
    is_untouched: bool = True  # nothing before it may have changed a file

    def surely_precedes(self, later: "Spot") -> bool:
        return self.command < later.command and later.forks[: len(self.forks)] == self.forks


@dataclass(frozen=True, kw_only=True)
class Push:
    spot: Spot
    folder: str | None
    takes: Takes


@dataclass(frozen=True, kw_only=True)
class Pop:
    spot: Spot
    folder: str | None
    title: str
    index: int | None  # as in `stash@{1}`. None if it could be any


@dataclass
class StashUses:
    pushes: list[Push] = field(default_factory=list)
    pops: list[Pop] = field(default_factory=list)
    spot: Spot = field(default_factory=Spot)  # of the command that is being judged
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def begin_command(self, *, is_untouched: bool) -> None:
        spot = self.spot
        self.spot = Spot(
            command=next(self._numbers),
            forks=spot.forks,
            repeats=spot.repeats,
            is_untouched=is_untouched,
        )

    def fork(self) -> None:
        """What follows may be skipped, up to the end of the `part` around it."""
        self.spot = replace(self.spot, forks=(*self.spot.forks, next(self._numbers)))

    @contextlib.contextmanager
    def part(self, *, optional: bool = False, repeats: bool = False) -> Iterator[None]:
        outer = self.spot
        if optional or repeats:
            self.spot = replace(outer, repeats=outer.repeats or repeats)
            self.fork()
        try:
            yield
        finally:
            self.spot = outer

    @property
    def pushed_in(self) -> tuple[str, ...]:
        """A folder for each command that may make an entry."""
        return tuple(
            {push.spot.command: push.folder for push in self.pushes if push.folder}.values()
        )
