"""The model's door for an agent that speaks to several providers, each of which takes a key.

In the cell, a provider's base URL is the door's address and then its name.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from bridges.model_apis.chat_completions import vetting as chat_vetting
from bridges.model_apis.chat_completions.tally import CompletionTally
from bridges.model_apis.generate_content.admission import vet
from bridges.model_apis.generate_content.tally import ReplyTally
from bridges.model_apis.messages.reach import reach_of
from bridges.model_apis.messages.tally import MessageTally
from bridges.model_apis.providers import Format, Provider
from bridges.model_apis.responses import vetting as response_vetting
from bridges.model_apis.responses.tallies import ResponseTally
from daemon.agents.confined.model_api import Credential, ModelApi, ModelRequest, Passage, Tally
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, text
from daemon.plugin import Forbidden, Invalid, Usage, remember_secret

_GENERATING = re.compile(r"models/([\w.@-]+):(?:generateContent|streamGenerateContent)")
_SHORTEST_KEY = 16  # a server that wants none is given a word such as "ollama"
_KEY_HEADERS = {"messages": "x-api-key", "generate_content": "x-goog-api-key"}


@dataclass(frozen=True)
class Account:
    """The owner's way to one provider."""

    provider: Provider = field(repr=False)  # a gateway's address may hold its key
    key: str = field(repr=False)  # empty for a server that wants none
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def credential(self, form: Format) -> Credential:
        name = _KEY_HEADERS.get(form)
        signed = {name: self.key} if name else {"authorization": f"Bearer {self.key}"}
        own = {name.lower(): value for name, value in self.headers.items()}
        return Credential((signed if self.key else {}) | own)


class Switchboard(ModelApi):
    passed_headers = (
        *("anthropic-version", "anthropic-beta", "http-referer", "x-title"),
        *("x-session-*", "x-opencode-*"),  # they keep a session with the server that has its cache
    )
    passed_query = ("alt",)

    def __init__(self, uplink: Uplink, accounts: Mapping[str, Account]) -> None:
        super().__init__(uplink)
        self._accounts = accounts
        for account in accounts.values():
            if len(account.key) >= _SHORTEST_KEY:
                remember_secret(account.key)  # a provider's error may quote it

    def admit(self, request: ModelRequest) -> Passage:
        name, _, path = request.path[1:].partition("/")
        if request.method != "POST" or not (account := self._accounts.get(name)):
            raise Forbidden("nightdesk passes only requests for the model's replies")
        form, tally, objection = _examined(path, request.body, name)
        if objection:
            raise Invalid(f"nightdesk passes no request of a confined run with {objection}")
        provider = account.provider
        terms = {"provider": name}
        if re.fullmatch(provider.free_models, tally.model):
            terms["stated_usd"] = "0"
        return Passage(
            url=f"{provider.urls.get(form, provider.url).rstrip('/')}/{path}",
            tally=_OnTerms(tally, terms),
            credential=account.credential(form),
        )

    async def credential(self, rejected: Credential | None) -> Credential:
        return rejected or Credential({})  # each passage has its own, and a key is not renewed


def _examined(path: str, body: Json, provider: str) -> tuple[Format, Tally, str]:
    """Its format, what reads its reply, and any objection to it. Raises Forbidden."""
    model = text(body, "model")
    if path == "messages":
        return "messages", MessageTally(model), reach_of(body)
    if path == "responses":
        return "responses", ResponseTally(body, provider), response_vetting.objection(body)
    if path == "chat/completions":
        return "chat_completions", CompletionTally(model), chat_vetting.objection(body)
    if found := _GENERATING.fullmatch(path):
        return "generate_content", ReplyTally(found[1], vet(body)), ""
    raise Forbidden("nightdesk passes only requests for the model's replies")


class _OnTerms(Tally):
    """Adds what the provider means for the price."""

    def __init__(self, tally: Tally, terms: Mapping[str, str]) -> None:
        super().__init__(tally.model)
        self._tally = tally
        self._terms = terms

    def see(self, event: Json) -> Iterator[Usage]:
        usages = list(self._tally.see(event))
        self.model, self.complete = self._tally.model, self._tally.complete
        return (replace(usage, terms={**usage.terms, **self._terms}) for usage in usages)
