"""What git's own commands would throw away: changes, commits, branches and stash entries."""

import os
import re
from collections.abc import Callable, Sequence

from daemon.base.text import count
from daemon.policy.shell.values import Arg
from daemon.stakes import restoring
from daemon.stakes.commits import HEADS, commits
from daemon.stakes.ground import Git, Ground, arguments
from daemon.stakes.model import NotKnown
from daemon.stakes.steps import Step
from daemon.stakes.wording import MOST_NAMED, first_of, one_line

_UNTIL_PRUNED = "until git prunes what nothing refers to"
_FORCES = ("-f", "--force", "--discard-changes")


def discards(step: Step) -> bool:
    given = step.invocation
    if given is None:
        return False
    match step.name:
        case "git reset":
            return given.has("--hard")
        case "git checkout":
            return given.has(*_FORCES) or not given.has("-b", "-B", "--orphan")
        case "git switch":
            return given.has(*_FORCES)
        case "git restore":
            return given.has("-W", "--worktree") or not given.has("-S", "--staged")
        case "git branch":
            return any(re.fullmatch(r"-[a-z]*[dD][a-z]*|--delete", arg.text) for arg in given.rest)
    return step.name in _DESCRIBERS


def describe(step: Step, ground: Ground) -> str:
    """Empty for a checkout that only changes the branch."""
    git = ground.git_of(step)
    if not (text := _DESCRIBERS[step.name](step, git, ground)):
        return ""
    ground.vouch("discards")
    # A push may delete the very refs that have a branch's commits.
    harmless = ("git clean",) if step.name == "git branch" else ("git clean", "git push")
    return step.with_caveat(text, harmless, [git.root])


def pathspecs(args: Sequence[Arg], step: Step, ground: Ground) -> list[str]:
    """As git gets them from the shell."""
    return [
        path for arg in args for path in (ground.expand(arg, step) if arg.pattern else [arg.text])
    ]


def _commit(name: str, git: Git) -> str:
    if not (commit := git.resolve(f"{'@{-1}' if name == '-' else name}^{{commit}}")):
        raise NotKnown(f"there is no commit {one_line(name)} here at present")
    return commit


def _changes(
    git: Git, ground: Ground, paths: Sequence[str], source: str, *, resets_index: bool
) -> str:
    """What is lost when these paths are set to a commit or, with no `source`, to the index."""
    changed = git.changed(*paths)
    # Unless the index is reset, it keeps a change that is staged.
    lost = [path for path, letters in changed.items() if letters[1] != " " or resets_index]
    if source:
        # Git writes over a file that it does not track, if the commit has one of that name.
        options = ("--cached", "--name-only", "-z", "--no-renames", "--no-relative")
        lost += git.paths("diff", *options, "--diff-filter=D", source, "--", *paths)
    taken = restoring.gather((path for path in lost if not os.path.isdir(path)), ground)
    lines = ["It finds no uncommitted change to discard."]
    if taken.sizes:
        verb = "Discards the uncommitted changes in"
        lines = [restoring.account(verb, taken, ground, by_git="never")]
    only_staged = [path for path, letters in changed.items() if re.fullmatch("[AM][MTD]", letters)]
    if resets_index and only_staged:
        ground.vouch("only staged")
        names = first_of([ground.shown(path) for path in only_staged])
        lines.append(f"⚠️ These have another version that is only staged, and is lost: {names}")
    return "\n".join(lines)


def _reset(step: Step, git: Git, ground: Ground) -> str:
    given = arguments(step, "--hard -q --quiet")
    target = _commit(given.operands[0].text if given.operands else "HEAD", git)
    text = _changes(git, ground, [":/"], target, resets_index=True)
    if dropped := commits(git, "HEAD", f"^{target}"):
        head = git.resolve("HEAD")
        ground.vouch("drops", head, target)
        git.rest_on("HEAD", HEADS + git.branch)
        text += (
            f"\nTakes {dropped} off {one_line(git.branch) or 'HEAD'}:{dropped.listing}"
            f"\n`git reset {head[:12]}` undoes that, {_UNTIL_PRUNED}."
        )
    return text


