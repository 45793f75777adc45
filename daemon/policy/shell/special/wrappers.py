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
_EVALUATING_CODE = re.compile(r"\b(?:exec|eval|system|popen|subprocess|Function)\b")

_INTERPRETER_CODE = ("-c", "-e", "-E", "-p", "-r", "--eval", "--print")
_WHOLE_PROGRAM = ("-c", "-e", "-E", "-p", "--eval", "--print")  # -r may only load a library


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
    from_input = not call.has("-c") and (call.has("-s") or not call.operands)
    if not (from_input or (call.has("-c") and call.operands)):
        return interpreter(judge, call, site)
    scripts = (site.stdin or (UNKNOWN,)) if from_input else call.operands[:1]
    mark = len(judge.findings.items)
    for script in scripts:
        if script.unknown or script.pattern:
            judge.opaque([script], f"`{call.program.name}` runs text that cannot be seen here")
        else:
            judge.run_script(
                script.text, site if call.has("-c") else replace(site, stdin=(UNKNOWN,))
            )
    if from_input:  # a rule for the shell's own words would allow whatever it is fed next
        judge.findings.items[mark:] = [replace(f, hidden=True) for f in judge.findings.items[mark:]]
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


def _activates_environment(call: Invocation, script: Arg) -> bool:
    plain = len(call.rest) == 1 and not (script.unknown or script.pattern)
    return call.program.name in ("source", ".") and plain and script.text.endswith("/bin/activate")


def _runs_its_input(call: Invocation, script: Arg | None, *, fed: bool) -> bool:
    if script is None:
        inline = call.values(*(("-r",) if call.program.name == "php" else _WHOLE_PROGRAM))
        return not inline or (fed and any(_EVALUATING_CODE.search(arg.text) for arg in inline))
    if script.text == "-" or script.text.startswith(("/dev/", "/proc/")):
        return True
    # After an option that is not known, what seems to be the script may be that option's value.
    return fed and script is not call.rest[0] and not re.search(r"\.[A-Za-z]+$", script.text)


def interpreter(judge: "Commands", call: Invocation, site: "Site") -> Value:
    inline = call.values(*_INTERPRETER_CODE)
    script = None if inline or not call.operands else call.operands[0]
    if script and _activates_environment(call, script) and judge.is_project_tool(script.text, site):
        judge.findings.add("test", f"it runs {script.text}", within_reach=True)
        return (UNKNOWN,)
    code = inline or call.operands[:1]
    from_input = _runs_its_input(call, script, fed=site.stdin is not None)
    if from_input:
        code = [*code, *(site.stdin or ())]
    if any(arg.downloaded for arg in code):
        judge.opaque(code, "it runs a download")
    if any(_DESTROYING_CODE.search(arg.text) for arg in code):
        judge.findings.add("risky", f"`{call.program.name}` runs code that may delete something")
    judge.findings.add(
        "ask",
        f"`{call.program.name}` runs code that the policy cannot read",
        within_reach=True,
        opaque=True,
        hidden=from_input or (script is not None and judge.was_just_written(script, site)),
    )
    if script and not from_input:  # to run a skill's or a hook's script is not to change it
        judge.script(call.operands, site)
        judge.name_all([arg for arg in call.rest if arg is not script], site)
    else:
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
            opaque=True,
        )
    return judge.run(call.operands, site)


def installer(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """Given no task, yarn installs."""
    if not (call.operands or call.has("-v")):
        judge.findings.add("ask", f"`{call.program.name}` installs packages", within_reach=True)
    return None
