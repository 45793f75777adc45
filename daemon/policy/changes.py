"""The list of what a call would do to files. `effects` fills it, and `stakes` weighs it."""

from dataclasses import dataclass, field
from typing import Literal

from daemon.base.calls import within
from daemon.policy.model import Stake

# What a command does to a path that it is given.
Manner = Literal[
    "adds",  # it creates the file, appends to it or sets its mode
    "makes-folders",
    "overwrites",  # it opens the file, and so writes wherever a link leads
    "replaces",  # it puts another file under the name, also if that is a link's
    "removes",
]

MOST_CHANGES_LISTED = 1000


@dataclass(frozen=True, kw_only=True)
class Change:
    """One thing that a command would do to one path."""

    path: str  # absolute, with the links in its folders resolved. Empty if only the run will tell
    shown: str  # how a reason names it
    manner: Manner
    command: int = 0  # which of the line's commands makes it
    loses: bool = False  # there is something at the path now, or may be, that would then be gone
    unclear: bool = False  # it may destroy something else than what lies at the path now
    spares_ignored: bool = False
    only_tracked: bool | None = None  # for git: whether it acts on tracked files, or on the others
    # A pattern stands for what the line may yet put in its reach. Its matches are listed apart.
    pattern: bool = False
    is_idle: bool = False  # such as making a folder that exists
    in_scratch: bool = False  # in the temporary folder, and new or the conversation's own

    @property
    def destroys(self) -> bool:
        return self.manner not in ("adds", "makes-folders")


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """Something that a command puts at a path, where the disk does not show it yet."""

    path: str
    command: int
    position: int  # in the list of changes
    source: str = ""  # what is moved or copied there. Empty for a new link
    moved: Change | None = None  # the source of a move, if it exists and is no scratch file


@dataclass
class Changes:
    """What the commands of one call do to files, in the order in which they stand."""

    items: list[Change] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    scratch: dict[str, None] = field(default_factory=dict)  # the topmost new paths
    unnamed_scratch: set[str] = field(default_factory=set)  # what stands for the names of `mktemp`
    # The commits whose files git puts in place, and the indexes that it resets.
    by_git: dict[Stake, None] = field(default_factory=dict)
    command: int = 0  # the one that is being judged
    more: bool = False  # so far, something may have changed files that are not listed
    unpacked: bool = False  # so far, something may have put links or old files in place
    has_stand_ins: bool = False  # a `0` in a path may stand for a number, a hash or a branch

    @property
    def paths(self) -> list[str]:
        real = (each.path for each in self.items if not (each.pattern or each.is_idle))
        unnamed = tuple(self.unnamed_scratch)
        return [path for path in dict.fromkeys(real) if path and not path.startswith(unnamed)]

    @property
    def is_untouched(self) -> bool:
        """So far, nothing but scratch files may have changed."""
        return not self.more and all(each.in_scratch for each in reversed(self.items))

    def only_copies(self, *, held: bool) -> tuple[str, ...]:
        """Where files are moved to that no checkpoint holds."""
        return () if held else tuple(each.path for each in self.arrivals if each.moved)

    def scratch_made(self, *, held: bool) -> tuple[str, ...]:
        moved_in = self.only_copies(held=held)
        named = (top for top in self.scratch if top not in self.unnamed_scratch)
        return tuple(top for top in named if not any(within(path, top) for path in moved_in))

    def makes_folder(self, path: str) -> bool:
        return any(
            each.manner == "makes-folders" and f"{each.path}/".startswith(f"{path}/")
            for each in self.items
        )
