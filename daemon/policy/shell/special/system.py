"""The shell's own commands, and those that can show an environment."""

import itertools
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy import known
from daemon.policy.programs import Invocation
from daemon.policy.shell.values import UNKNOWN, Arg, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site


def test(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """`test -v 'a[$(…)]'` runs the substitution, and an unknown word may be that -v."""
    words = call.rest
    for left, right in zip([Arg(""), *words], words, strict=False):
        could_be_v = left.text in ("-v", "-R") or left.unknown
        counted = left.text == "-t" and not _is_number(right)  # zsh works it out as arithmetic
        if right.splits or counted or (could_be_v and (right.unknown or "[" in right.text)):
            judge.opaque([], "this test may evaluate text as code")
    return (UNKNOWN,)


def printf(judge: "Commands", call: Invocation, site: "Site") -> Value:
    first = call.rest[:1]
    if any(
        arg.unknown
        or arg.pattern
        or arg.text.startswith("-v")
        or re.search(r"%[^a-zA-Z%]*n", arg.text)
        for arg in first
    ):
        judge.opaque([], "`printf` may set a variable, and so evaluate text as code")
    elif first and not all(map(_is_number, _counted(first[0].text, call.rest[1:]))):
        judge.opaque([], "zsh's `printf` works out its numbers, and so evaluates text as code")
    return (UNKNOWN,)


def _counted(form: str, args: list[Arg]) -> list[Arg]:
    """The arguments that the format takes for numbers."""
    places = [place for place in re.findall(r"%[^a-zA-Z%]*+[hlL]?[a-zA-Z%]", form) if place != "%%"]
    numeric = [place[-1] not in "sbqc" for place in places]
    if any("*" in place or "$" in place for place in places):
        return args
    if any(numeric) and any(arg.splits or arg.pattern for arg in args):
        return args
    return [arg for arg, counts in zip(args, itertools.cycle(numeric), strict=False) if counts]


def _is_number(arg: Arg) -> bool:
    return (
        not arg.unknown and re.fullmatch(r"[-+]?[\d.]*|0x[\da-fA-F]+|['\"].", arg.text) is not None
    )


def echo(judge: "Commands", call: Invocation, site: "Site") -> Value:
    args = call.rest
    if any(arg.unknown or arg.pattern or arg.text[:1] == "-" or "\\" in arg.text for arg in args):
        return (replace(UNKNOWN, downloaded=any(arg.downloaded for arg in args)),)
    return (Arg(" ".join(arg.text for arg in args)),)


def printenv(judge: "Commands", call: Invocation, site: "Site") -> Value:
    names = [arg.text for arg in call.operands]
    if not names or not all(
        known.listed("public_variables", n) or n in ("HOME", "PWD") for n in names
    ):
        judge.findings.add("risky", "it shows the environment, secrets included")
    return (UNKNOWN,)


def ps(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """One BSD option makes ps read them all in that style, where -e shows the environment."""
    clusters = [re.split("[opC]", a.text)[0] for a in call.rest if re.match(r"-\w", a.text)]
    letters = set("".join(clusters))
    bsd = call.operands or letters & {"x", "u"}
    if ("e" in letters and bsd) or any("env" in arg.text for arg in call.rest):
        judge.findings.add("risky", "it shows the environment of processes, secrets included")
    return None
