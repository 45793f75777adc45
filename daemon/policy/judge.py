"""The policy proper: a call and its scope in, a verdict out."""

import contextlib
import os
import re
from dataclasses import replace

from daemon.base.calls import Call
from daemon.base.log import logger
from daemon.base.masking import MASK, secrets_repeated, words_from
from daemon.policy import confined, stakes, stashes, tools, work
from daemon.policy.access import Access
from daemon.policy.changes import Manner
from daemon.policy.concerns import MOST_PATHS_SHOWN, Concerns
from daemon.policy.mentions import check_mentioned_paths, check_mentions
from daemon.policy.model import NeedsTime, Verdict
from daemon.policy.network import check_url
from daemon.policy.overwriting import with_doubts
from daemon.policy.paths import Paths
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret
from daemon.policy.shell.reader import MAX_BYTES
from daemon.policy.shell.rough_split import pipelines
from daemon.policy.shell.values import Arg, Site
from daemon.policy.shell.walk import ScriptWalk
from daemon.policy.work import OutOfWork, Work

log = logger("policy")

MOST_PATHS = 1000
LONGEST_LOOK = 256 * 1024  # of a command that could not be followed, this much is searched
LONGEST_QUICK_MASK = 16 * 1024  # a longer command takes too long to mask on the event loop

# Words that a command holds if one of the guards may refuse it.
_GUARDED = re.compile(r"\b(?:push|sudo|su|doas|pkexec|curl|wget|env|ssh|aws|pem|key)\b")


def judge(call: Call, scope: Scope, *, quick: bool = False) -> Verdict:
    """A quick judgement gives the same verdict as a full one, or raises `NeedsTime`."""
    verdict = _judge(call, scope, quick=quick)
    mildest = verdict.if_held or verdict
    is_plain_ask = mildest.verdict == "ask" and not (mildest.risky or mildest.firm)
    if is_plain_ask and scope.allow_unless_risky:
        # Try again with the rules that the run has adopted from its agent's settings. With those,
        # the owner's own session would make this call unasked, even while they are away.
        second = _judge(call, replace(scope, allow=scope.allow_unless_risky), quick=quick)
        # Those rules answer nothing risky, so what is at stake must be held all the same.
        second = (second.if_held or second) if verdict.if_held else second
        if second.verdict == "allow":
            return replace(verdict, if_held=second) if verdict.if_held else second
    return verdict


