"""Which paths a command or a patch would delete."""

import codecs
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence

from daemon.base.calls import Call
from daemon.execution.process import base_environment
from daemon.policy.shell.values import Arg
from daemon.stakes import restoring, scripts
from daemon.stakes.discards import pathspecs
from daemon.stakes.ground import Ground, arguments
from daemon.stakes.model import NotKnown
from daemon.stakes.steps import Step
from daemon.stakes.wording import one_line

_LONGEST_LISTING = 4 * 2**20
_REMOVERS = ("rm", "unlink", "shred", "srm")
_ONLY_DELETE = ("rm", "rmdir", "unlink", "find", "git clean", "git push", "git fetch")
_DELETED_BY_PATCH = re.compile(r"^\s*\*\*\* Delete File: (.+?)\s*$", re.MULTILINE)
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR][a-zA-Z]*|--r[a-z]*")  # `--rec` does for `--recursive`
# The words with which the daemon runs `find` itself. None of them writes, runs or follows a link.
_FIND_ALONE = re.compile(r"[()!]|-(?:[ao]|and|or|not|empty|depth|xdev|mount|prune|true|false)")
_FIND_WITH_VALUE = re.compile(
    r"-(?:i?(?:name|path|wholename|regex)|type|m(?:ax|in)depth|size|[acm](?:time|min)|perm|user)"
)


def deletes(step: Step) -> bool:
    if step.name == "find":
        words = [arg.text for arg in step.args]
        return "-delete" in words or any(_removal_at(words, at) for at in range(len(words)))
    if step.invocation and step.name in ("git clean", "git rm"):
        return not step.invocation.has("-n", "--dry-run", "--cached")
    # What `find` hands to `rm` is counted with the `find`.
    return step.name in _FINDERS and not step.is_run_by_find


def describe(steps: Sequence[Step], ground: Ground) -> str:
    """One paragraph for all the steps that delete."""
    paths: list[str] = []
    caveats, gaps = [], []
    for step in steps:
        try:
            ground.require_this_machine()
            if step.name == "git clean" and any(path.endswith("/.gitignore") for path in paths):
                raise NotKnown("git no longer ignores the same files once a .gitignore is deleted")
            found = _FINDERS[step.name](step, ground)
        except NotKnown as cause:
            gaps.append(str(cause))
            continue
        paths += found
        reach = found if step.name == "rm" and not _has_pattern(step) else [*found, step.cwd or "/"]
        caveats.append(step.caveat(_ONLY_DELETE, reach))
    if not caveats:
        raise NotKnown(gaps[0])
    verb = "May delete" if any(step.is_optional for step in steps) else "Deletes"
    unstages = any(step.name == "git rm" for step in steps)
    account = _account(verb, paths, ground, "committed" if unstages else "staged")
    lines = [next(filter(None, caveats), ""), account]
    lines += [f"What else it would delete is not known: {gap}." for gap in dict.fromkeys(gaps)]
    return "\n".join(filter(None, lines))


def describe_patch(call: Call, ground: Ground) -> str:
    """Empty for one that only moves a file."""
    names = _DELETED_BY_PATCH.findall(call.text) if call.text else call.paths
    if not names:
        return ""
    ground.require_this_machine()
    paths = [_entry(os.path.join(call.cwd, name), ground) for name in names]
    return _account("Deletes", [path for path in paths if not _is_folder(path)], ground)


def describe_git_apply(step: Step, ground: Ground) -> str:
    """Empty for a patch that deletes nothing."""
    git = ground.git_of(step)
    given = arguments(
        step, "-v --verbose -q --index -3 --3way --whitespace= --check --stat --cached"
    )
    if not given.operands or Arg("-") in given.operands:
        raise NotKnown("the patch is not in a file")
    paths = []
    for arg in () if given.has("--check", "--stat", "--cached") else given.operands:
        patch = scripts.read(ground.expand(arg, step)[0], step, ground)
        if patch.size > len(patch.start):
            raise NotKnown("the patch is too large to be read")
        summary = git("apply", "--summary", stdin=patch.start)
        names = re.findall(r"^ delete (?:mode \d+ )?(.+)$", summary, re.MULTILINE)
        paths += [_entry(os.path.join(git.root, name), ground) for name in names]
    return step.with_caveat(_account("Deletes", paths, ground), _ONLY_DELETE) if paths else ""


def _account(
    verb: str, paths: list[str], ground: Ground, by_git: restoring.ByGit = "staged"
) -> str:
    ground.vouch("deletes")
    taken = restoring.gather(paths, ground)
    if taken.is_whole and not taken.sizes:
        return "It finds no file to delete."
    return restoring.account(verb, taken, ground, by_git=by_git)


def _has_pattern(step: Step) -> bool:
    return any(arg.pattern for arg in step.args)


def _entry(path: str, ground: Ground) -> str:
    """With the links in its folders resolved. `link` is the link, and `link/` where it leads."""
    ground.time_left()
    folder, name = os.path.split(path)
    return ground.inside(os.path.normpath(os.path.join(os.path.realpath(folder), name)))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _by_rm(step: Step, ground: Ground) -> list[str]:
    assert step.invocation
    if any(arg.unknown for arg in step.invocation.rest):
        raise NotKnown("only the run will tell which paths it is given")
    is_recursive = any(_RECURSIVE.fullmatch(option) for option, _, _ in step.invocation.given)
    paths = []
    for arg in step.invocation.operands:
        named = ground.expand(arg, step) if arg.text else []
        if arg.pattern and arg.text.endswith("/"):
            named = [f"{path}/" for path in named if os.path.isdir(path)]
        # It refuses `.` and `..`.
        paths += [_entry(one, ground) for one in named if os.path.basename(one) not in (".", "..")]
    return [path for path in paths if is_recursive or not _is_folder(path)]


