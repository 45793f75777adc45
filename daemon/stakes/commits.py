"""Which commits a push would send, and which it would take off the remote. No network is used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from daemon.base.text import count
from daemon.stakes.wording import MOST_NAMED, one_line

HEADS = "refs/heads/"
TAGS = "refs/tags/"
AS_OF = "as of the last fetch"
_FORCED = "\n⚠️ Forced: what it would replace there is not known."

Ask = Callable[..., str]  # git's output for these words


@dataclass(frozen=True, kw_only=True)
class Move:
    """One ref of a remote that a push would change."""

    target: str  # in full
    source: str  # an object's id. Empty: the target is deleted
    forced: bool = False

    @property
    def name(self) -> str:
        if self.target.startswith(TAGS):
            return f"the tag {one_line(self.target.removeprefix(TAGS))}"
        return one_line(self.target.removeprefix(HEADS))


@dataclass(frozen=True)
class Commits:
    number: int
    listing: str  # the newest, each on a line that follows whatever introduces them

    def __bool__(self) -> bool:
        return self.number > 0

    def __str__(self) -> str:
        return count(self.number, "commit")


def commits(git: Ask, *revisions: str) -> Commits:
    number = int(git("rev-list", "--count", *revisions, "--"))
    if not number:
        return Commits(0, "")
    newest = git("rev-list", f"-{MOST_NAMED}", "--pretty=oneline", *revisions, "--").split("\n")
    lines = [f"• {line[:7]} “{one_line(line.partition(' ')[2])}”" for line in newest]
    if number > MOST_NAMED:
        lines.append(f"• and {number - MOST_NAMED:,} more")
    return Commits(number, "".join(f"\n{line}" for line in lines))


def effect(
    git: Ask,
    move: Move,
    there: str,
    fetched: str,
    *,
    is_sure: bool = True,
    replaced: Mapping[str, str] | None = None,
) -> str:
    """In words. `there` is the ref that tracks the target, if one does.

    `fetched` is the name of the remote, or empty if nothing is known of what it has. Unless
    it `is_sure` that the refs will still be as they are now, nothing reassuring is said.
    `replaced` has the tracking refs that the same push deletes or forces, with their `source`.
    """
    if not move.source:
        return _deletion(git, move, there, fetched, replaced or {}, is_sure=is_sure)
    if there:
        lacking = commits(git, there, f"^{move.source}")
        if lacking and is_sure and not move.forced:
            return f"{move.name} there has {lacking} that this lacks, {AS_OF}, so git would refuse."
        sent = commits(git, move.source, f"^{there}")
        text = f"Sends {sent} to {move.name}:{sent.listing}"
        if not sent:
            unsure = f"Goes to {move.name}. Which commits it sends is not known."
            text = f"Sends no commit to {move.name}, {AS_OF}." if is_sure else unsure
        if not move.forced:
            return text
        if lacking:
            return f"{text}\n⚠️ Forced: takes {lacking} off {move.name}, {AS_OF}:{lacking.listing}"
        return (
            f"{text}\nForced, but takes no commit off it, {AS_OF}." if is_sure else text + _FORCED
        )
    if fetched:
        sent = commits(git, move.source, "--not", f"--remotes={fetched}")
        new = f", a new branch {AS_OF}" if move.target.startswith(HEADS) else ""
        text = f"Sends {sent or 'no new commit'} to {move.name}{new}{':' if sent else '.'}"
    else:
        sent = commits(git, move.source)
        text = f"What the remote has is not known here. Sends up to {sent} to {move.name}:"
    return text + sent.listing + (_FORCED if move.forced else "")


def _deletion(
    git: Ask, move: Move, there: str, fetched: str, replaced: Mapping[str, str], *, is_sure: bool
) -> str:
    if not there:
        return f"⚠️ Deletes {move.name} there. What that holds is not known here."
    left_out = (there, *replaced, f"refs/remotes/{fetched}/HEAD")
    others = [*(f"--exclude={ref}" for ref in left_out), f"--glob=refs/remotes/{fetched}/*"]
    lost = commits(git, there, "--not", *others, *filter(None, replaced.values()))
    if not lost and not is_sure:
        return f"⚠️ Deletes {move.name} there. Whether other branches keep its commits is not known."
    if not lost:
        return f"Deletes {move.name} there. Its commits are on other branches there, {AS_OF}."
    return f"⚠️ Deletes {move.name} there, with {lost} on no other branch, {AS_OF}:{lost.listing}"
