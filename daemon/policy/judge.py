"""The policy proper: a call and its scope in, a verdict out."""

import bisect
import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from daemon.base.calls import Call
from daemon.base.log import logger
from daemon.base.masking import MASK, secrets_repeated
from daemon.config.rules import Rule
from daemon.policy import tools, work
from daemon.policy.findings import Findings
from daemon.policy.model import NeedsTime, Verdict
from daemon.policy.network import check_url
from daemon.policy.paths import Access, Paths
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret
from daemon.policy.shell.commands import Site
from daemon.policy.shell.plainly import pipelines
from daemon.policy.shell.reader import MAX_BYTES
from daemon.policy.shell.values import Arg
from daemon.policy.shell.walk import Walk
from daemon.policy.work import OutOfWork, Work

log = logger("policy")

MOST_PATHS = 1000
LONGEST_LOOK = 256 * 1024
LONGEST_QUICK_MASK = 16 * 1024

_GUARDED = re.compile(r"\b(?:push|sudo|su|doas|pkexec|curl|wget|env|ssh|aws|pem|key)\b")
_DECIDING = re.compile(
    r"\.nightdesk(?![\w-])|NIGHTDESK_HOME|owner\.token|\bnightdesk\W+(?:approve|deny|flag|attach|detach"
    r"|init|token|policy|jobs|loop|service|back|resume|open|cost|run)\b"
)


def judge(call: Call, scope: Scope, *, quick: bool = False) -> Verdict:
    """A quick judgement gives the same verdict as a full one, or raises `NeedsTime`."""
    verdict = _judge(call, scope, quick=quick)
    if (
        scope.allow_unless_risky
        and verdict.verdict == "ask"
        and not (verdict.risky or verdict.firm)
    ):
        # The owner's own session would make this call unasked, even while they are away.
        second = _judge(call, replace(scope, allow=scope.allow_unless_risky), quick=quick)
        return second if second.verdict == "allow" else verdict
    return verdict


