"""The git subcommands whose effect depends on the shape of their operands."""

import glob
import os
import re
from typing import TYPE_CHECKING

from daemon.base.calls import within
from daemon.policy.model import Stake
from daemon.policy.programs import Invocation
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Site, Value
from daemon.policy.stash_uses import Pop, Push, Takes
from daemon.policy.stashes import unknown_owner

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands

MOST_DOUBTS = 20

# Such as `.`, `*.py`, `a.txt`, `Makefile` and `README`, which are unlikely names for a branch.
_LIKE_A_PATH = re.compile(r"^[.:/]|/$|[*?\[]|\.[A-Za-z]\w*$|file$|^[A-Z]{5,}$")
_NO_BRANCH = re.compile(r"^\.(?:$|/|\w|\./)|^/|/$")
# git takes any unambiguous start of a long option, such as --mi for --mirror.
_FORCING = re.compile(r"\+.*|-[a-zA-Z]*f[a-zA-Z]*|--(?:for|force|forc|force-w\S*|mi\w*)")
_DELETING = re.compile(r":.+|-[a-zA-Z]*d[a-zA-Z]*|--(?:de|pru)\w*")
_STASH_ENTRY = re.compile(r"([0-9]{1,6})|(?:refs/)?stash@\{([0-9]{1,6})\}")
_SOURCE_FOLDER = re.compile(
    r"(?:src|lib|app|apps|tests?|docs|data|web|pkg|cmd|packages|config|scripts)(?:/|$)"
)


