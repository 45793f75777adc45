"""What the view of a conversation's changes needs beyond the core's routes."""

from pydantic import Field

from daemon.plugin import Context, Model, Request, Route, events

LOOKBACK = 1000  # checkpoints among which a conversation's newest is looked for


class ConversationView(Model):
    id: str
    label: str
    turns: int
    news: str = Field(description="Differs whenever its changes may")


def register(context: Context) -> None:
    async def get(request: Request) -> ConversationView:
        who = context.conversations.named(request.params["id"])
        select = context.queries.events.select
        taken = select(events.CheckpointTaken).among_newest(LOOKBACK).where(conversation=who.id)
        latest = [*await taken.newest(1), *await select(events.CheckpointUndone).newest(1)]
        news = " ".join([who.state, *(str(event.seq) for event in latest)])
        return ConversationView(id=who.id, label=who.label, turns=who.turn, news=news)

    summary = "A conversation's name and turns"
    context.route(
        Route("GET", "/web/conversations/{id}", get, summary=summary, reply=ConversationView)
    )
