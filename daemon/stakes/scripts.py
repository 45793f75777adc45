"""The text of a script that a command would run."""

import itertools
import os
import re

from daemon.base.calls import Call, within
from daemon.base.masking import mask_card
from daemon.base.text import count
from daemon.policy.judge import judge
from daemon.policy.secrets import is_secret
from daemon.policy.shell.values import UNKNOWN, Arg
from daemon.stakes import files
from daemon.stakes.ground import Ground
from daemon.stakes.model import NotKnown
from daemon.stakes.steps import Step
from daemon.stakes.wording import one_line, quoted, size

LONGEST_SHOWN = 3000  # characters
_MASKED_BEYOND = 8192  # a secret that is cut in half would no longer be recognised

# Commands that put no other text into a file that is there.
_CHANGES_NO_TEXT = ("git add", "git commit", "git push", "git fetch", "git tag", "rm", "find")
_RUNNERS = ("bun", "bun run", "deno", "deno run", "go run", "uv run")
_SOURCE_FILE = re.compile(r"[^:]+\.(?:py|[cm]?[jt]sx?|go)")
_SHELL_FILE = re.compile(r"#!.*sh\b")


def script_of(step: Step) -> list[Arg]:
    """The files that the step runs. A program of the agent's choosing may run a further one."""
    found = [step.args[0]] if step.is_own_file or step.args[0].unknown else []
    given = step.invocation
    if step.script:
        found += _with_the_next(step.script, step)
    elif given and step.name == "python" and given.has("-m") and given.operands and step.cwd:
        # A module that is installed is a program like any other.
        module = given.operands[0].text.replace(".", "/")
        names = (f"{module}/__main__.py", f"{module}.py")
        found += [Arg(name) for name in names if os.path.lexists(f"{step.cwd}/{name}")][:1]
    elif given and (step.name in _RUNNERS or given.title in _RUNNERS):
        words = [arg for arg in given.operands if arg.text != "run"][:1]
        found += [arg for arg in words if _SOURCE_FILE.fullmatch(arg.text)]
    elif given and _runs_unseen_input(step):
        found.append(UNKNOWN)
    return found


def _with_the_next(script: Arg, step: Step) -> list[Arg]:
    """In `node --import a.js b.js`, what seems to be the script is the value of an option."""
    given, found = step.invocation, [script]
    assert given
    for option, value in itertools.pairwise(given.rest):
        if value is found[-1] and option.text in given.unknown_options:
            later = given.operands[len(found) :][:1]
            found += [arg for arg in later if _SOURCE_FILE.fullmatch(arg.text)]
    return found


def _runs_unseen_input(step: Step) -> bool:
    """As in `cat x.sh | bash`. The text of a here-document is in the command itself."""
    given = step.invocation
    assert given
    is_interpreter = given.program.special in ("shell", "interpreter", "python")
    has_code = given.has("-c", "-e", "-m", "-p") or any(a.text != "-" for a in given.operands)
    return is_interpreter and step.has_unknown_input and not has_code


def describe(script: Arg, step: Step, ground: Ground) -> str:
    ground.require_this_machine()
    if script.unknown:
        raise NotKnown("only the run will tell")
    path, *_ = ground.expand(script, step)
    content = read(path, step, ground)
    name = one_line(ground.shown(os.path.normpath(path)))
    if b"\0" in content.start[:8192]:
        return f"Runs {name} ({size(content.size)}), which is not text."
    text = content.start.decode(errors="replace")
    return with_caveat(shown(f"Runs {name}", text, content.size), path, step)


def with_caveat(text: str, path: str, step: Step) -> str:
    return step.with_caveat(text, _CHANGES_NO_TEXT, [os.path.realpath(path)])


def read(path: str, step: Step, ground: Ground, *, is_all_run: bool = True) -> files.Content:
    """Raises NotKnown unless it is a plain file that may be shown, and that the line leaves be.

    Unless it `is_all_run`, the caller vouches for the part that is.
    """
    real = os.path.realpath(path)
    name = one_line(ground.shown(os.path.normpath(path)))
    if any(within(real, written) for written in step.written):
        raise NotKnown(f"this same command may write {name}")
    ground.inside(real)
    ground.rest_on(path)
    if not os.path.lexists(real):
        raise NotKnown(f"there is no file {name} at present")
    if not _may_be_shown(path, real, ground):
        ground.vouch("runs", real, ground.files[path])  # the owner may have read it elsewhere
        raise NotKnown(f"{name} is not shown, as it may be secret or private")
    project = ground.scope.project
    root = project if within(real, project) else os.path.dirname(real)
    content = files.read(root, os.path.relpath(real, root))
    if content is None:
        raise NotKnown(f"{name} is no plain file")
    ground.vouch("runs", real, content.digest if is_all_run else "")
    return content


def _may_be_shown(path: str, real: str, ground: Ground) -> bool:
    """Only what the asker could read with nobody asked, and no secret even then."""
    if any(is_secret(ground.scope.relative(one)) for one in (os.path.normpath(path), real)):
        return False
    reading = Call(kind="read", tool="read", cwd=ground.scope.project, paths=(path,))
    return judge(reading, ground.local_scope).verdict == "allow"


def shown(opening: str, text: str, in_bytes: int, *, from_line: int = 1) -> str:
    """`opening` names it, and the lines of the text follow."""
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if not text.strip():
        return f"{opening}, which is empty."
    rest = "\n".join(lines[from_line - 1 :])
    language = "bash" if _SHELL_FILE.match(text) or opening.endswith("sh") else "diff"
    masked = mask_card(rest[: LONGEST_SHOWN + _MASKED_BEYOND], language)
    is_all_read = in_bytes <= files.LARGEST_READ and len(rest) <= LONGEST_SHOWN + _MASKED_BEYOND
    if from_line == 1 and is_all_read and len(masked) <= LONGEST_SHOWN:
        return f"{opening} ({count(len(lines), 'line')}):\n{quoted(masked)}"
    part = masked[:LONGEST_SHOWN]
    if len(masked) > LONGEST_SHOWN:
        part = part.rpartition("\n")[0] or part
    last = from_line + part.count("\n")
    return (
        f"{opening} ({size(in_bytes)}), shown only in part:\n{quoted(part)}\n"
        f"⚠️ Cut: that is from lines {from_line:,} to {last:,}. The rest is not shown."
    )
