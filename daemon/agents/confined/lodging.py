"""Shows an agent's program and its home to a cell."""

from collections.abc import Mapping
from pathlib import Path

from daemon.execution.cell import Cell
from daemon.execution.cell_view import needs_of
from daemon.execution.doors import Opening
from daemon.execution.mounts import Overlay


def lodging(cell: Cell, program: Path) -> Opening:
    """`program` is resolved."""
    needed = [path for path in needs_of(program, cell.layout.user_home) if path.exists()]
    agent_home = Overlay(cell.agent_home, cell.agent_home, writable=True)
    return Opening(overlays=[*(Overlay(path, path) for path in needed), agent_home])


def without_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """The owner's proxy cannot be reached from a cell, and its address may hold a password."""
    return {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
