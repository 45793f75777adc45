"""Whether each agent's hooks arrive: its own `doctor` checks, and when it was last heard."""

import asyncio
from collections.abc import Sequence

from daemon.base.text import span
from daemon.plugin import Check, Context, Local, Refusal
from sentinels.night.views import CheckResult

PATIENCE = 45
RECENT = 86400


async def check(context: Context) -> list[CheckResult]:
    local = Local(context.home)
    modes = {plugin.name: plugin.mode for plugin in context.queries.plugins()}
    manifests = await asyncio.to_thread(lambda: local.manifests)
    last_heard = await context.queries.conversations.last_heard()
    ago = {agent: context.now() - seen for agent, seen in last_heard.items()}

    async def examine(name: str) -> CheckResult | None:
        if modes[name] != "on":
            detail = "its flag is off, so it is not watched"
            return CheckResult(name=name, state="unknown", detail=detail) if name in ago else None
        try:
            checks = await asyncio.wait_for(asyncio.to_thread(_doctor, local, name), PATIENCE)
        except TimeoutError:
            return CheckResult(name=name, state="unknown", detail=f"no answer within {PATIENCE}s")
        return judge(name, checks, ago.get(name))

    # A plug-in that was installed after the daemon started has a manifest, but no mode yet.
    agents = [name for name, manifest in manifests.items() if manifest.attach and name in modes]
    results = [result for result in await asyncio.gather(*map(examine, agents)) if result]
    if not results:
        detail = "none is installed or has been heard"
        return [CheckResult(name="Agents", state="unknown", detail=detail)]
    if all(result.state == "unknown" for result in results):
        detail = "none is known to be watched"
        results.append(CheckResult(name="Agents", state="problem", detail=detail))
    return results


def _doctor(local: Local, name: str) -> list[Check]:
    manifest = local.manifests[name]
    try:
        return list(manifest.load(manifest.doctor)(local)) if manifest.doctor else []
    except (Refusal, OSError) as error:
        return [Check(name, str(error), "correct that")]


def judge(name: str, checks: Sequence[Check], ago: float | None) -> CheckResult | None:
    """None for an agent that is not in use."""
    heard = "no session heard yet" if ago is None else f"last heard {span(max(ago, 0))} ago"
    if faults := [check for check in checks if check.fix]:
        worst = min(faults, key=lambda check: check.optional)  # a failure before a warning
        detail = f"{worst.detail}; {heard}. Fix: {worst.fix}"
        if subject := worst.name.removeprefix(name).strip():
            detail = f"{subject}: {detail}"
        return CheckResult(
            name=name, state="unknown" if worst.optional else "problem", detail=detail
        )
    if any(not check.is_absent for check in checks):
        return CheckResult(name=name, state="ok", detail=f"its hooks work; {heard}")
    if ago is None:
        return None
    # It runs on another machine, or outside the daemon's PATH: only what arrives can be seen.
    return CheckResult(name=name, state="ok" if ago < RECENT else "unknown", detail=heard)
