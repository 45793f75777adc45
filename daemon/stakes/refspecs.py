"""Works out which refs a push would change, by git's rules and the repository's settings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from daemon.policy.programs import Invocation
from daemon.stakes.commits import HEADS, TAGS, Move
from daemon.stakes.git_settings import RemoteSettings
from daemon.stakes.ground import Git
from daemon.stakes.model import NotKnown
from daemon.stakes.wording import one_line

_MATCHING = ":"  # each branch that both sides have


class Destination:
    """One remote, as this repository last saw it."""

    def __init__(self, git: Git, settings: RemoteSettings, remote: str) -> None:
        self._git = git
        self._settings = settings
        self.remote = remote
        listing = git("for-each-ref", "--format=%(refname) %(objectname)")
        self.refs = dict(line.split(" ") for line in listing.split("\n") if line)
        self.sources: list[str] = []  # the refs here that were looked up
        self.goes_by_head = False  # what is checked out has a say in the moves
        # What was fetched from one address says nothing of another.
        urls = settings.all_of(f"remote.{remote}.url")
        pushes_to = settings.all_of(f"remote.{remote}.pushurl") or urls
        has_one_address = pushes_to == urls[:1]
        fetches = settings.all_of(f"remote.{remote}.fetch") if has_one_address else []
        backwards = [":".join(spec.lstrip("+").split(":")[::-1]) for spec in fetches]
        # By the remote's own name for each of its refs, the one that tracks it here.
        self.tracking = {
            theirs: ref
            for ref in self.refs
            if (theirs := _mapped(ref, backwards)) and not ref.endswith("/HEAD")
        }

    def is_mirrored(self, given: Invocation) -> bool:
        return given.has("--mirror") or self._settings.is_on(f"remote.{self.remote}.mirror")

    def moves(self, given: Invocation) -> list[Move]:
        forces = given.has("-f", "--force", "--force-with-lease")
        prunes = given.has("--prune") or self.is_mirrored(given)
        moves = []
        for spec in self._refspecs(given):
            for move in self._moves_of(spec.removeprefix("+"), prunes=prunes):
                moves.append(replace(move, forced=move.forced or forces or spec[0] == "+"))
        return moves

    def _refspecs(self, given: Invocation) -> list[str]:
        words = [arg.text for arg in given.operands[1:]]
        specs = []
        while words:
            word = words.pop(0)
            word = TAGS + words.pop(0) if word == "tag" and words else word
            specs.append(f":{word}" if given.has("-d", "--delete") else word)
        if self.is_mirrored(given):
            specs.append("+refs/*")
        if given.has("--all", "--branches"):
            specs.append(f"{HEADS}*")
        if given.has("--tags"):
            specs.append(f"{TAGS}*")
        return specs or self._configured or [self._default()]

    @property
    def _configured(self) -> list[str]:
        return self._settings.all_of(f"remote.{self.remote}.push")

    @property
    def _mode(self) -> str:
        mode = self._settings.values.get("push.default", "simple")
        return "upstream" if mode == "tracking" else mode

    def _default(self) -> str:
        """For a push that names nothing."""
        if self._mode == "matching":
            return _MATCHING
        branch, self.goes_by_head = self._git.branch, True
        ref = HEADS + branch
        upstream = self._settings.values.get(f"branch.{branch}.merge")
        if not upstream and self._settings.is_on("push.autosetupremote"):
            upstream = ref
        is_own_remote = self.remote == self._settings.fetch_remote(branch)
        if branch and (self._mode == "current" or (self._mode == "simple" and not is_own_remote)):
            return f"{ref}:{ref}"
        follows = self._mode == "upstream" or (self._mode == "simple" and upstream == ref)
        if branch and upstream and is_own_remote and follows:
            return f"{ref}:{upstream}"
        raise NotKnown("it names no branch and git's settings imply none, so git would refuse")

    def _moves_of(self, spec: str, *, prunes: bool) -> Iterator[Move]:
        source, _, target = spec.partition(":")
        if spec == _MATCHING:
            for ref in sorted(self.tracking.keys() & self.refs.keys()):
                yield self._move(ref, ref)
        elif spec.startswith("^") or not spec:
            raise NotKnown("nightdesk does not follow such a refspec")
        elif "*" in spec:
            target = target or source
            for ref in self.refs:
                if theirs := _mapped(ref, [f"{source}:{target}"]):
                    yield self._move(ref, theirs)
            for theirs in self.tracking if prunes else ():
                if (ref := _mapped(theirs, [f"{target}:{source}"])) and ref not in self.refs:
                    yield Move(target=theirs, source="")
        elif source:
            yield self._named(source, target)
        else:
            yield Move(target=self._in_full(target, like=self._ref(target)), source="")

    def _named(self, source: str, target: str) -> Move:
        is_head = source in ("HEAD", "@")
        ref = self._ref(HEADS + self._git.branch if is_head else source)
        self.goes_by_head |= is_head or not ref
        if not ref:
            if not (commit := self._git.resolve(source)):
                raise NotKnown(f"there is no {one_line(source)} here at present")
            if not target:
                raise NotKnown("it names no branch to push to, so git would refuse")
            return Move(target=self._in_full(target, like=""), source=commit)
        if target or is_head:
            return self._move(ref, self._in_full(target or ref, like=ref))
        for spec in self._configured:
            if theirs := _mapped(ref, [spec.removeprefix("+")]):
                return replace(self._move(ref, theirs), forced=spec[0] == "+")
        upstream = self._settings.values.get(f"branch.{ref.removeprefix(HEADS)}.merge")
        return self._move(ref, upstream if upstream and self._mode == "upstream" else ref)

    def _move(self, ref: str, target: str) -> Move:
        self.sources.append(ref)
        return Move(target=target, source=self.refs[ref])

    def _ref(self, name: str) -> str:
        """The branch or tag of that name here, if there is one."""
        spellings = (name, f"refs/{name}", TAGS + name, HEADS + name)
        found = [ref for ref in spellings if ref in self.refs]
        if len(found) > 1:
            raise NotKnown(f"{one_line(name)} is both a branch and a tag")
        return found[0] if found else ""

    def _in_full(self, target: str, *, like: str) -> str:
        if target.startswith("refs/"):
            return target
        if target.startswith(("heads/", "tags/")) and f"refs/{target}" in {*self.tracking, like}:
            return f"refs/{target}"
        is_tag = like.startswith(TAGS) and HEADS + target not in self.tracking
        return (TAGS if is_tag else HEADS) + target


def _mapped(ref: str, specs: Iterable[str]) -> str:
    """What the first `FROM:TO` that fits makes of the ref. Each side may have one `*`."""
    for spec in specs:
        source, _, target = spec.partition(":")
        start, star, end = source.partition("*")
        if target and (ref == source or (star and ref.startswith(start) and ref.endswith(end))):
            return target.replace("*", ref.removeprefix(start).removesuffix(end))
    return ""
