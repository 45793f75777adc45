"""The entries in an agent's settings that run nightdesk's hook client."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from daemon.agents.attach.merging import MARK
from daemon.agents.fields import Json
from daemon.base.home import Home
from daemon.execution.process import interpreter

Entry = dict[str, Any]

# In seconds. The client outlasts the daemon's hold, and the agent's time-out outlasts the client.
CLIENT_SLACK = 60
AGENT_SLACK = 120
REPORT_TIMEOUT = 15  # the client gives up on a report after 10

_REFUSE = "{ echo 'nightdesk cannot be reached, so this is refused' >&2; exit 2; }"


@dataclass(frozen=True, kw_only=True)
class HookTerms:
    """What a set of hooks is made for: the owner's own sessions, or one turn of a run."""

    home: Home
    longest_hold: float  # in seconds
    strict: bool = False  # a call is refused whenever the daemon cannot judge it
    gate: bool = False  # they are the hooks of a run that the daemon started


@dataclass(frozen=True, kw_only=True)
class HookFormat:
    """How one agent wants its hooks written. Its methods make the three kinds of entry."""

    agent: str
    env: Sequence[str] = ()  # variables of the agent's that handlers read with `hook.env`
    units_per_second: int = 1  # of an entry's `timeout`
    longest_timeout: float = math.inf  # in those units; with more, the agent does not wait at all
    if_strict: Json = field(default_factory=dict)  # what makes the agent block if a hook fails

    def reporting(self, terms: HookTerms, seconds: int = REPORT_TIMEOUT) -> Entry:
        """For a hook that is answered at once."""
        command = hook_command(terms.home, self.agent, env=self.env, gate=terms.gate)
        return _entry(command, seconds * self.units_per_second)

    def waiting(self, terms: HookTerms) -> Entry:
        """For a hook that may be held, and that has no opinion if anything goes wrong."""
        wait = self.possible_hold(terms.longest_hold)
        command = hook_command(terms.home, self.agent, wait=wait, env=self.env, gate=terms.gate)
        return _entry(command, self.timeout(terms.longest_hold))

    def guarding(self, terms: HookTerms) -> Entry:
        """For a hook that may be held, and that lets a call run."""
        command = hook_command(
            terms.home,
            self.agent,
            wait=self.possible_hold(terms.longest_hold),
            env=self.env,
            strict=terms.strict,
            gate=terms.gate,
            before_call=True,
        )
        entry = _entry(command, self.timeout(terms.longest_hold))
        return {**entry, **self.if_strict} if terms.strict else entry

    def timeout(self, longest_hold: float) -> int:
        """Of a hook that may be held, in the agent's units."""
        return math.ceil((self.possible_hold(longest_hold) + AGENT_SLACK) * self.units_per_second)

    def possible_hold(self, hold: float) -> float:
        """As much of this hold as the agent's longest time-out leaves room for, in seconds."""
        if math.isinf(self.longest_timeout):
            return hold
        return min(hold, self.longest_timeout // self.units_per_second - AGENT_SLACK)


def _entry(command: str, timeout: int) -> Entry:
    return {"type": "command", "command": command, "timeout": timeout}


def hook_command(
    home: Home,
    agent: str,
    *,
    wait: float | None = None,
    env: Sequence[str] = (),
    strict: bool = False,
    gate: bool = False,
    before_call: bool = False,
) -> str:
    """The shell command of one hook.

    `wait` is for a hook that may hold: the longest hold, in seconds. `env` names variables to pass
    on. With `strict`, any failure exits 2 with a reason, which agents read as "block"; otherwise it
    exits 0 with no opinion. `gate` marks the hook of a run that the daemon started. `before_call`
    marks the hook that lets a call run: while the owner is away it exits 2 even if the client
    itself cannot be started.
    """
    words = [str(home.hook), agent]
    if wait is not None:
        words.append(f"wait={wait + CLIENT_SLACK:.0f}")
    if env:
        words.append(f"env={','.join(env)}")
    if strict:
        words.append("strict")
    if gate:
        words.append("gate")
    client = python_command(*words)
    if strict:
        guarded = f"{client} || {_REFUSE}"
    elif before_call:
        guarded = f"{client} 2>/dev/null || [ ! -e {shlex.quote(str(home.away))} ] || {_REFUSE}"
    else:
        return f"{client} 2>/dev/null || true {MARK}"
    # A shell that dies of a signal says nothing, and an agent may read that as no objection.
    return f"trap : TERM HUP; {guarded} {MARK}"


def python_command(*arguments: str) -> str:
    """For a shell. This Python starts quickly, and reads nothing of its surroundings."""
    return shlex.join([interpreter(), "-I", "-S", *arguments])
