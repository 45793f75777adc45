"""Anthropic's Messages API, for the model's door."""

import re
import time
from collections.abc import Callable, Iterator, Mapping

from bridges.agents.claude_code.confined.account import Account
from bridges.agents.claude_code.usage import quotas_of
from bridges.model_apis.messages.reach import reach_of
from bridges.model_apis.messages.tally import MessageTally
from daemon.agents.confined.model_api import Credential, ModelApi, ModelRequest, Passage
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, text
from daemon.plugin import Forbidden, Invalid, Quota

SERVER = "https://api.anthropic.com"
_MODELS = re.compile(r"/v1/models(/[^/]+)?")
_LIMITS = "anthropic-ratelimit-unified-"
_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}
_ERRORS = {400: "invalid_request_error", 401: "authentication_error", 403: "permission_error"}


def uplink_for(env: Mapping[str, str]) -> Uplink:
    parts = (
        env.get(f"CLAUDE_CODE_CLIENT_{part}", "") for part in ("CERT", "KEY", "KEY_PASSPHRASE")
    )
    return Uplink(env, tuple(parts) if env.get("CLAUDE_CODE_CLIENT_CERT") else ())


class Messages(ModelApi):
    passed_headers = (
        *("anthropic-version", "anthropic-beta", "anthropic-dangerous-direct-browser-access"),
        *("anthropic-client-*", "x-app", "x-claude-code-*", "x-stainless-*", "x-client-request-id"),
    )
    passed_query = ("beta", "limit", "after_id", "before_id")

    def __init__(
        self,
        uplink: Uplink,
        env: Mapping[str, str],
        account: Account,
        on_extra_usage: Callable[[], object],
    ) -> None:
        super().__init__(uplink)
        server = env.get("ANTHROPIC_BASE_URL") or env.get("CLAUDE_CODE_CUSTOM_OAUTH_URL") or SERVER
        self._server = server.strip().rstrip("/")
        lines = (
            line.partition(":") for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
        )
        self._custom = {name.strip().lower(): value.strip() for name, _, value in lines if value}
        self._account = account
        self._on_extra_usage = on_extra_usage

    def admit(self, request: ModelRequest) -> Passage:
        tally = None
        match request.method, request.path:
            case "POST", "/v1/messages":
                tally = MessageTally(text(request.body, "model"))
            case "POST", "/v1/messages/count_tokens":
                pass
            case "GET", path if _MODELS.fullmatch(path):
                pass
            case method, path:
                raise Forbidden(f"a confined run may only ask the model, not {method} {path}")
        if reach := reach_of(request.body):
            raise Invalid(f"a confined run may not have the model's servers reach out: {reach}")
        return Passage(url=self._server + request.path, tally=tally)

    async def credential(self, rejected: Credential | None) -> Credential:
        if not (login := self._account.login):
            return Credential({**self._account.headers, **self._custom})
        token = login.tokens(await login.current(time.time(), rejected.token if rejected else ""))
        return Credential({"authorization": f"Bearer {token.access}", **self._custom}, token.access)

    def quotas(self, headers: Mapping[str, str]) -> Iterator[Quota]:
        limits = _limits(headers)
        windows = {
            name: {"utilization": limits[f"{key}-utilization"], "resetsAt": limits[f"{key}-reset"]}
            for name, key in _WINDOWS.items()
            if {f"{key}-utilization", f"{key}-reset"} <= limits.keys()
        }
        as_in_output = {
            "unifiedWindows": windows,
            "status": limits.get("status"),
            "rateLimitType": limits.get("representative-claim"),
            "resetsAt": limits.get("reset"),
        }
        return quotas_of(as_in_output)

    def heard(self, status: int, headers: Mapping[str, str]) -> None:
        limits = _limits(headers)
        may_go_on = limits.get("overage-status") in ("allowed", "allowed_warning")
        is_past_quota = may_go_on and limits.get("status") == "rejected"
        if is_past_quota or limits.get("overage-in-use") == "true":
            self._on_extra_usage()

    def error(self, status: int, message: str) -> Json:
        error = {"type": _ERRORS.get(status, "api_error"), "message": message}
        return {"type": "error", "error": error}


def _limits(headers: Mapping[str, str]) -> dict[str, str]:
    return {k.removeprefix(_LIMITS): v for k, v in headers.items() if k.startswith(_LIMITS)}
