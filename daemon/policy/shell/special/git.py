"""The git subcommands whose effect depends on the shape of their operands."""

import re
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site

_SOURCE_FOLDER = re.compile(
    r"(?:src|lib|app|apps|tests?|docs|data|web|pkg|cmd|packages|config|scripts)(?:/|$)"
)


def git_checkout(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """Given a path and not a branch, it throws away the changes there."""
    creates = call.has("-b")
    if call.has("--") or len(call.operands) > 1:
        judge.findings.add(
            "risky", "`git checkout` may discard changes to files", within_reach=True
        )
    for arg in () if creates else call.operands:
        like_a_path = re.search(
            r"^[.:/]|/$|[*?\[]|\.[A-Za-z]\w*$|file$|^[A-Z]{5,}$", arg.text
        ) or _SOURCE_FOLDER.match(arg.text)
        if arg.unknown or like_a_path or judge.paths.exists(arg.text, site.cwd or "/") is not False:
            judge.findings.add(
                "risky", f"`git checkout` may discard changes to {arg.text}", within_reach=True
            )
    return (UNKNOWN,)


def git_push(judge: "Commands", call: Invocation, site: "Site") -> Value:
    forcing = re.compile(r"\+.*|-[a-zA-Z]*f[a-zA-Z]*|--(?:for|force|forc|force-w\S*|mi\w*)")
    if any(forcing.fullmatch(arg.text) for arg in call.rest):
        judge.findings.add("risky", "it force-pushes", guard="force-push")
    if any(re.fullmatch(r":.+|-[a-zA-Z]*d[a-zA-Z]*|--(?:de|pru)\w*", a.text) for a in call.rest):
        judge.findings.add("risky", "it deletes a branch or tag on the remote")
    if any(arg.unknown for arg in call.rest):
        judge.findings.add("risky", "it is only known at run time what is pushed")
    return (UNKNOWN,)


def git_rev_parse(judge: "Commands", call: Invocation, site: "Site") -> Value:
    words = {arg.text for arg in call.rest}
    if words == {"--show-toplevel"} and site.cwd == judge.scope.project and site.cwd:
        return (Arg(site.cwd),)
    return INERT if words <= {"HEAD", "--short", "--verify", "--abbrev-ref"} else (UNKNOWN,)
