"""Programs that run other programs, or code."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation, find_program
from daemon.policy.shell.values import UNKNOWN, Arg, Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands

_DESTROYING_CODE = re.compile(r"\b(?:rmtree|rm_rf|rmSync|unlink(?:Sync)?|os\.remove)\(")
_EVALUATING_CODE = re.compile(r"\b(?:exec|eval|system|popen|subprocess|Function)\b")

_INTERPRETER_CODE = ("-c", "-e", "-E", "-p", "-r", "--eval", "--print")
_WHOLE_PROGRAM = ("-c", "-e", "-E", "-p", "--eval", "--print")  # -r may only load a library


def env(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    rest = invocation.operands
    while rest and (found := re.match(r"(\w+)=", rest[0].text)) and not rest[0].splits:
        commands.assign(
            found[1], (replace(rest[0], text=rest[0].text[found.end() :]),), exported=True
        )
        rest = rest[1:]
    if not rest:
        commands.concerns.add_known("risky", "it shows the environment, secrets included")
    return commands.wrapped(rest, site)


def shell(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """sh and its kin, given a script as text, as a file or on standard input."""
    from_input = not invocation.has("-c") and (invocation.has("-s") or not invocation.operands)
    if not (from_input or (invocation.has("-c") and invocation.operands)):
        return interpreter(commands, invocation, site)
    scripts = (site.stdin or (UNKNOWN,)) if from_input else invocation.operands[:1]
    first_own = len(commands.concerns.items)
    for script in scripts:
        if script.unknown or script.pattern:
            commands.unseen_code(
                [script],
                f"`{invocation.program.name}` runs commands that are only known at run time",
            )
            _run_sketch(commands, [script], site)
        else:
            commands.run_script(
                script.text, site if invocation.has("-c") else replace(site, stdin=(UNKNOWN,))
            )
    if from_input:  # a rule for the shell's own words would allow whatever it is fed next
        commands.concerns.items[first_own:] = [
            replace(each, unspellable=True) for each in commands.concerns.items[first_own:]
        ]
    return (UNKNOWN,)


def joined(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """The wrapper may run its arguments as they are, or join them for a shell."""
    if any(arg.unknown for arg in invocation.operands):
        commands.unseen_code(
            invocation.operands,
            f"`{invocation.program.name}` runs commands that are only known at run time",
        )
    elif not all(re.fullmatch(r"[\w./:=@%+,-]+", arg.text) for arg in invocation.operands):
        commands.run_script(" ".join(arg.text for arg in invocation.operands), site)
    return commands.wrapped(invocation.operands, site)


def evaluate(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """eval, watch and trap join their arguments into a command line."""
    commands.unseen_code(invocation.rest, f"`{invocation.program.name}` runs its arguments as code")
    if not any(arg.unknown for arg in invocation.operands):
        commands.run_script(" ".join(arg.text for arg in invocation.operands), site)
    else:
        _run_sketch(commands, invocation.operands, site)
    return (UNKNOWN,)


def _run_sketch(commands: "Commands", words: list[Arg], site: Site) -> None:
    """Under `confined` nobody is asked about a partly known line, so the rules must see it."""
    if commands.scope.profile == "confined":
        sketch = " ".join(arg.text for arg in words).replace(UNKNOWN.text, "${1}")
        commands.run_script(sketch, replace(site, stdin=None))


def _activates_environment(invocation: Invocation, script: Arg) -> bool:
    plain = len(invocation.rest) == 1 and not (script.unknown or script.pattern)
    return (
        invocation.program.name in ("source", ".")
        and plain
        and script.text.endswith("/bin/activate")
    )


def _runs_its_input(invocation: Invocation, script: Arg | None, *, fed: bool) -> bool:
    """Whether an interpreter takes its code from standard input."""
    if script is None:
        inline = invocation.values(
            *(("-r",) if invocation.program.name == "php" else _WHOLE_PROGRAM)
        )
        return not inline or (fed and any(_EVALUATING_CODE.search(arg.text) for arg in inline))
    if script.text == "-" or script.text.startswith(("/dev/", "/proc/")):
        return True
    # After an option that is not known, what seems to be the script may be that option's value.
    return fed and script is not invocation.rest[0] and not re.search(r"\.[A-Za-z]+$", script.text)


def interpreter(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """python, node and the like. Their code is not read, so they always take a person."""
    inline = invocation.values(*_INTERPRETER_CODE)
    script = None if inline or not invocation.operands else invocation.operands[0]
    if (
        script
        and _activates_environment(invocation, script)
        and commands.is_project_tool(script.text, site)
    ):
        commands.concerns.add(
            "test", "it activates the project's virtual environment", wildcard_answers=True
        )
        return (UNKNOWN,)
    code = inline or invocation.operands[:1]
    from_input = _runs_its_input(invocation, script, fed=site.stdin is not None)
    if from_input:
        code = [*code, *(site.stdin or ())]
    if any(arg.downloaded for arg in code):
        commands.unseen_code(code, "it runs code straight from a download")
    if any(_DESTROYING_CODE.search(arg.text) for arg in code):
        commands.concerns.add(
            "risky", f"`{invocation.program.name}` runs code that has a call to delete files"
        )
    commands.concerns.add(
        "ask",
        f"`{invocation.program.name}` runs code that the policy cannot read",
        wildcard_answers=True,
        opaque=True,
        unspellable=from_input or (script is not None and commands.was_just_written(script, site)),
    )
    if script and not from_input:  # to run a skill's or a hook's script is not to change it
        commands.check_script(invocation.operands, site)
        commands.operands.check_unexplained(
            [arg for arg in invocation.rest if arg is not script], site
        )
    else:
        commands.operands.check_unexplained([*code, *invocation.rest], site)
    return (UNKNOWN,)


def python(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """`python -m pytest` is pytest. All after the module's name belongs to the module."""
    if invocation.has("-m") and invocation.operands and not invocation.has("-c"):
        if invocation.operands[0].text == "daemon":  # it may be nightdesk, by its module's name
            commands.concerns.mentions += ["-m", *(arg.text for arg in invocation.operands)]
        return project_tool(commands, invocation, site)
    if [os.path.basename(arg.text) for arg in invocation.operands[:2]] == ["manage.py", "test"]:
        return commands.run([Arg("pytest"), invocation.operands[0], *invocation.operands[2:]], site)
    return interpreter(commands, invocation, site)


def project_tool(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """npx and the like fetch and run whatever they are told to, so only known tools will do."""
    if not invocation.operands:
        return (UNKNOWN,)
    tool = find_program(invocation.operands[0].text)
    if tool is None or tool.tool != ("python" if invocation.program.name == "python" else "node"):
        commands.concerns.add(
            "ask",
            f"`{invocation.program.name}` runs `{invocation.operands[0].text}`, which nightdesk "
            "does not know as one of its tools",
            wildcard_answers=True,
            opaque=True,
        )
    return commands.run(invocation.operands, site)


def installer(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Given no task, yarn installs."""
    if not (invocation.operands or invocation.has("-v")):
        commands.concerns.add(
            "ask", f"`{invocation.program.name}` installs packages", wildcard_answers=True
        )
    return None
