"""The git subcommands whose effect depends on the shape of their operands."""

import re
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands

# Such as `.`, `*.py`, `a.txt`, `Makefile` and `README`, which are unlikely names for a branch.
_LIKE_A_PATH = re.compile(r"^[.:/]|/$|[*?\[]|\.[A-Za-z]\w*$|file$|^[A-Z]{5,}$")
# git takes any unambiguous start of a long option, such as --mi for --mirror.
_FORCING = re.compile(r"\+.*|-[a-zA-Z]*f[a-zA-Z]*|--(?:for|force|forc|force-w\S*|mi\w*)")
_DELETING = re.compile(r":.+|-[a-zA-Z]*d[a-zA-Z]*|--(?:de|pru)\w*")
_SOURCE_FOLDER = re.compile(
    r"(?:src|lib|app|apps|tests?|docs|data|web|pkg|cmd|packages|config|scripts)(?:/|$)"
)


def git_checkout(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """Given a path and not a branch, it throws away the changes there."""
    if invocation.has("--") or len(invocation.operands) > 1:
        commands.concerns.add(
            "risky", "`git checkout` may discard changes to files", wildcard_answers=True
        )
    if invocation.has("-b"):  # the operands name a new branch and its start
        return (UNKNOWN,)
    for arg in invocation.operands:
        like_a_path = _LIKE_A_PATH.search(arg.text) or _SOURCE_FOLDER.match(arg.text)
        if (
            arg.unknown
            or like_a_path
            or commands.paths.exists(arg.text, site.cwd or "/") is not False
        ):
            commands.concerns.add(
                "risky", f"`git checkout` may discard changes to {arg.text}", wildcard_answers=True
            )
    return (UNKNOWN,)


def git_push(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    if any(_FORCING.fullmatch(arg.text) for arg in invocation.rest):
        commands.concerns.add("risky", "it force-pushes", guard="force-push")
    if any(_DELETING.fullmatch(arg.text) for arg in invocation.rest):
        commands.concerns.add("risky", "it deletes a branch or tag on the remote")
    if any(arg.unknown for arg in invocation.rest):
        commands.concerns.add("risky", "it is only known at run time what is pushed")
    return (UNKNOWN,)


def git_rev_parse(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """Its usual outputs are known well enough for `cd $(git rev-parse --show-toplevel)`."""
    words = {arg.text for arg in invocation.rest}
    if words == {"--show-toplevel"} and site.cwd == commands.scope.project and site.cwd:
        return (Arg(site.cwd),)
    return INERT if words <= {"HEAD", "--short", "--verify", "--abbrev-ref"} else (UNKNOWN,)
