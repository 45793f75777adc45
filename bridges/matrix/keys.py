"""Which reaction stands for which button.

A reaction names a message, and not the version of it that the phone showed. So on one message a
key never changes its meaning: a button that an edit brings in gets a key that is new to it.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count

from daemon.base.text import fingerprint, shorten
from daemon.plugin import Button, Notice

ALLOW = "✅"
DENY = "❌"
_LONGEST_LABEL = 100
_AS_EMOJI = "\ufe0f"  # apps add it to a key, or leave it out, as they please
_KEYCAP = "\u20e3"


@dataclass(frozen=True)
class Offer:
    """A button as the owner sees it. Other words on it, or around it, make it another."""

    meaning: str
    label: str
    token: str
    liked_key: str = ""


def offers(notice: Notice) -> list[Offer]:
    """In the order of their reactions: where one denies, it is the second."""
    buttons = [button for row in notice.buttons for button in row]
    deny = next((button for button in buttons[1:] if button.action == "deny"), None)
    liked = {buttons[0]: ALLOW, deny: DENY} if deny else {}
    # A card's text changes with its deadline, but its call is in the block.
    words = () if notice.priority == "approval" else (notice.title, notice.text)
    seen = fingerprint(notice.block, words) if buttons else ""

    def offer(button: Button) -> Offer:
        label = shorten(" ".join(button.label.split()), _LONGEST_LABEL) or "…"
        meaning = fingerprint(button.token, button.label, "" if button.stands_alone else seen)
        return Offer(meaning, label, button.token, liked.get(button, ""))

    if deny:  # Later goes above the buttons that make a rule, which a card calls the lower ones
        buttons.sort(key=lambda button: button.action != "later")
    return list({each.meaning: each for each in map(offer, (*liked, *buttons))}.values())


def assigned(wanted: list[Offer], used: Mapping[str, str]) -> dict[str, Offer]:
    """The offers by key. `used` has the key of each meaning that the message has ever had."""
    taken = set(used.values())
    numbers = (key for key in map(_number, count(1)) if key not in taken)
    keys = {}
    for offer in wanted:
        liked = "" if offer.liked_key in taken else offer.liked_key
        keys[used.get(offer.meaning) or liked or next(numbers)] = offer
    return keys


def is_same(key: str, other: str) -> bool:
    return key.replace(_AS_EMOJI, "") == other.replace(_AS_EMOJI, "")


def is_a_key(text: str) -> bool:
    return text.startswith((ALLOW, DENY)) or text.endswith(_KEYCAP)


def typed_key(text: str) -> str:
    """The key for "!12". It stands in for a reaction that a rate limit holds back."""
    return _number(int(text[1:])) if re.fullmatch(r"![0-9]{1,6}", text) else ""


def without_keys(text: str, keys: Collection[str]) -> str:
    """So that an agent's words cannot pass for the legend."""
    text = text.replace(_AS_EMOJI + _KEYCAP, "").replace(_KEYCAP, "")
    return text.replace(ALLOW, "✓").replace(DENY, "✗") if DENY in keys else text


def _number(number: int) -> str:
    return "".join(f"{digit}{_AS_EMOJI}{_KEYCAP}" for digit in str(number))
