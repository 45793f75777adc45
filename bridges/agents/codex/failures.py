"""Why a turn failed, from Codex's error codes. The wording of an error decides nothing."""

from typing import Literal

Failure = Literal["login", "rate-limit", "transient", "error"]

_BY_CODE: dict[str, Failure] = {
    "usagelimitexceeded": "rate-limit",
    "unauthorized": "login",
    "ratelimitexceeded": "transient",
    "serveroverloaded": "transient",
    "flexunavailable": "transient",
    "policycapacityunavailable": "transient",
    "internalservererror": "transient",
}
_CONNECTION_CODES = (
    "httpconnectionfailed",
    "responsestreamconnectionfailed",
    "responsestreamdisconnected",
    "responsetoomanyfailedattempts",
)


def classify(info: object) -> Failure:
    """`info` is a code, or {code: {status}}: camelCase from the app server, else snake_case."""
    code, detail = next(iter(info.items())) if isinstance(info, dict) and info else (info, None)
    name = str(code).replace("_", "").lower()
    if name not in _CONNECTION_CODES:
        return _BY_CODE.get(name, "error")
    fields = detail if isinstance(detail, dict) else {}
    status = fields.get("httpStatusCode") or fields.get("http_status_code")
    if status == 401:
        return "login"
    passing = not isinstance(status, int) or status in (408, 429) or not 400 <= status < 500
    return "transient" if passing else "error"
