"""What the policy is given, and what it answers."""

from dataclasses import dataclass
from typing import Literal

from daemon.config.model import Profile


@dataclass(frozen=True, kw_only=True)
class Stake:
    """A file or folder in the project whose present content a call would destroy."""

    path: str  # absolute. Links are resolved in all but its last part
    spares_ignored: bool = False  # the call leaves alone what git ignores in this folder
    commit: str = ""  # the call, made in this folder, only puts that commit's files in place
    staged: bool = False  # the call, made in this folder, only drops what is staged


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The policy's answer. The gate decides what to do with it."""

    verdict: Literal["allow", "ask", "deny"]
    reason: str
    firm: bool = False  # ask: a person decides in every permission mode
    risky: bool = False  # ask: it destroys, pushes, publishes or touches credentials
    opaque: bool = False  # ask: it runs code or uses a tool that the policy cannot see into
    outward: bool = False  # ask or allow: it reaches other people with the owner's credentials
    harmless: bool = False  # allow: by a read or an owner's rule, not by a wider profile
    paths: tuple[str, ...] = ()  # what it names, as absolute paths
    rules: tuple[str, ...] = ()  # ask: the narrow allow rules that would let it through
    only_reads: bool = False  # it is known to change no file, whatever a rule says of it
    changes: tuple[str, ...] = ()  # the real paths that it is known to write, move or delete
    changes_more: bool = True  # it may change other files than those
    scratch: tuple[str, ...] = ()  # its new temporary paths
    only_copies: tuple[str, ...] = ()  # where it moves files to that no checkpoint holds
    stashes_in: tuple[str, ...] = ()  # the folder of each command that may make a stash entry
    # The verdict that holds instead, once a checkpoint is known to hold all of the stakes.
    stakes: tuple[Stake, ...] = ()
    losses: tuple[str, ...] = ()  # for each of the stakes, the words for what destroys it
    if_held: "Verdict | None" = None
    # Should a checkpoint be taken and not hold one of these, the call is risky after all.
    doubts: tuple[Stake, ...] = ()
    rules_if_unheld: tuple[str, ...] = ()  # what its card then offers


@dataclass(frozen=True, kw_only=True)
class Asker:
    """Where a call comes from, as far as the policy cares."""

    project: str
    host: str = ""
    home: str = ""  # the user's on that host, if it is known
    conversation: str | None = None
    holder: str = ""  # names the folder of the attachments that are its own
    profile: Profile | None = None  # a run's own
    in_cell: bool = False  # its calls run in a cell. Without that, `confined` counts as `commit`
    origin: str = ""  # for a worktree, the project whose rules apply
    adopted: tuple[str, ...] = ()  # for a run, the allow rules of its agent's user settings
    denied_paths: tuple[str, ...] = ()  # of the calls that the owner denied earlier in this turn
    scratch: tuple[str, ...] = ()  # that of the verdicts on its earlier calls
    made: tuple[tuple[str, str], ...] = ()  # the files that its tools made, and their last stamps
    stashes: tuple[str, ...] = ()  # the commits of the stash entries that it made


class NeedsTime(Exception):
    """A quick judgement has used up its budget of work. The call must be judged off the loop."""
