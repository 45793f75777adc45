"""Programs that run other programs, or code."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation, find_program
from daemon.policy.shell.values import UNKNOWN, Arg, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site

_DESTROYING_CODE = re.compile(r"\b(?:rmtree|rm_rf|rmSync|unlink(?:Sync)?|os\.remove)\(")


_INTERPRETER_CODE = ("-c", "-e", "-E", "-p", "-r", "--eval", "--print")


def env(judge: "Commands", call: Invocation, site: "Site") -> Value:
    rest = call.operands
    while rest and (found := re.match(r"(\w+)=", rest[0].text)) and not rest[0].splits:
        judge.assign(found[1], (replace(rest[0], text=rest[0].text[found.end() :]),), exported=True)
        rest = rest[1:]
    if not rest:
        judge.findings.add("risky", "it shows the environment, secrets included")
    return judge.wrapped(rest, site)


def shell(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """sh and its kin, given a script as text, as a file or on standard input."""
    scripts = (
        call.operands[:1] if call.has("-c") else () if call.operands else site.stdin or (UNKNOWN,)
    )
    if not scripts:
        return interpreter(judge, call, site)
    for script in scripts:
        if script.unknown or script.pattern:
            judge.opaque([script], f"`{call.program.name}` runs text that cannot be seen here")
        else:
            judge.run_script(
                script.text, site if call.has("-c") else replace(site, stdin=(UNKNOWN,))
            )
    return (UNKNOWN,)


def joined(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """The wrapper may run its arguments as they are, or join them for a shell."""
    if any(arg.unknown for arg in call.operands):
        judge.opaque(call.operands, f"`{call.program.name}` runs text that cannot be seen here")
    elif not all(re.fullmatch(r"[\w./:=@%+,-]+", arg.text) for arg in call.operands):
        judge.run_script(" ".join(arg.text for arg in call.operands), site)
    return judge.wrapped(call.operands, site)


def evaluate(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """eval, watch and trap join their arguments into a command line."""
    judge.opaque(call.rest, f"`{call.program.name}` runs its arguments as code")
    if not any(arg.unknown for arg in call.operands):
        judge.run_script(" ".join(arg.text for arg in call.operands), site)
    return (UNKNOWN,)


def interpreter(judge: "Commands", call: Invocation, site: "Site") -> Value:
    code = call.values(*_INTERPRETER_CODE) or call.operands[:1]
    if not code or code[0].text in ("-", "/dev/stdin"):
        code = [*code, *(site.stdin or ())]
    if any(arg.downloaded for arg in code):
        judge.opaque(code, "it runs a download")
    if any(_DESTROYING_CODE.search(arg.text) for arg in code):
        judge.findings.add("risky", f"`{call.program.name}` runs code that may delete something")
    judge.findings.add(
        "ask", f"`{call.program.name}` runs code that the policy cannot read", within_reach=True
    )
    judge.name_all([*code, *call.rest], site)
    return (UNKNOWN,)


def python(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """`python -m pytest` is pytest. All after the module's name belongs to the module."""
    if call.has("-m") and call.operands and not call.has("-c"):
        return project_tool(judge, call, site)
    if [os.path.basename(arg.text) for arg in call.operands[:2]] == ["manage.py", "test"]:
        return judge.run([Arg("pytest"), call.operands[0], *call.operands[2:]], site)
    return interpreter(judge, call, site)


def project_tool(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """npx and the like fetch and run whatever they are told to, so only known tools will do."""
    if not call.operands:
        return (UNKNOWN,)
    tool = find_program(call.operands[0].text)
    if tool is None or tool.tool != ("python" if call.program.name == "python" else "node"):
        judge.findings.add(
            "ask",
            f"`{call.program.name}` may run anything as {call.operands[0].text}",
            within_reach=True,
        )
    return judge.run(call.operands, site)


def installer(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """Given no task, yarn installs."""
    if not (call.operands or call.has("-v")):
        judge.findings.add("ask", f"`{call.program.name}` installs packages", within_reach=True)
    return None
