"""Programs that read, copy or rewrite files and databases."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.secrets import is_secret
from daemon.policy.shell.values import UNKNOWN, Arg, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site


def cat(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    if not call.rest and site.stdin:
        return site.stdin
    return None


def copy(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """Into a folder, the source's name decides which file is written."""
    judge.operands(call, call.operands, call.program.operands, site)
    *sources, target = [*call.operands, *call.values("-t")] or [Arg("")]
    is_folder = (
        target.text.endswith("/") or judge.paths.exists(f"{target.text}/", site.cwd or "/") is True
    )
    for source in sources:
        if source.text == "/dev/null":
            judge.findings.add("risky", f"it empties {target.text}")
        elif is_secret(source.text) and not is_folder:
            continue  # it is held as a secret being read
        elif not (source.unknown or target.unknown):
            landing = os.path.join(target.text, os.path.basename(source.text))
            judge.paths.check("write", replace(source, text=landing), site.cwd)
    return (UNKNOWN,)


def tar(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    if any(":" in archive.text for archive in call.values("-f", "--file")):
        judge.findings.add("risky", "this archive lies on another machine")
    if call.has("-c", "--create"):
        for archive in call.values("-f", "--file"):
            judge.paths.check("write", archive, site.cwd)
    return None


def sed(judge: "Commands", call: Invocation, site: "Site") -> Value:
    in_place, operands = call.has("-i", "--in-place"), call.operands
    if in_place and operands[:1] == [Arg("")]:  # BSD's empty backup suffix
        operands = operands[1:]
    if any("/" in suffix.text or "*" in suffix.text for suffix in call.values("-i", "--in-place")):
        judge.findings.add("risky", "`sed` would write its backup elsewhere")
    script = "" if call.has("-e", "--expression") else "sed "
    judge.operands(call, operands, script + ("write" if in_place else "read"), site)
    return (UNKNOWN,)


def jq(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """--arg takes two words, so that any operand may be the filter."""
    if call.has("--arg", "--argjson"):
        judge.operands(call, call.operands, "jq", site)
    return None


def yq(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """Where its first operand names a file, that is no expression but the input."""
    for first in call.operands[:1]:
        if re.fullmatch(r"[^|=()]+", first.text) and first.text not in (".", ".."):
            judge.operands(call, [first], call.program.operands.split()[-1], site)
    return None


def sql_client(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """Without a query among its arguments, it runs whatever comes on standard input."""
    query = call.values("-c", "--command", "-e", "--execute") or call.has("-l", "--list")
    if not (query or (call.program.name == "sqlite3" and len(call.operands) > 1)):
        judge.findings.add(
            "risky",
            f"`{call.program.name}` runs statements that cannot be seen here",
            opaque=True,
            hidden=True,
        )
    return None
