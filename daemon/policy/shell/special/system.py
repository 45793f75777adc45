"""The shell's own commands, and those that can show an environment."""

import itertools
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy import known
from daemon.policy.programs import Invocation
from daemon.policy.shell.values import UNKNOWN, Arg, Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands


def test(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """`test -v 'a[$(…)]'` runs the substitution, and an unknown word may be that -v."""
    words = invocation.rest
    for left, right in zip([Arg(""), *words], words, strict=False):
        could_be_v = left.text in ("-v", "-R") or left.unknown
        is_arithmetic = left.text == "-t" and not _is_number(right)  # to zsh
        if right.splits or is_arithmetic or (could_be_v and (right.unknown or "[" in right.text)):
            commands.unseen_code([], "this test may evaluate text as code")
    return (UNKNOWN,)


def printf(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    if not invocation.rest:
        return (UNKNOWN,)
    form, *args = invocation.rest
    sets_a_variable = form.text.startswith("-v") or re.search(r"%[^a-zA-Z%]*n", form.text)
    if form.unknown or form.pattern or sets_a_variable:
        commands.unseen_code([], "`printf` may set a variable, and so evaluate text as code")
    elif not all(map(_is_number, _taken_for_numbers(form.text, args))):
        commands.unseen_code(
            [], "zsh's `printf` works out its numbers, and so evaluates text as code"
        )
    return (UNKNOWN,)


def _taken_for_numbers(form: str, args: list[Arg]) -> list[Arg]:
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


def echo(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """Its output is known, unless an option or an escape makes it differ between shells."""
    args = invocation.rest
    if any(arg.unknown or arg.pattern or arg.text[:1] == "-" or "\\" in arg.text for arg in args):
        return (replace(UNKNOWN, downloaded=any(arg.downloaded for arg in args)),)
    return (Arg(" ".join(arg.text for arg in args)),)


def printenv(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    names = [arg.text for arg in invocation.operands]
    if not names or not all(
        known.listed("public_variables", n) or n in ("HOME", "PWD") for n in names
    ):
        commands.concerns.add_known("risky", "it shows the environment, secrets included")
    return (UNKNOWN,)


def ps(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """One BSD option makes ps read them all in that style, where -e shows the environment."""
    clusters = [re.split("[opC]", a.text)[0] for a in invocation.rest if re.match(r"-\w", a.text)]
    letters = set("".join(clusters))
    bsd = invocation.operands or letters & {"x", "u"}
    if ("e" in letters and bsd) or any("env" in arg.text for arg in invocation.rest):
        commands.concerns.add_known(
            "risky", "it shows the environment of processes, secrets included"
        )
    return None
