"""/rules, and its buttons."""

import json
import os
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from daemon.api.topic import Topic
from daemon.base.errors import Invalid
from daemon.base.text import count, shorten
from daemon.config.model import Live, Profile
from daemon.gate.rule_book import KnownPlace, Place, RuleBook
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.policy.listing import CONFIG, ListedRule, config_key
from daemon.policy.suggestions import LOOKBACK_DAYS, TIMES, Suggestion
from daemon.policy.trials import as_lines

PAGE = 8
LONGEST_LABEL = 60
USAGE = (
    "To try a command, send /rules try COMMAND. Lines below it can say where and how: "
    "“project: shop”, “conversation: ID”, “profile: edit”."
)

_OPTION = re.compile(r"\s*(project|conversation|profile):\s*(.*?)\s*", re.IGNORECASE)
_VERDICTS = {"allow": "It would be allowed", "ask": "It needs a yes", "deny": "It would be denied"}


@dataclass(frozen=True, kw_only=True)
class RulesChatTopic(Topic):
    book: RuleBook
    notices: Notices
    live: Live

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("policy", "rules", "List, try and remove rules", self._command)
        chat.add_action("policy", "page", self._tap_page)
        chat.add_action("policy", "remove", self._tap_remove)
        chat.add_action("policy", "take-back", lambda press: self.book.remove(press.id, press.by))
        chat.add_action("policy", "suggestions", self._tap_suggestions)
        chat.add_action("policy", "accept", self._tap_accept)

    def _command(self, command: ChatCommand) -> Notice | Awaitable[Notice]:
        match command.arguments.split(maxsplit=1):
            case []:
                return self._panel("", 0)
            case [verb, text] if verb.lower() == "try":
                return self._try(text)
        raise Invalid(USAGE)

    # The list

    def _panel(self, key: str, start: int) -> Notice:
        rules = [*reversed(self.book.from_cards()), *self.book.configured()]
        start = start if start < len(rules) else 0
        shown = list(enumerate(rules[start : start + PAGE], start + 1))
        rows: list[tuple[Button, ...]] = [
            (_button(f"Remove {number}: {rule.rule}", "remove", f"{rule.id}:{start}"),)
            for number, rule in shown
            if rule.id != CONFIG
        ]
        rows.append(_paging(start, len(rules)))
        if suggested := self.book.suggestions_now():
            rows.append(
                (Button(f"Show {count(len(suggested), 'suggestion')}", "suggestions", "0"),)
            )
        return Notice(
            key=key,
            title=f"Rules{_part(start, len(rules))}",
            text="" if rules else "There are none, so the profile alone decides.",
            block="\n\n".join(self._entry(number, rule) for number, rule in shown),
            footer=USAGE,
            buttons=tuple(rows),
            priority="reply",
        )

    def _entry(self, number: int, rule: ListedRule) -> str:
        origin = rule.origin
        if rule.created:
            added = datetime.fromisoformat(rule.created).astimezone(self.live.core.zone)
            origin += f", {added:%d %b %Y %H:%M}"
        return f"{number}. {rule.verdict}: {rule.rule}\n{rule.where}\n{origin}"

    def _tap_page(self, press: Press) -> str:
        self.notices.post("policy", self._panel(press.notice_key, int(press.id)))
        return ""

    def _tap_remove(self, press: Press) -> str:
        rule_id, _, start = press.id.partition(":")
        try:
            return self.book.remove(rule_id, press.by)
        finally:  # also if it was gone already
            self.notices.post("policy", self._panel(press.notice_key, int(start or 0)))

    # Suggestions

    def _tap_suggestions(self, press: Press) -> str:
        """A message that is never redrawn, so that no Allow moves under a finger."""
        found = self.book.suggestions_now()
        start = int(press.id)
        shown = list(enumerate(found[start : start + PAGE], start + 1))
        if not shown:
            return "There are no more suggestions."
        rows = [(_accept_button(number, each),) for number, each in shown]
        if start + PAGE < len(found):
            rows.append((Button("More", "suggestions", str(start + PAGE)),))
        notice = Notice(
            title=f"Suggested rules{_part(start, len(found))}",
            text=(
                f"You allowed each of these {TIMES} times or more in {LOOKBACK_DAYS} days, and "
                "never denied it. As a rule, it runs unasked in that project, for every agent."
            ),
            block="\n\n".join(
                f"{number}. {each.rule}\n{each.where}\nallowed {each.approved} times"
                for number, each in shown
            ),
            buttons=tuple(rows),
        )
        self.notices.answer("policy", notice, press.address)
        return ""

    def _tap_accept(self, press: Press) -> str:
        rule, project, host = json.loads(press.id)
        return self.book.accept(rule, project, host, press.by)

    # Trying a command

    async def _try(self, text: str) -> Notice:
        command, options = _split_options(text)
        profile = next((p for p in get_args(Profile) if p == options.get("profile")), None)
        if "profile" in options and profile is None:
            raise Invalid(f"A profile is one of {', '.join(get_args(Profile))}.")
        if "conversation" in options:
            place = Place(conversation=options["conversation"])
        else:
            place = _project(options.get("project", ""), await self.book.places())
        tried = await self.book.check(command, place, profile)
        return Notice(
            title=_VERDICTS[tried.verdict],
            block=command,
            language="bash",
            block_first=True,
            text="\n".join([f"Why: {tried.reason}", *as_lines(tried)]),
            footer=f"Tried {tried.where}, under the profile {tried.profile}. Nothing was run.",
        )


def _split_options(text: str) -> tuple[str, dict[str, str]]:
    """The command, and the option lines at its end."""
    lines = text.rstrip().split("\n")
    options = {}
    while len(lines) > 1 and (option := _OPTION.fullmatch(lines[-1])):
        options[option[1].lower()] = option[2]
        lines.pop()
    return "\n".join(lines).rstrip(), options


def _project(name: str, places: list[KnownPlace]) -> Place:
    """By its folder's name, or as [policy.projects] has it. With no name, the latest."""
    projects = {config_key(each.cwd, each.host): each for each in places if each.cwd}
    if name in projects or name.startswith(("/", "~")):
        return projects.get(name) or Place(cwd=name)
    found = [key for key in projects if os.path.basename(key) == name] if name else [*projects][:1]
    if len(found) == 1:
        return projects[found[0]]
    known = "".join(f"\nproject: {key}" for key in (found or [*projects])[:PAGE])
    example = known or "\nproject: ~/code/shop"
    raise Invalid(f"In which project? Add a line below the command, such as:{example}")


def _accept_button(number: int, suggestion: Suggestion) -> Button:
    label = f"Allow {number} in {os.path.basename(suggestion.project)}: {suggestion.rule}"
    return _button(
        label, "accept", json.dumps([suggestion.rule, suggestion.project, suggestion.host])
    )


def _button(label: str, action: str, button_id: str) -> Button:
    return Button(shorten(label, LONGEST_LABEL), action, button_id)


def _paging(start: int, total: int) -> tuple[Button, ...]:
    back = [Button("Back", "page", str(max(start - PAGE, 0)))] if start else []
    more = [Button("More", "page", str(start + PAGE))] if start + PAGE < total else []
    return (*back, *more)


def _part(start: int, total: int) -> str:
    return f", {start + 1} to {min(start + PAGE, total)} of {total}" if total > PAGE else ""
