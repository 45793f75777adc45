"""What the policy knows of programs, and how their arguments are sorted by it.

The knowledge is in data/programs/, one file a family; docs/policy.md explains the notation.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any, cast

from daemon.config.model import Guard
from daemon.policy.findings import Level
from daemon.policy.known import DATA
from daemon.policy.shell.values import Arg

FLAG, OPTIONAL = "flag", "optional"


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str = ""
    level: Level = "read"
    does: str = ""
    options: str = ""
    alone: str = ""
    never: str = ""
    operands: str = "none"
    leading: str = ""
    trailing: str = ""
    form: str = ""
    only: str = ""
    unless: str = ""
    when: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    words: bool = False
    dashless: bool = False
    sends: bool = False
    opaque: bool = False
    installs: bool = False
    searches: str = ""
    tool: str = ""
    prints: str = ""
    wraps: int | None = None
    special: str = ""
    guard: Guard | None = None

    @property
    def known_by_name(self) -> bool:
        """It takes a person, and nothing is known of what it does with its operands."""
        described = self.special or self.wraps is not None or self.operands != "none"
        return self.level in ("ask", "risky", "firm") and not described

    @cached_property
    def table(self) -> dict[str, str]:
        """By option, the role of its value."""
        roles = {}
        for entry in self.options.split():
            name, equals, role = entry.partition("=")
            roles[name.rstrip("?")] = (
                (role or "text") if equals else OPTIONAL if "?" in name else FLAG
            )
        return roles

    @cached_property
    def _wildcards(self) -> list[str]:
        return [name for name in self.table if "*" in name]

    def role_of(self, option: str) -> str | None:
        if option in self.table:
            return self.table[option]
        # Most programs take any unambiguous start of a long option for the whole.
        for banned in self.never.split():
            if fnmatchcase(option, banned) or (option[:2] == "--" and banned.startswith(option)):
                return None
        wild = next((name for name in self._wildcards if fnmatchcase(option, name)), None)
        if wild == "*" and option[:2] == "--" and any(n.startswith(option) for n in self.table):
            return None
        return self.table[wild] if wild else None


@cache
def _catalogue() -> dict[str, Program]:
    programs: dict[str, Program] = {}
    for path in sorted((DATA / "programs").glob("*.toml")):
        entries = tomllib.loads(path.read_text("utf-8"))
        sets = entries.pop("sets", {})
        for names, entry in entries.items():
            for key in entry.keys() & {"options", "leading", "trailing"}:
                entry[key] = " ".join(
                    sets[word[1:]] if word[0] == "@" else word for word in entry[key].split()
                )
            for name in _spell_out(names):
                if name in programs:
                    raise ValueError(f"{path.name}: {name} is described twice")
                programs[name] = Program(name=name, **entry)
    # A group that is only known by its members, such as `gh pr`, is as risky as its program.
    for group in {name[: gap.start()] for name in programs for gap in re.finditer(" ", name)}:
        top = programs.get(group.split()[0])
        level, does = ("risky", top.does) if top and top.level == "risky" else ("ask", "")
        level = "firm" if top and top.level == "firm" else level
        programs.setdefault(group, Program(name=group, level=cast(Level, level), does=does))
    return programs


def _spell_out(names: str) -> Iterator[str]:
    """ "gh pr|issue list, ls" stands for "gh pr list", "gh issue list" and "ls"."""
    for name in names.split(","):
        spellings = [""]
        for word in name.split():
            spellings = [f"{start} {end}" for start in spellings for end in word.split("|")]
        yield from (spelling.strip() for spelling in spellings)


def program_name(word: str) -> str:
    """`/usr/bin/python3.12` is in the catalogue as `python`."""
    return re.sub(r"^(python|pip)3(?:\.\d+)?$", r"\1", word.rpartition("/")[2])


def find_program(name: str) -> Program | None:
    return _catalogue().get(name)


@cache
def _groups() -> frozenset[str]:
    return frozenset(name.rpartition(" ")[0] for name in _catalogue())


@dataclass
class Invocation:
    """One command's arguments, sorted."""

    program: Program
    given: list[tuple[str, str, Arg | None]] = field(default_factory=list)  # option, role, value
    operands: list[Arg] = field(default_factory=list)
    strangers: list[str] = field(default_factory=list)  # options that are not known to be safe
    rest: list[Arg] = field(default_factory=list)  # all that follows the subcommand

    @property
    def title(self) -> str:
        """As a card names it: with its subcommand, even one that is not in the catalogue."""
        name, word = self.program.name, self.operands[0].text if self.operands else ""
        is_verb = self.program.operands == "none" and re.fullmatch(r"[a-z][a-z-]{1,24}", word)
        return f"{name} {word}" if is_verb and name in _groups() else name

    def has(self, *options: str) -> bool:
        return any(name in options for name, _, _ in self.given)

    def values(self, *options: str) -> list[Arg]:
        return [value for name, _, value in self.given if value and name in options]


def sort_arguments(program: Program, args: Sequence[Arg]) -> Invocation:
    if program.dashless and args and args[0].text.isalpha():
        args = [Arg(f"-{args[0].text}"), *args[1:]]
    call = Invocation(program, rest=list(args))
    pending, options_ended = list(reversed(args)), False
    while pending:
        arg, program = pending.pop(), call.program
        if options_ended or not arg.text.startswith("-") or arg.text == "-":
            deeper = (
                None
                if call.operands or arg.unknown or " " in arg.text
                else find_program(f"{program.name} {arg.text}")
            )
            if deeper:
                call.program, call.rest = deeper, pending[::-1]
                continue
            call.operands.append(arg)
            options_ended |= program.wraps is not None and len(call.operands) > program.wraps
        elif arg.text == "--":
            options_ended = "--" not in program.table  # listed, it passes options on
            call.given.append(("--", FLAG, None))
        else:
            _option(call, arg, pending)
    for options, changes in call.program.when.items():
        if call.has(*options.split()):
            call.program = replace(call.program, **changes)
    return call


def _option(call: Invocation, arg: Arg, pending: list[Arg]) -> None:
    program, text = call.program, arg.text
    name, equals, attached = text.partition("=")
    if arg.unknown and not (equals and "…" not in name and program.table.get(name) == "text"):
        call.strangers += [] if program.options == "*" and program.operands == "text" else [text]
        return
    if re.fullmatch(r"-\d+", text) and program.role_of("-#"):
        return
    if text.startswith("--") or program.words or (name in program.table and len(name) > 2):
        _take(call, name, replace(arg, text=attached) if equals else None, pending)
        return
    for index, letter in enumerate(text[1:], 2):
        role = program.role_of(f"-{letter}")
        takes_rest = role not in (None, FLAG) and text[index:]
        _take(call, f"-{letter}", replace(arg, text=text[index:]) if takes_rest else None, pending)
        if role != FLAG:
            return


def _take(call: Invocation, name: str, value: Arg | None, pending: list[Arg]) -> None:
    role = call.program.role_of(name)
    in_place = call.program.trailing if call.operands else call.program.leading
    if role is None or (in_place and name not in in_place.split()):
        call.strangers.append(name)
    elif role not in (FLAG, OPTIONAL) and value is None and pending:
        value = pending.pop()
        if value.pattern and role == "text":  # a second match would be an operand
            call.given.append((name, "read", value))
    call.given.append((name, role or FLAG, value))
