"""What the policy knows of programs, and how their arguments are sorted by it.

The knowledge is in data/programs/, one file a family; docs/policy.md explains the notation.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from daemon.config.model import Guard
from daemon.policy.changes import Manner
from daemon.policy.concerns import Level
from daemon.policy.known import DATA
from daemon.policy.shell.values import Arg

# The roles of an option that takes no value, and of one whose value can only be attached to it.
FLAG = "flag"
OPTIONAL = "optional"

UNKNOWN_USE = "is used in a way that nightdesk does not know"


@dataclass(frozen=True, kw_only=True)
class Program:
    """One entry of the catalogue: a program, or a subcommand such as `git log`."""

    name: str = ""
    level: Level = "read"
    does: str = ""  # the card's words for it
    open_ended: bool = False  # those words are not all that it may do, so it counts as opaque
    options: str = ""  # the safe ones, each with the role of its value
    alone: str = ""  # words that only print something when given as the one argument
    never: Mapping[str, str] = field(default_factory=dict)  # dangerous options, and what they do
    operands: str = "none"  # a role for each, the last repeating
    leading: str = ""  # if given, the only options that are safe before the first operand
    trailing: str = ""  # likewise, after it
    form: str = ""  # an expression that the operands together must match
    only: str = ""  # an expression that each operand must match
    unless: str = ""  # an expression that no operand may match
    otherwise: str = ""  # what it does with an operand that does not fit
    when: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by options, new keys
    words: bool = False  # an option such as `-race` is one word, and not four letters
    dashless: bool = False  # the first word is options, as for `tar`
    sends: bool = False  # it uses the network
    opaque: bool = False  # it runs or writes what its words do not show
    changes: Manner | Literal[""] = ""  # what it does to its operands, if it changes nothing else
    unpacks: bool = False  # it puts files in place that its words do not name, links among them
    installs: bool = False  # it is opaque if it is given a package
    searches: str = ""  # how it walks a folder: a name in shell/searches.py
    tool: str = ""  # `node` if npx may run it, `python` if `python -m` may
    prints: str = ""  # what its output may stand for
    wraps: int | None = None  # the number of operands before a wrapped command
    special: str = ""  # its handler in shell/special/
    guard: Guard | None = None

    @property
    def known_by_name_only(self) -> bool:
        """It takes a person, and nothing is known of what it does with its operands."""
        described = self.special or self.wraps is not None or self.operands != "none"
        return self.level in ("ask", "risky", "firm") and not described

    @cached_property
    def option_roles(self) -> dict[str, str]:
        """By option, the role of its value."""
        roles = {}
        for entry in self.options.split():
            name, equals, role = entry.partition("=")
            if not equals:
                role = OPTIONAL if "?" in name else FLAG
            roles[name.rstrip("?")] = role or "text"
        return roles

    @cached_property
    def _dangers(self) -> dict[str, str]:
        return {name: does for names, does in self.never.items() for name in names.split()}

    def danger_of(self, option: str) -> str:
        """What a dangerous option does. Empty for any other."""
        if option in self._dangers or option[:2] != "--":
            return self._dangers.get(option, "")
        # Most programs take any unambiguous start of a long option for the whole.
        return next((does for name, does in self._dangers.items() if name.startswith(option)), "")

    @cached_property
    def _wildcards(self) -> list[str]:
        return [name for name in self.option_roles if "*" in name]

    def role_of(self, option: str) -> str | None:
        """None for an option that is not known to be safe."""
        if option in self.option_roles:
            return self.option_roles[option]
        if self.danger_of(option):
            return None
        wild = next((name for name in self._wildcards if fnmatchcase(option, name)), None)
        # This may be short for a listed option, whose value a catch-all must not leave unjudged.
        if (
            wild == "*"
            and option[:2] == "--"
            and any(n.startswith(option) for n in self.option_roles)
        ):
            return None
        return self.option_roles[wild] if wild else None


@dataclass(frozen=True)
class Catalogue:
    """All that the files of one folder describe."""

    programs: dict[str, Program]
    # The card's words for some that have no entry. No verdict uses them.
    subcommands: dict[str, str]


def read_catalogue(folder: Path) -> Catalogue:
    """Raises ValueError for an entry that a card would have no words for."""
    programs: dict[str, Program] = {}
    subcommands: dict[str, str] = {}
    for path in sorted(folder.glob("*.toml")):
        entries = tomllib.loads(path.read_text("utf-8"))
        sets = entries.pop("sets", {})
        for names, does in entries.pop("subcommands", {}).items():
            subcommands |= dict.fromkeys(_spell_out(names), does)
        for names, entry in entries.items():
            if lacking := _lacking_words(entry):
                raise ValueError(f"{path.name}: {names} needs words in `{lacking}`")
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
        programs.setdefault(group, _group(group, programs.get(group.split()[0])))
    return Catalogue(programs, subcommands)


@cache
def _catalogue() -> Catalogue:
    return read_catalogue(DATA / "programs")


def _lacking_words(entry: Mapping[str, Any]) -> str:
    """The key in which the entry fails to say why it may be asked about; empty if there is none."""
    if (entry.get("level", "read") != "read" or "form" in entry) and not entry.get("does"):
        return "does"
    if ("only" in entry or "unless" in entry) and not entry.get("otherwise"):
        return "otherwise"
    never = entry.get("never", {})
    if not isinstance(never, dict) or not all(never.values()):
        return "never"
    # An option that changes the level changes what the program does, so it needs its own words.
    inherited = {"otherwise": entry.get("otherwise")}
    changed = (inherited | changes for changes in entry.get("when", {}).values())
    return "when" if any(map(_lacking_words, changed)) else ""


def _group(name: str, top: Program | None) -> Program:
    if top and top.level in ("risky", "firm"):
        return Program(name=name, level=top.level, does=top.does)
    return Program(name=name, level="ask", does=UNKNOWN_USE, open_ended=True)


def _spell_out(names: str) -> Iterator[str]:
    """`gh pr|issue list, ls` stands for `gh pr list`, `gh issue list` and `ls`."""
    for name in names.split(","):
        spellings = [""]
        for word in name.split():
            spellings = [f"{start} {end}" for start in spellings for end in word.split("|")]
        yield from (spelling.strip() for spelling in spellings)


def program_name(word: str) -> str:
    """`/usr/bin/python3.12` is in the catalogue as `python`."""
    return re.sub(r"^(python|pip)3(?:\.\d+)?$", r"\1", word.rpartition("/")[2])


def find_program(name: str) -> Program | None:
    return _catalogue().programs.get(name)


def find_subcommand(name: str) -> str:
    """What one that has no entry does, such as `gh pr merge`. Empty if that is not known."""
    return _catalogue().subcommands.get(name, "")


@cache
def _groups() -> frozenset[str]:
    return frozenset(name.rpartition(" ")[0] for name in _catalogue().programs)


@dataclass
class Invocation:
    """One command's arguments, sorted into its subcommand, its options and its operands."""

    program: Program
    given: list[tuple[str, str, Arg | None]] = field(default_factory=list)  # option, role, value
    operands: list[Arg] = field(default_factory=list)
    unknown_options: list[str] = field(default_factory=list)  # those not known to be safe
    rest: list[Arg] = field(default_factory=list)  # all that follows the subcommand

    @property
    def title(self) -> str:
        """As a card names it: with its subcommand, even one that is not in the catalogue."""
        name = self.program.name
        word = self.operands[0].text if self.operands else ""
        is_verb = self.program.operands == "none" and re.fullmatch(r"[a-z][a-z-]{1,24}", word)
        return f"{name} {word}" if is_verb and name in _groups() else name

    def has(self, *options: str) -> bool:
        return any(name in options for name, _, _ in self.given)

    def values(self, *options: str) -> list[Arg]:
        return [value for name, _, value in self.given if value and name in options]


