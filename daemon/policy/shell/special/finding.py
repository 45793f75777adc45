"""find and xargs, which hand file names to a command."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.secrets import aims_at_secret
from daemon.policy.shell.values import UNKNOWN, Arg, Value
from daemon.policy.work import WORD

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site

_FIND_FLAGS = re.compile(
    r"[()!,]|-(?:[HLPEaod]|and|or|not|print0?|ls|prune|quit|depth|empty|true|false|xdev|mount|readable"
    r"|writable|executable|daystart|nouser|nogroup|noleaf)"
)


_FIND_TESTS = re.compile(
    r"-(?:i?(?:name|path|wholename|regex|lname)|x?type|m(?:ax|in)depth|size|[acm](?:time|min)|perm|user"
    r"|group|[ug]id|[ac]?newer\w*|links|inum|samefile|printf|regextype|fstype)"
)


def xargs(judge: "Commands", call: Invocation, site: "Site") -> Value:
    command, marks = call.operands or [Arg("echo")], call.values("-I", "--replace")
    for fed in site.stdin or (UNKNOWN,):
        item = fed if fed.found else replace(UNKNOWN, splits=not marks, downloaded=fed.downloaded)
        if not (fed.unknown or fed.found):
            judge.name_all([Arg(word) for word in fed.text.split()], site)
        filled = _fill(command, marks[-1].text, item) if marks else [*command, item]
        judge.run(filled, replace(site, stdin=None))
    return (UNKNOWN,)


def _fill(command: list[Arg], mark: str, item: Arg) -> list[Arg]:
    return [
        item
        if arg.text == mark
        else Arg(arg.text.replace(mark, "…"), unknown=True)
        if mark in arg.text
        else arg
        for arg in command
    ]


def find(judge: "Commands", call: Invocation, site: "Site") -> Value:
    pending, add = call.rest[::-1], judge.findings.add
    roots: list[Arg] = []
    names: list[Arg] = []
    commands: list[list[Arg]] = []
    seen: set[str] = set()
    acts_early = False
    while pending:
        word = (arg := pending.pop()).text
        seen.add(word)
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            commands.append([])
            while pending and not (
                pending[-1].text == ";"
                or (pending[-1].text == "+" and commands[-1][-1:] == [Arg("{}")])
            ):
                commands[-1].append(pending.pop())
            pending = pending[:-1]
        elif _FIND_TESTS.fullmatch(word) and pending and not pending[-1].splits:
            value = pending.pop()
            acts_early |= bool(commands or seen & {"-print", "-print0"})
            names += [value] if re.search("name|path|regex", word) and word != "-regextype" else []
        elif word.startswith("-") or arg.unknown:
            if not _FIND_FLAGS.fullmatch(word):
                add("risky", f"with {word}, `find` can delete or write")
        elif not _FIND_FLAGS.fullmatch(word):
            roots.append(arg)
    # Names narrow what is found only where nothing inverts or bypasses them.
    narrowed = (
        names
        and not acts_early
        and not seen & {"!", "-not", "-prune", ",", "-o", "-or", "-regex", "-iregex"}
    )
    found = []
    judge.findings.work.spend(WORD * len(roots) * len(names))
    for root in roots or [Arg(".")]:
        judge.paths.check("delete" if "-delete" in seen else "list", root, site.cwd)
        if aims_at_secret(root.text, hidden_too=False):  # a root is among what is found
            found.append(replace(root, pattern=True, found=True))
        for name in [*names, *([] if narrowed else [Arg("*")])]:
            text = f"{root.text.rstrip('/')}/**/{name.text.rpartition('/')[2] or '*'}"
            found.append(Arg(text, pattern=True, found=True, unknown=name.unknown or "-L" in seen))
    for command in filter(None, commands):
        where = replace(site, cwd=None) if seen & {"-execdir", "-okdir"} else site
        for item in found:
            judge.run(_fill(command, "{}", item), where)
    return (UNKNOWN,) if commands or seen & {"-printf", "-ls"} else tuple(found)
