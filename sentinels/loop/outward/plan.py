"""Decides, from its text, whether a command can be run outside with nothing of the run's."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from daemon.base.calls import plain_path
from daemon.base.pipelines import Pipeline, Stage
from daemon.plugin import Refusal, excerpt
from sentinels.loop.outward import forges, pushes
from sentinels.loop.outward.options import parse
from sentinels.loop.outward.pushes import Push

_OUTWARD = ("git", *forges.PROGRAMS)
_COUNT = re.compile(r"-\d+")
# A pipe, or a command that follows, would hide that a push has failed. The function is given the
# file in which to say so as the script's first argument.
_PRELUDE = 'failures=$1; watched() { "$@" || { set -- $?; echo $1 >"$failures"; return $1; }; }'


@dataclass
class Plan:
    folder: str  # where it runs
    git_folders: list[str] = field(default_factory=list)  # those given to `git -C`
    pushes: list[Push] = field(default_factory=list)
    forge_calls: list[forges.ForgeCall] = field(default_factory=list)
    script: str = _PRELUDE  # the same commands, with every word quoted and no folder named


def make(pipelines: Sequence[Pipeline], cwd: str) -> Plan:
    """Raises Refusal, with what the agent should do instead."""
    plan = Plan(cwd)
    for index, pipeline in enumerate(pipelines):
        match pipeline.stages:
            case [Stage(words=["cd", folder])] if index == 0 and not folder.startswith("-"):
                plan.folder = plain_path(cwd, folder)
                text = "true"
            case stages:
                watched = not _has_fallback(pipelines[index + 1 :])
                text = " | ".join(_written(stage, plan, watched) for stage in stages)
        plan.script += f" {pipeline.after} {text}"
    if not (plan.pushes or plan.forge_calls):
        raise Refusal("it holds no push and no call of gh or glab")
    return plan


def _has_fallback(later: Sequence[Pipeline]) -> bool:
    """In `gh pr create || gh pr edit`, only the second can fail the whole."""
    return bool(later) and later[0].after == "||" and later[0].stages[0].words[0] in _OUTWARD


def _written(stage: Stage, plan: Plan, watched: bool) -> str:
    """Add the stage to the plan, and return its text for the script."""
    words = stage.words
    if words[0] == "git":
        words = _add_push(words, plan)
    elif words[0] in forges.PROGRAMS:
        plan.forge_calls.append(forges.read(words))
    elif not _only_shapes_output(words):
        raise _not_outward(words)
    if watched and words[0] in _OUTWARD:
        words = ("watched", *words)
    text = " ".join((shlex.join(words), *stage.joins))
    return text if stage.stdin is None else f"printf %s {shlex.quote(stage.stdin)} | {text}"


def _add_push(words: tuple[str, ...], plan: Plan) -> tuple[str, ...]:
    rest = words[1:]
    folder = plan.folder
    while len(rest) > 1 and rest[0] in ("-C", "--no-pager"):
        if rest[0] == "-C":
            folder = plain_path(folder, rest[1])
            plan.git_folders.append(folder)
        rest = rest[2 if rest[0] == "-C" else 1 :]
    if rest and rest[0].startswith("-"):
        option = rest[0].partition("=")[0]
        raise Refusal(f"git is run with the owner's settings alone. Leave out {option}")
    if rest[:1] != ("push",):
        raise _not_outward(("git", *rest))
    plan.pushes.append(pushes.read(rest[1:]))
    return ("git", *rest)


def _only_shapes_output(words: tuple[str, ...]) -> bool:
    program, *rest = words
    if program in ("head", "tail"):
        counts_as_options = [f"-n{w[1:]}" if _COUNT.fullmatch(w) else w for w in rest]
        return not parse(program, counts_as_options, "-n= -c= --lines= --bytes=").operands
    if program == "grep":
        return len(parse(program, rest, "-v -i -E -F -o -q -c -w").operands) == 1
    return program in ("echo", "true") or words == ("cat",)


def _not_outward(words: tuple[str, ...]) -> Refusal:
    name = excerpt(" ".join(words[:2]), 60)
    return Refusal(
        f"`{name}` is not run outside; only `git push`, gh and glab are. Do local work, such as a "
        "commit, in one call, and then push in a call of its own. Leave anything else that reaches "
        "out, such as publishing or deploying, to the owner, and say so in your reply"
    )
