"""Sorts a program's arguments by a list of the options that it may be given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from daemon.plugin import Refusal

_LIKE_AN_OPTION = re.compile(r"--?[A-Za-z]")


@dataclass
class Arguments:
    options: list[tuple[str, str]] = field(default_factory=list)  # each with its value, if any
    operands: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return bool(self.values(*names))

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


def parse(program: str, words: Sequence[str], allowed: str) -> Arguments:
    """In `allowed`, an option that ends in `=` takes a value. Raises Refusal for any other."""
    takes_value = {name.removesuffix("="): name.endswith("=") for name in allowed.split()}
    found = Arguments()
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith("-"):
            found.operands.append(word)
            continue
        is_long = word.startswith("--")
        name = word.partition("=")[0] if is_long else word[:2]
        attached = word[len(name) :]
        if name not in takes_value:
            raise Refusal(f"`{program}` is not run with the option {name}. Leave it out")
        value = attached.removeprefix("=")
        if takes_value[name] and not attached:
            # Should another version of the program take no value here, this would be an option.
            if not rest or _LIKE_AN_OPTION.match(rest[0]):
                raise Refusal(f"{name} has no clear value. Write it as --option=VALUE")
            value = rest.pop(0)
        elif attached and not is_long and not takes_value[name]:
            if attached.startswith("-"):
                raise Refusal(f"`{program}` is not run with the option {word}. Leave it out")
            rest.insert(0, f"-{attached}")  # as in -fu
        found.options.append((name, value))
    return found
