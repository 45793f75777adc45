"""The calls that are often made and that the policy, as it is now, would not let through."""

import asyncio
import sqlite3
from collections.abc import Collection

from daemon.base.text import shorten
from daemon.plugin import Call, Context
from daemon.policy.model import Asker
from sentinels.night.views import Stop
from sentinels.night.wording import one_line

LOOK_BACK = 14 * 86400
OFTEN = 3
MOST_JUDGED = 50

# Calls that the same rules would let through count as one. A script's calls are only approvals,
# and an agent's are often both, so each event is counted apart. A run's belong to its origin.
_FREQUENT = f"""
WITH loops AS MATERIALIZED (
    SELECT subject AS run, json_extract(detail, '$.project') AS origin,
        json_extract(detail, '$.profile') AS profile
    FROM events WHERE event = 'loop.started' AND ts >= :since
), asked AS (
    SELECT ts, conversation, json_extract(detail, '$.project') AS place,
        json_extract(detail, '$.run') AS run, json_extract(detail, '$.kind') AS kind,
        json_extract(detail, '$.tool') AS tool, json_extract(detail, '$.summary') AS summary,
        json_extract(detail, '$.rules') AS rules
    FROM (SELECT * FROM events WHERE event = :event AND ts >= :since ORDER BY ts DESC LIMIT 50000)
    WHERE iif(event = 'call.started', json_extract(detail, '$.verdict') = 'ask', kind = 'shell')
)
SELECT coalesce(origin, place) AS home, coalesce(host, '') AS host, conversation, place, profile,
    kind, tool, summary, rules, count(*) AS times, max(ts)
FROM asked LEFT JOIN loops USING (run) LEFT JOIN conversations ON id = conversation
WHERE kind NOT IN ('question', 'plan')
GROUP BY 1, 2, profile, kind, iif(rules = '[]' AND kind = 'shell', summary, rules)
HAVING times >= {OFTEN} ORDER BY times DESC LIMIT 1000
"""


async def would_wait(context: Context, folders: Collection[str]) -> list[Stop]:
    """In the projects that hold these folders; with none given, in any."""
    since, rows = context.now() - LOOK_BACK, []
    for event in ("call.started", "approval.requested"):
        rows += await context.store.read(_FREQUENT, {"event": event, "since": since})
    rows = [row for row in rows if not folders or _holds(row["home"], folders)]
    stops: dict[tuple[str, ...], Stop] = {}
    for row in sorted(rows, key=lambda row: -row["times"])[:MOST_JUDGED]:
        if stop := await _judged_anew(context, row):
            stops.setdefault((stop.project, stop.host, *(stop.rules or [stop.example])), stop)
        await asyncio.sleep(0)
    return list(stops.values())


def _holds(project: str, folders: Collection[str]) -> bool:
    return any(f"{folder}/".startswith(f"{project}/") for folder in folders)


async def _judged_anew(context: Context, row: sqlite3.Row) -> Stop | None:
    project, kind, tool, summary = row["home"], row["kind"], row["tool"] or "shell", row["summary"]
    # A run's worktree may be gone by now, so its call is judged as if made in the project.
    summary = summary.replace(row["place"], project) if row["place"] else summary
    target = summary.removeprefix(tool).strip()
    call = Call(
        kind=kind,
        tool=tool,
        cwd=project,
        command=summary if kind == "shell" else "",
        paths=(target,) if kind in ("read", "write") else (),
        url=target if kind == "fetch" else "",
    )
    asker = Asker(project=project, host=row["host"], profile=row["profile"])
    verdict = await context.judge(call, asker)
    if verdict.verdict != "ask":
        return None
    # A tool's arguments are not kept, and they may be why its card offered a narrower rule.
    rules = [rule for rule in verdict.rules if kind != "other" or f'"{rule}"' in row["rules"]]
    return Stop(
        project=project,
        host=row["host"],
        example=shorten(one_line(summary), 200),
        times=row["times"],
        rules=rules,
        reason=one_line(verdict.reason),
        risky=verdict.risky,
    )
