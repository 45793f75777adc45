"""What a request from a cell may ask of Google's servers."""

from daemon.agents.fields import Json
from daemon.base.errors import Forbidden

_SEARCH = "googlesearch"
_TOOLS = {"functiondeclarations", "codeexecution", _SEARCH}
_REFUSED = {
    "filedata": "have Google fetch a file",
    "cachedcontent": "use content that is stored at Google",
    "enabledcredittypes": "spend AI credits",
    "servicetier": "choose a service tier",
}
# Their keys are the caller's own words, and mean nothing to the API.
_FREE_FORM = {
    *("args", "response", "parameters", "parametersjsonschema"),
    *("responseschema", "responsejsonschema"),
}


def vet(body: Json) -> bool:
    """Whether the request asks for a web search. Raises Forbidden."""
    tools: set[str] = set()
    unseen: list[tuple[str, object]] = [("", body)]
    while unseen:
        name, value = unseen.pop()
        if value is None or name in _FREE_FORM:
            continue
        if name in _REFUSED:
            raise Forbidden(f"a confined run may not {_REFUSED[name]}")
        if isinstance(value, list):
            unseen += [(name, each) for each in value]
        elif isinstance(value, dict):
            fields = [(_plain(key), each) for key, each in value.items()]
            unseen += fields
            if name == "tools":
                tools.update(key for key, _ in fields)
    if others := tools - _TOOLS:
        raise Forbidden(f"a confined run may not use Google's tool {min(others)}")
    return _SEARCH in tools


def _plain(key: str) -> str:
    """The API takes both urlContext and url_context."""
    return key.replace("_", "").lower()
