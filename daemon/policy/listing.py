"""The owner's rules as one list, the config's and those from cards, with their scopes in words."""

from collections.abc import Callable, Iterator
from sqlite3 import Row
from typing import Literal

from daemon.base.clock import iso
from daemon.base.plain import how
from daemon.base.wire import Model
from daemon.config.model import PolicySettings
from daemon.conversations.model import Conversation
from daemon.store.database import Parameters

# Runs SQL. The daemon gives its store's `all`; with no daemon, a command reads the file.
Query = Callable[[str, Parameters], list[Row]]
Effect = Literal["allow", "ask", "deny"]

CONFIG = "config"  # stands for the id of a rule that is written there
_STRICTEST_FIRST: tuple[Effect, ...] = ("deny", "ask", "allow")


class ListedRule(Model):
    id: str
    verdict: Effect
    rule: str
    scope: Literal["everywhere", "project", "conversation"]
    host: str = ""
    target: str = ""  # a conversation's id, a project's path, or its key in the config
    where: str  # the scope in words
    origin: str  # in words: the config, or who added it
    by: str = ""
    created: str | None = None


def in_project(project: str, host: str = "") -> str:
    return f"in {project} on {host}" if host else f"in {project}"


def config_key(project: str, host: str) -> str:
    """Its key under [policy.projects]."""
    return f"{host}:{project}" if host else project


def scope_in_words(query: Query, scope: str, host: str, target: str) -> str:
    """Of a rule from a card."""
    if scope == "project":
        return in_project(target, host)
    rows = query("SELECT * FROM conversations WHERE id = ?", (target,))
    return f"in the conversation {Conversation.from_row(rows[0]).name if rows else target}"


def configured(settings: PolicySettings) -> Iterator[ListedRule]:
    for key, table in {"": settings, **settings.projects}.items():
        for verdict in _STRICTEST_FIRST:
            for rule in getattr(table, verdict):
                yield ListedRule(
                    id=CONFIG,
                    verdict=verdict,
                    rule=rule,
                    scope="project" if key else "everywhere",
                    target=key,
                    where=in_project(key) if key else "in every project",
                    origin="from config.toml",
                )


def from_cards(query: Query) -> Iterator[ListedRule]:
    """Oldest first."""
    for row in map(dict, query("SELECT * FROM rules ORDER BY created", ())):
        by = row.get("added_by", "")  # a command may read a file that no daemon has upgraded yet
        yield ListedRule(
            id=row["id"],
            verdict="allow",
            rule=row["rule"],
            scope=row["scope"],
            host=row["host"],
            target=row["target"],
            where=scope_in_words(query, row["scope"], row["host"], row["target"]),
            origin=f"added {how(by)}" if by else "added from a card",
            by=by,
            created=iso(row["created"]),
        )
