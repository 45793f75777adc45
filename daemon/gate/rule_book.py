"""What the owner does with rules, wherever they are: list, try, take up and remove."""

import asyncio
import os
from dataclasses import dataclass, replace

from daemon.base.calls import Call
from daemon.base.clock import Clock
from daemon.base.errors import Invalid, Refusal
from daemon.base.wire import Model
from daemon.config.model import Live, Profile
from daemon.conversations.model import Conversation, label
from daemon.conversations.registry import Conversations
from daemon.gate.verdicts import Judge
from daemon.policy import listing, trials
from daemon.policy.granted import GrantedRules
from daemon.policy.listing import ListedRule
from daemon.policy.service import Policy
from daemon.policy.suggestions import (
    ALLOWED_AND_NEVER_DENIED,
    LOOKBACK_DAYS,
    TIMES,
    Suggestion,
    suggestions,
)
from daemon.store.database import Store

# A run's worktree is left out: it comes and goes, and has the rules of the project it came from.
_PROJECTS = """
SELECT project, host FROM (
    SELECT project, host, seen FROM conversations WHERE run = '' AND project != ''
    UNION ALL SELECT target, host, created FROM rules WHERE scope = 'project'
) GROUP BY project, host ORDER BY max(seen) DESC
"""


class Place(Model):
    """Where a command is tried: a folder, or a conversation, whose own rules then count too."""

    cwd: str = ""
    host: str = ""
    conversation: str = ""


class KnownPlace(Place):
    name: str


class Tried(trials.Trial):
    where: str  # the place in words


@dataclass(frozen=True, kw_only=True)
class RuleBook:
    granted: GrantedRules
    policy: Policy
    judge: Judge
    conversations: Conversations
    store: Store
    live: Live
    clock: Clock

    def configured(self) -> list[ListedRule]:
        return list(listing.configured(self.live.core.policy))

    def from_cards(self) -> list[ListedRule]:
        return list(listing.from_cards(self.store.all))

    def remove(self, rule_id: str, by: str) -> str:
        """Returns what to tell the owner."""
        if rule_id == listing.CONFIG:
            raise Invalid("a rule of the config is removed in config.toml, under [policy]")
        removed = self.granted.remove(rule_id, by)
        where = listing.scope_in_words(self.store.all, removed.scope, removed.host, removed.target)
        return f"Removed the rule {removed.rule} {where}."

    async def suggestions(self) -> list[Suggestion]:
        rows = await self.store.read(ALLOWED_AND_NEVER_DENIED, self._often_and_lately())
        return suggestions(rows, self.policy)

    def suggestions_now(self) -> list[Suggestion]:
        """For a tap, which cannot wait."""
        rows = self.store.all(ALLOWED_AND_NEVER_DENIED, self._often_and_lately())
        return suggestions(rows, self.policy)

    def _often_and_lately(self) -> tuple[float, int]:
        return self.clock() - LOOKBACK_DAYS * 86400, TIMES

    def accept(self, rule: str, project: str, host: str, by: str) -> str:
        """Make a rule of a suggestion that still stands. Returns what to tell the owner."""
        where = listing.in_project(project, host)
        if rule in self.granted.applicable(host, project, None):
            return f"{rule} is a rule {where} already."
        standing = {(each.rule, each.project, each.host) for each in self.suggestions_now()}
        if (rule, project, host) not in standing:
            raise Refusal(f"No rule was added: {rule} is not among the suggestions {where}.")
        self.granted.add("project", host, project, rule, by)
        return f"Added the rule {rule} {where}."

    async def places(self) -> list[KnownPlace]:
        """The known projects, the latest first, and the conversations with rules of their own."""
        projects = [tuple(row) for row in await self.store.read(_PROJECTS)]
        projects += [(each.project, each.host) for each in await self.suggestions()]
        projects += map(_folder_and_host, self.live.core.policy.projects)
        found = [
            KnownPlace(cwd=folder, host=host, name=f"{label(folder, '', host)} ({folder})")
            for folder, host in dict.fromkeys(projects)
        ]
        rows = await self.store.read(
            "SELECT * FROM conversations WHERE run = '' AND id IN "
            "(SELECT target FROM rules WHERE scope = 'conversation') ORDER BY seen DESC"
        )
        with_rules = map(Conversation.from_row, rows)
        return found + [KnownPlace(conversation=who.id, name=who.name) for who in with_rules]

    async def check(self, command: str, place: Place, profile: Profile | None) -> Tried:
        """Ask the gate's own judge. Nothing is run or stored."""
        if not command.strip():
            raise Invalid("give a command to try")
        who = self.conversations.named(place.conversation) if place.conversation else None
        if who is None:
            cwd = await asyncio.to_thread(_folder, place)
            asker = trials.asker_in(cwd, profile, host=place.host)
            where = listing.in_project(asker.project or cwd, place.host)
        elif who.run:
            raise Invalid("for a run, try the command in its project, under the run's profile")
        else:
            cwd = who.cwd
            asker = trials.asker_in(cwd, profile, host=who.host, conversation=who.id)
            asker = replace(asker, project=who.project)  # which stays where the agent goes on to
            where = f"in the conversation {who.name}"
        call = Call(kind="shell", command=command, cwd=cwd)
        verdict = (await self.judge.in_full(call, who, asker)).verdict
        rules = [*self.from_cards(), *self.configured()]
        return Tried(**dict(trials.explain(verdict, asker, self.policy, rules)), where=where)


def _folder_and_host(key: str) -> tuple[str, str]:
    """Of a table under [policy.projects]."""
    if key[:1] in "/~":
        return os.path.realpath(os.path.expanduser(key)), ""
    host, _, folder = key.partition(":")
    return folder, host


def _folder(place: Place) -> str:
    folder = place.cwd if place.host or "\0" in place.cwd else os.path.expanduser(place.cwd)
    if not os.path.isabs(folder):
        raise Invalid("say where to try it: a project's absolute path, or a conversation")
    if not (place.host or os.path.isdir(folder)):
        raise Invalid(f"there is no folder {folder}")
    return folder
