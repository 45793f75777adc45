"""Reads the files that `tell` sends."""

import base64
from collections.abc import Sequence
from pathlib import Path

from daemon.base.errors import Invalid


def encoded(paths: Sequence[Path]) -> list[dict[str, str]]:
    """As the API takes them. Raises Invalid."""
    from daemon.base import attachments  # it brings asyncio, which no other command here needs

    files, sizes = [], []
    for path in paths:
        try:
            with path.open("rb") as file:
                content = file.read(attachments.LARGEST + 1)
        except OSError as error:
            raise Invalid(f"cannot read {path}: {error.strerror}") from None
        sizes.append(len(content))
        attachments.check_sizes(sizes)
        name = attachments.harmless_name(path.name)
        files.append({"name": name, "content": base64.b64encode(content).decode()})
    return files
