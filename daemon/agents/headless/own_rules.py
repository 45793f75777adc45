"""Brings the allow rules in an agent's user settings to the gate, for one turn of a run."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from daemon.agents.context import KitContext
from daemon.agents.runner import TurnRequest
from daemon.base.errors import ConfigError
from daemon.conversations.model import find_project

# By a pattern for files: what reads one file's rules, in a spelling that [policy] takes.
Readers = Mapping[str, Callable[[Path], Iterable[str]]]


async def adopt_allow_rules(
    context: KitContext[Any], request: TurnRequest, folder: Path, readers: Readers
) -> None:
    """`folder` holds the user's own settings. A file that cannot be read allows nothing."""

    def read_all() -> list[str]:
        project = find_project(request.cwd)
        rules: list[str] = []
        for pattern, read in readers.items():
            for path in sorted(filter(os.path.isfile, folder.glob(pattern))):
                if project and path.resolve().is_relative_to(project):
                    continue  # as in a repository of dotfiles: this run could write its own rules
                try:
                    rules += list(read(path))
                except (ConfigError, OSError, ValueError, RecursionError) as error:
                    context.log.warning("allow rules are left out", file=str(path), why=str(error))
        return rules

    context.gate.adopt(request.run, await asyncio.to_thread(read_all))
