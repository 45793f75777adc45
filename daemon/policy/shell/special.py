"""Programs whose arguments are too irregular for a table.

A handler returns what the command may print, or None to have its operands judged by the table.
"""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.policy import known
from daemon.policy.programs import Invocation, find_program
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site

_FIND_FLAGS = re.compile(
    r"[()!,]|-(?:[HLPEaod]|and|or|not|print0?|ls|prune|quit|depth|empty|true|false|xdev|mount|readable"
    r"|writable|executable|daystart|nouser|nogroup|noleaf)"
)
_FIND_TESTS = re.compile(
    r"-(?:i?(?:name|path|wholename|regex|lname)|x?type|m(?:ax|in)depth|size|[acm](?:time|min)|perm|user"
    r"|group|[ug]id|[ac]?newer\w*|links|inum|samefile|printf|regextype|fstype)"
)
_SOURCE_FOLDER = re.compile(
    r"(?:src|lib|app|apps|tests?|docs|data|web|pkg|cmd|packages|config|scripts)(?:/|$)"
)
_DESTROYING_CODE = re.compile(r"\b(?:rmtree|rm_rf|rmSync|unlink(?:Sync)?|os\.remove)\(")
_INTERPRETER_CODE = ("-c", "-e", "-E", "-p", "-r", "--eval", "--print")


def _env(judge: "Commands", call: Invocation, site: "Site") -> Value:
    rest = call.operands
    while rest and (found := re.match(r"(\w+)=", rest[0].text)) and not rest[0].splits:
        judge.assign(found[1], (replace(rest[0], text=rest[0].text[found.end() :]),), exported=True)
        rest = rest[1:]
    if not rest:
        judge.findings.add("risky", "it shows the environment, secrets included")
    return judge.wrapped(rest, site)


def _printenv(judge: "Commands", call: Invocation, site: "Site") -> Value:
    names = [arg.text for arg in call.operands]
    if not names or not all(
        known.listed("public_variables", n) or n in ("HOME", "PWD") for n in names
    ):
        judge.findings.add("risky", "it shows the environment, secrets included")
    return (UNKNOWN,)


