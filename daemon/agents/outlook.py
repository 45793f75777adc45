"""Whether a run in a worktree would be confined if it began now, and what to say of that."""

from collections.abc import Mapping

from daemon.agents.runner import AgentRunner
from daemon.config.local import Check
from daemon.execution.host import Obstacle

NAME = "confinement"

_OPTED_OUT = "`confine` is off under [loop]"
_MEANS = "they work under `commit`, with your rights, and wait for your taps"


def why_unconfined(wanted: bool, obstacle: Obstacle | None, runner: AgentRunner | None) -> str:
    """Empty if it would be confined. With no runner, as far as the agent has no say in that."""
    if not wanted:
        return _OPTED_OUT
    if obstacle:
        return obstacle.cause
    if runner is None:
        return ""
    problem = getattr(runner, "confinement_problem", None)
    return problem() if problem else "the agent's bridge cannot confine it"


def outlook(
    wanted: bool, obstacle: Obstacle | None, runners: Mapping[str, AgentRunner]
) -> list[Check]:
    """A line for each thing that would become of the installed agents' runs. It blocks briefly."""
    if cause := why_unconfined(wanted, obstacle, None):
        detail = f"runs with a worktree are not confined: {cause}; {_MEANS}"
        fix = obstacle.cure if obstacle and wanted else ""
        return [Check(NAME, detail, fix, optional=True)]
    agents_by_cause: dict[str, list[str]] = {}
    for name, runner in sorted(runners.items()):
        if not runner.problem():
            agents_by_cause.setdefault(why_unconfined(True, None, runner), []).append(name)
    lines = [_line(agents, cause) for cause, agents in agents_by_cause.items()]
    return lines or [Check(NAME, "runs with a worktree are confined")]


def _line(agents: list[str], cause: str) -> Check:
    runs = f"runs of {', '.join(agents)} with a worktree"
    if not cause:
        return Check(NAME, f"{runs} are confined")
    fix = "see the agent's page of the manual, or give such work to another"
    return Check(NAME, f"{runs} are not confined: {cause}; {_MEANS}", fix, optional=True)