def _judge(call: Call, scope: Scope, *, quick: bool) -> Verdict:
    findings = Findings(Work(work.QUICK if quick else work.FULL, quick=quick))
    cwd = call.cwd if os.path.isabs(call.cwd) and "\0" not in call.cwd else None
    try:
        _examine(call, cwd, scope, findings)
        findings.work.spend(work.PATH * min(len(findings.paths), 200) // 4)  # they are masked
    except NeedsTime:
        raise
    except (OutOfWork, RecursionError):
        findings.past_limit("it is too involved, or reaches too many files, to be checked")
    except Exception:
        log.exception("the policy failed")
        findings.past_limit("the policy failed on this call")
    if findings.unread:
        if quick:
            raise NeedsTime
        _last_look(call, cwd, scope, findings)
    verdict = findings.verdict(scope.profile, scope.relaxed)
    if verdict.harmless or not call.command:
        return verdict
    if quick and len(call.command) > LONGEST_QUICK_MASK:
        raise NeedsTime
    return _without_secrets(verdict, call.command)


def _without_secrets(verdict: Verdict, command: str) -> Verdict:
    """The reason, the paths and the rules are stored and shown, and may quote an argument."""
    secrets = secrets_repeated(command, "\n".join((verdict.reason, *verdict.paths, *verdict.rules)))
    if not secrets:
        return verdict
    secret = re.compile(rf"(?:{'|'.join(map(re.escape, secrets))})[^\s`]*")
    return replace(
        verdict,
        reason=secret.sub(MASK, verdict.reason),
        paths=tuple(path for path in verdict.paths if not secret.search(path)),
        rules=() if any(map(secret.search, verdict.rules)) else verdict.rules,
    )


def _examine(call: Call, cwd: str | None, scope: Scope, findings: Findings) -> None:
    tools.check_refusals(call, scope, findings)
    # What a file tool does is said by its paths, which are never cut.
    if call.abridged and call.kind in ("shell", "other"):
        findings.past_limit("it is too large, and was not read to its end")
    if call.kind == "shell":
        _shell(call.command, cwd, scope, findings)
    elif call.kind in ("read", "write") and call.paths:
        _files(call, cwd, scope, findings)
        tools.apply_allowance(call, scope, findings)
    elif call.kind == "fetch" and call.url:
        check_url(call.url, scope, findings)
        tools.apply_allowance(call, scope, findings)
    elif call.kind in ("question", "plan"):
        findings.add("ask", f"only you can answer a {call.kind}")
    elif call.kind != "internal":
        tools.check_untranslated(call, scope, findings)
    _check_mentions(
        call.command if findings.unseen else " ".join(findings.mentions), scope, findings
    )


def _last_look(call: Call, cwd: str | None, scope: Scope, findings: Findings) -> None:
    """The call is held in any case. What plainly stands in it may still have it refused."""
    apart = Findings(Work(work.LAST_LOOK))
    # Whatever goes wrong here has gone wrong before, and is already among the findings.
    with contextlib.suppress(Exception):
        if call.kind == "shell":
            lines = dict.fromkeys(pipelines(call.command[:LONGEST_LOOK]))
            for line in sorted(lines, key=lambda line: not _may_be_refused(line, scope)):
                Walk(replace(scope, remote=True), apart).script(line, Site(cwd))
        for path in sorted(call.paths, key=lambda path: not _may_be_refused(path, scope)):
            _files(replace(call, paths=(path,)), cwd, scope, apart)
    findings.items += [item for item in apart.items if item.level == "deny" or item.guard]


def _may_be_refused(text: str, scope: Scope) -> bool:
    programs = (rule.words[0].strip("*") for rule in scope.deny.commands)
    hosts = (rule.words[0].strip("*") for rule in scope.deny.hosts)
    hints = (*programs, *hosts, *scope.deny.hints("Read"), *scope.deny.hints("Write"))
    return bool(_GUARDED.search(text)) or any(hint in text for hint in hints)


def _shell(command: str, cwd: str | None, scope: Scope, findings: Findings) -> None:
    if len(command) > MAX_BYTES:
        findings.past_limit(f"the command is longer than {MAX_BYTES // 1024} KB, and was not read")
    else:
        Walk(scope, findings).script(command, Site(cwd))


def _files(call: Call, cwd: str | None, scope: Scope, findings: Findings) -> None:
    paths = Paths(scope, findings)
    access: Access = "search" if call.kind == "read" else "delete" if call.deletes else "write"
    if len(call.paths) > MOST_PATHS or any("\0" in path for path in call.paths):
        findings.past_limit("its paths cannot be checked")
        return
    for path in call.paths:
        expanded = scope.home + path[1:] if f"{path}/".startswith("~/") else path
        findings.work.spend(work.PATH + len(path))
        paths.check(access, Arg(expanded), cwd, call.search)
        if call.kind == "read" and aims_at_secret(os.path.basename(path), hidden_too=True):
            paths.check(access, Arg(expanded, pattern=True, found=True), cwd)


def _check_mentions(text: str, scope: Scope, findings: Findings) -> None:
    """Text that could not be understood is at least searched for what must never slip through."""
    if not text:
        return
    rules = (*scope.deny.commands, *scope.ask.commands)
    findings.work.spend(
        len(text) * (4 + len(scope.denied_paths) // 4) // 8 + 100 * len(scope.denied_paths)
    )
    plain = re.sub(r"""['"\\]""", "", text)
    hooks = {name.removeprefix("~/") for name in scope.protected}
    if (
        _DECIDING.search(plain)
        or scope.desk_home in plain
        or re.search(rf"(?<![\w.]){scope.port}\b", plain)
        or any(name in plain for name in hooks)
    ):
        findings.add("firm", "it mentions nightdesk's files, commands or port, or an agent's hooks")
    for path in scope.denied_paths:
        if path != scope.project and re.search(
            rf"(?<![\w.]){re.escape(os.path.basename(path))}(?![\w.])", plain
        ):
            findings.add("firm", f"you denied a call on {path} earlier in this turn")
    for rule in (*scope.deny.hosts, *scope.ask.hosts):
        if "://" in plain and rule.words[0].rpartition("*")[2] in plain.lower():
            findings.add("firm", f"it may fetch what your rule is about: {rule.text}")
    if rules:
        _check_mentioned_commands(plain, rules, findings)
    if rules and findings.unseen:  # as in `x=make; $x`, and in zsh's `*(e:make:)`
        _check_mentioned_commands(re.sub("[=:+]", " ", plain), rules, findings)


def _check_mentioned_commands(text: str, rules: Sequence[Rule], findings: Findings) -> None:
    tokens = list(re.finditer(r"[^\s;&|()`$<>{},\[\]]+", text))
    words = [token[0] for token in tokens]
    ends = [token.end() for token in tokens]
    for rule in rules:
        findings.work.spend(2 * len(words))
        for at in (at for at, word in enumerate(words) if rule.is_about(word)):
            # A command goes on to the end of its line, or over a few lines of a list.
            line_ends = bisect.bisect(ends, (text + "\n").find("\n", ends[at]))
            following = words[at : max(at + 20, line_ends)]
            findings.work.spend(4 * len(following) + len(text) // 100)
            if rule.catches(following, anywhere=True):
                findings.add("firm", f"it may run what your rule is about: {rule.text}")
                break
