"""Judges one command, given its expanded arguments."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args
from urllib.parse import unquote

from daemon.base.calls import Search, plain_path, within
from daemon.base.masking import excerpt
from daemon.policy import known, work
from daemon.policy.findings import Findings, Level
from daemon.policy.network import check_url
from daemon.policy.paths import Access, Paths
from daemon.policy.programs import (
    FLAG,
    OPTIONAL,
    Invocation,
    find_program,
    program_name,
    sort_arguments,
)
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret, is_secret
from daemon.policy.shell import languages, special
from daemon.policy.shell.owners_rules import Command, OwnersRules
from daemon.policy.shell.searches import SEARCHES
from daemon.policy.shell.syntax import PastLimit
from daemon.policy.shell.values import INERT, UNKNOWN, Arg, Value

_SYSTEM_BINS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_PROJECT_BIN = re.compile(r"(?:^|/)(?:node_modules/\.bin|\.?venv/bin|vendor/bin)$")
_RISKY_VERB = re.compile(
    r"(?:^|[:_-])(?:push|publish|unpublish|deploy|release|upload|delete|destroy|drop|remove|rm|rmi|rb"
    r"|prune|purge|wipe|reset|clean|terminate|uninstall|apply|login|auth|token|secrets?"
    r"|credentials?|password|flush|flushall|flushdb|truncate"
    r"|nuke|erase|teardown|rollback|downgrade)(?:$|[:_-])",
    re.IGNORECASE,
)
_ACCESSES = frozenset(get_args(Access))
_RECURSIVE = ("-r", "-R", "--recursive", "-d", "--directories")
_URL = re.compile(r"\w+://|(?:npm|jsr|data):")
# An option with no URL in it, the project itself as in `.[dev]`, or a requirements file.
_OWN_DEPENDENCIES = re.compile(r"-[^:]*|\./?(?:\[[\w,-]+\])?|[\w./-]+\.txt")
_PICKS_DEPENDENCIES = ("--extra", "--group", "--omit")
_DOES = {
    "test": "runs the project's code",
    "edit": "changes files",
    "commit": "changes the local repository",
    "ask": "is not known to be safe",
    "risky": "can destroy, publish or reveal something",
    "firm": "controls nightdesk or an agent's hooks",
}


def _alternatives(pattern: str) -> list[str]:
    found = re.fullmatch(r"([^{]*)\{([^{}]*)\}([^{]*)", pattern)
    return (
        [found[1] + item + found[3] for item in found[2].split(",")]
        if found
        else [re.sub(r"\{.*\}", "?*", pattern)]
    )


def _sorting_cost(arg: Arg) -> int:
    """Each letter of `-abc` is looked up as an option."""
    letters = len(arg.text.partition("=")[0]) if arg.text.startswith("-") else 0
    return work.WORD + 3 * letters + len(arg.text) // 4


def _is_ordinary(root: Arg) -> bool:
    """What a search finds there lies below the working directory, and no secret is singled out."""
    leaves = root.text.startswith("/") or ".." in root.text.split("/")
    return not (leaves or root.unknown or aims_at_secret(root.text, hidden_too=True))


def _names_a_package(args: Sequence[Arg]) -> bool:
    """Its install scripts are a stranger's. What the project declares is trusted like its tests."""
    words = [arg.text for arg in args]
    return any(
        not (_OWN_DEPENDENCIES.fullmatch(word) or before in _PICKS_DEPENDENCIES)
        for before, word in zip(["", *words], words, strict=False)
    )


def _roles_at(index: int, operands: Sequence[Arg], roles: list[str]) -> list[str]:
    if roles[0].endswith("*"):  # as in `cp SOURCE... TARGET`
        return [roles[1] if index == len(operands) - 1 else roles[0][:-1]]
    # A pattern may fill this place and the following ones.
    return roles[min(index, len(roles) - 1) :][: None if operands[index].pattern else 1]


# The variables that are set for one command, as in `CI=1 make`.
Settings = Sequence[tuple[str, Value]]


@dataclass(frozen=True)
class Site:
    """Where a command runs, and what it is fed."""

    cwd: str | None
    stdin: Value | None = None


