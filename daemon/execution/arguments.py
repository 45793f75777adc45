"""The kernel's limits on what a program is started with."""

import os
from collections.abc import Mapping, Sequence

LONGEST_WORD = 2**17 - 1  # bytes, on Linux, in one argument or one NAME=value
_PIECE = LONGEST_WORD // 4  # characters, each of at most four bytes
_POINTER_AND_NUL = 9
_BASH = ("bash", "--noprofile", "--norc", "-e", "-o", "pipefail", "-c")


def bash_command(script: str) -> list[str]:
    """A script that is too long for one argument goes in several, which bash joins."""
    if len(os.fsencode(script)) <= LONGEST_WORD:
        return [*_BASH, script]
    pieces = [script[start : start + _PIECE] for start in range(0, len(script), _PIECE)]
    joined = "".join(f"${{{number}}}" for number in range(1, len(pieces) + 1))
    # `set --` clears the pieces again, so that the script sees no arguments.
    return [*_BASH, f'eval "set --; {joined}"', "bash", *pieces]


def too_long(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """What the kernel would refuse with a bare "Argument list too long"; empty if nothing."""
    words = [(f"argument {place} of {argv[0]}", word) for place, word in enumerate(argv)]
    words += [(f"the variable {name}", f"{name}={value}") for name, value in env.items()]
    most = os.sysconf("SC_ARG_MAX")
    total = 0
    for what, word in words:
        size = len(os.fsencode(word))
        if size > LONGEST_WORD:
            return f"{what} takes {size:,} bytes, and the system's limit is {LONGEST_WORD:,}"
        total += size + _POINTER_AND_NUL
    if total > most:
        return f"arguments and variables take {total:,} bytes, and the system's limit is {most:,}"
    return ""
