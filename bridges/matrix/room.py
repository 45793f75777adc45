"""Whether the room is one that nightdesk can work in."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bridges.matrix.api import Json, Server
from bridges.matrix.errors import Declined, Unusable
from bridges.matrix.settings import PAIR
from daemon.base.text import visible_line
from daemon.chats.faults import Trouble
from daemon.plugin import excerpt

ENCRYPTED = Trouble(
    "encrypted",
    "the room is encrypted: nightdesk cannot read what you write there, and sends nothing to it, "
    "since its cards would not be encrypted",
    f"remove `room` under [matrix], and have {PAIR} make one without encryption",
)
OWN_ACCOUNT = Trouble(
    "unpaired",
    "the token is that of the only listed user, whose reactions would be the bot's own",
    f"give the bot an account of its own, and run {PAIR}",
)
DESERTED = Trouble(
    "deserted",
    "nobody under `users` is in the room, so its cards reach no one",
    "accept the bot's invitation, and check the ids letter by letter",
)


@dataclass(frozen=True, kw_only=True)
class Room:
    id: str
    bot: str
    joined: frozenset[str]  # everyone but the bot
    is_public: bool  # anyone can join it, or read it
    trouble: Trouble | None  # why it does not serve its purpose, though it may be used

    @property
    def is_group(self) -> bool:
        return len(self.joined) > 1


async def enter(server: Server, name: str, users: Collection[str]) -> Room:
    """Take up an invitation if need be, and look around. Raises Unusable."""
    bot = await server.whoami()
    try:
        room = await server.room_id(name)
        if (state := await _state_if_joined(server, room, bot)) is None:
            await server.join(name)
            state = await server.state(room)
    except Declined as declined:
        if declined.status not in (400, 403, 404) or not declined.code:
            raise
        detail = f"the bot cannot enter {name} ({excerpt(str(declined), 200)})"
        raise Unusable(Trouble("outside", detail, f"invite {bot} to it, or check `room`")) from None
    return examine(state, room, bot, users)


async def _state_if_joined(server: Server, room: str, bot: str) -> list[Json] | None:
    """One who has left is still shown the state as it was then."""
    try:
        state = await server.state(room)
    except Declined as declined:
        if declined.status == 403:
            return None
        raise
    return state if bot in _joined(state) else None


def examine(state: Sequence[Json], room: str, bot: str, users: Collection[str]) -> Room:
    """Raises Unusable."""
    whole = {event["type"]: event for event in state if event["state_key"] == ""}

    def content(kind: str) -> Json:
        return dict(whole[kind]["content"]) if kind in whole else {}

    if "m.room.encryption" in whole:
        raise Unusable(ENCRYPTED)
    if successor := content("m.room.tombstone").get("replacement_room"):
        new_room = visible_line(excerpt(str(successor), 200))
        fix = f"set `room` to {new_room}, and invite the bot there"
        raise Unusable(Trouble("upgraded", "the room has been replaced by a new one", fix))
    joined = _joined(state) - {bot}
    present = joined.intersection(users)
    trouble: Trouble | None = OWN_ACCOUNT if set(users) == {bot} else DESERTED
    if present:
        trouble = _muted(content("m.room.power_levels"), whole["m.room.create"], bot, present)
    return Room(
        id=room,
        bot=bot,
        joined=joined,
        is_public=content("m.room.join_rules").get("join_rule") == "public"
        or content("m.room.history_visibility").get("history_visibility") == "world_readable",
        trouble=trouble,
    )


def _joined(state: Sequence[Json]) -> frozenset[str]:
    members = (event for event in state if event["type"] == "m.room.member")
    return frozenset(m["state_key"] for m in members if m["content"].get("membership") == "join")


def _muted(levels: Json, creation: Json, bot: str, users: Collection[str]) -> Trouble | None:
    """From room version 12 on, creators may do anything, and have no level of their own."""
    creators = {creation["sender"], *creation["content"].get("additional_creators", ())}
    usual = levels.get("events_default", 0)
    kinds = ("m.room.message", "m.reaction")
    needed = max(int(levels.get("events", {}).get(kind, usual)) for kind in kinds)

    def may_speak(user: str) -> bool:
        unlisted = needed if user in creators else levels.get("users_default", 0)
        return int(levels.get("users", {}).get(user, unlisted)) >= needed

    if may_speak(bot) and any(map(may_speak, users)):
        return None
    who = "no listed user may" if may_speak(bot) else "the bot may not"
    return Trouble("muted", f"{who} write and react in the room", "change the room's permissions")
