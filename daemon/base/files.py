"""Reading the files that the owner types."""

import os
from pathlib import Path

from daemon.base.errors import ConfigError

MAX_FILE = 2**20


def read_text(path: Path) -> str:
    """The text of a file that the owner types; empty if there is none."""
    try:
        if path.is_fifo() or (path.is_char_device() and not path.samefile(os.devnull)):
            raise ConfigError(f"{path}: a pipe or a device cannot be read; make it a plain file")
        if path.stat().st_size > MAX_FILE:
            raise ConfigError(f"{path}: larger than the limit of 1 MiB")
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from None
