"""Checks what is asked for, and fills in the settings."""

import os
from dataclasses import replace

from pydantic import Field

from daemon.agents.supervision.supervisor import require_agent
from daemon.config.model import ONLY_IN_A_CELL, Profile
from daemon.plugin import Context, Grants, Invalid, JobOrder, Model, excerpt
from sentinels.loop.confinement import why_unconfined
from sentinels.loop.model import Order
from sentinels.loop.settings import Settings

LONGEST_SCRIPT = 16_000


class RunRequest(Model):
    """What the owner asks for. Whatever is left out comes from the settings."""

    goal: str
    agent: str
    cwd: str
    model: str | None = None
    profile: Profile | None = None
    max_turns: int | None = None
    check: str | None = None
    setup: str | None = None
    max_usd: float | None = Field(default=None, ge=0)
    worktree: bool | None = None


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
    return _order(context, request, goal=request.goal, agent=request.agent, grants=grants)


def order_for_job(context: Context[Settings], job: JobOrder) -> Order:
    """Raises as `order_for_owner` does."""
    agent = job.agent or context.settings.agent
    order = _order(context, job, goal=job.text, agent=agent, grants=job.grants)
    return replace(order, job=job.job, urgency=job.priority, changed=job.changed)


def _order(
    context: Context[Settings],
    asked: RunRequest | JobOrder,
    *,
    goal: str,
    agent: str,
    grants: Grants,
) -> Order:
    settings = context.settings
    _check_texts(
        goal=goal,
        agent=agent,
        cwd=asked.cwd,
        model=asked.model,
        check=asked.check,
        setup=asked.setup,
    )
    model = asked.model and asked.model.strip()
    if model and model.startswith("-"):
        raise Invalid("model must be a name, and no name starts with a dash")
    require_agent(context, agent)
    unconfined_because = why_unconfined(context, agent) if asked.worktree else ""
    max_turns = settings.max_turns if asked.max_turns is None else asked.max_turns
    return Order(
        goal=goal.strip(),
        agent=agent,
        cwd=_directory(context, asked.cwd),
        profile=profile_for(asked, settings.profile, unconfined_because),
        max_turns=max(1, min(max_turns, settings.max_turns)),
        model=model,
        check=asked.check and asked.check.replace("\r\n", "\n"),
        setup=asked.setup and asked.setup.replace("\r\n", "\n"),
        max_usd=asked.max_usd,
        worktree=bool(asked.worktree),
        confined=bool(asked.worktree) and not unconfined_because,
        unconfined_because=unconfined_because,
        grants=grants,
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


def _directory(context: Context[Settings], cwd: str) -> str:
    path = os.path.expanduser(cwd)
    if not os.path.isabs(path):
        raise Invalid(f"cwd must be an absolute path, and {excerpt(cwd, 200)!r} is not")
    path = os.path.realpath(path)
    if not os.path.isdir(path):
        raise Invalid(f"cwd: there is no directory {excerpt(cwd, 200)!r}")
    if f"{path}/".startswith(f"{context.home.root.resolve()}/"):
        raise Invalid("cwd lies in the nightdesk home, where no agent may work")
    return path
