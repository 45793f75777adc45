"""find and xargs, which hand file names to a command."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from daemon.policy.access import Access
from daemon.policy.concerns import Concerns
from daemon.policy.programs import Invocation
from daemon.policy.secrets import aims_at_secret
from daemon.policy.shell.values import UNKNOWN, Arg, Site, Value
from daemon.policy.work import WORD

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands

# The harmless words of find that stand alone, and those that take a value.
_FIND_FLAGS = re.compile(
    r"[()!,]|-(?:[HLPEaod]|and|or|not|print0?|ls|prune|quit|depth|empty|true|false|xdev|mount|readable"
    r"|writable|executable|daystart|nouser|nogroup|noleaf)"
)
_FIND_TESTS = re.compile(
    r"-(?:i?(?:name|path|wholename|regex|lname)|x?type|m(?:ax|in)depth|size|[acm](?:time|min)|perm|user"
    r"|group|[ug]id|[ac]?newer\w*|links|inum|samefile|printf|regextype|fstype)"
)


def xargs(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    command = invocation.operands or [Arg("echo")]
    placeholders = invocation.values("-I", "--replace")
    for fed in site.stdin or (UNKNOWN,):
        item = (
            fed
            if fed.found
            else replace(UNKNOWN, splits=not placeholders, downloaded=fed.downloaded)
        )
        if not (fed.unknown or fed.found):
            commands.operands.check_unexplained([Arg(word) for word in fed.text.split()], site)
        filled = _fill(command, placeholders[-1].text, item) if placeholders else [*command, item]
        commands.run(filled, replace(site, stdin=None))
    return (UNKNOWN,)


def _fill(command: list[Arg], placeholder: str, item: Arg) -> list[Arg]:
    """Put the item in. An argument of which it is only a part becomes unknown."""
    filled = []
    for arg in command:
        if arg.text == placeholder:
            filled.append(item)
        elif placeholder in arg.text:
            filled.append(Arg(arg.text.replace(placeholder, "…"), unknown=True))
        else:
            filled.append(arg)
    return filled


@dataclass
class _Expression:
    """The arguments of find, sorted."""

    roots: list[Arg] = field(default_factory=list)
    names: list[Arg] = field(default_factory=list)  # the values of -name, -path and the like
    to_run: list[list[Arg]] = field(default_factory=list)  # the commands of -exec and the like
    words: set[str] = field(default_factory=set)  # all but those values and commands
    acts_before_a_test: bool = False

    @property
    def is_narrowed(self) -> bool:
        """Names narrow what is found only where nothing inverts or bypasses them."""
        bypassed = self.words & {"!", "-not", "-prune", ",", "-o", "-or", "-regex", "-iregex"}
        return bool(self.names) and not self.acts_before_a_test and not bypassed


def find(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """What it finds is stood for by patterns, which are handed to its commands or printed."""
    first_concern = len(commands.concerns.items)
    first_change = len(commands.concerns.changes.items)
    expression = _read_expression(invocation.rest, commands.concerns)
    words = expression.words
    names = expression.names if expression.is_narrowed else [*expression.names, Arg("*")]
    found = []
    commands.concerns.work.spend(WORD * len(expression.roots) * len(expression.names))
    for root in expression.roots or [Arg(".")]:
        access: Access = "delete" if "-delete" in words else "list"
        commands.paths.check(access, root, site.cwd, manner="removes")
        if aims_at_secret(root.text, hidden_too=False):  # a root is among what is found
            found.append(replace(root, pattern=True, found=True))
        for name in names:
            text = f"{root.text.rstrip('/')}/**/{name.text.rpartition('/')[2] or '*'}"
            found.append(Arg(text, pattern=True, found=True, unknown=name.unknown or "-L" in words))
    if "-delete" in words:
        if words & {"-L", "-H"}:
            commands.paths.effects.record_unknown("removes", "what links lead to")
        commands.concerns.tie(first_concern, first_change)
    where = replace(site, cwd=None) if words & {"-execdir", "-okdir"} else site
    for command in filter(None, expression.to_run):
        for item in found:
            commands.run(_fill(command, "{}", item), where)
    prints_more_than_names = expression.to_run or words & {"-printf", "-ls"}
    return (UNKNOWN,) if prints_more_than_names else tuple(found)


def _read_expression(args: list[Arg], concerns: Concerns) -> _Expression:
    expression = _Expression()
    pending = args[::-1]  # the next argument is the last
    while pending:
        arg = pending.pop()
        word = arg.text
        expression.words.add(word)
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            expression.to_run.append(_take_command(pending))
        elif _FIND_TESTS.fullmatch(word) and pending and not pending[-1].splits:
            value = pending.pop()
            if expression.to_run or expression.words & {"-print", "-print0"}:
                expression.acts_before_a_test = True
            if re.search("name|path|regex", word) and word != "-regextype":
                expression.names.append(value)
        elif _FIND_FLAGS.fullmatch(word):
            continue
        elif word == "-delete":
            concerns.add_for_changes("risky", "with `-delete`, `find` deletes all that it finds")
        elif word.startswith("-") or arg.unknown:
            concerns.add("risky", _doubt_about(arg))
        else:
            expression.roots.append(arg)
    return expression


def _doubt_about(arg: Arg) -> str:
    if arg.unknown:
        return "an argument of `find` is only known at run time, and could make it delete files"
    if arg.text in ("-fls", "-fprint", "-fprint0", "-fprintf"):
        return f"with `{arg.text}`, `find` writes over a file"
    return f"nightdesk cannot tell what `find` does with this `{arg.text}`"


def _take_command(pending: list[Arg]) -> list[Arg]:
    """It ends at a `;`, or at a `+` that follows `{}`."""
    command: list[Arg] = []
    while pending:
        arg = pending.pop()
        if arg.text == ";" or (arg.text == "+" and command[-1:] == [Arg("{}")]):
            break
        command.append(arg)
    return command
