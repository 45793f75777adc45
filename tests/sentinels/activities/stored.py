"""What the stored events say of an activity."""

import json

from daemon.plugin import Event
from sentinels.overlap.files import FileLists


def details(desk, name, activity):
    sql = "SELECT detail FROM events WHERE event = ? AND subject = ? ORDER BY seq"
    return [json.loads(detail) for (detail,) in desk.query(sql, name, activity)]


def uncommitted_of(desk, activity):
    """As the overlap sentinel comes to know them."""
    lists = FileLists()
    for detail in details(desk, "activity.edited", activity):
        lists.see(Event(ts=0, event="activity.edited", subject=activity, detail=detail))
    return sorted(lists.of(activity)[1])