def _checkout(step: Step, git: Git, ground: Ground) -> str:
    given = arguments(
        step,
        "-q --quiet -f --force --discard-changes --detach -d -t --track -b= -B= -c= -C= --ours "
        "--theirs",
    )
    assert step.invocation
    operands, words = given.operands, [arg.text for arg in step.invocation.rest]
    if "--" in words:
        has_source = len(operands) > len(words) - words.index("--") - 1
    else:
        first = operands[0].text if operands else ""
        has_source = first == "-" or bool(first and git.resolve(f"{first}^{{commit}}"))
    source = _commit(operands[0].text, git) if has_source else ""
    paths = pathspecs(operands[has_source:], step, ground)
    # A word that is neither a commit nor a tracked path is a branch that only a remote has.
    if paths and (source or git("ls-files", "-z", "--", *paths)):
        return _changes(git, ground, paths, source, resets_index=has_source)
    if given.has(*_FORCES):
        return _changes(git, ground, [":/"], source, resets_index=True)
    return ""


def _restore(step: Step, git: Git, ground: Ground) -> str:
    given = arguments(step, "-q --quiet -S --staged -W --worktree -s= --source= --ours --theirs")
    if not given.operands:
        return ""
    resets_index = given.has("-S", "--staged")
    named = [arg.text for arg in given.values("-s", "--source")] or ["HEAD"] * resets_index
    source = _commit(named[-1], git) if named else ""
    paths = pathspecs(given.operands, step, ground)
    return _changes(git, ground, paths, source, resets_index=resets_index)


def _branch(step: Step, git: Git, ground: Ground) -> str:
    given = arguments(step, "-d -D --delete -f --force -q --quiet -r --remotes")
    prefix = "refs/remotes/" if given.has("-r", "--remotes") else HEADS
    names = [arg.text for arg in given.operands]
    others = [*(f"--exclude={prefix}{name}" for name in names), "--all"]
    lines = []
    for name in names[:MOST_NAMED]:
        shown, tip = one_line(name), git.resolve(prefix + name)
        ground.vouch("branch", name, tip)
        if not tip:
            lines.append(f"There is no branch {shown} to delete.")
            continue
        git.rest_on(prefix + name)
        if not (lost := commits(git, tip, "--not", *others)):
            lines.append(f"Deletes the branch {shown}. Other refs have all of its commits.")
        elif given.has("-D", "-f", "--force", "-r", "--remotes"):
            lines.append(
                f"⚠️ Deletes the branch {shown}, with {lost} that no other ref has:{lost.listing}"
                f"\nA branch made at {tip[:12]} brings that back, {_UNTIL_PRUNED}."
            )
        else:
            lines.append(f"{shown} has {lost} that no other ref has, so git would refuse.")
    if rest := names[MOST_NAMED:]:
        lines.append(f"It also deletes these, which were not checked: {first_of(rest)}.")
    return "\n".join(lines)


def _stash(step: Step, git: Git, ground: Ground) -> str:
    if earlier := next((name for name in step.earlier if name.startswith("git stash")), None):
        raise NotKnown(f"`{one_line(earlier)}` runs first")
    given = arguments(step, "-q --quiet")
    has_any = git.resolve("refs/stash")
    listing = git("log", "-g", "--format=%H %gs", "refs/stash", "--") if has_any else ""
    entries = [line.partition(" ") for line in listing.split("\n") if line]
    if step.name == "git stash drop":
        name = given.operands[0].text if given.operands else "0"
        if not (number := re.fullmatch(r"(?:refs/)?(?:stash@\{)?(\d{1,6})\}?", name)):
            raise NotKnown(f"nightdesk does not follow the name {one_line(name)}")
        entries = entries[int(number[1]) :][:1]
    git.rest_on("logs/refs/stash")
    if not entries:
        return "It finds no stash entry to drop."
    ground.vouch("stash", entries)
    lines = [f"⚠️ Drops {count(len(entries), 'stashed change')}:"]
    for commit, _, subject in entries[:MOST_NAMED]:
        options = ("-r", "-z", "--name-only", "--no-commit-id", "--root")
        paths = git.paths("diff-tree", *options, f"{commit}^", commit)
        if untracked := git.resolve(f"{commit}^3"):
            paths += git.paths("diff-tree", *options, untracked)
        names = first_of([ground.shown(path) for path in paths])
        lines.append(f"• {commit[:12]} “{one_line(subject)}”, {count(len(paths), 'file')}: {names}")
    if len(entries) > MOST_NAMED:
        lines.append(f"• and {len(entries) - MOST_NAMED:,} more")
    lines.append(f"No checkpoint holds a stash. `git stash apply ID` works {_UNTIL_PRUNED}.")
    return "\n".join(lines)


_DESCRIBERS: dict[str, Callable[[Step, Git, Ground], str]] = {
    "git reset": _reset,
    "git checkout": _checkout,
    "git switch": _checkout,
    "git restore": _restore,
    "git branch": _branch,
    "git stash drop": _stash,
    "git stash clear": _stash,
}