def git_checkout(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """Given a path and not a branch, it throws away the changes there."""
    concerns = commands.concerns
    first_concern = len(concerns.items)
    first_change = len(concerns.changes.items)
    operands = invocation.operands
    names_paths = _names_only_paths(commands, invocation, site)
    if not names_paths:
        concerns.add("commit", "`git checkout` changes branch", wildcard_answers=True)
    if invocation.has("--") or len(operands) > 1:
        reason = "`git checkout` may discard changes to files"
        concerns.add_for_changes("risky", reason, wildcard_answers=True)
    # After -b, the operands name the start of the new branch.
    for arg in () if invocation.has("-b") else operands:
        like_a_path = _LIKE_A_PATH.search(arg.text) or _SOURCE_FOLDER.match(arg.text)
        exists = commands.paths.exists(arg.text, site.cwd or "/")
        may_exist = exists is not False and not commands.scope.in_cell
        if arg.unknown or like_a_path or may_exist:
            reason = f"`git checkout` may discard changes to {arg.text}"
            concerns.add_for_changes("risky", reason, wildcard_answers=True)
    # A lone folder may be a branch too, which is why that still takes `commit`.
    is_lone = len(invocation.rest) == len(operands) == 1
    if names_paths or (is_lone and commands.paths.exists(operands[0].text, site.cwd or "/")):
        _record_discarded(commands, operands, site, tracked=True)
        concerns.tie(first_concern, first_change)
    concerns.changes.unpacked |= bool(operands) and not names_paths
    if not names_paths:
        git_takes_commits(commands, invocation, site)
    return (UNKNOWN,)


def git_takes_commits(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Git writes a commit's files over ignored ones of the same name, without a word."""
    commits = [arg.text for arg in invocation.operands if not arg.unknown]
    if invocation.title == "git pull":
        commits = ["/".join(commits) if len(commits) == 2 else "@{upstream}"]
    for commit in commits:
        _doubt(commands, site, commit="@{-1}" if commit == "-" else commit)
    if invocation.has("--autostash"):
        _doubt(commands, site, staged=True)
        _note_push(commands, site, "")  # after a conflict, the entry stays
    return None


def git_unstages(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    if not invocation.has("--soft"):
        _doubt(commands, site, staged=True)
    return None


def git_stash(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """It unstages too, since `git stash pop` brings back the files and not the index."""
    _doubt(commands, site, staged=True)
    _note_push(commands, site, _taken_by(invocation))
    return None


def _taken_by(invocation: Invocation) -> Takes:
    has_paths = invocation.operands and invocation.program.name != "git stash save"
    lacks_message = any(role == "text" and not value for _, role, value in invocation.given)
    if has_paths or lacks_message or invocation.unknown_options:
        return ""
    if any(arg.pattern for arg in invocation.rest):
        return ""
    if invocation.has("-u", "--include-untracked"):
        return "" if invocation.has("--staged") else "all"
    return "staged" if invocation.has("--staged") else "tracked"


def _note_push(commands: "Commands", site: Site, takes: Takes) -> None:
    uses = commands.concerns.stash
    uses.pushes.append(Push(spot=uses.spot, folder=site.cwd, takes=takes))


def git_stash_pop(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """For `git stash branch` too, which drops the entry that it has applied."""
    title = invocation.title
    if commands.scope.in_cell:  # its stash is its own
        return None
    if commands.scope.remote:
        commands.concerns.add("risky", unknown_owner(title))
        return None
    named = invocation.operands[title == "git stash branch" :] or [Arg("0")]
    entry = _STASH_ENTRY.fullmatch(named[0].text)
    is_clear = not any(arg.unknown or arg.pattern for arg in invocation.rest)
    index = int(entry[1] or entry[2]) if entry and is_clear else None
    words = [*title.split(), *(arg.text for arg in invocation.rest)]
    written = (rule for rule in commands.scope.allow.commands if not rule.granted)
    if is_clear and any(rule.is_exactly(words) for rule in written):
        return None
    uses = commands.concerns.stash
    uses.pops.append(Pop(spot=uses.spot, folder=site.cwd, title=title, index=index))
    return None


def _doubt(commands: "Commands", site: Site, *, commit: str = "", staged: bool = False) -> None:
    noted = commands.concerns.changes.by_git
    if site.cwd and (commit or staged) and len(noted) < MOST_DOUBTS:
        noted[Stake(path=site.cwd, commit=commit, staged=staged)] = None


def _names_only_paths(commands: "Commands", invocation: Invocation, site: Site) -> bool:
    """Whether `git checkout` takes files from the index. From a commit, it changes the index."""
    words = [arg.text for arg in invocation.rest if arg.text not in ("-q", "--quiet")]
    options = {name for name, _, _ in invocation.given} - {"-C", "-q", "--quiet", "--"}
    if not invocation.operands or options or invocation.unknown_options:
        return False
    if "--" in words:
        return words[0] == "--"
    is_file = not commands.scope.remote and os.path.isfile(os.path.join(site.cwd or "/", words[0]))
    return is_file or _NO_BRANCH.search(words[0]) is not None


def git_restore(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    if not invocation.has("-S", "--staged"):
        # Another commit may have files that are ignored now.
        from_index = not invocation.has("-s", "--source")
        _record_discarded(commands, invocation.operands, site, tracked=from_index or None)
    elif invocation.has("-W", "--worktree"):
        commands.concerns.add("risky", "`git restore` discards changes, the staged ones too")
    else:
        _doubt(commands, site, staged=True)
    return None


def git_clean(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    if invocation.has("-n", "--dry-run"):
        return None
    # Forced twice, it takes nested repositories too. An earlier command may change what is ignored.
    forced = sum(name in ("-f", "--force") for name, _, _ in invocation.given)
    if invocation.has("-x", "-X") or forced > 1 or commands.concerns.changes.more:
        commands.paths.effects.record_unknown("removes", "untracked files")
    else:
        _record_discarded(commands, invocation.operands or [Arg(".")], site, tracked=False)
    return None


def git_rm(commands: "Commands", invocation: Invocation, site: Site) -> Value | None:
    """Git matches a pattern itself, at any depth."""
    for arg in invocation.operands if invocation.program.changes else ():
        if glob.has_magic(arg.text) or arg.text.startswith(":") or "\\" in arg.text:
            commands.paths.effects.record_unknown("removes", arg.text)
    return None


def _record_discarded(
    commands: "Commands", pathspecs: list[Arg], site: Site, *, tracked: bool | None
) -> None:
    """List the paths in which git resets the tracked files, or deletes the others."""
    effects = commands.paths.effects
    for arg in pathspecs:
        if arg.unknown or arg.text.startswith(":") or not _is_in_own_checkout(commands, site):
            effects.record_unknown("removes", arg.text)
            continue
        # Git matches a pattern at any depth, so it stands for the folder that it starts in.
        text = re.split(r"[^/]*[*?\[\\]", arg.text)[0] or "."
        effects.record_discarded(text, site.cwd or "/", tracked=tracked)


def _is_in_own_checkout(commands: "Commands", site: Site) -> bool:
    """A nested repository ignores other files than the project does."""
    project = commands.scope.project
    if commands.scope.remote or site.cwd is None:
        return commands.scope.in_cell and site.cwd is not None
    folder = commands.paths.resolve(".", site.cwd)
    while within(folder, project) and not os.path.lexists(f"{folder}/.git"):
        if folder == project:
            return True
        folder = os.path.dirname(folder)
    return folder == project


def git_push(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    if any(_FORCING.fullmatch(arg.text) for arg in invocation.rest):
        reason = "it force-pushes, which rewrites the remote branch's history"
        commands.concerns.add("risky", reason, guard="force-push", telling=True)
    if any(_DELETING.fullmatch(arg.text) for arg in invocation.rest):
        commands.concerns.add("risky", "it deletes a branch or tag on the remote", telling=True)
    if any(arg.unknown for arg in invocation.rest):
        commands.concerns.add("risky", "it is only known at run time what is pushed", telling=True)
    return (UNKNOWN,)


def git_rev_parse(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """Its usual outputs are known well enough for `cd $(git rev-parse --show-toplevel)`."""
    words = {arg.text for arg in invocation.rest}
    if words == {"--show-toplevel"} and site.cwd == commands.scope.project and site.cwd:
        return (Arg(site.cwd),)
    return INERT if words <= {"HEAD", "--short", "--verify", "--abbrev-ref"} else (UNKNOWN,)
