"""Talks to a running daemon. It blocks, and it ignores proxy settings."""

import http.client
import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from daemon.base.errors import Refusal, Unreachable
from daemon.base.home import Home


def segment(text: str) -> str:
    """Text as one segment of a path."""
    return quote(text, safe="")


@dataclass(frozen=True)
class Client:
    """The daemon's HTTP API, for commands: `owner` and `agent` find the address and a token."""

    url: str
    token: str
    host: str = ""  # this machine's name, when the daemon is a hub

    @classmethod
    def owner(cls, home: Home | None = None) -> "Client":
        home = home or Home.locate()
        return cls(cls._read(home, hub=False).url, home.token("owner"))

    @classmethod
    def agent(cls, home: Home | None = None) -> "Client":
        """Goes to the hub, where this machine is attached to one."""
        home = home or Home.locate()
        return cls._read(home, hub=home.hub.exists())

    @classmethod
    def _read(cls, home: Home, *, hub: bool) -> "Client":
        path = home.hub if hub else home.endpoint
        try:
            return cls(*path.read_text("utf-8").split())
        except FileNotFoundError:
            raise Unreachable(
                f"no daemon has run in {home.root} yet; start it with `nightdesk run`"
            ) from None

    def get(self, path: str, *, timeout: float = 30) -> Any:
        return self.request("GET", path, timeout=timeout)

    def post(self, path: str, body: object = None, *, timeout: float | None = 30) -> Any:
        return self.request("POST", path, body, timeout=timeout)

    def delete(self, path: str) -> Any:
        return self.request("DELETE", path)

    def request(
        self, method: str, path: str, body: object = None, *, timeout: float | None = 30
    ) -> Any:
        """The reply's JSON. Raises Unreachable, or the Refusal that the daemon answered with."""
        url = urlsplit(self.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        connection = kind(url.netloc, timeout=timeout)
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "User-Agent": "nightdesk-cli",
            "X-Nightdesk-Host": self.host,
        }
        try:
            content = None if body is None else json.dumps(body)
            connection.request(method, url.path + path, content, headers)
            response = connection.getresponse()
            reply = json.load(response)
            if response.status < 400:
                return reply
            code = reply["error"]["code"]
            message = reply["error"]["message"]
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or error
            raise Unreachable(
                f"the daemon at {self.url} cannot be reached ({cause}); `nightdesk run` starts it"
            ) from None
        except (ValueError, KeyError, TypeError):
            raise Unreachable(f"what answers at {self.url} is not nightdesk") from None
        finally:
            connection.close()
        refusal = Unreachable if response.status == 503 else Refusal
        raise refusal(message, code=code, status=response.status)