def _shell(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """sh and its kin, given a script as text, as a file or on standard input."""
    scripts = (
        call.operands[:1] if call.has("-c") else () if call.operands else site.stdin or (UNKNOWN,)
    )
    if not scripts:
        return _interpreter(judge, call, site)
    for script in scripts:
        if script.unknown or script.pattern:
            judge.opaque([script], f"`{call.program.name}` runs text that cannot be seen here")
        else:
            judge.run_script(
                script.text, site if call.has("-c") else replace(site, stdin=(UNKNOWN,))
            )
    return (UNKNOWN,)


def _evaluate(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """eval, watch and trap join their arguments into a command line."""
    judge.opaque(call.rest, f"`{call.program.name}` runs its arguments as code")
    if not any(arg.unknown for arg in call.operands):
        judge.run_script(" ".join(arg.text for arg in call.operands), site)
    return (UNKNOWN,)


def _interpreter(judge: "Commands", call: Invocation, site: "Site") -> Value:
    code = call.values(*_INTERPRETER_CODE) or call.operands[:1]
    if not code or code[0].text in ("-", "/dev/stdin"):
        code = [*code, *(site.stdin or ())]
    if any(arg.downloaded for arg in code):
        judge.opaque(code, "it runs a download")
    if any(_DESTROYING_CODE.search(arg.text) for arg in code):
        judge.findings.add("risky", f"`{call.program.name}` runs code that may delete something")
    judge.findings.add(
        "ask", f"`{call.program.name}` runs code that the policy cannot read", within_reach=True
    )
    judge.name_all([*code, *call.rest], site)
    return (UNKNOWN,)


def _python(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """`python -m pytest` is pytest. All after the module's name belongs to the module."""
    if call.has("-m") and call.operands and not call.has("-c"):
        return _project_tool(judge, call, site)
    if [os.path.basename(arg.text) for arg in call.operands[:2]] == ["manage.py", "test"]:
        return judge.run([Arg("pytest"), call.operands[0], *call.operands[2:]], site)
    return _interpreter(judge, call, site)


def _project_tool(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """npx and the like fetch and run whatever they are told to, so only known tools will do."""
    if not call.operands:
        return (UNKNOWN,)
    tool = find_program(call.operands[0].text)
    if tool is None or tool.tool != ("python" if call.program.name == "python" else "node"):
        judge.findings.add(
            "ask",
            f"`{call.program.name}` may run anything as {call.operands[0].text}",
            within_reach=True,
        )
    return judge.run(call.operands, site)


def _xargs(judge: "Commands", call: Invocation, site: "Site") -> Value:
    command, marks = call.operands or [Arg("echo")], call.values("-I", "--replace")
    for fed in site.stdin or (UNKNOWN,):
        item = fed if fed.found else replace(UNKNOWN, splits=not marks, downloaded=fed.downloaded)
        if not (fed.unknown or fed.found):
            judge.name_all([Arg(word) for word in fed.text.split()], site)
        filled = _fill(command, marks[-1].text, item) if marks else [*command, item]
        judge.run(filled, replace(site, stdin=None))
    return (UNKNOWN,)


def _fill(command: list[Arg], mark: str, item: Arg) -> list[Arg]:
    return [
        item
        if arg.text == mark
        else Arg(arg.text.replace(mark, "…"), unknown=True)
        if mark in arg.text
        else arg
        for arg in command
    ]


def _find(judge: "Commands", call: Invocation, site: "Site") -> Value:
    pending, add = call.rest[::-1], judge.findings.add
    roots: list[Arg] = []
    names: list[Arg] = []
    commands: list[list[Arg]] = []
    seen = set()
    while pending:
        word = (arg := pending.pop()).text
        seen.add(word)
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            commands.append([])
            while pending and not (
                pending[-1].text == ";"
                or (pending[-1].text == "+" and commands[-1][-1:] == [Arg("{}")])
            ):
                commands[-1].append(pending.pop())
            pending = pending[:-1]
        elif _FIND_TESTS.fullmatch(word) and pending and not pending[-1].splits:
            value = pending.pop()
            names += [value] if re.search("name|path|regex", word) and word != "-regextype" else []
        elif word.startswith("-") or arg.unknown:
            if not _FIND_FLAGS.fullmatch(word):
                add("risky", f"with {word}, `find` can delete or write")
        elif not _FIND_FLAGS.fullmatch(word):
            roots.append(arg)
    # Names narrow what is found only where nothing inverts or bypasses them.
    narrowed = names and not seen & {"!", "-not", "-prune", ",", "-o", "-or", "-regex", "-iregex"}
    found = []
    for root in roots or [Arg(".")]:
        judge.paths.check("delete" if "-delete" in seen else "list", root, site.cwd)
        for name in [*names, *([] if narrowed else [Arg("*")])]:
            text = f"{root.text.rstrip('/')}/**/{name.text.rpartition('/')[2] or '*'}"
            found.append(Arg(text, pattern=True, found=True, unknown=name.unknown or "-L" in seen))
    for command in filter(None, commands):
        where = replace(site, cwd=None) if seen & {"-execdir", "-okdir"} else site
        for item in found[:8] if len(found) <= 8 else [UNKNOWN]:
            judge.run(_fill(command, "{}", item), where)
    return (UNKNOWN,) if commands or seen & {"-printf", "-ls"} or len(found) > 8 else tuple(found)


def _test(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """`test -v 'a[$(…)]'` runs the substitution, and an unknown word may be that -v."""
    words = call.rest
    for left, right in zip([Arg(""), *words], words, strict=False):
        could_be_v = left.text in ("-v", "-R") or left.unknown
        if right.splits or (could_be_v and (right.unknown or "[" in right.text)):
            judge.opaque([], "this test may evaluate text as code")
    return (UNKNOWN,)


def _printf(judge: "Commands", call: Invocation, site: "Site") -> Value:
    first = call.rest[:1]
    if any(
        arg.unknown
        or arg.pattern
        or arg.text.startswith("-v")
        or re.search(r"%[^a-zA-Z%]*n", arg.text)
        for arg in first
    ):
        judge.opaque([], "`printf` may set a variable, and so evaluate text as code")
    return (UNKNOWN,)


def _echo(judge: "Commands", call: Invocation, site: "Site") -> Value:
    args = call.rest
    if any(arg.unknown or arg.pattern or arg.text[:1] == "-" or "\\" in arg.text for arg in args):
        return (replace(UNKNOWN, downloaded=any(arg.downloaded for arg in args)),)
    return (Arg(" ".join(arg.text for arg in args)),)


def _tar(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    if any(":" in archive.text for archive in call.values("-f", "--file")):
        judge.findings.add("risky", "this archive lies on another machine")
    if call.has("-c", "--create"):
        for archive in call.values("-f", "--file"):
            judge.paths.check("write", archive, site.cwd)
    return None


def _git_checkout(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """Given a path and not a branch, it throws away the changes there."""
    creates = call.has("-b")
    if call.has("--") or len(call.operands) > 1:
        judge.findings.add(
            "risky", "`git checkout` may discard changes to files", within_reach=True
        )
    for arg in () if creates else call.operands:
        like_a_path = re.search(
            r"^[.:/]|/$|[*?\[]|\.[A-Za-z]\w*$|file$|^[A-Z]{5,}$", arg.text
        ) or _SOURCE_FOLDER.match(arg.text)
        if arg.unknown or like_a_path or judge.paths.exists(arg.text, site.cwd or "/") is not False:
            judge.findings.add(
                "risky", f"`git checkout` may discard changes to {arg.text}", within_reach=True
            )
    return (UNKNOWN,)


def _git_push(judge: "Commands", call: Invocation, site: "Site") -> Value:
    forcing = re.compile(r"\+.*|-[a-zA-Z]*f[a-zA-Z]*|--(?:for|force|forc|force-w\S*|mi\w*)")
    if any(forcing.fullmatch(arg.text) for arg in call.rest):
        judge.findings.add("risky", "it force-pushes", guard="force-push")
    if any(re.fullmatch(r":.+|-[a-zA-Z]*d[a-zA-Z]*|--(?:de|pru)\w*", a.text) for a in call.rest):
        judge.findings.add("risky", "it deletes a branch or tag on the remote")
    if any(arg.unknown for arg in call.rest):
        judge.findings.add("risky", "it is only known at run time what is pushed")
    return (UNKNOWN,)


def _git_rev_parse(judge: "Commands", call: Invocation, site: "Site") -> Value:
    words = {arg.text for arg in call.rest}
    if words == {"--show-toplevel"} and site.cwd == judge.scope.project and site.cwd:
        return (Arg(site.cwd),)
    return INERT if words <= {"HEAD", "--short", "--verify", "--abbrev-ref"} else (UNKNOWN,)


def _aws(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    words = " ".join(arg.text for arg in call.operands[:2])
    if not re.fullmatch(
        r"[\w-]+ (?:describe|list)-[\w-]+|s3 ls"
        r"|sts get-caller-identity|configure list(?:-profiles)?|logs tail",
        words,
    ):
        judge.findings.add(
            "risky", f"`aws {words}` may change something or reveal a secret", within_reach=True
        )
    return None


def _cloud(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """gcloud and az put the verb last, after any number of groups."""
    words = [arg.text for arg in call.operands]
    reads = words[-1:] in (["list"], ["show"], ["version"]) or words[-2:-1] == ["describe"]
    changes = re.compile(
        r"create|delete|update|set|add|remove|ssh|scp|cp|mv|rm"
        r"|deploy|start"
        r"|stop|reset|run|invoke|call|submit|publish"
        r"|enable|disable|import|export|execute|restart|resize|suspend|resume|cancel|patch|[\w-]*-[\w-]*"
    )
    if not reads or any(changes.fullmatch(word) for word in words[1:-1]):
        judge.findings.add(
            "risky",
            f"`{call.program.name} {' '.join(words[:4])}` may change something",
            within_reach=True,
        )
    return None


def _sql_client(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """Without a query among its arguments, it runs whatever comes on standard input."""
    query = call.values("-c", "--command", "-e", "--execute") or call.has("-l", "--list")
    if not (query or (call.program.name == "sqlite3" and len(call.operands) > 1)):
        judge.findings.add(
            "risky", f"`{call.program.name}` runs statements that cannot be seen here"
        )
    return None


def _ps(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """One BSD option makes ps read them all in that style, where -e shows the environment."""
    clusters = [re.split("[opC]", a.text)[0] for a in call.rest if re.match(r"-\w", a.text)]
    letters = set("".join(clusters))
    bsd = call.operands or letters & {"x", "u"}
    if ("e" in letters and bsd) or any("env" in arg.text for arg in call.rest):
        judge.findings.add("risky", "it shows the environment of processes, secrets included")
    return None


def _installer(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """Given no task, yarn installs."""
    if not (call.operands or call.has("-v")):
        judge.findings.add("ask", f"`{call.program.name}` installs packages", within_reach=True)
    return None


def _cat(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    if not call.rest and site.stdin:
        return site.stdin
    return None


def _copy(judge: "Commands", call: Invocation, site: "Site") -> Value:
    """Into a folder, the source's name decides which file is written."""
    judge.operands(call, call.operands, call.program.operands, site)
    *sources, target = [*call.operands, *call.values("-t")] or [Arg("")]
    for source in sources:
        if source.text == "/dev/null":
            judge.findings.add("risky", f"it empties {target.text}")
        elif not (source.unknown or target.unknown):
            landing = os.path.join(target.text, os.path.basename(source.text))
            judge.paths.check("write", replace(source, text=landing), site.cwd)
    return (UNKNOWN,)


def _sed(judge: "Commands", call: Invocation, site: "Site") -> Value:
    in_place, operands = call.has("-i", "--in-place"), call.operands
    if in_place and operands[:1] == [Arg("")]:  # BSD's empty backup suffix
        operands = operands[1:]
    if any("/" in suffix.text or "*" in suffix.text for suffix in call.values("-i", "--in-place")):
        judge.findings.add("risky", "`sed` would write its backup elsewhere")
    script = "" if call.has("-e", "--expression") else "sed "
    judge.operands(call, operands, script + ("write" if in_place else "read"), site)
    return (UNKNOWN,)


def _jq(judge: "Commands", call: Invocation, site: "Site") -> Value | None:
    """--arg takes two words, so that any operand may be the filter."""
    if call.has("--arg", "--argjson"):
        judge.operands(call, call.operands, "jq", site)
    return None


HANDLERS: dict[str, Callable[["Commands", Invocation, "Site"], Value | None]] = {
    "aws": _aws,
    "cat": _cat,
    "cloud": _cloud,
    "copy": _copy,
    "echo": _echo,
    "env": _env,
    "evaluate": _evaluate,
    "find": _find,
    "git-checkout": _git_checkout,
    "git-push": _git_push,
    "git-rev-parse": _git_rev_parse,
    "installer": _installer,
    "interpreter": _interpreter,
    "jq": _jq,
    "paths": lambda *_: None,  # undoes `wraps`
    "sed": _sed,
    "printenv": _printenv,
    "printf": _printf,
    "project-tool": _project_tool,
    "ps": _ps,
    "python": _python,
    "shell": _shell,
    "sql-client": _sql_client,
    "tar": _tar,
    "test": _test,
    "xargs": _xargs,
}
