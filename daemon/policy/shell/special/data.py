"""Programs that read or rewrite files and databases."""

import re
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.shell.values import UNKNOWN, Arg, Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands


def cat(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Alone, it passes its input on, as in `cat <<EOF | sh`."""
    if not invocation.rest and site.stdin:
        return site.stdin
    return None


def tar(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    if any(":" in archive.text for archive in invocation.values("-f", "--file")):
        commands.concerns.add(
            "risky", "the colon in the archive's name can make `tar` reach another machine"
        )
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
    files = operands[len(roles.split()) - 1 :]
    for suffix in invocation.values("-i", "--in-place"):
        for file in files:
            _check_backup(commands, file, suffix, site)
    return (UNKNOWN,)


def _check_backup(commands: "Commands", file: Arg, suffix: Arg, site: Site) -> None:
    """It is an ordinary write, even where its name is that of a data file, as `a.bak` is."""
    concerns = commands.concerns
    first_concern = len(concerns.items)
    first_change = len(concerns.changes.items)
    concerns.add_for_changes("edit", f"it writes {file.text}{suffix.text}", wildcard_answers=True)
    paths = commands.paths.expand(file, site.cwd)
    if paths is None or suffix.unknown:
        commands.paths.effects.record_unknown("replaces", file.text + suffix.text)
    for path in paths or ():
        backup = path + suffix.text
        commands.paths.effects.record("replaces", backup, "/", commands.paths.resolve(backup, "/"))
    concerns.tie(first_concern, first_change)
    if not any(change.loses for change in concerns.changes.items[first_change:]):
        del concerns.items[first_concern]  # a rule for the file itself is enough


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
            f"`{invocation.program.name}` runs statements that the line does not show",
            opaque=True,
            unspellable=True,
        )
    return None
