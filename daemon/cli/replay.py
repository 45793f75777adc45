"""`nightdesk replay`."""

import time

from daemon.base.clock import iso
from daemon.base.errors import Invalid
from daemon.cli.arguments import moment, setting
from daemon.cli.output import local_time, show
from daemon.config.local import Local
from daemon.config.manifest import read_settings
from daemon.events.model import Event, select_events
from daemon.runtime import detector
from daemon.store.database import open_read_only


def replay(
    name: str, /, *, since: str = "7d", set: list[str] | None = None, json: bool = False
) -> None:
    """Run a sentinel over the stored events, and show what it would have said.

    Args:
        since: A duration ago, such as 7d, or an ISO time.
        set: A setting to try in place of the config's, such as after=30m.
    """
    local = Local()
    known = {key: manifest for key, manifest in local.manifests.items() if manifest.detector}
    if name not in known:
        raise Invalid(f"{name!r} cannot be replayed; these can: {', '.join(known)}")
    manifest = known[name]
    start = moment(since)
    table = local.config().tables[name] | dict(map(setting, set or ()))
    sentinel = manifest.load(manifest.detector)(read_settings(manifest, table))
    with open_read_only(local.home.database) as db:
        rows = db.execute(*select_events(names=sentinel.events, since=start - sentinel.lookback))
        first = db.execute("SELECT min(ts) FROM events").fetchone()[0] or time.time()
        said = list(
            detector.replay(sentinel, map(Event.from_row, rows), max(start, first), time.time())
        )
    findings = [_as_json(when, finding) for when, finding in said]
    lines = [f"{local_time(iso(when))}  {_as_text(finding)}" for when, finding in said]
    show({"findings": findings}, json, *lines, f"{name} would have spoken {len(said)} time(s).")


def _as_json(when: float, finding: detector.Finding) -> dict[str, object]:
    return {
        "ts": iso(when),
        "subject": finding.subject,
        "title": finding.title,
        "text": finding.text,
        "toAgent": finding.tell_agent,
        "detail": dict(finding.detail),
    }


def _as_text(finding: detector.Finding) -> str:
    if finding.title:
        return f"{finding.title}. {finding.text}"
    return f"To the agent: {finding.tell_agent}"
