"""The checks of `nightdesk doctor`. They send nothing to the room."""

import asyncio
from collections.abc import Iterator

from bridges.matrix.settings import PAIR, Settings, check_ready
from daemon.base.proxies import is_loopback
from daemon.base.text import count
from daemon.chats.doctor import bridge_status, polling, switched_off
from daemon.plugin import Check, Local

NAME = "matrix"


def checks(local: Local) -> Iterator[Check]:
    settings: Settings = local.settings(NAME)
    status = bridge_status(local, NAME)
    if not (settings.token or status):
        if settings.homeserver:
            yield Check(NAME, "it has no token, so it is off", f"run {PAIR}", optional=True)
        return
    if off := switched_off(local, NAME):
        yield off
        return
    found = []
    if settings.token:  # a service may be the only one to have it
        check_ready(settings)
        found = asyncio.run(_ask_homeserver(settings))
    yield from found
    if status and not any(check.fix and not check.optional for check in found):
        yield polling(NAME, status)


async def _ask_homeserver(settings: Settings) -> list[Check]:
    # These need the extra, which most who run `doctor` do not have.
    from mautrix.errors import MatrixError

    from bridges.matrix.api import Server
    from bridges.matrix.errors import UNPAIRED, read
    from bridges.matrix.room import enter

    server = Server(settings.homeserver, settings.token)
    try:
        room = await enter(server, settings.room, settings.users)
    except MatrixError as error:
        failure = read(error).trouble
        return [Check(NAME, failure.detail, failure.fix)]
    finally:
        await server.close()
    found = [Check(NAME, f"{room.bot} is in {settings.room}, which is not encrypted")]
    if trouble := room.trouble if settings.users else UNPAIRED:
        found.append(Check(NAME, trouble.detail, trouble.fix))
    if room.is_public:
        found.append(Check(NAME, "anyone can read the cards there", "make the room private"))
    elif others := room.joined.difference(settings.users):
        detail = f"{count(len(others), 'unlisted member')} of the room can read the cards"
        found.append(Check(NAME, detail, "remove whoever should not", optional=True))
    if settings.homeserver.startswith("http:") and not is_loopback(settings.homeserver):
        detail = "the token and the cards travel to the homeserver in the clear"
        found.append(Check(NAME, detail, "give `homeserver` as https://", optional=True))
    return found
