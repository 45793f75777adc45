"""The connection to the Bot API."""

import asyncio
import io
import warnings
from typing import Any, cast
from urllib.parse import quote

import aiohttp
import httpx
from telegram import Bot
from telegram.error import BadRequest, NetworkError, TimedOut
from telegram.request import BaseRequest, RequestData

from bridges.telegram.errors import says
from bridges.telegram.settings import Settings
from daemon.base.attachments import LARGEST, too_large
from daemon.chats.connection import LONGEST_TRANSFER, PATIENCE, session_for, within
from daemon.plugin import ConfigError, remember_secret

Json = dict[str, Any]

POLL_SLACK = 5.0  # how much longer than it asked for a poll may take

warnings.filterwarnings("ignore", message=r"Please use 'Bot\.get(Updates|File)'")
warnings.filterwarnings("ignore", message=r".*`retry_after` will be of type")


class _Request(BaseRequest):
    """In place of the library's own, whose second HTTP stack would hold 3 MiB."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    @property
    def read_timeout(self) -> None:
        return None

    async def initialize(self) -> None:
        pass

    async def shutdown(self) -> None:
        await self._session.close()

    async def do_request(  # type: ignore[override]
        self, url: str, method: str, request_data: RequestData | None = None, **_timeouts: Any
    ) -> tuple[int, bytes]:
        form = None
        if request_data:
            form = aiohttp.FormData(request_data.json_parameters, quote_fields=False)
            for field, (name, content, kind) in request_data.multipart_data.items():
                form.add_field(
                    field, io.BytesIO(cast(bytes, content)), filename=name, content_type=kind
                )
        if url.endswith("/getUpdates"):
            deadline = None  # `fetch_updates` sets one that fits the length of the poll
        elif method == "GET" or (request_data and request_data.contains_files):
            deadline = LONGEST_TRANSFER
        else:
            deadline = PATIENCE
        async with (
            within(deadline, NetworkError),
            self._session.request(method, url, data=form, allow_redirects=False) as response,
        ):
            return response.status, await response.read()


def connect(settings: Settings) -> Bot:
    """It makes no call yet. Close it with `bot.request.shutdown()`."""
    remember_secret(settings.token)
    remember_secret(settings.token.partition(":")[2])  # an echoed address may encode the colon
    try:
        certificates = httpx.create_ssl_context()  # its CAs are there on any system
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE cannot be used: {error.strerror}") from None
    request = _Request(session_for(settings.api_url, certificates))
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
            updates: list[Json] = await bot.do_api_request("getUpdates", asked)
    except TimeoutError:
        raise TimedOut("a poll was never answered") from None
    return updates
