"""Listing conversations, and showing the account of one."""

from collections.abc import Iterator

from daemon.account import wording
from daemon.account.model import Account, Listing, Step, Turn
from daemon.account.wording import Said
from daemon.base.client import Client, segment
from daemon.base.text import count, shorten
from daemon.cli import output
from daemon.cli.output import local_time, table

PAGE = 200
LONGEST_CALL = 200  # characters


def agents(*, json: bool = False) -> None:
    """List the conversations, and what each is doing."""
    reply = Client.owner().get("/conversations")
    listing = Listing.model_validate(reply)
    rows = [
        (who.id, "yes" if who.needs_owner else "", wording.cost(who), who.name, who.words)
        for who in listing.conversations
    ]
    lines = table(("ID", "NEEDS YOU", "COST", "CONVERSATION", "STATE"), rows)
    if listing.cut:
        lines.append(listing.cut)
    output.show(reply, json, *(lines if rows else ["No agent has been heard from within a day."]))


def show(conversation: str, /, *, turn: int | None = None, json: bool = False) -> None:
    """Show a conversation's newest turns: what was asked, done, decided and answered.

    Args:
        conversation: Its id from `agents`, its run's id, or the agent's own session id.
        turn: Only this turn, counted from 1, with all its calls.
    """
    client, path = Client.owner(), f"/conversations/{segment(conversation)}"
    if turn is None:
        reply = client.get(path)
        output.show(reply, json, *_account(Account.model_validate(reply)))
        return
    reply = client.get(f"{path}/turns/{turn}?calls={PAGE}")
    while reply["olderCalls"]:
        page = client.get(f"{path}/turns/{turn}/calls?before={reply['olderCalls']}&limit={PAGE}")
        reply |= {"calls": page["calls"] + reply["calls"], "olderCalls": page["older"]}
    output.show(reply, json, *_turn(Turn.model_validate(reply)))


def _account(account: Account) -> Iterator[str]:
    facts = wording.facts(account.conversation)
    yield from (f"{heading + ':':9}{_one_line(text)}" for heading, text in facts.items())
    if account.removed:
        yield f"\n{account.removed}"
    if account.older:
        yield "\nEarlier turns are left out. --turn N shows one, and `export` all."
    for turn in account.turns:
        yield ""
        yield from _turn(turn)
    for message in account.queued:
        yield ""
        yield from _said(Said(message.sent, f"{message.heading}, not delivered yet", message.text))


def _turn(turn: Turn) -> Iterator[str]:
    parts = (wording.title(turn), local_time(turn.started), wording.summary(turn))
    yield " · ".join(filter(None, parts))
    yield from (f"  {note}" for note in turn.notes)
    left_out = turn.call_count - len(turn.calls)
    for part in wording.course(turn):
        if isinstance(part, Said):
            yield from _said(part)
            continue
        if left_out and part is turn.calls[0]:
            yield f"  … {count(left_out, 'earlier call')}. --turn {turn.number} shows all."
        yield from _step(part)


def _said(said: Said) -> Iterator[str]:
    yield f"  {said.heading}:" if said.text else f"  {said.heading}."
    yield from (f"    │ {line}".rstrip() for line in said.text.splitlines())


def _step(step: Step) -> Iterator[str]:
    mark = "$" if step.kind == "shell" else "•"
    yield f"  {mark} {shorten(_one_line(step.summary), LONGEST_CALL)}"
    actor = "A subagent's call. " if step.actor else ""
    yield f"      {actor}{_one_line(wording.decision(step))} → {_one_line(wording.result(step))}"


def _one_line(text: str) -> str:
    return " ⏎ ".join(text.strip().splitlines())
