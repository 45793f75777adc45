"""The policy proper: a call and its scope in, a verdict out."""

import os
import re

from daemon.calls import Call
from daemon.policy.findings import Findings
from daemon.policy.model import Verdict
from daemon.policy.network import check_url
from daemon.policy.paths import Access, Paths, aims_at_secret
from daemon.policy.scope import Scope
from daemon.policy.shell.commands import Site
from daemon.policy.shell.reader import MAX_BYTES
from daemon.policy.shell.values import Arg
from daemon.policy.shell.walk import TooMuch, Walk

_DECIDING = re.compile(
    r"\.nightdesk(?![\w-])|NIGHTDESK_HOME|owner\.token|\bnightdesk\W+(?:approve|deny|flag|attach|detach"
    r"|init|token|policy|jobs|loop|service|back|resume|open|cost|run)\b"
)


def judge(call: Call, scope: Scope) -> Verdict:
    findings = Findings()
    cwd = call.cwd if os.path.isabs(call.cwd) and "\0" not in call.cwd else None
    if call.kind == "shell":
        _shell(call.command, cwd, scope, findings)
    elif call.kind in ("read", "write") and call.paths:
        _files(call, cwd, scope, findings)
    elif call.kind == "fetch" and call.url:
        check_url(call.url, scope, findings)
    elif call.kind in ("question", "plan"):
        findings.add("ask", f"only you can answer a {call.kind}")
    elif call.kind != "internal":
        if rule := scope.allow.naming("Tool", call.tool):
            findings.ruled = rule.text
        else:
            suggestion = f"Tool({call.tool})" if re.fullmatch(r"[\w.:-]+", call.tool) else ""
            findings.add("ask", f"the policy does not know what {call.tool} does", suggestion)
        findings.mentions.append(str(call.arguments)[:MAX_BYTES])
    if rule := scope.deny.naming("Tool", call.tool):
        findings.add("deny", f"your rule denies it: {rule.text}")
    elif rule := scope.ask.naming("Tool", call.tool):
        findings.add("firm", f"your rule asks for it: {rule.text}")
    _check_mentions(
        call.command if findings.unseen else " ".join(findings.mentions), scope, findings
    )
    return findings.verdict(scope.profile, scope.relaxed)


def _shell(command: str, cwd: str | None, scope: Scope, findings: Findings) -> None:
    if len(command) > MAX_BYTES:
        # Padding must not get a command past a rule, so this is held in every mode.
        findings.add("firm", f"the command is longer than {MAX_BYTES // 1024} KB, and was not read")
        return
    try:
        Walk(scope, findings).script(command, Site(cwd))
    except (TooMuch, RecursionError):
        findings.add("firm", "the command is too involved to be followed to its end")


def _files(call: Call, cwd: str | None, scope: Scope, findings: Findings) -> None:
    paths = Paths(scope, findings)
    access: Access = "search" if call.kind == "read" else "delete" if call.deletes else "write"
    if len(call.paths) > 1000 or any("\0" in path for path in call.paths):
        findings.add("firm", "its paths cannot be checked")
        return
    for path in call.paths:
        expanded = scope.home + path[1:] if f"{path}/".startswith("~/") else path
        paths.check(access, Arg(expanded), cwd)
        if call.kind == "read" and aims_at_secret(os.path.basename(path), hidden_too=True):
            paths.check(access, Arg(expanded, pattern=True, found=True), cwd)


def _check_mentions(text: str, scope: Scope, findings: Findings) -> None:
    """Text that could not be understood is at least searched for what must never slip through."""
    if not text:
        return
    plain = re.sub(r"""['"\\]""", "", text)
    hooks = (name.removeprefix("~/") for name in scope.protected)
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
    words = re.findall(r"[^\s;&|()`$<>{},\[\]]+", plain)
    for rule in (*scope.deny.commands, *scope.ask.commands):
        starts = (i for i, word in enumerate(words) if os.path.basename(word) == rule.words[0])
        if any(rule.catches(words[i : i + 20], anywhere=True) for i in starts):
            findings.add("firm", f"it may run what your rule is about: {rule.text}")
