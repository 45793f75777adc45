"""Tries merges in a project, and leaves nothing of them behind. All of this blocks."""

import os
import tempfile
from collections.abc import Iterable

from sentinels.loop.checkout import git, git_data, joined, names

Pair = tuple[str, str]  # of commits


class Merges:
    """What git has said of commits, which holds for good. It keeps what the last round used."""

    def __init__(self, project: str, earlier: "Merges | None" = None) -> None:
        self._project = project
        self._known = earlier._used if earlier else {}
        self._used: dict[tuple[str, ...], tuple[str, ...]] = {}

    def conflicts(self, pairs: Iterable[Pair]) -> dict[Pair, tuple[str, ...]]:
        """The paths at which each pair conflicts. Raises Refusal or OSError."""
        keys = {pair: ("merge", *sorted(pair)) for pair in pairs}
        if unknown := sorted(set(keys.values()).difference(self._known)):
            self._known.update(zip(unknown, self._try(key[1:] for key in unknown), strict=True))
        self._used.update({key: self._known[key] for key in keys.values()})
        return {pair: self._known[key] for pair, key in keys.items()}

    def brought(self, base: str, tip: str) -> tuple[str, ...]:
        """The paths that `tip` has changed since it left `base`."""
        return self._ask("diff", "--name-only", "--no-renames", "-z", f"{base}...{tip}", "--")

    def holds(self, base: str, commit: str) -> bool:
        return not self._ask("rev-list", "-1", commit, f"^{base}", "--")

    def _ask(self, *words: str) -> tuple[str, ...]:
        if words not in self._known:
            self._known[words] = tuple(names(git_data(self._project, *words)))
        self._used[words] = self._known[words]
        return self._known[words]

    def _try(self, pairs: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """All in one call of git, whose new objects go to a folder of their own."""
        objects = git(self._project, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
        asked = joined(map(" ".join, pairs), "\n")
        with tempfile.TemporaryDirectory() as folder:
            os.mkdir(f"{folder}/info")
            with open(f"{folder}/info/alternates", "wb") as alternates:
                alternates.write(joined([objects], "\n"))
            env = {"GIT_OBJECT_DIRECTORY": folder, "GIT_CONFIG_PARAMETERS": "'core.compression=0'"}
            output = git_data(self._project, "merge-tree", *options, stdin=asked, env=env)
        # Each answer has 1 for a clean merge, the merged tree, and the paths in conflict.
        answers = [names(answer) for answer in output.split(b"\0\0") if answer]
        return [() if clean == "1" else tuple(paths or ["."]) for clean, _, *paths in answers]
