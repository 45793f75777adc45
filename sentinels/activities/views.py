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
    """The status lists conversations and runs already, so of those this adds only the files."""
    shown = [
        work
        for work in works
        if work.live and (work.files or (work.kind == "topic" and work.focus))
    ]
    shown.sort(key=lambda work: (not work.running, -work.updated))
    lines = ["Work:"] if shown else []
    for work in shown[:MOST_LINES]:
        if work.kind == "topic":
            lines += _topic_lines(work)
        else:
            lines.append(f"  {work.id} · {_some('files', work.files, 3)}")
    if len(shown) > MOST_LINES:
        lines.append(f"  and {len(shown) - MOST_LINES} more")
    return lines + [f"Skipped {problem}" for problem in skipped[:MOST_LINES]]


def _topic_lines(topic: Work) -> list[str]:
    focus = shorten(" ".join(topic.focus.split()), 80)
    heading = f"  {topic.label}: {focus}"
    named = _some("tags", tags(topic.focus, topic.detail), 5)
    return [heading, f"    {named}"] if named else [heading]


def _some(name: str, items: Sequence[str], most: int) -> str:
    more = f" +{len(items) - most}" if len(items) > most else ""
    return f"{name}: {', '.join(items[:most])}{more}" if items else ""
