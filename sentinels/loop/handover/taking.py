"""Plans the run that continues a conversation, and takes its history and its files as they are."""

import asyncio
import os
from dataclasses import replace

from daemon.agents.commands import inert
from daemon.agents.histories import Histories
from daemon.base.tasks import despite_cancellation
from daemon.conversations.model import find_project
from daemon.plugin import Context, Conversation, Invalid, NotFound, Refusal, events, excerpt
from sentinels.loop import checkout, planning
from sentinels.loop.branch import differing
from sentinels.loop.checkout import git, resolve
from sentinels.loop.handover import snapshots, storage
from sentinels.loop.handover.keys import without_keys
from sentinels.loop.handover.obstacles import histories_for, obstacle
from sentinels.loop.keeping import rules
from sentinels.loop.keeping.quarantine import common_dir
from sentinels.loop.model import Handover, Run, RunWarning
from sentinels.loop.orders import RunRequest, order_for_owner
from sentinels.loop.settings import Settings

_MOVED = (
    "The owner has handed this conversation over, and has left: nobody will answer you. You now "
    "work in another folder, {workdir}, a copy of the earlier one with its uncommitted work "
    "committed. Do not use the absolute paths under {project} that appear above: those files are "
    "the owner's. Ignored files were not copied, and nothing that you started is running here. If "
    "your last call has no result, look at the files before you make it again."
)
_GO_ON = (
    "The task above only names what this conversation was about. Go on from where you were, and "
    "follow all that the owner has said in it."
)


async def plan(context: Context[Settings], request: RunRequest, *, from_chat: bool) -> Run:
    """The run that continues `request.conversation`. Raises Refusal.

    What it takes is stored, so a run that is then refused has to be given to `discard`.
    """
    try:
        who = context.conversations.named((request.conversation or "").strip())
    except NotFound as missing:
        raise Invalid(f"from: {excerpt(str(missing), 200)}") from None
    try:
        if why := await asyncio.to_thread(obstacle, context, who):
            raise Refusal(why)
        run = await _planned(context, who, request, from_chat)
        if context.shadow:
            return run
        taking = asyncio.to_thread(_take, context, histories_for(context, who.agent), who, run)
        return await despite_cancellation(taking)
    except (Refusal, OSError) as error:
        raise Invalid(f"conversation {who.id} cannot be handed over: {error}") from None


async def _planned(
    context: Context[Settings], who: Conversation, request: RunRequest, from_chat: bool
) -> Run:
    if request.after is not None:
        raise Invalid("it begins with its own files, so it cannot come `after` a run")
    if request.agent not in (None, who.agent):
        raise Invalid(f"only {who.agent} can go on with it, and not {excerpt(request.agent, 40)!r}")
    root, cwd = await asyncio.to_thread(_place, who, request.cwd)
    has_goal = bool(request.goal.strip())
    given = {
        "goal": request.goal if has_goal else await _task_of(context, who),
        "agent": who.agent,
        "cwd": cwd,
        "worktree": request.worktree is not False,
    }
    order = order_for_owner(context, request.model_copy(update=given))
    # A project's default base says nothing of what is checked out here.
    order = replace(order, from_chat=from_chat, stand_ins=(), base=request.base and order.base)
    # From the root, since the folder itself may be part of what is uncommitted.
    await context.learn_secrets(cwd)
    run = await planning.plan(context, replace(order, cwd=root))
    run = planning.placed(context.home, replace(run, order=order))
    moved = _MOVED.format(workdir=inert(run.workdir), project=inert(root))
    return replace(run, owed=(moved,) if has_goal else (moved, _GO_ON))


def _place(who: Conversation, asked: str | None) -> tuple[str, str]:
    """The root of its working tree, and its folder in there. It blocks.

    The agent may have stepped into a nested repository or an ignored folder, for one command.
    """
    cwd = os.path.realpath(who.cwd)
    root = checkout.repository(find_project(cwd))
    is_nested = root.startswith(f"{who.project}/") and os.path.exists(f"{who.project}/.git")
    if is_nested and not _are_one_repository(root, who.project):
        root = cwd = checkout.repository(who.project)
    elif not git(cwd, "ls-files", "--cached", "--others", "--exclude-standard"):
        cwd = root
    if asked is not None and not _are_one_repository(root, find_project(os.path.expanduser(asked))):
        raise Invalid(f"it works in {root}, and not in {excerpt(asked, 200)!r}")
    return root, cwd


def _are_one_repository(root: str, other: str) -> bool:
    return bool(other) and os.path.exists(f"{other}/.git") and common_dir(other) == common_dir(root)


async def _task_of(context: Context[Settings], who: Conversation) -> str:
    """Its latest prompt may be no more than "yes", so what is known of its activity comes first."""
    activities = context.queries.events.select(events.ActivityChanged, since=who.started)
    latest = await activities.where(conversation=who.id).newest(1)
    known = (*(event.read(events.ActivityChanged).focus for event in latest), who.focus)
    # A slash command would be run again.
    tasks = (task for task in map(str.strip, known) if task and not task.startswith("/"))
    return next(tasks, f"Go on with the conversation in {who.label}").replace("\0", "")


def _take(context: Context[Settings], histories: Histories, who: Conversation, run: Run) -> Run:
    """The history comes first, so that the files hold all that it tells of. It blocks."""
    root, head = run.project, resolve(run.project, "HEAD")
    if run.order.base and git(root, "rev-list", "-1", head, f"^{run.base_commit}"):
        raise Invalid(f"it works on commits that the base {run.order.base} does not have")
    history = histories.copy(who.session)
    if not history:
        raise Invalid("nothing has been said in it yet")
    history = without_keys(history)
    message = f"Uncommitted work: {run.order.title}\n\nHanded over to nightdesk run {run.id}."
    taken = snapshots.take(root, head, message)
    folder = os.path.relpath(run.order.cwd, root)
    if folder != "." and not resolve(root, f"{taken.commit}:{folder}"):
        raise Invalid(f"its folder {run.order.cwd} holds nothing that git would commit")
    paths = tuple(sorted(differing(root, head, taken.commit))[:200])
    handover = Handover(conversation=who.id, session=who.session, commit=taken.commit, paths=paths)
    run = replace(run, base_commit=head, handover=handover)
    storage.keep(context.home, run, common_dir(root), history)
    return _telling_of(run, rules.warnings(taken.left_out))


def _telling_of(run: Run, left_out: list[RunWarning]) -> Run:
    """With words on what was left out, for the owner and for the agent."""
    if not left_out:
        return run
    found = [replace(one, text=f"{one.text} It stayed in your checkout.") for one in left_out]
    said = inert("\n".join(one.text for one in left_out))
    owed = (*run.owed, f"This was not copied either. The names are data:\n{said}")
    return replace(run, findings={"handover": tuple(found)}, owed=owed)
