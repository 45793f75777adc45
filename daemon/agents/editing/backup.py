"""Writes a file of the owner's, and keeps what it was before nightdesk first touched it."""

from pathlib import Path

from daemon.base.files import read_text
from daemon.base.home import write_file


def save_with_backup(path: Path, text: str) -> None:
    if path.exists():
        if read_text(path) == text:
            return
        backup = path.with_name(f"{path.name}.before-nightdesk")
        if not backup.exists():
            write_file(backup, path.read_bytes())
    write_file(path, text)
