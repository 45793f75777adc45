"""Tells the folders that an installer or a compiler has filled. All of this blocks."""

import functools
import posixpath

from sentinels.loop.keeping import disk

# What npm, pnpm and yarn leave. A project's fixtures may have a node_modules with none of these.
_PACKAGE_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


class Installed:
    """Finds virtual environments, installed node_modules and __pycache__ in one worktree."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._outermost = functools.cache(self._find)

    def around(self, path: str) -> str:
        """The outermost such folder in which `path` lies, or ""."""
        return self._outermost(posixpath.dirname(path))

    def _find(self, folder: str) -> str:
        if not folder:
            return ""
        return self.around(folder) or (folder if self._is_one(folder) else "")

    def _is_one(self, folder: str) -> bool:
        def has(name: str) -> bool:
            return disk.mark(self._root, f"{folder}/{name}") != disk.ABSENT

        match posixpath.basename(folder):
            case "__pycache__":
                return True
            case "node_modules":
                return any(map(has, _PACKAGE_RECORDS))
            case _:
                return has("pyvenv.cfg") and has("bin/python") and has("bin/activate")
