"""Work on files that a confined run can write. It is done in the cell, and it blocks."""

import os
from collections.abc import Sequence
from pathlib import Path

from bridges.agents.gemini_cli.launch import assigned_names
from daemon.agents.confined.errands import output_in_cell
from daemon.execution.cell import Cell
from daemon.execution.mounts import Overlay
from daemon.plugin import ConfigError

MOST_NAMES = 2000

# It prints the .env files that `launch` describes, of the folder $1 and those above it.
_ENV_FILES = r"""
cd -P "$1" || exit
names=.gemini/.env
if [ -f .gemini/settings.json ] && grep -qE 'advanced|\\u' .gemini/settings.json; then
    names="$names .env"
fi
while :; do
    for name in $names; do
        if [ -f "$name" ]; then head -c 1048577 "$name" || exit; echo; fi
    done
    [ "$PWD" = / ] && break
    cd -P .. || exit
done
"""
_STRUCK_OUT = r'^{"\$rewindTo":'


def repository_variables(cell: Cell, cwd: str) -> list[str]:
    """Raises ConfigError."""
    folders = (Path(cwd), *Path(cwd).parents)
    writable = (cell.temp, *(each for each in folders if each.is_relative_to(cell.checkout)))
    is_plain = os.path.realpath(cwd) == cwd
    if is_plain and not any(os.path.lexists(folder / ".gemini") for folder in writable):
        return []  # which saves most turns a sandbox
    content = output_in_cell(cell, ["sh", "-c", _ENV_FILES, "sh", cwd])
    if len(content) > 2**20:
        raise ConfigError("the checkout's .env files are larger than the limit of 1 MiB")
    return assigned_names(content.decode(errors="replace"))


def unstrike(cell: Cell, session: str) -> bool:
    """Restore the turns that Gemini CLI has struck out of a session. True if there were any."""
    files = [str(cell.agent_home), "-type", "f", "-name", f"session-*-{session[:8]}.jsonl"]
    struck = ["-exec", "grep", "-q", _STRUCK_OUT, "{}", ";"]
    mend = ["-exec", "sed", "-i", f"/{_STRUCK_OUT}/d", "{}", ";", "-print"]
    home = Overlay(cell.agent_home, cell.agent_home, writable=True)
    return bool(output_in_cell(cell, ["find", *files, *struck, *mend], [home]))


def files_ending_in(cell: Cell, cwd: str, endings: Sequence[str]) -> list[str]:
    """Relative to `cwd`; none if the search fails."""
    patterns = ("*" + "".join(f"\\{letter}" for letter in ending) for ending in endings)
    tests = [word for pattern in patterns for word in ("-o", "-path", pattern)][1:]
    skipped = ["(", "-name", "node_modules", "-o", "!", "-readable", ")", "-type", "d", "-prune"]
    argv = ["find", cwd, *skipped, "-o", "!", "-type", "d", "(", *tests, ")", "-printf", r"%P\0"]
    try:
        return os.fsdecode(output_in_cell(cell, argv)).split("\0")[:-1][:MOST_NAMES]
    except ConfigError:
        return []
