"""The Responses API behind the model's door, with the owner's provider and login."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlsplit

from bridges.agents.codex import outcome, usage
from bridges.agents.codex.confined import owner_config
from bridges.agents.codex.confined.login import Login, Logins
from bridges.agents.codex.confined.provider import Provider
from bridges.agents.codex.settings import Settings
from bridges.model_apis.responses import vetting
from bridges.model_apis.responses.tallies import ResponseTally, SearchTally
from daemon.agents.confined.login_file import LoggedOut
from daemon.agents.confined.model_api import Credential, ModelApi, ModelRequest, Passage, Tally
from daemon.agents.confined.model_door import MODEL_URL
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, text
from daemon.agents.runner import Billing
from daemon.base.errors import Invalid, NotFound, Unreachable
from daemon.base.masking import remember_secret
from daemon.plugin import Quota

API_URL = "https://api.openai.com/v1"
CHATGPT_URL = "https://chatgpt.com/backend-api/codex"


class ResponsesApi(ModelApi):
    """It is made in a thread, and `sign_in` comes before all else."""

    passed_headers = (
        "version",
        "originator",
        "openai-beta",
        "session[-_]id",
        "thread[-_]id",
        "if-none-match",
        "x-client-request-id",
        "x-codex-[!e]*",  # not x-codex-exclude, which has the server leave fields out of its reply
        "x-openai-subagent",
        "x-openai-internal-codex-responses-lite",
    )
    passed_query = ("client_version",)

    def __init__(self, settings: Settings, now: Callable[[], float]) -> None:
        self.config = owner_config.load(settings)
        self.env = owner_config.environment(settings)
        authority = self.env.get("CODEX_CA_CERTIFICATE")
        super().__init__(Uplink(self.env | ({"SSL_CERT_FILE": authority} if authority else {})))
        self.provider = Provider.chosen(self.config, self.env)
        self.login: Login | None = None  # as the turn began with it
        self.logged_out = ""  # why no credential could be had, at the latest try
        self.known_quotas: list[Quota] = []
        self._folder = settings.folder()
        self._logins = Logins(settings, self.config)
        self._now = now
        self._url = self.provider.base_url or API_URL
        self._headers = self.provider.headers()
        self._key = ""  # the provider's own
        self._unproven = ""  # a token that replaced a rejected one, until the server accepts it

    def problem(self) -> str:
        """Why the door cannot serve this provider and login; empty if it can. It blocks."""
        return self._logins.problem() if self.provider.uses_login else self.provider.problem()

    async def sign_in(self) -> Billing:
        """Raises a Refusal."""
        if not self.provider.uses_login:
            await self._fetch_key()
            return "api"
        self.login = login = await self._logins.current(self._now())
        if login.is_chatgpt:
            self._url = self.provider.base_url or CHATGPT_URL
            await self._follow_route(login)
        return outcome.billing(login.plan, self.provider.id)

    @property
    def door_url(self) -> str:
        """Codex tells ChatGPT's server from others by its path."""
        path = urlsplit(CHATGPT_URL).path
        return MODEL_URL + (path if self._url.endswith(path) else "/v1")

    def admit(self, request: ModelRequest) -> Passage:
        path = (MODEL_URL + request.path).removeprefix(self.door_url)
        tally: Tally | None
        match request.method, path:
            case "GET", "/models":
                tally = None
            case "POST", "/responses" | "/responses/compact":
                tally = ResponseTally(request.body, self.provider.id)
            case "POST", "/alpha/search" if vetting.is_cached_search(request.body.get("settings")):
                tally = SearchTally(request.body, self.provider.id)
            case _:
                raise NotFound("nightdesk passes only requests to the model")
        if objection := vetting.objection(request.body):
            raise Invalid(f"nightdesk passes no request of a confined run with {objection}")
        query = self.provider.query
        return Passage(url=self._url + path + (f"?{query}" if query else ""), tally=tally)

    async def credential(self, rejected: Credential | None) -> Credential:
        if rejected and rejected.token == self._unproven:
            return rejected  # yet another one would fare no better
        try:
            credential = await self._credential(rejected.token if rejected else "")
        except LoggedOut as refusal:
            self.logged_out = str(refusal)
            raise
        self.logged_out = ""
        if rejected:
            self._unproven = credential.token
        return credential

    def heard(self, status: int, headers: Mapping[str, str]) -> None:
        if status < 400:
            self._unproven = ""

    def quotas(self, headers: Mapping[str, str]) -> Iterable[Quota]:
        found = list(usage.quotas_in_headers(headers))
        self.known_quotas = found or self.known_quotas
        return found

    def error(self, status: int, message: str) -> Json:
        return {"error": {"type": "nightdesk", "message": message}}

    async def _credential(self, rejected: str) -> Credential:
        if not self.login:
            if rejected == self._key:
                await self._fetch_key()
            bearer = {"authorization": f"Bearer {self._key}"} if self._key else {}
            return Credential(self._headers | bearer, self._key)
        login = await self._logins.current(self._now(), rejected)
        if (login.is_chatgpt, login.account) != (self.login.is_chatgpt, self.login.account):
            # It may be billed otherwise, and served elsewhere. The next turn begins with it.
            raise Unreachable("Codex's login has changed in mid-turn")
        return Credential(self._headers | login.headers(), login.token)

    async def _fetch_key(self) -> None:
        self._key = await asyncio.to_thread(self.provider.key, self._folder)
        remember_secret(self._key)

    async def _follow_route(self, login: Login) -> None:
        """A server other than ChatGPT's own is not subject to a workspace's routing."""
        url = urlsplit(self._url)
        chatgpt = urlsplit(text(self.config, "chatgpt_base_url") or CHATGPT_URL)
        if self._url != CHATGPT_URL and (url.scheme, url.netloc) != ("https", chatgpt.netloc):
            return
        route = await self._logins.route(login)
        if origin := text(route, "backendOrigin"):
            self._url = origin.rstrip("/") + url.path
        if (region := text(route, "accountRoutingOverride")) not in ("", "NO_CONSTRAINT"):
            self._headers["x-openai-account-routing-override"] = region
