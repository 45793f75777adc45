"""Programs that read, copy or rewrite files and databases."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.secrets import is_secret
from daemon.policy.shell.values import UNKNOWN, Arg, Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands


def cat(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Alone, it passes its input on, as in `cat <<EOF | sh`."""
    if not invocation.rest and site.stdin:
        return site.stdin
    return None


def copy(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """Into a folder, the source's name decides which file is written."""
    commands.operands.check(invocation, invocation.operands, invocation.program.operands, site)
    *sources, target = [*invocation.operands, *invocation.values("-t")] or [Arg("")]
    is_folder = (
        target.text.endswith("/")
        or commands.paths.exists(f"{target.text}/", site.cwd or "/") is True
    )
    for source in sources:
        if source.text == "/dev/null":
            commands.concerns.add("risky", f"it empties {target.text}")
        elif is_secret(source.text) and not is_folder:
            continue  # it is held as a secret being read
        elif not (source.unknown or target.unknown):
            landing = os.path.join(target.text, os.path.basename(source.text))
            commands.paths.check("write", replace(source, text=landing), site.cwd)
    return (UNKNOWN,)


def tar(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    if any(":" in archive.text for archive in invocation.values("-f", "--file")):
        commands.concerns.add("risky", "this archive lies on another machine")
    if invocation.has("-c", "--create"):
        for archive in invocation.values("-f", "--file"):
            commands.paths.check("write", archive, site.cwd)
    return None


def sed(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    in_place = invocation.has("-i", "--in-place")
    operands = invocation.operands
    if in_place and operands[:1] == [Arg("")]:  # BSD's empty backup suffix
        operands = operands[1:]
    if any(
        "/" in suffix.text or "*" in suffix.text for suffix in invocation.values("-i", "--in-place")
    ):
        commands.concerns.add("risky", "`sed` would write its backup elsewhere")
    roles = "write" if in_place else "read"
    if not invocation.has("-e", "--expression"):  # then the first operand is the script
        roles = f"sed {roles}"
    commands.operands.check(invocation, operands, roles, site)
    return (UNKNOWN,)


def jq(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """--arg takes two words, so that any operand may be the filter."""
    if invocation.has("--arg", "--argjson"):
        commands.operands.check(invocation, invocation.operands, "jq", site)
    return None


def yq(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Where its first operand names a file, that is no expression but the input."""
    for first in invocation.operands[:1]:
        if re.fullmatch(r"[^|=()]+", first.text) and first.text not in (".", ".."):
            commands.operands.check(
                invocation, [first], invocation.program.operands.split()[-1], site
            )
    return None


def sql_client(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Without a query among its arguments, it runs whatever comes on standard input."""
    query = invocation.values("-c", "--command", "-e", "--execute") or invocation.has(
        "-l", "--list"
    )
    if not (query or (invocation.program.name == "sqlite3" and len(invocation.operands) > 1)):
        commands.concerns.add(
            "risky",
            f"`{invocation.program.name}` runs statements that cannot be seen here",
            opaque=True,
            unspellable=True,
        )
    return None
