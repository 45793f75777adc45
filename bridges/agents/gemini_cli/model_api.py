"""The three APIs that Gemini CLI can be billed through, as the model's door of a cell sees them."""

import re
import time
from collections.abc import Iterable, Mapping
from typing import ClassVar

from bridges.agents.gemini_cli import google_login
from bridges.agents.gemini_cli.launch import GOOGLE_LOGIN, VERTEX, auth_type
from bridges.agents.gemini_cli.settings import PROGRAM, Settings, settings_in
from bridges.model_apis.generate_content.admission import vet
from bridges.model_apis.generate_content.tally import ReplyTally
from daemon.agents.confined.model_api import Credential, ModelApi, ModelRequest, Passage, Tally
from daemon.agents.confined.model_door import MODEL_URL, PLACEHOLDER
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, nested, text
from daemon.base.errors import Forbidden
from daemon.plugin import Usage

_GENERATING = ("generateContent", "streamGenerateContent")
_NOT_INFERENCE = "nightdesk passes only requests for the model's replies"
_PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")


def confinement_problem(settings: Settings) -> str:
    """The credentials that only Gemini CLI itself can use."""
    env, auth = settings.env, auth_type(settings)
    if auth == VERTEX and not env.get("GOOGLE_API_KEY"):
        return "Vertex AI without GOOGLE_API_KEY needs Google Cloud credentials inside the sandbox"
    if auth != GOOGLE_LOGIN or _given_token(env):
        return ""
    if env.get("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE") == "true":
        return "only Gemini CLI can read a Google login that it keeps encrypted"
    has_login = (settings.folder() / google_login.FILE).exists()
    if env.get("GOOGLE_APPLICATION_CREDENTIALS") and not has_login:
        return "GOOGLE_APPLICATION_CREDENTIALS would have to be readable inside the sandbox"
    return ""


def api_for(settings: Settings) -> "GoogleApi":
    """It blocks."""
    auth = auth_type(settings)
    if auth == GOOGLE_LOGIN:
        return CodeAssist(settings)
    return Vertex(settings) if auth == VERTEX else GeminiApi(settings)


class GoogleApi(ModelApi):
    passed_headers = ("x-goog-api-client",)
    passed_query = ("alt",)
    variables: ClassVar[Mapping[str, str]]  # they lead Gemini CLI to the door

    def __init__(self, settings: Settings) -> None:
        self._env = env = PROGRAM.environment(settings)
        # Gemini CLI takes the first of these for every scheme.
        proxy = next(filter(None, map(env.get, _PROXIES)), "")
        super().__init__(Uplink({**env, "http_proxy": proxy, "https_proxy": proxy}))
        self._headers = _custom_headers(env.get("GEMINI_CLI_CUSTOM_HEADERS", ""))
        self.latest_status = 0  # of the answers at the door, its own included

    def heard(self, status: int, headers: Mapping[str, str]) -> None:
        self.latest_status = status

    def error(self, status: int, message: str) -> Json:
        self.latest_status = status
        return {"error": {"code": status, "message": message}}


class GeminiApi(GoogleApi):
    variables: ClassVar[Mapping[str, str]] = {
        "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
        "GEMINI_API_KEY": PLACEHOLDER,
    }
    _key = "GEMINI_API_KEY"
    _path = re.compile(r"/v\w+(?:/publishers/google)?/models/([\w.@-]+):(\w+)")

    def admit(self, request: ModelRequest) -> Passage:
        found = self._path.fullmatch(request.path)
        if request.method != "POST" or not found or found[2] not in (*_GENERATING, "countTokens"):
            raise Forbidden(_NOT_INFERENCE)
        searches = vet(request.body)
        tally = ReplyTally(found[1], searches) if found[2] in _GENERATING else None
        return Passage(url=self._base().rstrip("/") + request.path, tally=tally)

    async def credential(self, rejected: Credential | None) -> Credential:
        key = self._env[self._key]
        headers = {"x-goog-api-key": key, **self._headers}
        if self._env.get("GEMINI_API_KEY_AUTH_MECHANISM") == "bearer":
            headers["authorization"] = f"Bearer {key}"
        return Credential(headers)

    def _base(self) -> str:
        given = self._env.get("GOOGLE_GEMINI_BASE_URL")
        return given or "https://generativelanguage.googleapis.com"


