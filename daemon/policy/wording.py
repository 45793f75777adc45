"""Puts the catalogue's words together into the reason for one command. It decides nothing."""

from itertools import pairwise

from daemon.policy.programs import Invocation, find_subcommand
from daemon.policy.shell.values import Arg

LONGEST_SUBCOMMAND = 3  # in operands, as in `gcloud compute instances delete`

_DRY_RUN = frozenset(("--dry-run", "--dry-run=client", "--dry-run=server"))


def of_program(invocation: Invocation, risk: str = "") -> str:
    """`risk` is what a word in it suggests, which is only said where nothing better is known."""
    program, title = invocation.program, invocation.title
    if program.form and program.sends:  # its operands are a service and a verb
        title = " ".join([program.name, *(arg.text for arg in invocation.operands[:2])])
    return of_subcommand(invocation) or f"`{title}` {program.does}{risk}"


def of_subcommand(invocation: Invocation) -> str:
    """Empty unless its first operands are a subcommand that the catalogue has words for."""
    operands = invocation.operands
    if operands and "/" in operands[0].text and _may_be_a_value(operands[0], invocation):
        operands = operands[1:]  # as in `gh -R owner/name pr merge`
    operands = operands[:LONGEST_SUBCOMMAND]
    for length in range(len(operands), 0, -1):
        name = " ".join([invocation.program.name, *(arg.text for arg in operands[:length])])
        if (does := find_subcommand(name)) and not _may_be_a_value(operands[0], invocation):
            is_dry = any(arg.text in _DRY_RUN for arg in invocation.rest)
            return f"`{name}` {does}" + (", unless `--dry-run` stops it" if is_dry else "")
    return ""


def _may_be_a_value(operand: Arg, invocation: Invocation) -> bool:
    """As `cordon` is in `kubectl --user cordon delete …`."""
    pairs = pairwise(invocation.rest)
    return any(
        arg is operand and before.text in invocation.unknown_options for before, arg in pairs
    )


def of_unknown_option(invocation: Invocation, option: str) -> str:
    return f"`{option}` is not an option of `{invocation.program.name}` that nightdesk knows"


def of_unfitting_operand(invocation: Invocation, arg: Arg, risk: str) -> str:
    program = invocation.program
    if program.otherwise:
        return f"with `{arg.text}`, `{program.name}` {program.otherwise}"
    unknown = f"nightdesk does not know what `{program.name}` does with `{arg.text}`{risk}"
    return of_subcommand(invocation) or unknown
