"""What the owner's repository and settings say about a push. All of this blocks."""

import os
import re
from functools import partial
from pathlib import Path

from daemon.base.calls import within
from daemon.plugin import Refusal
from daemon.stakes.git_settings import RemoteSettings
from sentinels.loop.checkout import git


def listing(*prefixes: str) -> tuple[str, ...]:
    """The git command whose output `listed_refs` reads."""
    return ("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)


def listed_refs(output: str) -> dict[str, str]:
    return dict(re.findall(r"^(refs/\S+) ([0-9a-f]{40,64})$", output, re.MULTILINE))


def git_path(project: str, name: str) -> Path:
    return Path(git(project, "rev-parse", "--path-format=absolute", "--git-path", name))


class GitSettings(RemoteSettings):
    """Those that hold in one repository."""

    def __init__(self, project: str, from_files: list[tuple[str, str]]) -> None:
        super().__init__(partial(git, project), (setting for _, setting in from_files))
        self.project = project
        paths = (os.path.realpath(Path(project, file)) for file, _ in from_files)
        self.files = tuple(dict.fromkeys(paths))  # that they come from, in git's order

    @classmethod
    def read(cls, project: str) -> "GitSettings":
        fields = git(project, "config", "--list", "--show-origin", "-z").split("\0")
        from_files = [
            (origin.removeprefix("file:"), setting)
            for origin, setting in zip(fields[::2], fields[1::2], strict=False)
            if origin.startswith("file:")
        ]
        return cls(project, from_files)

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
