"""Judges a command's operands and the values of its options, each by its role in the catalogue."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import cast, get_args
from urllib.parse import unquote

from daemon.base.calls import Search, within
from daemon.base.masking import excerpt
from daemon.policy import wording, work
from daemon.policy.access import Access
from daemon.policy.changes import Manner
from daemon.policy.concerns import Concerns
from daemon.policy.network import check_url
from daemon.policy.paths import Paths
from daemon.policy.programs import FLAG, OPTIONAL, Invocation
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret, is_secret
from daemon.policy.shell import languages
from daemon.policy.shell.searches import SEARCHES
from daemon.policy.shell.values import Arg, Site
from daemon.policy.verbs import risk_in

_ACCESSES = frozenset(get_args(Access))
_RECURSIVE = ("-r", "-R", "--recursive", "-d", "--directories")
_URL = re.compile(r"\w+://|(?:npm|jsr|data):")
_EXCLUDING_PATHSPEC = re.compile(r":[!^]|:\(exclude")


def _alternatives(pattern: str) -> list[str]:
    """`*.{pem,txt}` as two patterns. Braces that are not this simple may stand for anything."""
    if found := re.fullmatch(r"([^{]*)\{([^{}]*)\}([^{]*)", pattern):
        return [found[1] + item + found[3] for item in found[2].split(",")]
    return [re.sub(r"\{.*\}", "?*", pattern)]


def _roles_at(index: int, operands: Sequence[Arg], roles: list[str]) -> list[str]:
    if roles[0].endswith("*"):  # as in `cp SOURCE... TARGET`
        return [roles[1] if index == len(operands) - 1 else roles[0][:-1]]
    place = min(index, len(roles) - 1)  # the last role repeats
    # A pattern may fill this place and the following ones.
    return roles[place:] if operands[index].pattern else [roles[place]]


def _manner(access: Access, invocation: Invocation) -> Manner | None:
    program = invocation.program
    if access == "move":
        return "adds" if invocation.has("-k", "--keep") and not program.special else "removes"
    if program.special == "copy":
        return None  # its handler works out where the sources land
    return program.changes or ("removes" if access == "delete" else "overwrites")


class Operands:
    """Turns a role such as `write`, `url` or `sed` into the check that it calls for."""

    def __init__(self, scope: Scope, concerns: Concerns, paths: Paths) -> None:
        self._scope = scope
        self._concerns = concerns
        self._paths = paths

    def check_unexplained(self, args: Sequence[Arg], site: Site) -> None:
        """For arguments whose role is unknown, so that any of them may be a path or a command."""
        for arg in args:
            self._concerns.work.spend(work.WORD + len(arg.text) // 10)
            text = re.sub(r"^(?:-{0,2}[\w-]+=)?@?", "", arg.text)  # as in `--body=@file`
            if re.search(r"[./]", text) and not re.search(r"\s|://", text):
                self._paths.check("name", replace(arg, text=text), site.cwd)
        self._concerns.mentions += [arg.text for arg in args]

    def check_options(self, invocation: Invocation, site: Site) -> Site:
        """Returns where the command runs, which an option such as `git -C` changes."""
        for name, role, value in invocation.given:
            if value is None:
                continue
            if role == "cd":
                self._paths.check("list", value, site.cwd)
                lost = value.unknown or value.pattern or site.cwd is None
                cwd = None if lost else self._paths.resolve(value.text, site.cwd or "/")
                site = replace(site, cwd=cwd)
            elif role in (FLAG, OPTIONAL):
                if name not in invocation.program.option_roles:  # only a wildcard let it in
                    self._paths.check("name", value, site.cwd)
            elif role == "text":
                if value.splits:
                    self._concerns.add("ask", f"the value of {name} may turn into further options")
            else:
                self._check_operand(role, value, invocation, site)
        return site

    def check(
        self, invocation: Invocation, operands: Sequence[Arg], roles: str, site: Site
    ) -> None:
        """`roles` is in the catalogue's notation."""
        program = invocation.program
        listed = roles.split()
        # Whatever such a program is given, as an option or otherwise, it can do no harm with it.
        takes_anything = (
            "*" in program.option_roles and not program.never and set(listed) <= {"text", "list"}
        )
        reads_its_input = site.stdin is not None and not invocation.has(*_RECURSIVE)
        search = SEARCHES[program.searches](invocation) if program.searches else None
        if listed[-1] == "revision" and site.cwd == self._scope.home:  # a repository of dotfiles
            self._paths.check("search", Arg("."), site.cwd)
        if listed[-1] == "revision" and search:
            self._search_revisions(operands[len(listed) - 1 :], search, site)
        # Given no path, a search takes the working directory.
        if listed[-1] == "search" and len(operands) < len(listed) and not reads_its_input:
            self._paths.check("search", Arg("."), site.cwd, search)
        for index, arg in enumerate(operands):
            may_be_an_option = arg.unknown and (arg.splits or arg.text.startswith("…"))
            if may_be_an_option and not takes_anything:
                self._concerns.add(
                    "ask", f"an argument of `{program.name}` is only known at run time"
                )
            for role in _roles_at(index, operands, listed):
                if role == "search" and arg.text != "-":
                    self._paths.check("search", arg, site.cwd, search)
                else:
                    self._check_operand(role, arg, invocation, site)
            if (program.only and not re.fullmatch(program.only, arg.text, re.S)) or (
                program.unless and re.search(program.unless, arg.text, re.I)
            ):
                self._report_unexpected(arg, invocation, risky=bool(program.unless))

    def _search_revisions(self, operands: Sequence[Arg], search: Search, site: Site) -> None:
        """Each operand is a path, a pattern for paths, or a commit. The last two narrow nothing."""
        named = [arg for arg in operands if not _EXCLUDING_PATHSPEC.match(arg.text)]
        left_out = [arg.text[2:] for arg in operands if re.match(r":[!^]", arg.text)]
        search = replace(search, skipped_folders=tuple(f"/{name}" for name in left_out))
        without = tuple(f"!/{name}" if "*" not in name else f"!{name}" for name in left_out)
        folders = [a for a in named if site.cwd and self._paths.exists(a.text, site.cwd)]
        patterns = [arg.text.rpartition("/")[2] for arg in named if "*" in arg.text]
        for folder in folders:
            self._paths.check("search", folder, site.cwd, replace(search, globs=without))
        if patterns or not folders or any(arg.text.startswith(":") for arg in named):
            # To git a `*` also matches `/`, so only a pattern's ending says which files it picks.
            globs = ["*" + pattern.rpartition("*")[2] for pattern in patterns]
            from_top = any(re.match(r":/|:\(top", arg.text) for arg in named)
            root = Arg(self._scope.project if from_top else ".")
            self._paths.check("search", root, site.cwd, replace(search, globs=(*globs, *without)))

    def _check_operand(self, role: str, arg: Arg, invocation: Invocation, site: Site) -> None:
        add = self._concerns.add
        name = invocation.program.name
        if role == "text" or (arg.text == "-" and role in ("read", "search", "write")):
            return
        if role in _ACCESSES:
            self._check_path(cast(Access, role), arg, invocation, site)
        elif role == "download":
            if arg.text not in ("-", "/dev/null"):
                add("ask", f"it saves a download as {arg.text}", wildcard_answers=True)
                self._paths.check("write", arg, site.cwd)
        elif role == "new-ref":
            add("commit", f"it makes the {name.split()[-1]} {arg.text}", wildcard_answers=True)
            self._paths.check("code", Arg("."), site.cwd)
        elif role == "url":
            check_url(arg.text, self._scope, self._concerns)
        elif role == "filter":
            self._check_filter(arg)
        elif role == "endpoint":
            if is_secret(unquote(arg.text.partition("?")[0])):
                self._concerns.add_known("risky", f"{arg.text} holds secrets")
        elif role == "revision":
            self._check_revision(arg, site)
        elif role in languages.HARMLESS:
            self._check_language(role, arg, invocation)
        elif role == "task":
            self._check_task(arg, invocation)
        else:
            self._report_unexpected(arg, invocation, risky=False)
            self.check_unexplained([arg], site)

    def _check_task(self, arg: Arg, invocation: Invocation) -> None:
        risk = risk_in([arg.text])
        level = "risky" if risk else languages.task_level(arg.text)
        doubt = ", whose commands nightdesk does not read" if level == "ask" else risk
        tasks = invocation.operands if invocation.program.operands == "task" else [arg]
        named = ", ".join(task.text for task in tasks[:8])
        noun = "tasks" if len(tasks) > 1 else "task"
        runs = f"`{invocation.program.name}` runs the {noun} {named}{doubt}"
        self._concerns.add(
            level,
            wording.of_subcommand(invocation) or runs,
            wildcard_answers=True,
            opaque=level in ("ask", "risky"),
            telling=True,
        )

    def _check_path(self, access: Access, arg: Arg, invocation: Invocation, site: Site) -> None:
        add = self._concerns.add
        name = invocation.program.name
        if access in ("read", "code") and _URL.match(arg.text):
            add("ask", f"`{name}` may fetch {arg.text}")
        if access in ("read", "code") and re.fullmatch(r"@[^/]*|@[./].*", arg.text):
            add("ask", f"`{name}` may take further arguments from {arg.text[1:]}")
        is_formatter = access == "code" and invocation.program.level == "edit" and not arg.unknown
        if (
            is_formatter
            and site.cwd
            and not within(self._paths.resolve(arg.text, site.cwd), self._scope.project)
        ):
            add("risky", f"`{name}` rewrites {arg.text}, outside the project")
        self._paths.check(access, arg, site.cwd, manner=_manner(access, invocation))

    def _check_filter(self, arg: Arg) -> None:
        """A pattern that picks the files to search."""
        self._concerns.work.spend((1 + arg.text.count(",")) * (work.PATTERN + 20 * len(arg.text)))
        aims = any(aims_at_secret(p, hidden_too=True) for p in _alternatives(arg.text))
        if (arg.unknown or aims) and not arg.text.startswith("!"):
            self._concerns.add_known("risky", f"{arg.text} can match a secret")

    def _check_revision(self, arg: Arg, site: Site) -> None:
        """For git, a commit, a pathspec, or both as in HEAD:path."""
        self._concerns.work.spend(
            work.PATTERN + 20 * len(arg.text) if glob.has_magic(arg.text) else 0
        )
        path = re.sub(r"^:\(.*?\)|^:[!^/]|^.*:", "", arg.text)
        if re.match(r"/|\.\./", arg.text):  # a plain path, whatever colons it holds
            path = arg.text
        excluded = _EXCLUDING_PATHSPEC.match(arg.text)
        if aims_at_secret(path, hidden_too=True) and not excluded:
            self._concerns.add_known("risky", f"{arg.text} holds secrets")
        else:
            access: Access = "read" if arg.pattern else "search"
            self._paths.check(access, replace(arg, text=path or "."), site.cwd)

    def _check_language(self, role: str, arg: Arg, invocation: Invocation) -> None:
        self._concerns.work.spend(min(len(arg.text), 4000) ** 2 // 100)
        if arg.unknown or arg.pattern or not languages.HARMLESS[role](arg.text):
            given = languages.DOUBTS[role].format(excerpt(arg.text, 40))
            if arg.unknown:
                given = "a script or value that is only known at run time"
            self._concerns.add(
                "risky", f"`{invocation.program.name}` is given {given}", opaque=True
            )
            self._concerns.mentions.append(arg.text)

    def _report_unexpected(self, arg: Arg, invocation: Invocation, *, risky: bool) -> None:
        self._concerns.mentions.append(arg.text)
        risk = risk_in([arg.text])
        self._concerns.add(
            "risky" if risky or risk else "ask",
            wording.of_unfitting_operand(invocation, arg, risk),
            wildcard_answers=True,
            opaque=True,
        )
