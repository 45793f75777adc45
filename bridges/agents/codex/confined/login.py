"""The login of `codex login`, which the daemon uses in a confined run's stead.

A refresh token is good for one use, and Codex guards it with locks of its own, in a file or in a
keyring. So the daemon never renews or writes a login. It has the owner's Codex do that, outside the
cell, as any session of theirs would.
"""

import asyncio
import base64
import contextlib
import json
import math
import os
import tempfile
import weakref
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from bridges.agents.codex import launch
from bridges.agents.codex.outcome import NOT_LOGGED_IN
from bridges.agents.codex.settings import PROGRAM, Settings
from daemon.agents.confined.login_file import LoggedOut
from daemon.agents.fields import Json, nested, text
from daemon.agents.headless.json_rpc import RpcClient, RpcError
from daemon.agents.headless.process import start_process
from daemon.base.errors import Unreachable
from daemon.base.files import read_text
from daemon.base.masking import excerpt, remember_secret
from daemon.base.tasks import despite_cancellation

CLAIMS = "https://api.openai.com/auth"
PATIENCE = 90.0
_MODES = ("", "apikey", "chatgpt")  # with any other, Codex itself has to sign each request
_OTHER_LOGINS = ("agent_identity", "personal_access_token", "bedrock_api_key")
_UNNEEDED = (
    "features.plugins=false",
    "features.apps=false",
    "skills.bundled.enabled=false",
    "analytics.enabled=false",
)

_renewing: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()
_routes: dict[tuple[Path, str], Json] = {}  # by Codex's folder and the account


@dataclass(frozen=True, kw_only=True)
class Login:
    token: str = field(repr=False)
    is_chatgpt: bool = False  # otherwise the token is an API key
    account: str = ""
    plan: str = ""
    is_fedramp: bool = False
    expires_at: float = math.inf

    def headers(self) -> dict[str, str]:
        headers = {
            "authorization": f"Bearer {self.token}",
            "chatgpt-account-id": self.account,
            "x-openai-fedramp": "true" if self.is_fedramp else "",
        }
        return {name: value for name, value in headers.items() if value}


def chatgpt_login(tokens: Json) -> Login:
    access = text(tokens, "access_token")
    claims = _claims(text(tokens, "id_token") or access).get(CLAIMS)
    expiry = _claims(access).get("exp")
    return Login(
        token=access,
        is_chatgpt=True,
        account=text(tokens, "account_id") or text(claims, "chatgpt_account_id"),
        plan=text(claims, "chatgpt_plan_type"),
        is_fedramp=bool(nested(claims, "chatgpt_account_is_fedramp")),
        expires_at=expiry if isinstance(expiry, int | float) else math.inf,
    )


def _claims(token: str) -> Json:
    with contextlib.suppress(ValueError, IndexError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if isinstance(claims, dict):
            return claims
    return {}


class Logins:
    """Where the owner's Codex keeps its login. Each method may raise a Refusal."""

    def __init__(self, settings: Settings, config: Json) -> None:
        self._settings = settings
        self._env = PROGRAM.environment(settings)
        self._file = settings.folder() / "auth.json"
        self._is_in_file = config.get("cli_auth_credentials_store", "file") == "file"
        self._told: Login | None = None  # what Codex said last

    def problem(self) -> str:
        """Why the daemon cannot use it; empty if it can. It blocks."""
        if self._env.get("CODEX_API_KEY"):
            return ""
        stored = self._stored() or {}
        is_other = text(stored, "auth_mode").lower() not in _MODES or (
            not stored.get("tokens") and any(map(stored.get, _OTHER_LOGINS))
        )
        if is_other or self._env.get("CODEX_ACCESS_TOKEN"):
            return "Codex's login is neither an API key nor a ChatGPT login"
        return ""

    async def current(self, now: float, rejected: str = "") -> Login:
        """One that has not expired and, unless it is a key, is not `rejected`."""
        login = await self._read()
        if login.is_chatgpt and (login.token == rejected or login.expires_at <= now):
            async with _renewing.setdefault(self._file.resolve(), asyncio.Lock()):
                if (await self._read()).token == login.token:
                    await despite_cancellation(self._renew(login.token))
            login = await self._read()
        remember_secret(login.token)
        return login

    async def route(self, login: Login) -> Json:
        """Where a ChatGPT workspace has its requests served, as for data residency."""
        key = (self._file, login.account)
        if key not in _routes:
            await despite_cancellation(self._find_route(key))  # Codex may renew the login meanwhile
        return _routes[key]

    async def _find_route(self, key: tuple[Path, str]) -> None:
        async with self._codex() as codex:
            try:
                account = await codex.call("account/read", {})
            except RpcError:
                await self._ask(codex, renew=False)  # a login that is void says so here
                raise
        _routes[key] = account.get("workspaceRouting") or {}

    async def _read(self) -> Login:
        if key := self._env.get("CODEX_API_KEY"):
            return Login(token=key)
        stored = await asyncio.to_thread(self._stored) if self._is_in_file else None
        if stored is None:
            if not self._told:
                await despite_cancellation(self._look_up())
            assert self._told
            return self._told
        key = text(stored, "OPENAI_API_KEY")
        if key and text(stored, "auth_mode").lower() != "chatgpt":
            return Login(token=key)
        if not text(stored.get("tokens"), "access_token"):
            raise LoggedOut(NOT_LOGGED_IN)
        return chatgpt_login(stored["tokens"])

    def _stored(self) -> Json | None:
        """None if only Codex can tell, as while it is writing the file."""
        if not self._file.exists():
            return {}
        with contextlib.suppress(ValueError):
            if isinstance(content := json.loads(read_text(self._file)), dict):
                return content
        return None

    async def _look_up(self) -> None:
        async with self._codex() as codex:
            await self._ask(codex, renew=False)

    async def _renew(self, spent: str) -> None:
        places = (self._file, self._file.resolve().parent)
        if self._is_in_file and not all(os.access(place, os.W_OK) for place in places):
            raise LoggedOut(f"The login has expired, and {self._file} cannot be written.")
        async with self._codex() as codex:
            # Codex renews an expired one unasked, and so may a session of the owner's.
            for renew in (False, True):
                if await self._ask(codex, renew=renew) != spent:
                    return
        raise Unreachable("Codex's login could not be renewed just now")

    async def _ask(self, codex: RpcClient, *, renew: bool) -> str:
        status = await codex.call("getAuthStatus", {"includeToken": True, "refreshToken": renew})
        token, mode = text(status, "authToken"), text(status, "authMethod").lower()
        if not token:
            raise LoggedOut("Codex's login has expired for good." if mode else NOT_LOGGED_IN)
        is_key = mode == "apikey"
        self._told = Login(token=token) if is_key else chatgpt_login({"access_token": token})
        return token

    @contextlib.asynccontextmanager
    async def _codex(self) -> AsyncIterator[RpcClient]:
        """It starts no thread, so it runs no hook, server or command."""
        program = PROGRAM.find(self._settings) or self._settings.command
        try:
            with tempfile.TemporaryDirectory() as state:
                overrides = (*_UNNEEDED, f"sqlite_home={json.dumps(state, ensure_ascii=False)}")
                argv = [program, *launch.server_arguments(overrides)]
                started = start_process(argv, cwd=state, env=self._env)
                async with asyncio.timeout(PATIENCE), started as process:
                    codex = await launch.connect(process)
                    try:
                        yield codex
                    finally:
                        await codex.finish()
        except (RpcError, OSError) as error:
            cause = excerpt(str(error), 300) or "no answer in time"
            raise Unreachable(f"Codex could not be asked for its login: {cause}") from None
