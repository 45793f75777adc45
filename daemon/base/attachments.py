"""Files that the owner sends to an agent.

A file that is kept is one line in the owner's words, and so goes wherever words go. When those
first reach an agent, the file moves into that holder's folder, and the line becomes its path.
A holder is a run, or a conversation that belongs to none. The folders lie outside every checkout.
"""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from daemon.base.clock import Clock
from daemon.base.errors import Invalid, Refusal
from daemon.base.home import Home, write_file
from daemon.base.text import count, new_id

LARGEST = 20 * 2**20  # bytes, of all the files of one message
MOST_FILES = 10
KEPT_DAYS = 14
FOLDER = "nightdesk-attachments"  # the policy knows a path by this name, wherever it lies

_UNCLAIMED = "new"
_LONGEST_NAME = 50
_PRUNE_EVERY = 6 * 3600.0
_LINE = re.compile(r"\[attached #([a-z0-9]{12}): ([^\]\n]{0,200})\]")
_HOLDER = re.compile(rf"/{FOLDER}(?:/([^/]*)|$)")


def holder(run: str, conversation: str = "") -> str:
    return f"run-{run}" if run else f"conversation-{conversation}"


def holder_of(path: str) -> str | None:
    """Whose folder the path lies in. None if it has nothing to do with attachments."""
    found = _HOLDER.search(path.lower())
    return (found[1] or "") if found else None


def folder(home: Home, whose: str) -> Path:
    return home.workspace.resolve() / FOLDER / whose


def harmless_name(name: str) -> str:
    """One word without a folder, which needs no quoting. Its ending tells the type, so it stays."""
    last_part = re.split(r"[/\\]", name)[-1]
    word = re.sub(r"\.{2,}", ".", re.sub(r"[^\w.-]+", "_", last_part)).strip("._-")
    stem, ending = os.path.splitext(word or "file")
    return stem[: _LONGEST_NAME - len(ending[:12])] + ending[:12]


def check_sizes(sizes: Sequence[int]) -> None:
    """Of the files of one message. Raises Invalid."""
    if len(sizes) > MOST_FILES:
        raise Invalid(f"A message can carry {MOST_FILES} files, so nothing was sent.")
    if sum(sizes) > LARGEST:
        raise too_large()


def too_large() -> Invalid:
    limit = f"{LARGEST // 2**20} MB"
    return Invalid(f"That is too large: a message can carry {limit} of files. Nothing was sent.")


def check_machine(host: str) -> None:
    """`host` is that of the conversation. Raises Refusal."""
    if host:
        raise Refusal(
            f"That agent works on {host}, and files reach only agents on nightdesk's own machine. "
            "Nothing was sent."
        )


def are_in(words: str) -> bool:
    return bool(_LINE.search(words))


def as_mere_text(words: str) -> str:
    """For words that are not the owner's, in which no line may stand for a file."""
    return words.replace("[attached #", "[attached ")


def caption_of(words: str) -> str:
    """What the owner has typed."""
    return _LINE.sub("", words).strip()


def keep(home: Home, caption: str, files: Sequence[tuple[str, bytes]]) -> str:
    """Store files, by name and content. Returns the words to pass on. Raises Refusal. It blocks."""
    check_sizes([len(content) for _, content in files])
    lines = [caption.strip()]
    try:
        place = _made(folder(home, _UNCLAIMED))
        for given_name, content in files:
            file_id, name = new_id(12), harmless_name(given_name)
            # Behind the id, no name is one that an agent loads unasked, such as AGENTS.md.
            write_file(place / f"{file_id}-{name}", content, mode=0o400)
            lines.append(f"[attached #{file_id}: {name}]")
    except OSError as error:
        raise Refusal(f"A file could not be stored ({error.strerror}). Nothing was sent.") from None
    return "\n".join(filter(None, lines))


def discard(home: Home, words: str) -> None:
    """Remove the files of words that were refused."""
    for file_id, _ in _LINE.findall(words):
        for file in folder(home, _UNCLAIMED).glob(f"{file_id}-*"):
            file.unlink(missing_ok=True)


def deliver(home: Home, words: str, whose: str, readable: Path | None = None) -> str:
    """The words as their agent gets them. Doing this again for the same holder changes nothing.

    `readable` is for an agent that refuses paths outside its project and that folder.
    """
    return _LINE.sub(partial(_delivered, home, whose, readable), words)


def _delivered(home: Home, whose: str, readable: Path | None, line: re.Match[str]) -> str:
    file_id, name = line.groups()
    own = folder(home, whose)
    try:
        for file in folder(home, _UNCLAIMED).glob(f"{file_id}-*"):
            place = _made(readable / FOLDER / whose if readable else own)
            shutil.move(file, place / file.name)
            if readable:
                (_made(own) / file.name).symlink_to(place / file.name)
        for file in own.glob(f"{file_id}-*"):
            size = count(file.stat().st_size, "byte")
            return f"[attached, {size}, for you to read: {file.resolve()} ]"
    except OSError as error:
        return f"[{name} was attached, but cannot be given to you: {error.strerror}]"
    return f"[{name} was attached, but has gone to another agent or is no longer kept]"


def _made(place: Path) -> Path:
    place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    place.mkdir(mode=0o700, exist_ok=True)
    return place


@contextlib.contextmanager
def open_folder(home: Home, whose: str) -> Iterator[None]:
    """It exists throughout the block, so that an agent can be shown it before any file comes."""
    place = _made(folder(home, whose))
    os.utime(place)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # it has files
            place.rmdir()


def prune(home: Home, now: float) -> None:
    """Remove the files that were sent too long ago, and folders that have long been empty."""
    old = now - KEPT_DAYS * 86400
    for file in folder(home, "").glob("*/*"):
        with contextlib.suppress(OSError):
            if file.lstat().st_mtime < old and not file.parent.is_symlink():
                _remove(file)
    for place in folder(home, "").glob("*"):
        with contextlib.suppress(OSError):
            if place.stat().st_mtime < old:
                place.rmdir()


def _remove(file: Path) -> None:
    """With the file that it stands for, if that lies in an agent's own folder."""
    target = file.resolve()
    file.unlink()
    if target != file and target.parts[-3:] == file.parts[-3:]:
        target.unlink()
        target.parent.rmdir()


async def keep_pruning(home: Home, clock: Clock) -> None:
    while True:
        if folder(home, "").exists():
            await asyncio.to_thread(prune, home, clock())
        await asyncio.sleep(_PRUNE_EVERY)
