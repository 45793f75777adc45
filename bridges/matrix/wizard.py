"""The questions of `nightdesk init --chat matrix`, and the saving of what comes of them."""

import asyncio
from collections.abc import Callable

from bridges.matrix.settings import Settings, check_extra, check_homeserver, check_token, check_user
from daemon.chats.doctor import bridge_status
from daemon.chats.pairing import ask_secret, save_pairing
from daemon.cli.output import prompt, say
from daemon.plugin import Invalid, Local, Refusal


def pair(local: Local) -> None:
    known: Settings = local.settings("matrix")
    check_extra()
    from bridges.matrix.pairing import Answers, Pairing  # it needs the extra

    say("For cards in Matrix, make an account for a bot, apart from your own.")
    homeserver = _ask("The bot's homeserver", known.homeserver, check_homeserver)
    if known.homeserver not in ("", homeserver) and (known.token or bridge_status(local, "matrix")):
        raise Refusal(
            f"the bot's token is for {known.homeserver}, and must not reach another server. "
            "Remove NIGHTDESK_MATRIX__TOKEN and `room` first"
        )
    stored = known.token if known.homeserver else ""
    bot = password = token = ""
    if homeserver and (bot := prompt("The bot's user name (Enter to give an access token): ")):
        password = ask_secret("Its password, which is not stored: ")
    elif homeserver:
        enter = "keeps the stored one" if stored else "skips Matrix"
        token = _ask_token(f"Its token (Enter {enter}): ") or stored
    user = (
        _ask("Your own Matrix id, such as @ann:example.org", "", check_user) if bot or token else ""
    )
    if not user:
        say("Matrix is left as it is.")
        return
    answers = Answers(homeserver=homeserver, bot=bot, password=password, token=token, user=user)

    def save(paired: Settings) -> None:
        keys = {"homeserver": paired.homeserver, "room": paired.room}
        save_pairing(local, "matrix", paired.token, user, **keys)

    asyncio.run(Pairing(known, answers).carry_out(save))
    say("A rate limit can hold cards up by a minute. On your own server, lift the bot's.")


def _ask(question: str, current: str, check: Callable[[str], str]) -> str:
    hint = f"[{current}]" if current else "(Enter skips Matrix)"
    while answer := prompt(f"{question} {hint}: "):
        try:
            return check(answer)
        except ValueError as error:
            say(f"That will not do: {error}.")
    return current


def _ask_token(question: str) -> str:
    try:
        return check_token(ask_secret(question))
    except ValueError as error:
        raise Invalid(str(error)) from None
