"""What a task runner would run: a script of package.json, or a target of a Makefile or justfile."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from daemon.policy.shell.values import Arg
from daemon.stakes import scripts
from daemon.stakes.ground import Ground
from daemon.stakes.model import NotKnown
from daemon.stakes.steps import Step
from daemon.stakes.wording import one_line

_RUNS_NAMED = ("npm run", "npm run-script", "pnpm run", "yarn run", "bun run", "pnpm", "yarn")
_RUNS_TEST = ("npm test", "npm t", "pnpm test", "yarn test")
_NPM_VERBS = ("start", "stop", "restart")
_OTHER_PACKAGES = ("-w", "--workspace", "--workspaces", "-r", "--recursive", "-F", "--filter")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RECIPES = {"make": _MAKEFILES, "gmake": _MAKEFILES, "just": ("justfile", "Justfile", ".justfile")}


@dataclass(frozen=True)
class Task:
    paragraph: str
    command: str = ""  # what it comes to, which may run further scripts
    folder: str = ""  # where that runs


def runs_task(step: Step) -> bool:
    return step.name in _RECIPES or _script_name(step) is not None


def describe(step: Step, ground: Ground) -> Task:
    ground.require_this_machine()
    assert step.invocation
    if any(arg.unknown for arg in step.invocation.operands[:1]):
        raise NotKnown("only the run will tell which task it is")
    return _recipes(step, ground) if step.name in _RECIPES else _package_script(step, ground)


def _script_name(step: Step) -> str | None:
    if step.name in _RUNS_TEST:
        return "test"
    if not step.invocation or not step.invocation.operands or scripts.script_of(step):
        return None
    word = step.invocation.operands[0].text
    is_verb = step.name in ("npm", "pnpm", "yarn") and word in _NPM_VERBS
    return word if is_verb or step.name in _RUNS_NAMED else None


def _nearest(names: tuple[str, ...], step: Step, ground: Ground, *, looks_up: bool) -> str:
    start = Path(ground.inside(os.path.realpath(step.folder)))
    for folder in (start, *start.parents) if looks_up else (start,):
        for name in names:
            if os.path.lexists(folder / name):
                return str(folder / name)
            ground.rest_on(str(folder / name))
    raise NotKnown(f"there is no {names[-1]} at present")


def _package_script(step: Step, ground: Ground) -> Task:
    assert step.invocation
    if step.invocation.has(*_OTHER_PACKAGES):
        raise NotKnown("it runs the scripts of other packages of the workspace")
    wanted = _script_name(step) or ""
    path = _nearest(("package.json",), step, ground, looks_up=True)
    content = scripts.read(path, step, ground, is_all_run=False)
    name = one_line(ground.shown(path))
    try:
        table = dict(json.loads(content.start).get("scripts", {}))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise NotKnown(f"{name} cannot be read") from None
    ground.vouch("scripts", path, table)  # all of them, since one may run another
    if wanted not in table:
        raise NotKnown(f"{name} has no script {one_line(wanted)}")
    found = {
        key: str(table[key]) for key in (f"pre{wanted}", wanted, f"post{wanted}") if key in table
    }
    text = "\n".join(f"{key}: {command}" for key, command in found.items())
    paragraph = scripts.shown(f"Runs from {name}", text, len(text.encode(errors="replace")))
    lines = found | {wanted: f"{found[wanted]} {_passed_on(step)}"}
    command = "\n".join(f"({line}\n)" for line in lines.values() if line.strip())
    return Task(scripts.with_caveat(paragraph, path, step), command, os.path.dirname(path))


def _passed_on(step: Step) -> str:
    """The words that are put after the script's own. npm keeps the options before a `--`."""
    given = step.invocation
    assert given
    args = given.rest
    if step.name not in _RUNS_TEST:
        args = args[args.index(given.operands[0]) + 1 :]
    if step.name.split()[0] == "npm":
        end = args.index(Arg("--")) if Arg("--") in args else len(args)
        args = [arg for arg in args[:end] if arg in given.operands] + args[end:]
    return " ".join(
        '"$1"' if arg.unknown or arg.pattern else shlex.quote(arg.text)
        for arg in args
        if arg.text != "--"
    )


def _recipes(step: Step, ground: Ground) -> Task:
    """The whole file, since any line of it may change what a target does."""
    given = step.invocation
    assert given
    words = [arg.text for arg in given.rest]
    if step.name == "just" and any(re.search("/|::", arg.text) for arg in given.operands[:1]):
        raise NotKnown("the recipe is in another justfile")
    if words.count("-f") == 1 and words[-1] != "-f" and given.unknown_options == ["-f"]:
        path, *_ = ground.expand(given.rest[words.index("-f") + 1], step)
    elif given.unknown_options:
        raise NotKnown(f"nightdesk does not follow the option {one_line(given.unknown_options[0])}")
    else:
        path = _nearest(_RECIPES[step.name], step, ground, looks_up=step.name == "just")
    content = scripts.read(path, step, ground)
    text = content.start.decode(errors="replace")
    first = 1
    if len(text) > scripts.LONGEST_SHOWN:
        targets = [arg.text for arg in given.operands]
        for number, line in enumerate(text.split("\n"), 1):
            rule = re.match(r"([^\s:=#][^:=#]{0,200}):(?!=)", line)
            if rule and set(rule[1].split()) & set(targets):
                first = number
                break
    opening = f"Runs what {one_line(ground.shown(path))} says"
    paragraph = scripts.shown(opening, text, content.size, from_line=first)
    return Task(scripts.with_caveat(paragraph, path, step))
