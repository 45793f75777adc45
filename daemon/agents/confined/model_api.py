"""What a bridge tells the model's door about its vendor's API."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json
from daemon.budget.model import Quota, Usage


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """What a program in the cell asks for. It need not be the agent."""

    method: str
    path: str  # plain: no escapes, and no empty, "." or ".." part
    query: Mapping[str, str]  # only `passed_query`
    headers: Mapping[str, str]  # only `passed_headers`, in lower case
    body: Json  # empty if there is none. No key occurs twice in any of its objects


class Tally(ABC):
    """Reads the usage of one reply. The door estimates what a reply leaves unsaid."""

    def __init__(self, model: str) -> None:
        self.model = model or "unknown"  # an estimate is priced as this one
        self.complete = False  # for `see` to set, once the final count is in

    @abstractmethod
    def see(self, event: Json) -> Iterable[Usage]:
        """Is given each event of a stream, or a whole reply. Returns the usage so far, if any.

        Keys need differ only within the reply, and under each the highest figures count.
        """


@dataclass(frozen=True)
class Credential:
    """What is added to a request. No value of its headers comes back in an error."""

    headers: Mapping[str, str] = field(repr=False)
    token: str = field(default="", repr=False)  # for the bridge to know it again, if it is rejected


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A request that may pass."""

    url: str  # the real one, without the query
    tally: Tally | None  # None only for a request that costs nothing
    body: Json | None = None  # to send in place of the request's
    credential: Credential | None = None  # to send first, where it depends on the request


class ModelApi(ABC):
    """One turn's way to the real model. All of it stays outside the cell."""

    # Patterns for names, in lower case. Any other header or parameter is dropped.
    passed_headers: ClassVar[Sequence[str]] = ()  # beside Accept and User-Agent
    passed_query: ClassVar[Sequence[str]] = ()

    def __init__(self, uplink: Uplink) -> None:
        self.uplink = uplink

    @abstractmethod
    def admit(self, request: ModelRequest) -> Passage:
        """Raises a Refusal for all but inference and what the agent needs to start.

        That includes a request which would have the vendor's servers call another host.
        """

    @abstractmethod
    async def credential(self, rejected: Credential | None) -> Credential:
        """Asked for each request, and once more with the one that was answered with 401.

        If that one is returned again, the 401 goes to the agent. So does a Refusal, by its status.
        """

    def quotas(self, headers: Mapping[str, str]) -> Iterable[Quota]:
        """From the headers of any reply, also an error. Their names are in lower case."""
        return ()

    def heard(self, status: int, headers: Mapping[str, str]) -> None:
        """Is told of each reply before the agent is, as to learn who pays for it."""
        return

    def error(self, status: int, message: str) -> Json:
        """The body of the door's own error, in a form that the agent shows."""
        return {"type": "error", "error": {"type": "nightdesk", "code": status, "message": message}}
