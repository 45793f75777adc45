"""The shell's own commands, and those that can show an environment."""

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
        if right.splits or (could_be_v and (right.unknown or "[" in right.text)):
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
    return (UNKNOWN,)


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
