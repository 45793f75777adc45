"""Whether each agent's hooks arrive: its own `doctor` checks, and when it was last heard."""

import asyncio
from collections.abc import Sequence

from daemon.base.text import span
from daemon.plugin import Check, Context, Local, Refusal
from sentinels.night.views import Point

PATIENCE = 45
RECENT = 86400

_HEARD = "SELECT agent, max(seen) FROM conversations WHERE run = '' GROUP BY agent"


async def points(context: Context) -> list[Point]:
    local, flags = Local(context.home), context.status.section("flags")
    manifests = await asyncio.to_thread(lambda: local.manifests)
    ago = {agent: context.now() - seen for agent, seen in await context.store.read(_HEARD)}

    async def examine(name: str) -> Point | None:
        if flags[name]["mode"] != "on":
            off = Point(name=name, state="unknown", detail="its flag is off, so it is not watched")
            return off if name in ago else None
        try:
            checks = await asyncio.wait_for(asyncio.to_thread(_doctor, local, name), PATIENCE)
        except TimeoutError:
            return Point(name=name, state="unknown", detail=f"no answer within {PATIENCE}s")
        return judge(name, checks, ago.get(name))

    agents = [name for name, manifest in manifests.items() if manifest.attach and name in flags]
    found = list(filter(None, await asyncio.gather(*map(examine, agents))))
    if not found:
        return [Point(name="Agents", state="unknown", detail="none is installed or has been heard")]
    if all(point.state == "unknown" for point in found):
        found.append(Point(name="Agents", state="problem", detail="none is known to be watched"))
    return found


def _doctor(local: Local, name: str) -> list[Check]:
    manifest = local.manifests[name]
    try:
        return list(manifest.load(manifest.doctor)(local)) if manifest.doctor else []
    except (Refusal, OSError) as error:
        return [Check(name, str(error), "correct that")]


def judge(name: str, checks: Sequence[Check], ago: float | None) -> Point | None:
    """None for an agent that is not in use."""
    heard = "no session heard yet" if ago is None else f"last heard {span(max(ago, 0))} ago"
    if faults := sorted((c for c in checks if c.fix), key=lambda check: check.optional):
        first = faults[0]
        subject = first.name.removeprefix(name).strip()
        detail = f"{f'{subject}: ' * bool(subject)}{first.detail}; {heard}. Fix: {first.fix}"
        return Point(name=name, state="unknown" if first.optional else "problem", detail=detail)
    if any(check.detail != "not installed" for check in checks):
        return Point(name=name, state="ok", detail=f"its hooks work; {heard}")
    if ago is None:
        return None
    # It runs on another machine, or outside the daemon's PATH: only what arrives can be seen.
    return Point(name=name, state="ok" if ago < RECENT else "unknown", detail=heard)
