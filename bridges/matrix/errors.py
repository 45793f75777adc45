"""What a homeserver's errors mean, and what the owner can do about each."""

from mautrix.errors import MatrixError

from bridges.matrix.settings import PAIR
from daemon.chats.faults import Fault, Service, Trouble
from daemon.plugin import excerpt

UNPAIRED = Trouble("unpaired", "nobody is listed under `users`", f"run {PAIR}")
REVOKED = Trouble(
    "unauthorized",
    "the homeserver rejects the bot's token: it is wrong, or its session has ended",
    f"log the bot in again with {PAIR}",
)


class Declined(MatrixError):
    """The homeserver answered, but not with success."""

    def __init__(self, status: int, code: str, words: str, wait: float | None = None) -> None:
        super().__init__(f"{status} {code}: {words}" if code else f"{status} {words}")
        self.status = status
        self.code = code
        self.wait = wait
        # Without a code, the answer is a proxy's, and says nothing about the request but its size.
        self.is_final = status == 413 or (status in (400, 404) and bool(code))


class Unusable(MatrixError):
    """Nothing may be sent to the room, or taken from it."""

    def __init__(self, trouble: Trouble) -> None:
        super().__init__(trouble.detail)
        self.trouble = trouble


def read(error: MatrixError) -> Fault:
    cause = excerpt(str(error), 200).rstrip(".: ")
    match error:
        case Unusable():
            return Fault(trouble=error.trouble, cause=cause, is_closed=True)
        case Declined(status=401):
            return Fault(trouble=REVOKED, cause=cause)
        case Declined(status=429):
            fix = "wait, or lift the bot's rate limit at the homeserver"
            limited = Trouble("limited", f"the homeserver asks for a pause ({cause})", fix)
            return Fault(trouble=limited, cause=cause, wait=error.wait)
        case Declined(status=403, is_final=False) if error.code:
            fix = "let the bot post in the room, and see that its account is in order"
            blocked = Trouble("blocked", f"the homeserver refuses the bot ({cause})", fix)
            return Fault(trouble=blocked, cause=cause, is_closed=True)
    fix = "check the network, any proxy, and `homeserver`"
    is_final = isinstance(error, Declined) and error.is_final
    trouble = Trouble("unreachable", f"the homeserver is unreachable ({cause})", fix)
    return Fault(trouble=trouble, cause=cause, is_final=is_final)


MATRIX = Service(
    title="Matrix",
    error=MatrixError,
    read=read,
    unpaired=UNPAIRED,
    incidents={
        "unauthorized": ("poll", "The homeserver rejected the Matrix bot's token"),
        "encrypted": ("poll", "The Matrix room is encrypted"),
        "outside": ("poll", "The Matrix bot is not in its room"),
        "upgraded": ("poll", "The Matrix room has been replaced"),
        "blocked": ("send", "The Matrix bot could not write to its room"),
    },
)