def _judge(call: Call, scope: Scope, *, quick: bool) -> Verdict:
    concerns = Concerns(Work(work.QUICK if quick else work.FULL, quick=quick))
    cwd = call.cwd if os.path.isabs(call.cwd) and "\0" not in call.cwd else None
    try:
        _examine(call, cwd, scope, concerns)
        stakes.weigh(scope, concerns)
        stashes.weigh(scope, concerns)
        paths_to_mask = min(len(concerns.paths), MOST_PATHS_SHOWN)
        concerns.work.spend(work.PATH * paths_to_mask // 4)
    except NeedsTime:
        raise
    except (OutOfWork, RecursionError):
        concerns.past_limit("it is too involved, or reaches too many files, to be checked")
    except Exception:
        log.exception("the policy failed")
        concerns.past_limit("the policy failed on this call")
    if concerns.incomplete:
        if quick:
            raise NeedsTime
        _last_look(call, cwd, scope, concerns)
    if confined.contains(call, scope, concerns):
        verdict = confined.verdict(call, scope, concerns)
    else:
        verdict = with_doubts(concerns.verdict(scope), call, scope, concerns.changes)
    if verdict.harmless or not call.command:
        return verdict
    if quick and len(call.command) > LONGEST_QUICK_MASK:
        raise NeedsTime
    return _without_secrets(_without_echo(verdict, call.command), call.command)


def _without_echo(verdict: Verdict, command: str) -> Verdict:
    """The command stands right above its reason, which so need not name the whole of it."""
    named = f"`{command.strip()}`"
    if verdict.verdict == "allow" or named not in verdict.reason:
        return verdict
    return replace(
        verdict,
        reason=verdict.reason.replace(named, "it"),
        if_held=verdict.if_held and _without_echo(verdict.if_held, command),
    )


def _without_secrets(verdict: Verdict, command: str) -> Verdict:
    """The reason, the paths and the rules are stored and shown, and may quote an argument."""
    if verdict.if_held:
        verdict = replace(verdict, if_held=_without_secrets(verdict.if_held, command))
    shown = (verdict.reason, *dict.fromkeys(verdict.losses), *verdict.paths, *verdict.rules)
    secrets = secrets_repeated(command, "\n".join(shown))
    if not secrets:
        return verdict
    secret = words_from(secrets)
    return replace(
        verdict,
        reason=secret.sub(MASK, verdict.reason),
        losses=tuple(secret.sub(MASK, loss) for loss in verdict.losses),
        paths=tuple(path for path in verdict.paths if not secret.search(path)),
        rules=() if any(map(secret.search, verdict.rules)) else verdict.rules,
    )


def _examine(call: Call, cwd: str | None, scope: Scope, concerns: Concerns) -> None:
    tools.check_refusals(call, scope, concerns)
    # What a file tool does is said by its paths, which are never cut.
    if call.abridged and call.kind in ("shell", "other"):
        concerns.past_limit("it is too large, and was not read to its end")
    if call.kind == "shell":
        _examine_shell(call.command, cwd, scope, concerns)
    elif call.kind in ("read", "write") and call.paths:
        _examine_files(call, cwd, scope, concerns)
        tools.apply_allowance(call, scope, concerns)
    elif call.kind == "fetch" and call.url:
        check_url(call.url, scope, concerns)
        tools.apply_allowance(call, scope, concerns)
    elif call.kind in ("question", "plan"):
        concerns.add_known("ask", f"only you can answer a {call.kind}")
    elif call.kind != "internal":
        tools.check_untranslated(call, scope, concerns)
    is_confined = scope.profile == "confined"
    # Nobody is asked about a script that the line has just written, so its text must be searched.
    if is_confined and concerns.written and any(each.runs_new_code for each in concerns.items):
        concerns.runs_unseen_code = True
    # Code that cannot be seen may be put together from any part of the command.
    unclear = call.command if concerns.runs_unseen_code else " ".join(concerns.mentions)
    check_mentions(unclear, scope, concerns)
    if is_confined:
        check_mentioned_paths(unclear, call.cwd, scope, concerns)


def _last_look(call: Call, cwd: str | None, scope: Scope, concerns: Concerns) -> None:
    """For a call that was not judged to its end: look for what would have it refused.

    Outside a cell the call is held in any case. Its pieces are judged one by one on a small budget
    of their own, the likeliest first, and of what they bring up only the refusals are kept.
    """
    apart = Concerns(Work(work.LAST_LOOK))
    # Whatever goes wrong here has gone wrong before, and is already among the concerns.
    with contextlib.suppress(Exception):
        if call.kind == "shell":
            lines = dict.fromkeys(pipelines(call.command[:LONGEST_LOOK]))
            for line in sorted(lines, key=lambda line: not _may_be_refused(line, scope)):
                # As if on another machine, so that the budget is not spent on the disk.
                ScriptWalk(replace(scope, remote=True), apart).script(line, Site(cwd))
        for path in sorted(call.paths, key=lambda path: not _may_be_refused(path, scope)):
            _examine_files(replace(call, paths=(path,)), cwd, scope, apart)
    concerns.items += [item for item in apart.items if item.level == "deny" or item.guard]
    if scope.profile == "confined":  # there it is not held in any case
        concerns.items += [item for item in apart.items if item.by_owner]
    concerns.outward |= apart.outward


def _may_be_refused(text: str, scope: Scope) -> bool:
    programs = (rule.words[0].strip("*") for rule in scope.deny.commands)
    hosts = (rule.words[0].strip("*") for rule in scope.deny.hosts)
    hints = (*programs, *hosts, *scope.deny.hints("Read"), *scope.deny.hints("Write"))
    return bool(_GUARDED.search(text)) or any(hint in text for hint in hints)


def _examine_shell(command: str, cwd: str | None, scope: Scope, concerns: Concerns) -> None:
    if len(command) > MAX_BYTES:
        concerns.past_limit(f"the command is longer than {MAX_BYTES // 1024} KB, and was not read")
    else:
        ScriptWalk(scope, concerns).script(command, Site(cwd))


def _examine_files(call: Call, cwd: str | None, scope: Scope, concerns: Concerns) -> None:
    paths = Paths(scope, concerns)
    if len(call.paths) > MOST_PATHS or any("\0" in path for path in call.paths):
        concerns.past_limit("its paths cannot be checked")
        return
    for path in call.paths:
        change: Access = "delete" if call.deletes and path not in call.kept else "write"
        access: Access = "search" if call.kind == "read" else change
        expanded = scope.home + path[1:] if f"{path}/".startswith("~/") else path
        concerns.work.spend(work.PATH + len(path))
        # An agent's own tool has read a file before it changes it, and shows what it changes.
        # A patch that deletes may also move one file over another.
        manner: Manner = "overwrites" if call.deletes else "adds"
        paths.check(access, Arg(expanded), cwd, call.search, manner=manner)
        if call.deletes and paths.is_link_or_folder(expanded, cwd or "/"):
            paths.check(access, Arg(expanded), cwd, manner="removes")
        # A reading tool may take the name for a pattern, such as `*.pem`.
        if call.kind == "read" and aims_at_secret(os.path.basename(path), hidden_too=True):
            paths.check(access, Arg(expanded, pattern=True, found=True), cwd)
