"""Allow rules that the owner added from a card, for one conversation or one project."""

from dataclasses import dataclass
from typing import Literal

from daemon.base.clock import Clock
from daemon.base.errors import NotFound
from daemon.base.plain import how
from daemon.base.text import new_id
from daemon.events.kinds import RuleAdded, RuleRemoved
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Button, Notice
from daemon.policy.listing import scope_in_words
from daemon.policy.review import overreach
from daemon.store.database import Store

RuleScope = Literal["conversation", "project"]

APPLICABLE = (
    "SELECT rule FROM rules WHERE target IN (:project, :conversation) AND host = :host "
    "AND (scope = 'project') = (target = :project)"
)


@dataclass(frozen=True, kw_only=True)
class GrantedRule:
    id: str
    scope: RuleScope
    host: str
    target: str  # the conversation's id, or the project's path
    rule: str
    created: float
    added_by: str


class GrantedRules:
    """The `rules` table. The owner is told of each rule that is added, and how to take it back."""

    def __init__(self, store: Store, events: Events, notices: Notices, clock: Clock) -> None:
        self._store = store
        self._events = events
        self._notices = notices
        self._clock = clock

    def applicable(self, host: str, project: str, conversation: str | None) -> tuple[str, ...]:
        where = {"host": host, "project": project, "conversation": conversation}
        return tuple(row[0] for row in self._store.all(APPLICABLE, where))

    def all(self) -> list[GrantedRule]:
        rows = self._store.all("SELECT * FROM rules ORDER BY created")
        return [GrantedRule(**row) for row in rows]

    def add(self, scope: RuleScope, host: str, target: str, rule: str, by: str) -> None:
        rule_id = new_id()
        with self._store.transaction(durable=True):
            added = self._store.execute(
                "INSERT OR IGNORE INTO rules VALUES (?, ?, ?, ?, ?, ?, ?)",
                (rule_id, scope, host, target, rule, self._clock(), by),
            )
            if not added.rowcount:
                return
            event = RuleAdded(scope=scope, target=target, rule=rule, by=by)
            self._events.emit("policy", event, rule_id)
            notice = Notice(
                title=f"New rule {scope_in_words(self._store.all, scope, host, target)}",
                block=rule,
                footer=f"Added {how(by)}. /rules lists them all.",
                buttons=((Button("Remove this rule", "take-back", rule_id),),),
                priority="reply",
            )
            self._notices.post("policy", notice)

    def retire_overreaching(self) -> None:
        """Removes the rules that allow more than they appear to, and tells the owner which."""
        causes = {granted: cause for granted in self.all() if (cause := overreach(granted.rule))}
        if not causes:
            return
        lines = (
            f"{granted.rule}  ({granted.target}): {cause}" for granted, cause in causes.items()
        )
        notice = Notice(
            title="Some of your rules allowed more than they appeared to",
            text="They are removed, so calls like these will be asked about again.",
            block="\n".join(lines),
        )
        with self._store.transaction(durable=True):
            for granted in causes:
                self.remove(granted.id, "policy")
            self._notices.post("policy", notice)

    def remove(self, rule_id: str, by: str) -> GrantedRule:
        with self._store.transaction(durable=True):
            row = self._store.one("SELECT * FROM rules WHERE id = ?", (rule_id,))
            if row is None:
                raise NotFound(f"there is no rule {rule_id}; it may have been removed already")
            gone = GrantedRule(**row)
            self._store.execute("DELETE FROM rules WHERE id = ?", (rule_id,))
            event = RuleRemoved(by=by, scope=gone.scope, target=gone.target, rule=gone.rule)
            self._events.emit("policy", event, rule_id)
        return gone
