"""Checks what is asked for, and fills in the settings."""

import os
from dataclasses import replace

from pydantic import Field

from daemon.agents.supervision.supervisor import require_agent
from daemon.config.model import ONLY_IN_A_CELL, Profile
from daemon.conversations.model import find_project
from daemon.plugin import Context, Grants, Invalid, JobOrder, Model, SlashCommand, excerpt
from sentinels.loop.confinement import why_unconfined
from sentinels.loop.model import Order
from sentinels.loop.settings import Settings

LONGEST_SCRIPT = 16_000


class RunRequest(Model):
    """What the owner asks for. Whatever is left out comes from the settings."""

    goal: str = ""  # only with `from` may it be left out
    agent: str | None = None
    cwd: str | None = None  # with `after` or `from`, where that has worked
    model: str | None = None
    profile: Profile | None = None
    max_turns: int | None = None
    check: str | None = None
    setup: str | None = None
    max_usd: float | None = Field(default=None, ge=0)
    worktree: bool | None = None  # default: as `queue`
    queue: bool | None = None
    base: str | None = None
    after: str | None = None
    conversation: str | None = Field(default=None, alias="from")


def order_for_owner(context: Context[Settings], request: RunRequest) -> Order:
    """Raises Invalid, or Disabled if the agent's bridge is off."""
    settings = context.settings
    grants = Grants(
        sandbox=context.config.jobs.sandbox if settings.sandbox is None else settings.sandbox,
        network=settings.network,
        read=settings.read,
        write=settings.write,
        env=settings.env,
    )
    worktree = bool(request.queue) if request.worktree is None else request.worktree
    if not worktree and (request.base or request.after or request.conversation):
        raise Invalid("`base`, `after` and `from` are for a run with `worktree`")
    if request.after and not request.queue:
        raise Invalid("`after` is for a task in the queue: `nightdesk loop add`")
    _check_texts(base=request.base, after=request.after)
    asked = request.model_copy(update={"worktree": worktree})
    order = _order(context, asked, goal=request.goal, grants=grants, is_goal=True)
    return replace(
        order,
        queued=bool(request.queue),
        base=request.base.strip() if request.base else order.base,
        after=request.after,
    )


def order_for_job(context: Context[Settings], job: JobOrder, *, once: bool) -> Order:
    """`once` is for a prompt. Raises as `order_for_owner` does."""
    order = _order(context, job, goal=job.text, grants=job.grants, is_goal=not once)
    order = replace(order, job=job.job, urgency=job.priority, changed=job.changed)
    return replace(order, once=True, max_turns=1) if once else replace(order, queued=True)


def _order(
    context: Context[Settings],
    asked: RunRequest | JobOrder,
    *,
    goal: str,
    grants: Grants,
    is_goal: bool,
) -> Order:
    settings = context.settings
    _check_texts(goal=goal, agent=asked.agent, cwd=asked.cwd, model=asked.model)
    cwd = _directory(context, asked.cwd)
    folder, project = settings.project_of(cwd)
    agent = asked.agent or project.agent or settings.agent
    borrowed = {}
    if project.check and asked.check is None and is_goal:
        borrowed["check"] = project.check
    if project.setup and asked.setup is None and asked.worktree:  # the owner's checkout is set up
        borrowed["setup"] = project.setup
    check, setup = borrowed.get("check", asked.check), borrowed.get("setup", asked.setup)
    is_below = folder and folder != cwd and find_project(folder) == find_project(cwd)
    _check_texts(check=check, setup=setup)
    model = asked.model and asked.model.strip()
    if model and model.startswith("-"):
        raise Invalid("model must be a name, and no name starts with a dash")
    require_agent(context, agent)
    unconfined_because = why_unconfined(context, agent) if asked.worktree else ""
    max_turns = settings.max_turns if asked.max_turns is None else asked.max_turns
    listed = settings.stand_ins if project.stand_ins is None else project.stand_ins
    needs_its_agent = model or SlashCommand.parse(goal.strip(), cwd)
    return Order(
        goal=goal.strip(),
        agent=agent,
        cwd=cwd,
        profile=profile_for(asked, settings.profile, unconfined_because),
        max_turns=max(1, min(max_turns, settings.max_turns)),
        model=model,
        check=check and check.replace("\r\n", "\n"),
        setup=setup and setup.replace("\r\n", "\n"),
        folders=dict.fromkeys(borrowed, os.path.relpath(folder, cwd)) if is_below else {},
        max_usd=asked.max_usd,
        worktree=bool(asked.worktree),
        confined=bool(asked.worktree) and not unconfined_because,
        unconfined_because=unconfined_because,
        grants=grants,
        base=project.base if asked.worktree else None,
        stand_ins=() if needs_its_agent else tuple(name for name in listed if name != agent),
    )


def profile_for(asked: RunRequest | JobOrder, default: Profile, unconfined_because: str) -> Profile:
    """A worktree is the run's own, so there a default that may edit goes as far as is safe."""
    if not asked.worktree:
        if (asked.profile or default) == "confined":
            raise Invalid(ONLY_IN_A_CELL)
        return asked.profile or default
    if asked.profile == "confined" and unconfined_because:
        raise Invalid(
            f"the profile `confined` needs a sandbox, and this run has none: {unconfined_because}"
        )
    if asked.profile or default in ("read", "test"):
        return asked.profile or default
    return "commit" if unconfined_because else "confined"


def _check_texts(**texts: str | None) -> None:
    for name, text in texts.items():
        if text is None:
            continue
        if not text.strip():
            raise Invalid(f"{name} is blank")
        if "\0" in text:
            raise Invalid(f"{name} holds a NUL character")
        if name != "goal" and len(text) > LONGEST_SCRIPT:
            raise Invalid(f"{name} is longer than the limit of {LONGEST_SCRIPT} characters")


def _directory(context: Context[Settings], cwd: str | None) -> str:
    if cwd is None:
        raise Invalid("cwd is missing: in which directory is the agent to work?")
    path = os.path.expanduser(cwd)
    if not os.path.isabs(path):
        raise Invalid(f"cwd must be an absolute path, and {excerpt(cwd, 200)!r} is not")
    path = os.path.realpath(path)
    if not os.path.isdir(path):
        raise Invalid(f"cwd: there is no directory {excerpt(cwd, 200)!r}")
    if f"{path}/".startswith(f"{context.home.root.resolve()}/"):
        raise Invalid("cwd lies in the nightdesk home, where no agent may work")
    return path