def sort_arguments(program: Program, args: Sequence[Arg]) -> Invocation:
    if program.dashless and args and args[0].text.isalpha():
        args = [Arg(f"-{args[0].text}"), *args[1:]]
    invocation = Invocation(program, rest=list(args))
    pending = list(reversed(args))  # the next argument is the last
    options_ended = False
    while pending:
        arg = pending.pop()
        program = invocation.program
        if options_ended or not arg.text.startswith("-") or arg.text == "-":
            may_be_subcommand = not (invocation.operands or arg.unknown or " " in arg.text)
            if may_be_subcommand and (subcommand := find_program(f"{program.name} {arg.text}")):
                invocation.program = subcommand
                invocation.rest = pending[::-1]
                continue
            invocation.operands.append(arg)
            # From the name of a wrapped command on, the options are that command's.
            options_ended |= program.wraps is not None and len(invocation.operands) > program.wraps
        elif arg.text == "--":
            # A program that lists `--` passes what follows on to a tool, as options again.
            options_ended = "--" not in program.option_roles
            invocation.given.append(("--", FLAG, None))
        else:
            _sort_option(invocation, arg, pending)
    for options, changes in invocation.program.when.items():
        if invocation.has(*options.split()):
            invocation.program = replace(invocation.program, **changes)
    return invocation


def _sort_option(invocation: Invocation, arg: Arg, pending: list[Arg]) -> None:
    """Sort one argument that begins with a dash: a long option, or a run of letters."""
    program = invocation.program
    text = arg.text
    name, equals, attached = text.partition("=")
    if arg.unknown:
        # As in `--message=$text`, where only a value that is mere text is unknown.
        name_is_known = equals and "…" not in name and program.option_roles.get(name) == "text"
        if not name_is_known:
            takes_anything = program.options == "*" and program.operands == "text"
            if not takes_anything:
                invocation.unknown_options.append(text)
            return
    if re.fullmatch(r"-\d+", text) and program.role_of("-#"):
        return
    if text.startswith("--") or program.words or (name in program.option_roles and len(name) > 2):
        _record_option(invocation, name, replace(arg, text=attached) if equals else None, pending)
        return
    for index, letter in enumerate(text[1:], 2):
        role = program.role_of(f"-{letter}")
        takes_rest = role not in (None, FLAG) and text[index:]
        _record_option(
            invocation,
            f"-{letter}",
            replace(arg, text=text[index:]) if takes_rest else None,
            pending,
        )
        if role != FLAG:
            return


def _record_option(
    invocation: Invocation, name: str, value: Arg | None, pending: list[Arg]
) -> None:
    """If the option needs a value and has none attached, it takes the next argument."""
    role = invocation.program.role_of(name)
    safe_here = invocation.program.trailing if invocation.operands else invocation.program.leading
    if role is None or (safe_here and name not in safe_here.split()):
        invocation.unknown_options.append(name)
    elif role not in (FLAG, OPTIONAL) and value is None and pending:
        value = pending.pop()
        if value.pattern and role == "text":  # a second match would be an operand
            invocation.given.append((name, "read", value))
    invocation.given.append((name, role or FLAG, value))