class Commands:
    def __init__(
        self, scope: Scope, findings: Findings, run_script: Callable[[str, Site], Value]
    ) -> None:
        self.scope, self.findings, self.run_script = scope, findings, run_script
        self.paths = Paths(scope, findings)
        self._rules = OwnersRules(scope, findings)
        self._depth = 0

    def run(self, args: Sequence[Arg], site: Site, settings: Settings = ()) -> Value:
        """Record what the command needs, and return what it may print."""
        if self._depth > 20:
            raise PastLimit("too many wrappers")
        self.findings.work.spend(work.COMMAND + sum(map(_sorting_cost, args)))
        if args[0].unknown or args[0].pattern:
            self.opaque(args, "it is only known at run time which program runs")
            self.builtin(args, site, settings, len(self.findings.items))
            return (UNKNOWN,)
        self._depth += 1
        mark = len(self.findings.items)
        try:
            call = self._identify(args, site)
            output = self._judge(call, args, site) if call else self._stranger(args, site)
        finally:
            self._depth -= 1
        self._apply_rules(Command(args, call, site.cwd, site.stdin is not None), settings, mark)
        if site.stdin and any(arg.downloaded for arg in site.stdin):
            return (replace(UNKNOWN, downloaded=True),)
        return output

    def builtin(self, args: Sequence[Arg], site: Site, settings: Settings, mark: int) -> None:
        """Rules apply to what the shell does itself too. Its findings start at `mark`."""
        self._apply_rules(Command(args, None, site.cwd), settings, mark)

    def script(self, args: Sequence[Arg], site: Site) -> None:
        """An interpreter runs it, which an ask or deny rule for the script itself is about too."""
        self.paths.check("script", args[0], site.cwd)
        self._rules.apply_deny_and_ask(Command(args, None, site.cwd))

    def _apply_rules(self, command: Command, settings: Settings, mark: int) -> None:
        items, start = self.findings.items, len(self.findings.items)
        spelled = []
        for name, value in settings:
            self.assign(name, value, exported=True)
            only = value[0] if len(value) == 1 else UNKNOWN
            spelled.append(replace(only, text=f"{name}={only.text}"))
        of_settings = items[start:]
        del items[start:]
        self._rules.apply(replace(command, settings=spelled), mark, of_settings)

    def opaque(self, args: Sequence[Arg], reason: str) -> None:
        """Code that cannot be read here is about to run."""
        if any(arg.downloaded for arg in args):
            self.findings.add("risky", "it runs a download unseen", guard="pipe-to-shell")
        self.findings.add("risky", reason, opaque=True, hidden=True)
        self.findings.unseen = True

    def assign(self, name: str, value: Value, *, exported: bool) -> None:
        if known.listed("number_variables", name) and not all(a.text.isdigit() for a in value):
            self.opaque([], f"zsh works out {name} as arithmetic, which can run a command")
        if known.listed("safe_variables", name) and not any(
            "/" in a.text for a in value if name != "TZ"
        ):
            return
        if known.listed("pager_variables", name) and {a.text for a in value} <= {"", "cat", "true"}:
            return
        steers = known.listed("steering_variables", name)
        if steers or exported:
            self.findings.add("ask", f"setting {name} can change what runs", opaque=steers)
        if steers:
            self.findings.mentions += [arg.text for arg in value]

    def is_project_tool(self, path: str, site: Site) -> bool:
        folder, name = os.path.split(path)
        local = site.cwd and within(plain_path(site.cwd, folder), self.scope.project)
        usual = _PROJECT_BIN.search(folder) or name in ("gradlew", "mvnw")
        return bool(local and usual and ":" not in folder)

    def was_just_written(self, script: Arg, site: Site) -> bool:
        """Then the line itself says what the script does, and a rule for running it would not."""
        written = self.findings.written
        return bool(written) and self.paths.resolve(script.text, site.cwd or "/") in written

    def _identify(self, args: Sequence[Arg], site: Site) -> Invocation | None:
        folder, name = os.path.split(args[0].text)
        program = find_program(program_name(name)) if " " not in name else None
        if program is None:
            return None
        if folder and folder not in _SYSTEM_BINS:
            trusted = self.is_project_tool(args[0].text, site)
            level: Level = "test" if trusted else "ask"
            self.findings.add(
                level, f"it runs {args[0].text}", within_reach=True, opaque=not trusted
            )
        return sort_arguments(program, args[1:])

    def _stranger(self, args: Sequence[Arg], site: Site) -> Value:
        name = args[0].text
        words = [os.path.basename(name).rsplit(".", 1)[0], *(arg.text for arg in args[1:4])]
        if any(_RISKY_VERB.search(word) for word in words if word[:1] != "-"):
            self.findings.add(
                "risky", f"`{name}` may destroy or publish something", within_reach=True
            )
        self.findings.add(
            "ask",
            f"`{name}` is not a program that the policy knows",
            within_reach=True,
            opaque=True,
            hidden="/" in name and self.was_just_written(args[0], site),
        )
        self.name_all(args[1:], site)
        return (UNKNOWN,)

    def name_all(self, args: Sequence[Arg], site: Site) -> None:
        """What a program does with its arguments is unknown, so any may be a path or a command."""
        for arg in args:
            self.findings.work.spend(work.WORD + len(arg.text) // 10)
            text = re.sub(r"^(?:-{0,2}[\w-]+=)?@?", "", arg.text)
            if re.search(r"[./]", text) and not re.search(r"\s|://", text):
                self.paths.check("name", replace(arg, text=text), site.cwd)
        self.findings.mentions += [arg.text for arg in args]

    def _judge(self, call: Invocation, args: Sequence[Arg], site: Site) -> Value:
        program, add = call.program, self.findings.add
        usual = () if program.level == "risky" else ("--version", "--help")
        if len(args) == 2 and args[1].text in (*usual, *program.alone.split()):
            return (UNKNOWN,)
        does = f"`{call.title}` {program.does or _DOES.get(program.level, '')}"
        unknown = program.opaque or (program.known_by_name and not program.does)
        unknown |= program.installs and _names_a_package(call.rest)
        opaque = unknown and program.level in ("ask", "risky")
        add(program.level, does, guard=program.guard, within_reach=True, opaque=opaque)
        if program.known_by_name:
            return self._undescribed(call, site)
        self._strangers(call, site, quietly=program.level == "risky")
        site = self._options(call, site)
        names_its_targets = program.operands.split()[-1] in ("write", "move")
        if program.level in ("test", "edit", "commit") and not names_its_targets:
            self.paths.check("code", Arg("."), site.cwd)
        if program.sends and any(arg.unknown or arg.pattern for arg in args):
            add("risky", f"`{program.name}` would send something that is only known at run time")
        if program.form and not re.fullmatch(program.form, " ".join(a.text for a in call.operands)):
            named = " ".join([program.name, *(arg.text for arg in call.operands[:3])])
            level: Level = "risky" if program.sends else "ask"
            add(
                level,
                f"`{named}` may change something or reveal a secret",
                within_reach=True,
                opaque=True,
            )
        if program.wraps is not None and not program.special:
            return self.wrapped(call.operands[program.wraps :], site)
        if program.special and (output := special.HANDLERS[program.special](self, call, site)):
            return output
        self.operands(call, call.operands, program.operands, site)
        return self._output(call, site)

    def _undescribed(self, call: Invocation, site: Site) -> Value:
        """It takes a person anyway. What is left to find is whether it is worse than that."""
        if any(_RISKY_VERB.search(arg.text) for arg in call.operands[:3]):
            self.findings.add("risky", f"`{call.title}` {_DOES['risky']}", within_reach=True)
        self._strangers(call, site, quietly=True)
        self._options(call, site)
        self.name_all(call.rest, site)
        return (replace(UNKNOWN, downloaded=call.program.sends),)

    def wrapped(self, args: Sequence[Arg], site: Site) -> Value:
        return self.run(args, site) if args else (UNKNOWN,)

    def _strangers(self, call: Invocation, site: Site, *, quietly: bool) -> None:
        name = call.program.name
        banned = {
            *call.program.never.split(),
            *(find_program(name.split()[0]) or call.program).never.split(),
        }
        for option in call.strangers:
            if any(option == b or (option[:2] == "--" and b.startswith(option)) for b in banned):
                self.findings.add("risky", f"`{name} {option}` can destroy, send or run something")
            elif not quietly:
                self.findings.add(
                    "ask",
                    f"{option} is not a known option of `{name}`",
                    within_reach=True,
                    opaque=True,
                )
        if call.strangers:
            self.name_all(call.rest, site)

    def _options(self, call: Invocation, site: Site) -> Site:
        for name, role, value in call.given:
            if value is None:
                continue
            if role == "cd":
                self.paths.check("list", value, site.cwd)
                lost = value.unknown or value.pattern or site.cwd is None
                site = replace(
                    site, cwd=None if lost else self.paths.resolve(value.text, site.cwd or "/")
                )
            elif role in (FLAG, OPTIONAL):
                if name not in call.program.table:
                    self.paths.check("name", value, site.cwd)
            elif role == "text":
                if value.splits:
                    self.findings.add("ask", f"the value of {name} may turn into further options")
            else:
                self._operand(role, value, call, site)
        return site

    def operands(self, call: Invocation, operands: Sequence[Arg], roles: str, site: Site) -> None:
        program, listed = call.program, roles.split()
        # Whatever such a program is given, as an option or otherwise, it can do no harm with it.
        carefree = "*" in program.table and not program.never and set(listed) <= {"text", "list"}
        fed = site.stdin is not None and not call.has(*_RECURSIVE)
        search = SEARCHES[program.searches](call) if program.searches else None
        if listed[-1] == "revision" and site.cwd == self.scope.home:  # a repository of dotfiles
            self.paths.check("search", Arg("."), site.cwd)
        if listed[-1] == "revision" and search:
            self._search_revisions(operands[len(listed) - 1 :], search, site)
        if listed[-1] == "search" and len(operands) < len(listed) and not fed:
            self.paths.check("search", Arg("."), site.cwd, search)
        for index, arg in enumerate(operands):
            if arg.unknown and not carefree and (arg.splits or arg.text.startswith("…")):
                self.findings.add(
                    "ask", f"an argument of `{program.name}` is only known at run time"
                )
            for role in _roles_at(index, operands, listed):
                if role == "search" and arg.text != "-":
                    self.paths.check("search", arg, site.cwd, search)
                else:
                    self._operand(role, arg, call, site)
            if (program.only and not re.fullmatch(program.only, arg.text, re.S)) or (
                program.unless and re.search(program.unless, arg.text, re.I)
            ):
                self._unexpected(arg, call, risky=bool(program.unless))

    def _search_revisions(self, operands: Sequence[Arg], search: Search, site: Site) -> None:
        """Each operand is a path, a pattern for paths, or a commit. The last two narrow nothing."""
        named = [arg for arg in operands if not re.match(r":[!^]|:\(exclude", arg.text)]
        left_out = [arg.text[2:] for arg in operands if re.match(r":[!^]", arg.text)]
        search = replace(search, skipped_folders=tuple(f"/{name}" for name in left_out))
        without = tuple(f"!/{name}" if "*" not in name else f"!{name}" for name in left_out)
        folders = [a for a in named if site.cwd and self.paths.exists(a.text, site.cwd)]
        patterns = [arg.text.rpartition("/")[2] for arg in named if "*" in arg.text]
        for folder in folders:
            self.paths.check("search", folder, site.cwd, replace(search, globs=without))
        if patterns or not folders or any(arg.text.startswith(":") for arg in named):
            # To git a `*` also matches `/`, so only a pattern's ending says which files it picks.
            globs = ["*" + pattern.rpartition("*")[2] for pattern in patterns]
            from_top = any(re.match(r":/|:\(top", arg.text) for arg in named)
            root = Arg(self.scope.project if from_top else ".")
            self.paths.check("search", root, site.cwd, replace(search, globs=(*globs, *without)))

    def _operand(self, role: str, arg: Arg, call: Invocation, site: Site) -> None:
        add, name = self.findings.add, call.program.name
        if role == "text" or (arg.text == "-" and role in ("read", "search", "write")):
            return
        if role in _ACCESSES:
            self._path(cast(Access, role), arg, call, site)
        elif role == "download":
            if arg.text not in ("-", "/dev/null"):
                add("ask", f"it saves a download as {arg.text}", within_reach=True)
                self.paths.check("write", arg, site.cwd)
        elif role == "new-ref":
            add("commit", f"`{name}` makes {arg.text}", within_reach=True)
            self.paths.check("code", Arg("."), site.cwd)
        elif role == "url":
            check_url(arg.text, self.scope, self.findings)
        elif role == "filter":
            self._filter(arg)
        elif role == "endpoint":
            if is_secret(unquote(arg.text.partition("?")[0])):
                add("risky", f"{arg.text} holds secrets")
        elif role == "revision":
            self._revision(arg, site)
        elif role in languages.HARMLESS:
            self._language(role, arg, call)
        elif role == "task":
            level = "risky" if _RISKY_VERB.search(arg.text) else languages.task_level(arg.text)
            tasks = call.operands if call.program.operands == "task" else [arg]
            named = ", ".join(task.text for task in tasks[:8])
            noun = "tasks" if len(tasks) > 1 else "task"
            opaque = level in ("ask", "risky")
            add(level, f"`{name}` runs the {noun} {named}", within_reach=True, opaque=opaque)
        else:
            self._unexpected(arg, call, risky=False)
            self.name_all([arg], site)

    def _path(self, access: Access, arg: Arg, call: Invocation, site: Site) -> None:
        add, name = self.findings.add, call.program.name
        if access in ("read", "code") and _URL.match(arg.text):
            add("ask", f"`{name}` may fetch {arg.text}")
        if access in ("read", "code") and re.fullmatch(r"@[^/]*|@[./].*", arg.text):
            add("ask", f"`{name}` may take further arguments from {arg.text[1:]}")
        formats = access == "code" and call.program.level == "edit" and not arg.unknown
        if (
            formats
            and site.cwd
            and not within(self.paths.resolve(arg.text, site.cwd), self.scope.project)
        ):
            add("risky", f"`{name}` rewrites {arg.text}, outside the project")
        self.paths.check(access, arg, site.cwd)

    def _filter(self, arg: Arg) -> None:
        """A pattern that picks the files to search."""
        self.findings.work.spend((1 + arg.text.count(",")) * (work.PATTERN + 20 * len(arg.text)))
        aims = any(aims_at_secret(p, hidden_too=True) for p in _alternatives(arg.text))
        if (arg.unknown or aims) and not arg.text.startswith("!"):
            self.findings.add("risky", f"{arg.text} can match a secret")

    def _revision(self, arg: Arg, site: Site) -> None:
        """For git, a commit, a pathspec, or both as in HEAD:path."""
        self.findings.work.spend(
            work.PATTERN + 20 * len(arg.text) if glob.has_magic(arg.text) else 0
        )
        path = re.sub(r"^:\(.*?\)|^:[!^/]|^.*:", "", arg.text)
        if re.match(r"/|\.\./", arg.text):  # a plain path, whatever colons it holds
            path = arg.text
        excluded = re.match(r":[!^]|:\(exclude", arg.text)
        if aims_at_secret(path, hidden_too=True) and not excluded:
            self.findings.add("risky", f"{arg.text} holds secrets")
        else:
            access: Access = "read" if arg.pattern else "search"
            self.paths.check(access, replace(arg, text=path or "."), site.cwd)

    def _language(self, role: str, arg: Arg, call: Invocation) -> None:
        self.findings.work.spend(min(len(arg.text), 4000) ** 2 // 100)
        if arg.unknown or arg.pattern or not languages.HARMLESS[role](arg.text):
            given = f"`{call.program.name}` is given `{excerpt(arg.text, 120)}`"
            complaint = languages.COMPLAINTS.get(role, "is not known to be safe")
            self.findings.add("risky", f"{given}, which {complaint}", opaque=True)
            self.findings.mentions.append(arg.text)

    def _unexpected(self, arg: Arg, call: Invocation, *, risky: bool) -> None:
        self.findings.mentions.append(arg.text)
        self.findings.add(
            "risky" if risky or _RISKY_VERB.search(arg.text) else "ask",
            f"`{call.program.name}` is not known to be safe with `{arg.text}`",
            within_reach=True,
            opaque=True,
        )

    def _output(self, call: Invocation, site: Site) -> Value:
        prints = call.program.prints
        if prints == "inert" or (prints == "count" and not call.operands):
            return INERT
        if prints == "cwd" and site.cwd:
            return (Arg(site.cwd),)
        if prints == "names":
            return (
                (Arg("./**/*", pattern=True, found=True),)
                if all(map(_is_ordinary, call.operands))
                else (UNKNOWN,)
            )
        if prints == "lines" and site.stdin and all(arg.found for arg in site.stdin):
            whole_lines = len(call.operands) == call.program.operands.startswith("text")
            return (
                site.stdin
                if whole_lines and not call.has("-o", "-c", "--only-matching", "--bytes")
                else (UNKNOWN,)
            )
        return (replace(UNKNOWN, downloaded=call.program.sends),)
