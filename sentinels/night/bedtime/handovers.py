"""Offers to have the owner's own conversations go on as runs."""

from collections.abc import Iterator, Sequence

from daemon.base.masking import mask
from daemon.plugin import Context
from sentinels.night import backlog
from sentinels.night.passages import Passage
from sentinels.night.views import HandoverOffer
from sentinels.night.wording import brief

MOST_LISTED = 10

_WOULD = {
    "waiting": "waits for you now",
    "working": "will stop at the end of its turn, or at a card",
    "idle": "has ended its turn",
}  # in the order in which they are listed


async def offers(context: Context) -> list[HandoverOffer]:
    """A conversation that has had no prompt has nothing to go on with."""
    loop = backlog.lookup(context)
    obstacles = await loop.handover_obstacles() if loop else {}
    own = [who for who in context.conversations.live() if who.id in obstacles and who.turn]
    own.sort(key=lambda who: (bool(obstacles[who.id]), list(_WOULD).index(who.state)))
    return [
        HandoverOffer(
            conversation=who.id,
            label=brief(who.label),
            focus=brief(who.task or who.focus),
            state=who.state,
            command=None if obstacles[who.id] else f"nightdesk loop add --from {who.id}",
            why_not=brief(mask(obstacles[who.id])) or None,
        )
        for who in own
    ]


def passages(found: Sequence[HandoverOffer]) -> Iterator[Passage]:
    if found:
        heading = "These conversations would stop and wait"
        if any(offer.command for offer in found):
            heading += ". One that you hand over goes on as a run"
        yield Passage(f"{heading}:", is_heading=True)
    yield from map(_passage, found[:MOST_LISTED])
    if len(found) > MOST_LISTED:
        yield Passage(f"{len(found) - MOST_LISTED:,} more: nightdesk bedtime --check --json")


def _passage(offer: HandoverOffer) -> Passage:
    about = f", “{brief(offer.focus, 50)}”" if offer.focus else ""
    text = f"• {offer.label}{about}: {_WOULD[offer.state]}"
    if not offer.command:
        return Passage(f"{text}\n  No hand-over: {offer.why_not}")
    label = f"Hand over: {offer.focus or offer.label}"
    return Passage(text, [offer.command], backlog.button(label, "handover", offer.conversation))
