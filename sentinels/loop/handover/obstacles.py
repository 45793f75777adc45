"""Whether a conversation can be handed over."""

import os
from pathlib import Path

from daemon.agents.histories import Histories, histories_of
from daemon.conversations.model import find_project
from daemon.plugin import AgentRunner, Context, Conversation, Refusal
from sentinels.loop.settings import Settings


def obstacle(context: Context[Settings], conversation: Conversation) -> str:
    """Why it cannot be, as a clause; empty if it can. It looks at files, and runs no git."""
    cwd = conversation.cwd
    if conversation.host:
        return f"it is on another machine, {conversation.host}"
    if conversation.run:
        return f"it belongs to run {conversation.run}, which `nightdesk loop continue` takes on"
    try:
        histories = histories_for(context, conversation.agent)
    except Refusal as refusal:
        return str(refusal)
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        return "its folder is gone"
    if Path(cwd).resolve().is_relative_to(context.home.worktrees):
        return "it works in a run's checkout"
    if not ((root := find_project(cwd)) and os.path.exists(f"{root}/.git")):
        return "it does not work in a git repository"
    if not histories.has(conversation.session):
        return f"{conversation.agent} has no history of it on this machine"
    return ""


def histories_for(context: Context[Settings], agent: str) -> Histories:
    """Raises Refusal."""
    runner = context.providers(AgentRunner).get(agent)
    if runner is None:
        raise Refusal(f"no bridge that is on can run {agent}")
    histories = histories_of(runner)
    if histories is None:
        raise Refusal(f"{agent} cannot fork a conversation")
    return histories
