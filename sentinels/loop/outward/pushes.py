"""What a `git push` asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from daemon.plugin import Refusal
from sentinels.loop.outward.options import parse

_OPTIONS = """-u --set-upstream -f --force --force-with-lease -d --delete --tags --follow-tags
--no-follow-tags --atomic -n --dry-run -q --quiet -v --verbose --porcelain --progress --no-progress
--verify --no-verify -o= --push-option="""
_OF_EVERY_BRANCH = ("--all", "--branches", "--mirror", "--prune")
NAME = r"[^\x00-\x20\x7f~^:?*\[\\]+"  # no more is asked of a ref's name here; git asks the rest
_REFSPEC = re.compile(rf"\+?(?:({NAME})((?:[~^]\d*)*))?(?::({NAME}))?")


@dataclass(frozen=True)
class Refspec:
    source: str  # a name or an id. Empty: the target is deleted
    steps: str = ""  # from there to an ancestor, as in HEAD~2
    target: str = ""  # empty: git works it out
    forced: bool = field(default=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Push:
    remote: str  # empty: git works it out
    refspecs: tuple[Refspec, ...]
    bare: bool  # it names nothing, and so stands for HEAD
    all_tags: bool
    follows_tags: bool
    dry: bool
    forced: bool
    leased: bool
    sets_upstream: bool


def read(words: Sequence[str]) -> Push:
    """From the words after `push`. Raises Refusal."""
    if wide := next((word for word in words if word in _OF_EVERY_BRANCH), None):
        raise Refusal(f"{wide} does not say what is pushed. Name each branch instead")
    given = parse("git push", words, _OPTIONS)
    remote, *named = given.operands or [""]
    forces = given.has("-f", "--force", "--force-with-lease")
    refspecs = []
    while named:
        word = named.pop(0)
        if word == "tag" and named:
            word = f"refs/tags/{named.pop(0)}"
        refspec = _refspec(f":{word}" if given.has("-d", "--delete") else word)
        refspecs.append(replace(refspec, forced=forces or word.startswith("+")))
    bare = not (refspecs or given.has("--tags"))
    return Push(
        remote=remote,
        refspecs=(Refspec("HEAD", forced=forces),) if bare else tuple(refspecs),
        bare=bare,
        all_tags=given.has("--tags"),
        follows_tags=given.has("--follow-tags"),
        dry=given.has("-n", "--dry-run"),
        forced=forces or any(refspec.forced for refspec in refspecs),
        leased=given.has("--force-with-lease"),
        sets_upstream=given.has("-u", "--set-upstream"),
    )


def _refspec(word: str) -> Refspec:
    found = _REFSPEC.fullmatch(word)
    if not found or not (found[1] or found[3]):
        raise Refusal(f"{word!r} is not one branch, tag or commit. Name each that is to be pushed")
    source, steps, target = found.groups("")
    return Refspec("HEAD" if source == "@" else source, steps, target)