class Vertex(GeminiApi):
    variables: ClassVar[Mapping[str, str]] = {
        "GOOGLE_VERTEX_BASE_URL": MODEL_URL,
        "GOOGLE_API_KEY": PLACEHOLDER,
    }
    _key = "GOOGLE_API_KEY"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        routing = settings_in(settings.folder()).get("billing", "vertexAi")
        lanes = {
            "x-vertex-ai-llm-request-type": text(routing, "requestType"),
            "x-vertex-ai-llm-shared-request-type": text(routing, "sharedRequestType"),
        }
        self._headers |= {name: value for name, value in lanes.items() if value}

    def _base(self) -> str:
        location = self._env.get("GOOGLE_CLOUD_LOCATION")
        region = f".{location}.rep" if location in ("us", "eu") else ""
        given = self._env.get("GOOGLE_VERTEX_BASE_URL")
        return given or f"https://aiplatform{region}.googleapis.com"


class CodeAssist(GoogleApi):
    """What serves a Google login. Given a token by these variables, Gemini CLI renews nothing."""

    variables: ClassVar[Mapping[str, str]] = {
        "CODE_ASSIST_ENDPOINT": MODEL_URL,
        "GOOGLE_GENAI_USE_GCA": "true",
        "GOOGLE_CLOUD_ACCESS_TOKEN": PLACEHOLDER,
    }
    _path = re.compile(r"/v\w+:(\w+)")
    _operation = re.compile(r"/v\w+/operations/[\w.:/-]+")
    _free = ("countTokens", "listExperiments", "retrieveUserQuota", "fetchAdminControls")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        env = self._env
        self._login = google_login.GoogleLogin(settings, self.uplink)
        self._base = env.get("CODE_ASSIST_ENDPOINT") or "https://cloudcode-pa.googleapis.com"
        project = env.get("GOOGLE_CLOUD_PROJECT") or env.get("GOOGLE_CLOUD_PROJECT_ID")
        self._account = _Account(project)

    def admit(self, request: ModelRequest) -> Passage:
        found = self._path.fullmatch(request.path)
        method = found[1] if found and request.method == "POST" else ""
        url, body = self._base.rstrip("/") + request.path, request.body
        awaits_onboarding = request.method == "GET" and self._operation.fullmatch(request.path)
        onboards = (method == "onboardUser" or awaits_onboarding) and not self._account.settled
        if method == "loadCodeAssist" or onboards:
            return Passage(url=url, tally=self._account)
        if method not in (*_GENERATING, *self._free):
            raise Forbidden(_NOT_INFERENCE)
        searches = vet(body)
        if method in self._free:
            return Passage(url=url, tally=None)
        self._account.settled = True
        tally = ReplyTally(text(body, "model"), searches)
        return Passage(url=url, tally=tally, body={**body, "project": self._account.project})

    async def credential(self, rejected: Credential | None) -> Credential:
        token = _given_token(self._env)
        if not token:
            login = await self._login.current(time.time(), rejected.token if rejected else "")
            token = self._login.tokens(login).access
        return Credential({**self._headers, "authorization": f"Bearer {token}"}, token)


class _Account(Tally):
    """Learns which project pays while Gemini CLI signs in, before the model has had a say."""

    def __init__(self, project: str | None) -> None:
        super().__init__("")
        self.complete = True  # it costs nothing
        self.project = project
        self.settled = False

    def see(self, event: Json) -> Iterable[Usage]:
        onboarded = text(nested(event, "response", "cloudaicompanionProject"), "id")
        if not self.settled:
            self.project = text(event, "cloudaicompanionProject") or onboarded or self.project
        return ()


def _given_token(env: Mapping[str, str]) -> str:
    return env.get("GOOGLE_CLOUD_ACCESS_TOKEN", "") if env.get("GOOGLE_GENAI_USE_GCA") else ""


def _custom_headers(listed: str) -> dict[str, str]:
    """From "Name: value, Other: value". A value may hold commas."""
    pairs = (entry.partition(":") for entry in re.split(r",(?=\s*[\w.-]+\s*:)", listed))
    return {name.strip().lower(): value.strip() for name, colon, value in pairs if colon and name}
