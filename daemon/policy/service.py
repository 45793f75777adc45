"""Puts together the scope of a call from the settings, and has it judged."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from daemon.base.calls import Call, plain_path
from daemon.base.home import Home
from daemon.base.pipelines import Pipeline
from daemon.config.model import Live
from daemon.config.rules import Rule, parse_rule, parse_rules
from daemon.policy.adopted import adoptable
from daemon.policy.model import Asker, Verdict
from daemon.policy.review import is_too_wide
from daemon.policy.rule_set import RuleSet
from daemon.policy.scope import UNKNOWN_HOME, Scope

# By host, project and conversation: the rules that were added from cards.
Granted = Callable[[str, str, str | None], tuple[str, ...]]


@lru_cache(maxsize=256)
def _rule_set(
    texts: tuple[str, ...],
    home: str,
    projects: tuple[str, ...],
    *,
    strict: bool,
    granted: tuple[str, ...] = (),
    adopted: tuple[str, ...] = (),
) -> RuleSet:
    rules = [rule for text in texts for rule in parse_rules(text)]
    return RuleSet([*rules, *_usable(granted), *adoptable(adopted)], home, projects, strict=strict)


def _usable(granted: tuple[str, ...]) -> Iterator[Rule]:
    for text in granted:
        with contextlib.suppress(ValueError):
            if not is_too_wide(rule := parse_rule(text)):
                yield replace(rule, granted=True)


def _remote_home(asker: Asker) -> str:
    """As its hook says; failing that, the home that the project lies in."""
    if re.fullmatch(r"(?:/[^/\0]{1,255}){1,16}/?", asker.home):
        return plain_path("/", asker.home)
    around = re.match(r"(?:/root|/(?:home|Users)/[^/]+)(?=/|$)", asker.project)
    return around[0] if around else UNKNOWN_HOME


def _temporary_folders() -> tuple[str, ...]:
    """The usual ones and $TMPDIR, each also by its real path. The longest comes first."""
    named = filter(os.path.isabs, ("/tmp", "/var/tmp", os.environ.get("TMPDIR", "")))
    folders = {form(folder) for folder in named for form in (os.path.normpath, os.path.realpath)}
    return tuple(sorted(folders - {"/"}, key=len, reverse=True))


class Policy:
    """The policy as the rest of the daemon sees it. It follows the settings as they change."""

    def __init__(self, live: Live, granted: Granted, home: Home, protected: Sequence[str]) -> None:
        self._live = live
        self._granted = granted
        self._protected = tuple(protected)
        self._desk_home = os.path.realpath(home.root)
        self._user_home = os.path.realpath(os.path.expanduser("~"))
        self._temporary = _temporary_folders()
        self.port = live.core.server.port

    def judge(self, call: Call, asker: Asker, *, quick: bool = False) -> Verdict:
        from daemon.policy.judge import judge  # the shell parser is not needed to start serving

        return judge(call, self.scope(asker), quick=quick)

    def literal(self, command: str, outputs: Mapping[tuple[str, ...], str]) -> list[Pipeline]:
        """The command with nothing left to expand. Raises Refusal. Call it in a thread."""
        from daemon.policy.shell.literal import literal

        return literal(command, outputs)

    def scope(self, asker: Asker) -> Scope:
        project = asker.origin or asker.project
        settings = self._live.core.policy
        tables = [settings, *(settings.projects[k] for k in self.project_keys(asker.host, project))]
        granted = self._granted(asker.host, project, asker.conversation)
        home = _remote_home(asker) if asker.host else self._user_home
        # In a worktree, ask and deny rules cover its origin too. Allow rules cover only itself.
        projects = tuple(filter(None, dict.fromkeys((asker.project, project))))
        allow = tuple(rule for table in tables for rule in table.allow)
        ask = tuple(rule for table in tables for rule in table.ask)
        deny = tuple(rule for table in tables for rule in table.deny)
        profile = asker.profile or next(t.profile for t in reversed(tables) if t.profile)
        widened = None
        if asker.adopted:
            widened = _rule_set(
                allow, home, projects[:1], strict=False, granted=granted, adopted=asker.adopted
            )
        return Scope(
            project=asker.project,
            remote=bool(asker.host) or asker.in_cell,
            in_cell=asker.in_cell,
            holder="" if asker.host else asker.holder,
            home=home,
            desk_home=f"{home}/.nightdesk" if asker.host else self._desk_home,
            port=self.port,
            protected=self._protected,
            profile="commit" if profile == "confined" and not asker.in_cell else profile,
            relaxed=frozenset(guard for table in tables for guard in table.relax),
            allow=_rule_set(allow, home, projects[:1], strict=False, granted=granted),
            ask=_rule_set(ask, home, projects, strict=True),
            deny=_rule_set(deny, home, projects, strict=True),
            allow_unless_risky=widened,
            denied_paths=tuple(
                home + path[1:] if path.startswith("~") else path for path in asker.denied_paths
            ),
            temporary=() if asker.host else self._temporary,
            scratch=asker.scratch,
            made=asker.made,
            stashes=asker.stashes,
        )

    def project_keys(self, host: str, project: str) -> list[str]:
        """Of the tables for the project and the folders around it, the innermost last."""
        found = []
        for key in self._live.core.policy.projects:
            if host:
                folder = key.removeprefix(f"{host}:") if key.startswith(f"{host}:") else ""
            else:
                folder = os.path.realpath(os.path.expanduser(key)) if key[:1] in "/~" else ""
            if folder and f"{project}/".startswith(folder.rstrip("/") + "/"):
                found.append((len(folder), key))
        return [key for _, key in sorted(found, key=lambda pair: pair[0])]
