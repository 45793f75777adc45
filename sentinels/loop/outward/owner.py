"""What the owner's repository and settings say about a push. All of this blocks."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from daemon.base.calls import within
from daemon.base.masking import mask
from daemon.plugin import Refusal
from sentinels.loop.checkout import git, without_credentials

_URL_KEY = re.compile(r"remote\.(.+)\.(?:url|pushurl)")


def listing(*prefixes: str) -> tuple[str, ...]:
    """The git command whose output `listed_refs` reads."""
    return ("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)


def listed_refs(output: str) -> dict[str, str]:
    return dict(re.findall(r"^(refs/\S+) ([0-9a-f]{40,64})$", output, re.MULTILINE))


def git_path(project: str, name: str) -> Path:
    return Path(git(project, "rev-parse", "--path-format=absolute", "--git-path", name))


@dataclass(frozen=True)
class GitSettings:
    """Those that hold in one repository. They may have secrets, so they are never stored."""

    project: str
    values: dict[str, str]
    files: tuple[str, ...]  # that they come from, in git's order

    @classmethod
    def read(cls, project: str) -> "GitSettings":
        fields = git(project, "config", "--list", "--show-origin", "-z").split("\0")
        values = {}
        files = []
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            if origin.startswith("file:"):
                key, has_value, value = setting.partition("\n")
                values[key] = value if has_value else "true"
                files.append(os.path.realpath(Path(project, origin.removeprefix("file:"))))
        return cls(project, values, tuple(dict.fromkeys(files)))

    def is_on(self, key: str) -> bool:
        return self.values.get(key, "").lower() not in ("", "false", "no", "off", "0")

    @property
    def remotes(self) -> list[str]:
        found = filter(None, map(_URL_KEY.fullmatch, self.values))
        return list(dict.fromkeys(key[1] for key in found))

    def default_remote(self, branch: str) -> str:
        keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
        only = self.remotes[0] if len(self.remotes) == 1 else "origin"
        return next(filter(None, map(self.values.get, keys)), only)

    def urls(self, remote: str) -> list[str]:
        """Where a push goes, after the owner's rewrites."""
        return git(self.project, "remote", "get-url", "--push", "--all", "--", remote).split("\n")

    def address(self, remote: str) -> str:
        """The same for a card. Empty if there is no such remote."""
        if remote not in self.remotes:
            return ""
        return mask(", ".join(map(without_credentials, self.urls(remote))))

    def guard(self, checkout: str) -> Path | None:
        """The owner's pre-push hook. Raises Refusal if a run in `checkout` has a hand in it."""
        if folder := self.values.get("core.hookspath"):
            hook = Path(self.project, os.path.expanduser(folder), "pre-push")
        else:
            hook = git_path(self.project, "config").with_name("hooks") / "pre-push"
        if not (hook.is_file() and os.access(hook, os.X_OK)):
            return None
        written = os.path.realpath(checkout)
        if any(within(os.path.realpath(path), written) for path in (hook, self.project)):
            raise Refusal(f"the pre-push hook {hook} could run files that the run wrote")
        return hook
