"""What a repository's settings say about its remotes."""

import re
from collections.abc import Callable, Iterable

from daemon.base.masking import mask
from daemon.base.urls import without_credentials

_URL_KEY = re.compile(r"remote\.(.+)\.(?:url|pushurl)")


class RemoteSettings:
    """They may have secrets, so they are never stored."""

    def __init__(self, git: Callable[..., str], entries: Iterable[str]) -> None:
        """`entries` are as `git config --list -z` gives them."""
        self._git = git
        parts = (entry.partition("\n") for entry in entries if entry)
        self._pairs = [(key, value if has_value else "true") for key, has_value, value in parts]
        self.values = dict(self._pairs)

    def all_of(self, key: str) -> list[str]:
        return [value for name, value in self._pairs if name == key]

    def is_on(self, key: str) -> bool:
        return self.values.get(key, "").lower() not in ("", "false", "no", "off", "0")

    @property
    def remotes(self) -> list[str]:
        found = filter(None, map(_URL_KEY.fullmatch, self.values))
        return list(dict.fromkeys(key[1] for key in found))

    def fetch_remote(self, branch: str) -> str:
        only = self.remotes[0] if len(self.remotes) == 1 else "origin"
        return self.values.get(f"branch.{branch}.remote") or only

    def default_remote(self, branch: str) -> str:
        keys = (f"branch.{branch}.pushremote", "remote.pushdefault")
        return next(filter(None, map(self.values.get, keys)), self.fetch_remote(branch))

    def urls(self, remote: str) -> list[str]:
        """Where a push goes, after the owner's rewrites."""
        return self._git("remote", "get-url", "--push", "--all", "--", remote).split("\n")

    def address(self, remote: str) -> str:
        """The same for a card. Empty if there is no such remote."""
        if remote not in self.remotes:
            return ""
        return mask(", ".join(map(without_credentials, self.urls(remote))))

    def rewritten(self, url: str) -> str:
        """Where a push goes that is given an address in place of a remote."""
        for ending in (".pushinsteadof", ".insteadof"):
            rules = [
                (start, key.removeprefix("url.").removesuffix(ending))
                for key, start in self._pairs
                if key.startswith("url.") and key.endswith(ending) and url.startswith(start)
            ]
            if rules:
                start, instead = max(rules, key=lambda rule: len(rule[0]))
                return instead + url.removeprefix(start)
        return url
