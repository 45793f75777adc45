"""The repository in which an errand is run. All of this blocks.

It borrows the owner's objects, and includes their settings without copying them. Its refs are the
errand's. It holds no file of the run's, other than one that the command takes its text from.
"""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from daemon.plugin import Refusal
from daemon.stakes.commits import HEADS
from sentinels.loop.checkout import config_entry, git, git_data, refs
from sentinels.loop.outward import owner
from sentinels.loop.outward.model import Errand
from sentinels.loop.outward.owner import GitSettings

_TRACKING = "refs/remotes/"
_OWN_SETTINGS = {
    "core.bare": "false",
    "core.fsmonitor": "false",
    "core.sparseCheckout": "true",
    "core.sparseCheckoutCone": "false",
    "index.sparse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "push.default": "current",  # where the owner's would mean another branch, nothing is put off
    "push.useForceIfIncludes": "false",  # it needs a reflog; the lease is fixed when it is asked
}
_RELATIVE_PATH = re.compile(r"(?![/~])[^:]*(?:/.*)?")


class Scratch:
    def __init__(self, root: Path, errand: Errand) -> None:
        self._root = root
        self._git_folder = root / ".git"
        self._errand = errand
        self._owners_tracking: dict[str, str] = {}
        self._tracking: dict[str, str] = {}

    def build(self, own_pushes: Collection[str]) -> None:
        """`own_pushes` are the commits that the run has pushed. Raises Refusal or OSError."""
        errand = self._errand
        settings = GitSettings.read(errand.project)
        _check_remotes(errand, settings)
        guard = settings.guard(errand.checkout) if errand.transfers else None
        hashing = git(errand.project, "rev-parse", "--show-object-format")
        git("/", "init", "--quiet", "--template=", f"--object-format={hashing}", str(self._root))
        self._write("objects/info/alternates", f"{owner.git_path(errand.project, 'objects')}\n")
        if (shallow := owner.git_path(errand.project, "shallow")).exists():
            shutil.copyfile(shallow, self._git_folder / "shallow")
        # Whatever gh may check out, only these files appear, and no attribute picks a filter.
        self._write(
            "info/sparse-checkout", "".join(f"/{path}\n" for path in errand.files) or "!*\n"
        )
        self._write("info/attributes", "* -filter -text -ident -working-tree-encoding\n")
        self._set_refs(own_pushes)
        self._configure(settings)
        if guard:
            self._write("hooks/pre-push", _calling(guard, errand.project)).chmod(0o700)
        if errand.topics:
            git(str(self._root), "read-tree", "-mu", "HEAD")

    def report_back(self) -> None:
        """Move the owner's tracking refs as the push has moved these, unless they have moved."""
        now = refs(str(self._root), _TRACKING)
        for ref in {transfer.tracking_ref for transfer in self._errand.transfers}:
            if now.get(ref) != self._tracking.get(ref):
                change = (ref, now[ref]) if ref in now else ("-d", ref)
                before = self._owners_tracking.get(ref, "")
                git(self._errand.project, "update-ref", *change, before, accept=128)

    def _write(self, name: str, text: str, mode: str = "wb") -> Path:
        path = self._git_folder / name
        path.parent.mkdir(exist_ok=True)
        with path.open(mode) as file:
            file.write(os.fsencode(text))
        return path

    def _set_refs(self, own_pushes: Collection[str]) -> None:
        errand, root = self._errand, str(self._root)
        self._owners_tracking = current = refs(errand.project, _TRACKING)
        # A fetch since the card was made must not renew a lease. The run's own push does.
        leases = {r: id_ for r, id_ in errand.leases.items() if current.get(r) not in own_pushes}
        self._tracking = {ref: id_ for ref, id_ in (current | leases).items() if id_}
        if not errand.transfers:
            # A newer push may have taken the place of the one that this follows, and gh takes a
            # branch for pushed only if the remote's is at the very same commit.
            for remote in errand.remotes:
                ref = f"{_TRACKING}{remote}/{errand.branch}"
                if current.get(ref) in own_pushes:
                    self._tracking[ref] = errand.head
        updates = (f"create {ref} {id_}\n" for ref, id_ in (self._tracking | errand.refs).items())
        git_data(root, "update-ref", "--stdin", stdin="".join(updates).encode())
        if errand.branch:
            git(root, "symbolic-ref", "HEAD", HEADS + errand.branch)
        else:
            git(root, "update-ref", "--no-deref", "HEAD", errand.head)

    def _configure(self, settings: GitSettings) -> None:
        errand = self._errand
        # What the owner includes for their repository's path is not included for this one's.
        has = GitSettings.read(str(self._root)).files
        for file in settings.files:
            if file not in has:
                self._add_settings({"include.path": file})
                has = GitSettings.read(str(self._root)).files  # it may include others
        own = _OWN_SETTINGS | {"core.hooksPath": str(self._git_folder / "hooks")}
        if errand.upstream:
            own |= errand.upstream.as_settings(errand.branch)
        if errand.default_remote:
            own["remote.pushDefault"] = errand.default_remote
            own[f"branch.{errand.branch}.pushRemote"] = errand.default_remote
        for url in (url for remote in errand.remotes for url in settings.urls(remote)):
            if _RELATIVE_PATH.fullmatch(url):
                own[f"url.{os.path.join(errand.project, url)}.insteadOf"] = url
        self._add_settings(own)

    def _add_settings(self, settings: Mapping[str, str]) -> None:
        entries = (f"{config_entry(key, value)}\n" for key, value in settings.items())
        self._write("config", "".join(entries), "ab")


def _check_remotes(errand: Errand, settings: GitSettings) -> None:
    for remote, address in errand.remotes.items():
        if remote not in settings.remotes:
            raise Refusal(f"your repository has no remote {remote}")
        if address and settings.address(remote) != address:
            raise Refusal(f"the remote {remote} no longer leads to {address}")


def _calling(hook: Path, project: str) -> str:
    """It runs among the owner's own files, and learns from its input what is pushed."""
    return (
        "#!/bin/sh\n"
        "unset $(git rev-parse --local-env-vars)\n"
        f'cd {shlex.quote(project)} && exec {shlex.quote(str(hook))} "$@"\n'
    )
