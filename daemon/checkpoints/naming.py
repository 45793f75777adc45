"""Finds the conversation that the owner means: by its id, its session's, or its run's."""

from daemon.base.errors import Invalid, NotFound, Refusal
from daemon.checkpoints.review import Review
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations


def all_named(name: str, conversations: Conversations, review: Review) -> list[Conversation]:
    """Newest first. Only a run can have several: a first turn that is taken again has a new one."""
    try:
        return [conversations.named(name)]
    except NotFound:
        found = conversations.of_run(name)
    if not found:
        raise NotFound(f"there is no conversation {name}, and no run of that id has had one")
    if resumed := [who for who in found if who.run != name]:
        raise Invalid(
            f"conversation {resumed[0].id} has gone on outside run {name}, so its changes may not "
            f"all be the run's. Name a conversation, and a turn if need be: {_ids(found)}"
        )
    review.require(found[0])
    return found


async def one_named(name: str, conversations: Conversations, review: Review) -> Conversation:
    """Of a run's several, the only one that may have changed anything."""
    found = all_named(name, conversations, review)
    if len(found) > 1:
        found = [who for who in found if await _may_have_changes(who, review)] or found[:1]
    if len(found) > 1:
        raise Invalid(
            f"run {name} has had several conversations. Name each in turn, and undo them in this "
            f"order: {_ids(found)}"
        )
    return found[0]


async def _may_have_changes(who: Conversation, review: Review) -> bool:
    try:
        changes = await review.changes(who)
    except Refusal:
        return True
    return bool(changes.files or changes.unattributed or changes.left_out or changes.commits)


def _ids(found: list[Conversation]) -> str:
    return ", ".join(who.id for who in found)
