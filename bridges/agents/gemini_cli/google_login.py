"""The owner's Google login, renewed as Gemini CLI renews it."""

import asyncio
import json
import re
import tempfile
import time
from pathlib import Path

from bridges.agents.gemini_cli.launch import GOOGLE_LOGIN
from bridges.agents.gemini_cli.settings import HOME_VARIABLE, PROGRAM, Settings
from daemon.agents.confined.errands import run_outside
from daemon.agents.confined.login_file import LoggedOut, LoginFile, Tokens, renewal_failure
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, text
from daemon.base.errors import Unreachable
from daemon.base.home import write_file
from daemon.base.masking import remember_secret
from daemon.plugin import JsonFile

FILE = "oauth_creds.json"
TOKEN_URL = "https://oauth2.googleapis.com/token"  # Gemini CLI has no override for it
PATIENCE = 120.0

_SIGNING_IN = {
    "security": {"auth": {"selectedType": GOOGLE_LOGIN, "useExternal": True}},
    "advanced": {"ignoreLocalEnv": True},
    "privacy": {"usageStatisticsEnabled": False},
}
_CLIENT = re.compile(
    rb"""OAUTH_CLIENT_ID = ["']([^"']+)["'];.{0,1000}?OAUTH_CLIENT_SECRET = ["']([^"']+)["']""",
    re.DOTALL,
)


class GoogleLogin(LoginFile):
    def __init__(self, settings: Settings, uplink: Uplink) -> None:
        super().__init__(settings.folder() / FILE)
        self._program = PROGRAM.find(settings) or settings.command
        self._env = PROGRAM.environment(settings)
        self._uplink = uplink

    def tokens(self, content: Json) -> Tokens:
        expiry = content.get("expiry_date")
        return Tokens(
            access=text(content, "access_token"),
            refresh=text(content, "refresh_token"),
            expires_at=expiry / 1000 if isinstance(expiry, int | float) else None,
        )

    async def renew(self, content: Json) -> Json:
        client = await asyncio.to_thread(_oauth_client, Path(self._program).resolve())
        if not client:
            return await self._renewed_by_the_program(content)
        form = {"grant_type": "refresh_token", "refresh_token": content["refresh_token"], **client}
        status, answer = await self._uplink.post(TOKEN_URL, data=form)
        if status != 200 or not text(answer, "access_token"):
            raise renewal_failure(status)
        lifetime = answer.pop("expires_in", None)
        seconds = lifetime if isinstance(lifetime, int | float) else 3600
        given = {name: value for name, value in answer.items() if value}
        return {**given, "expiry_date": int((time.time() + seconds) * 1000)}

    async def _renewed_by_the_program(self, content: Json) -> Json:
        """In a scratch home, where the login has expired. Listing sessions there only signs in."""
        with tempfile.TemporaryDirectory() as home:
            folder = Path(home, ".gemini")
            write_file(folder / "settings.json", json.dumps(_SIGNING_IN))
            write_file(folder / FILE, json.dumps({**content, "expiry_date": 1}))
            env = {**self._env, HOME_VARIABLE: home, "NO_BROWSER": "true"}
            argv = [self._program, "--list-sessions", "--debug"]
            finished = await asyncio.to_thread(
                run_outside, argv, cwd=home, env=env, timeout=PATIENCE
            )
            renewed = JsonFile(folder / FILE).content
        if renewed.get("expiry_date", 1) != 1:
            return renewed
        if finished and "invalid_grant" in finished.stdout + finished.stderr:
            raise LoggedOut("the login has expired, and its renewal was refused")
        raise Unreachable("Gemini CLI could not renew the login just now")


def _oauth_client(program: Path) -> dict[str, str]:
    """The client that the login was issued to, from the installed scripts. It blocks.

    It is empty if they do not name one, as where `program` is a wrapper.
    """
    for script in (program, *sorted(program.parent.glob("chunk-*.js"))):
        if script.is_file() and (found := _CLIENT.search(script.read_bytes())):
            remember_secret(found[2].decode())
            return {"client_id": found[1].decode(), "client_secret": found[2].decode()}
    return {}
