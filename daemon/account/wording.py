"""The parts of an account that every text shows alike."""

from dataclasses import dataclass

from daemon.account.model import Standing, Step, Turn
from daemon.base import plain
from daemon.base.text import count, span


@dataclass(frozen=True)
class Said:
    """Words of the owner's or of the agent's. They must be shown as a quotation."""

    at: str
    heading: str
    text: str


def cost(of: Standing | Turn) -> str:
    if 0 < of.usd < 0.005:
        return f"under {plain.usd(0.01)}"
    return f"about {plain.usd(of.usd)}" if of.estimated else plain.usd(of.usd)


def facts(who: Standing) -> dict[str, str]:
    """By their headings, without those that are empty."""
    found = {
        "Task": who.task,
        "State": who.words,
        "Agent": f"{who.agent} on {who.host}" if who.host else who.agent,
        "Project": who.project,
        "Branch": who.branch,
        "Run": who.run,
        "Cost": f"{cost(who)} in {count(who.turn, 'turn')}",
        "Id": who.id,
    }
    return {heading: text for heading, text in found.items() if text}


def title(turn: Turn) -> str:
    return f"Turn {turn.number}" if turn.number else "Before its first turn"


def summary(turn: Turn) -> str:
    return " · ".join(filter(None, (turn.words, count(turn.call_count, "call"), cost(turn))))


def decision(step: Step) -> str:
    """With the policy's reason, where that kept the call from simply running."""
    has_reason = step.verdict != "allow" and step.reason
    return f"{step.decision} ({step.reason})" if has_reason else step.decision


def result(step: Step) -> str:
    is_slow = step.seconds is not None and step.seconds >= 1 and step.outcome == "succeeded"
    return f"{step.result} after {span(step.seconds or 0)}" if is_slow else step.result


def course(turn: Turn) -> list[Said | Step]:
    """What was said and done in it, in order."""
    middle: list[Said | Step] = [
        *(Said(reply.at, "The agent answered", reply.text) for reply in turn.earlier_replies),
        *(Said(each.delivered or each.sent, each.heading, each.text) for each in turn.messages),
        *turn.calls,
    ]
    if turn.reply and turn.ended:
        heading = "The agent's error" if turn.outcome == "failed" else "The agent answered"
        middle.append(Said(turn.ended, heading, turn.reply))
    prompt = [Said(turn.started or "", turn.heading, turn.prompt)] if turn.heading else []
    return [*prompt, *sorted(middle, key=lambda part: part.at)]
