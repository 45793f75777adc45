"""Checks what is asked for, and fills in the settings."""

import os
from dataclasses import replace

from pydantic import Field

from daemon.config.model import Profile
from daemon.plugin import AgentRunner, Context, Disabled, Grants, Invalid, Model, excerpt
from sentinels.loop.model import Order

LONGEST_SCRIPT = 16_000


class Wish(Model):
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


def order_for(context: Context, wish: Wish) -> Order:
    """Raises Invalid, or Disabled if the agent's bridge is off."""
    settings = context.settings
    for name in ("goal", "agent", "cwd", "model", "check", "setup"):
        text = getattr(wish, name)
        if text is not None and not text.strip():
            raise Invalid(f"{name} is blank")
        if text and "\0" in text:
            raise Invalid(f"{name} holds a NUL character")
        if text and name != "goal" and len(text) > LONGEST_SCRIPT:
            raise Invalid(f"{name} is longer than the limit of {LONGEST_SCRIPT} characters")
    if wish.model and wish.model.strip().startswith("-"):
        raise Invalid("model must be a name, and no name starts with a dash")
    _check_agent(context, wish.agent)
    # A worktree is the run's own, so there the default profile may also commit.
    default: Profile = settings.profile
    default = "commit" if wish.worktree and default == "edit" else default
    asked = settings.max_turns if wish.max_turns is None else wish.max_turns
    grants = Grants(
        network=settings.network, read=settings.read, write=settings.write, env=settings.env
    )
    sandbox = context.config.jobs.sandbox if settings.sandbox is None else settings.sandbox
    return Order(
        goal=wish.goal.strip(),
        agent=wish.agent,
        cwd=_directory(context, wish.cwd),
        profile=wish.profile or default,
        max_turns=max(1, min(asked, settings.max_turns)),
        model=wish.model and wish.model.strip(),
        check=wish.check and wish.check.replace("\r\n", "\n"),
        setup=wish.setup and wish.setup.replace("\r\n", "\n"),
        max_usd=wish.max_usd,
        worktree=bool(wish.worktree),
        grants=replace(grants, sandbox=sandbox),
    )


def _check_agent(context: Context, agent: str) -> None:
    running = sorted(context.providers(AgentRunner))
    if agent in running:
        return
    if context.config.flags.get(agent, "on") != "on":
        raise Disabled(f"{agent} is not on; `nightdesk flag {agent} on` starts it")
    known = ", ".join(running) or "none"
    raise Invalid(f"no agent is called {excerpt(agent, 40)!r}; those that are on: {known}")


def _directory(context: Context, cwd: str) -> str:
    path = os.path.expanduser(cwd)
    if not os.path.isabs(path):
        raise Invalid(f"cwd must be an absolute path, and {excerpt(cwd, 200)!r} is not")
    path = os.path.realpath(path)
    if not os.path.isdir(path):
        raise Invalid(f"cwd: there is no directory {excerpt(cwd, 200)!r}")
    if f"{path}/".startswith(f"{context.home.root.resolve()}/"):
        raise Invalid("cwd lies in the nightdesk home, where no agent may work")
    return path
