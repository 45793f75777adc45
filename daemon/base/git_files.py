"""What a checkout's own files say of its repository, where there is no time to run git."""

import os

LONGEST = 256 * 1024


def checkout_around(folder: str) -> str | None:
    """The nearest folder that has a `.git`."""
    checkout = os.path.realpath(folder)
    while not os.path.lexists(f"{checkout}/.git"):
        if checkout == "/":
            return None
        checkout = os.path.dirname(checkout)
    return checkout


def git_directory(checkout: str) -> str:
    """For a worktree, its own part of the repository. Raises OSError or ValueError."""
    own = os.path.join(checkout, ".git")
    if os.path.isdir(own):
        return own
    return os.path.join(checkout, text_of(own).removeprefix("gitdir:").strip())


def branch_in(git_dir: str) -> str:
    """Empty on a detached HEAD. Raises OSError or ValueError."""
    return text_of(f"{git_dir}/HEAD").strip().partition("refs/heads/")[2]


def text_of(path: str) -> str:
    """Empty if there is no such file. Raises OSError or ValueError."""
    try:
        opened = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        return ""
    try:
        content = os.read(opened, LONGEST)
    finally:
        os.close(opened)
    if len(content) == LONGEST:
        raise ValueError("too long")
    return os.fsdecode(content)
