"""Keeps a library from loading what happens to be installed, and is of no use here."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def hidden(*optional: str) -> Iterator[None]:
    """Within the block, modules that are not loaded yet look as if they were not installed."""
    absent: dict[str, Any] = {name: None for name in optional if name not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
