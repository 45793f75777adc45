"""Activities as the route and the status show them."""

from collections.abc import Sequence

from daemon.base.tags import tags
from daemon.base.text import shorten
from daemon.plugin import Model
from sentinels.activities.work import Work

MOST_LINES = 10


class Activity(Model):
    topic_id: int
    id: str
    kind: str
    focus: str | None
    tags: list[str]
    ref_count: int
    updated_at: int | None
    nickname: str | None
    running: bool
    conversation: str | None
    files: list[str]
    branch: str | None
    project: str | None
    checkout: str | None


class ActivityList(Model):
    count: int
    running_count: int
    activities: list[Activity]
    note: str


def listing(works: Sequence[Work], skipped: Sequence[str]) -> ActivityList:
    activities = [
        Activity(
            topic_id=work.number,
            id=work.id,
            kind=work.kind,
            focus=work.focus or None,
            tags=tags(work.focus, work.detail),
            ref_count=work.refs,
            updated_at=round(work.updated * 1000) or None,
            nickname=None if work.kind == "topic" else work.label,
            running=work.running,
            conversation=work.conversation,
            files=list(work.files),
            branch=work.branch,
            project=work.project or None,
            checkout=work.checkout or None,
        )
        for work in sorted(works, key=lambda work: work.number)
    ]
    return ActivityList(
        count=len(activities),
        running_count=sum(activity.running for activity in activities),
        activities=activities,
        note="\n".join(f"Skipped {problem}" for problem in skipped),
    )


def status_lines(works: Sequence[Work], skipped: Sequence[str]) -> list[str]:
    shown = [work for work in works if work.live and (work.focus or work.files)]
    shown.sort(key=lambda work: (not work.running, -work.updated))
    lines = ["Work:"] if shown else []
    for work in shown[:MOST_LINES]:
        branch = f" [{work.branch}]" if work.branch else ""
        focus = shorten(" ".join(work.focus.split()), 80)
        lines.append(f"  {work.label}{branch}, {'running' if work.running else 'idle'}: {focus}")
        facts = (_some("tags", tags(work.focus, work.detail), 5), _some("files", work.files, 3))
        if any(facts):
            lines.append("    " + " · ".join(filter(None, facts)))
    if len(shown) > MOST_LINES:
        lines.append(f"  and {len(shown) - MOST_LINES} more")
    return lines + [f"Skipped {problem}" for problem in skipped[:MOST_LINES]]


def _some(name: str, items: Sequence[str], most: int) -> str:
    more = f" +{len(items) - most}" if len(items) > most else ""
    return f"{name}: {', '.join(items[:most])}{more}" if items else ""
