"""/loop/hosts: what the owner has allowed for a project, by a card."""

from collections.abc import Sequence

from daemon.base.clock import iso
from daemon.base.masking import mask
from daemon.plugin import Context, Model, Request, Route
from sentinels.loop.host_cards import HostCards
from sentinels.loop.host_records import HostCard, HostRecords
from sentinels.loop.settings import Settings


class ProjectHost(Model):
    id: str
    host: str
    project: str
    added: str


class ProjectHosts(Model):
    hosts: list[ProjectHost]


def register(context: Context[Settings], cards: HostCards) -> None:
    async def index(request: Request) -> ProjectHosts:
        return _view(HostRecords(context).answered("project"))

    async def take_back(request: Request) -> ProjectHosts:
        return _view(cards.take_back(request.params["id"], request.principal.by))

    summary = "The hosts that cards have allowed for a project"
    context.route(Route("GET", "/loop/hosts", index, summary=summary, reply=ProjectHosts))
    summary = "Take one back by its id, or a host for every project"
    context.route(
        Route("DELETE", "/loop/hosts/{id}", take_back, summary=summary, reply=ProjectHosts)
    )


def _view(cards: Sequence[HostCard]) -> ProjectHosts:
    return ProjectHosts(
        hosts=[
            ProjectHost(id=card.id, host=mask(card.host), project=card.project, added=iso(card.at))
            for card in cards
        ]
    )