def _removal_at(words: Sequence[str], at: int) -> bool:
    is_action = words[at] in ("-exec", "-execdir", "-ok", "-okdir")
    return is_action and os.path.basename("".join(words[at + 1 : at + 2])) in _REMOVERS


def _by_find(step: Step, ground: Ground) -> list[str]:
    """The same search is run, with printing in place of deleting."""
    pending = list(step.args[1:])
    roots: list[str] = []
    while pending and not re.match(r"[-(!]", pending[0].text):
        roots += _as_given(pending.pop(0), step, ground)
    for root in roots or ["."]:
        ground.inside(os.path.realpath(os.path.join(step.folder, root)))
    expression, is_recursive = _printing(pending, step, ground)
    with tempfile.TemporaryFile() as output:
        subprocess.run(
            ["find", *(roots or ["."]), *expression],
            cwd=step.folder,
            env=base_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            timeout=ground.time_left(),
            check=False,  # the command will be kept out of the same folders
        )
        if output.tell() > _LONGEST_LISTING:
            raise NotKnown("it finds too many files to be counted")
        output.seek(0)
        names = os.fsdecode(output.read()).split("\0")[:-1]
    paths = [_entry(os.path.join(step.folder, name), ground) for name in names]
    return sorted(path for path in paths if is_recursive or not _is_folder(path))


def _as_given(arg: Arg, step: Step, ground: Ground) -> list[str]:
    """A root of `find`, which tests such as -path see as it is written."""
    paths = ground.expand(arg, step)
    if not arg.pattern:
        return [arg.text]
    if arg.text.startswith("/"):
        return paths
    start = "./" if arg.text.startswith("./") else ""
    names = [start + os.path.relpath(path, os.path.realpath(step.folder)) for path in paths]
    if any(re.match(r"[-(!]", name) for name in names):
        raise NotKnown(f"{one_line(arg.text)} matches a name that acts as an option")
    return names


def _printing(args: list[Arg], step: Step, ground: Ground) -> tuple[list[str], bool]:
    """The expression that prints what this one deletes, and whether that takes whole folders."""
    for arg in args:
        # A pattern that is not quoted reaches `find` only if the shell finds no match for it.
        is_kept = not arg.pattern or not os.path.lexists(ground.expand(arg, step)[0])
        if arg.unknown or not is_kept:
            raise NotKnown("only the run will tell what `find` is given")
    words = [arg.text for arg in args]
    expression = ["-depth"] if "-delete" in words else []
    is_recursive = False
    while words:
        length = 1
        if words[0] == "-delete":
            expression.append("-print0")
        elif words[0] in ("-print", "-print0", "-ls"):
            expression.append("-true")
        elif _FIND_ALONE.fullmatch(words[0]):
            expression.append(words[0])
        elif _FIND_WITH_VALUE.fullmatch(words[0]):
            length = 2
            expression += words[:2]
        elif _removal_at(words, 0) and "{}" in words:
            length = words.index("{}") + 2
            options = words[2 : length - 2]
            if not all(option.startswith("-") for option in options):
                raise NotKnown("`find` has other paths deleted than those that it finds")
            is_recursive |= any(map(_RECURSIVE.fullmatch, options))
            expression.append("-print0")
        else:
            raise NotKnown(f"nightdesk does not follow `find` with {one_line(words[0])}")
        del words[:length]
    return expression, is_recursive


def _by_git_clean(step: Step, ground: Ground) -> list[str]:
    git = ground.git_of(step)
    given = arguments(step, "-f --force -d -x -X -q --quiet -e= --exclude=")
    needs_force = git("config", "--bool", "clean.requireForce", ok=(0, 1)) != "false"
    if needs_force and not given.has("-f", "--force"):
        return []
    options = [
        f"--exclude={value.text}" if value else name
        for name, _, value in given.given
        if name not in ("-q", "--quiet", "--")
    ]
    listing = git("clean", "--dry-run", *options, "--", *pathspecs(given.operands, step, ground))
    names = re.findall(r"^Would remove (.+)$", listing, re.MULTILINE)
    return [_entry(os.path.join(step.folder, _unquoted(name)), ground) for name in names]


def _unquoted(name: str) -> str:
    """Git writes an unusual name as a string in C."""
    if not name.startswith('"'):
        return name
    unescaped = codecs.decode(os.fsencode(name[1:-1]), "unicode_escape")
    return os.fsdecode(unescaped.encode("latin-1"))


def _by_git_rm(step: Step, ground: Ground) -> list[str]:
    git = ground.git_of(step)
    given = arguments(step, "-r -f --force -q --quiet --ignore-unmatch")
    if not given.operands:
        return []
    named = pathspecs(given.operands, step, ground)
    return git.paths("ls-files", "-z", "--full-name", "--", *named)


_FINDERS: dict[str, Callable[[Step, Ground], list[str]]] = {
    **dict.fromkeys(_REMOVERS, _by_rm),
    "find": _by_find,
    "git clean": _by_git_clean,
    "git rm": _by_git_rm,
}
