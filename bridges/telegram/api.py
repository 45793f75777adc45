"""The connection to the Bot API."""

import asyncio
import warnings
from typing import Any
from urllib.parse import quote

import httpx
from telegram import Bot
from telegram.error import BadRequest, TimedOut
from telegram.request import HTTPXRequest, RequestData

from bridges.telegram.errors import says
from bridges.telegram.settings import Settings
from daemon.base.attachments import LARGEST, too_large
from daemon.base.proxies import proxy_for
from daemon.plugin import ConfigError, remember_secret

Json = dict[str, Any]

PATIENCE = 10.0  # for the answer to an ordinary call
LONGEST_TRANSFER = 300.0  # of a file, either way
POLL_SLACK = 5.0  # how much longer than it asked for a poll may take

warnings.filterwarnings("ignore", message=r"Please use 'Bot\.get(Updates|File)'")
warnings.filterwarnings("ignore", message=r".*`retry_after` will be of type")


class _RequestWithDeadline(HTTPXRequest):
    async def do_request(  # type: ignore[override]
        self, url: str, method: str, request_data: RequestData | None = None, **timeouts: Any
    ) -> tuple[int, bytes]:
        """httpx's time-outs do not cover the greeting of a SOCKS proxy, which may never come."""
        if url.endswith("/getUpdates"):
            deadline = None  # `fetch_updates` sets one that fits the length of the poll
        elif method == "GET" or (request_data is not None and request_data.contains_files):
            deadline = LONGEST_TRANSFER
        else:
            deadline = 2 * PATIENCE
        try:
            async with asyncio.timeout(deadline):
                return await super().do_request(url, method, request_data, **timeouts)
        except TimeoutError:
            raise TimedOut("a call was never answered") from None


def connect(settings: Settings) -> Bot:
    """It makes no call yet. Close it with `bot.request.shutdown()`."""
    remember_secret(settings.token)
    remember_secret(settings.token.partition(":")[2])  # an echoed address may encode the colon
    try:
        certificates = httpx.create_ssl_context()
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE cannot be used: {error.strerror}") from None
    # One client for polls and sends alike: each would load its own copy of the CA certificates.
    request = _RequestWithDeadline(
        read_timeout=PATIENCE,
        write_timeout=PATIENCE,
        connect_timeout=PATIENCE,
        proxy=proxy_for(settings.api_url),
        httpx_kwargs={"verify": certificates, "trust_env": False},
    )
    base_url = f"{settings.api_url}/bot"
    file_url = f"{settings.api_url}/file/bot"
    return Bot(settings.token, base_url, file_url, request=request, get_updates_request=request)


async def download(bot: Bot, file_id: str) -> bytes:
    """`File.download_as_bytearray` would read from this disk, if the server named a path on it."""
    try:
        file: Json = await bot.do_api_request("getFile", {"file_id": file_id})
    except BadRequest as error:
        raise too_large() if says(error, "too big") else error from None
    if file.get("file_size", 0) > LARGEST:
        raise too_large()
    path = file.get("file_path", "")
    if not path or path.startswith("/"):  # as a server that runs with --local answers
        raise BadRequest("the server offers no download")
    return await bot.request.retrieve(f"{bot.base_file_url}/{quote(path)}")


async def fetch_updates(bot: Bot, offset: int | None, seconds: int) -> list[Json]:
    """One poll. `Bot.get_updates` would fail the whole batch over one update it cannot parse."""
    asked = {"offset": offset, "timeout": seconds, "allowed_updates": ["message", "callback_query"]}
    try:
        async with asyncio.timeout(seconds + POLL_SLACK):
            updates: list[Json] = await bot.do_api_request("getUpdates", asked, read_timeout=None)
    except TimeoutError:
        raise TimedOut("a poll was never answered") from None
    return updates
