"""What the view of a conversation's changes needs beyond the core's routes."""

from pydantic import Field

from daemon.plugin import Context, Model, NotFound, Request, Route, events

LOOKBACK = 1000  # checkpoints among which a conversation's newest is looked for


class ConversationView(Model):
    label: str
    turns: int
    news: str = Field(description="Differs whenever its changes may")


def register(context: Context) -> None:
    async def get(request: Request) -> ConversationView:
        name = request.params["id"]
        who = (await context.queries.conversations.by_id([name])).get(name)
        if who is None:
            raise NotFound(f"there is no conversation {name}")
        select = context.queries.events.select
        taken = select(events.CheckpointTaken).among_newest(LOOKBACK).where(conversation=who.id)
        latest = [*await taken.newest(1), *await select(events.CheckpointUndone).newest(1)]
        news = " ".join([who.state, *(str(event.seq) for event in latest)])
        return ConversationView(label=who.label, turns=who.turn, news=news)

    summary = "A conversation's name and turns"
    context.route(
        Route("GET", "/web/conversations/{id}", get, summary=summary, reply=ConversationView)
    )
