"""`nightdesk policy`."""

import functools
import json as jsonlib
import os
import sqlite3
import sys
from collections import Counter
from dataclasses import asdict
from typing import Any

from cyclopts import App

from daemon.base.calls import Call
from daemon.base.client import Client, segment
from daemon.base.errors import Invalid
from daemon.base.home import Home
from daemon.cli.arguments import moment
from daemon.cli.output import show, table
from daemon.config.local import Local
from daemon.config.manifest import protected_paths
from daemon.config.model import Live, Profile
from daemon.conversations.model import find_project
from daemon.events.model import Event, select_events
from daemon.policy.granted import APPLICABLE
from daemon.policy.model import Asker, Verdict
from daemon.policy.review import overreach
from daemon.policy.service import Policy
from daemon.store.database import open_read_only

app = App(name="policy", help="Explain verdicts, and list, suggest or remove rules.")

_FIELDS = {"shell": "command", "read": "path", "write": "path", "fetch": "url"}


def _query(home: Home, sql: str, parameters: Any = ()) -> list[sqlite3.Row]:
    if not home.database.exists():
        return []
    with open_read_only(home.database) as db:
        return db.execute(sql, parameters).fetchall()


@app.command
def check(
    command: str | None = None,
    /,
    *,
    stdin: bool = False,
    profile: Profile | None = None,
    cwd: str = ".",
    json: bool = False,
) -> int:
    """Say what the policy makes of a command. It runs nothing and needs no daemon.

    Args:
        stdin: Read one JSON call a line, and print one verdict a line.
        profile: Judge under this profile in place of the config's.
    """
    if stdin == (command is not None):
        raise Invalid("give one command in quotes, or --stdin")
    local = Local()

    @functools.cache
    def granted(host: str, project: str, conversation: str | None) -> tuple[str, ...]:
        where = {"host": host, "project": project, "conversation": conversation}
        return tuple(row[0] for row in _query(local.home, APPLICABLE, where))

    policy = Policy(Live(local.config()), granted, local.home, protected_paths(local.manifests))
    if command is not None:
        call = Call(kind="shell", command=command, cwd=os.path.abspath(cwd))
        verdict = policy.judge(call, Asker(project=find_project(call.cwd), profile=profile))
        rules = [f"This rule would allow it: {rule}" for rule in verdict.rules]
        show(
            asdict(verdict),
            json,
            f"{verdict.verdict}: {verdict.reason}",
            *_when_held(verdict),
            *rules,
        )
        return 0 if verdict.verdict == "allow" else 1
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            call = _call(jsonlib.loads(line), cwd)
            verdict = policy.judge(call, Asker(project=find_project(call.cwd), profile=profile))
            reply = {"verdict": verdict.verdict, "reason": verdict.reason}
        except (ValueError, RecursionError) as error:
            reply = {"verdict": "ask", "reason": f"this line cannot be read: {error}"}
        print(jsonlib.dumps(reply), flush=True)
    return 0


def _when_held(verdict: Verdict) -> list[str]:
    if verdict.firm:
        return ["It is held in every permission mode."]
    if verdict.risky:
        return ["It is held in every permission mode while you are away."]
    if verdict.opaque:
        return ["While you are away, it is held in modes in which the agent asks nothing."]
    return []


def _call(line: Any, default_cwd: str) -> Call:
    if not isinstance(line, dict) or not isinstance(tool := line.get("tool", "shell"), str):
        raise ValueError("expected an object with a tool")
    content, cwd = line.get(_FIELDS.get(tool, "")), line.get("cwd", default_cwd)
    if not isinstance(cwd, str) or (tool in _FIELDS and not isinstance(content, str)):
        raise ValueError(f"expected text for cwd and {_FIELDS.get(tool, 'tool')}")
    values: dict[str, Any] = {"tool": tool, "cwd": os.path.abspath(cwd), "kind": "other"}
    if field := _FIELDS.get(tool):
        values |= {"kind": tool} | ({"paths": (content,)} if field == "path" else {field: content})
    return Call(**values)


@app.command(alias="list")
def rules(*, json: bool = False) -> None:
    """List the config's rules, and those that were added from cards."""
    local = Local()
    settings = local.config().core.policy
    listed = [
        {"id": "config", "verdict": verdict, "target": target, "rule": rule}
        for target, part in {"everywhere": settings, **settings.projects}.items()
        for verdict in ("deny", "ask", "allow")
        for rule in getattr(part, verdict)
    ]
    listed += [
        {
            "id": row["id"],
            "verdict": "allow",
            "target": f"{row['scope']} {row['target']}",
            "rule": row["rule"],
        }
        for row in _query(local.home, "SELECT * FROM rules ORDER BY created")
    ]
    lines = table(("id", "verdict", "where", "rule"), (list(row.values()) for row in listed))
    show({"rules": listed}, json, *(lines if listed else ["No rules."]))


@app.command
def remove(id: str, /, *, json: bool = False) -> None:
    """Remove a rule that was added from a card. The config's rules are removed in the config."""
    show(Client.owner().delete(f"/rules/{segment(id)}"), json, "Removed.")


@app.command
def suggest(*, since: str = "30d", times: int = 3, json: bool = False) -> None:
    """Propose rules for what you approved again and again, and never denied.

    Args:
        times: How often it must have been approved.
    """
    local = Local()
    approved: Counter[tuple[str, str]] = Counter()
    refused = set()
    query = select_events(names=["approval.decided"], since=moment(since))
    for event in map(Event.from_row, _query(local.home, *query)):
        keys = [(event.detail["project"], rule) for rule in event.detail["rules"]]
        if event.after == "denied":
            refused |= set(keys)
        elif event.detail["by"] != "policy":
            approved.update(keys)
    have = {(row["target"], row["rule"]) for row in _query(local.home, "SELECT * FROM rules")}
    policy = Policy(Live(local.config()), lambda *_: (), local.home, ())
    found: list[dict[str, Any]] = []
    for (project, rule), count in approved.most_common():
        allow = policy.scope(Asker(project=project)).allow
        known = rule in (old.text for old in allow.rules) or (project, rule) in refused | have
        if count >= times and project and not known and not overreach(rule):
            found.append({"project": project, "rule": rule, "approved": count})
    lines = []
    for project in dict.fromkeys(entry["project"] for entry in found):
        lines += [f"[policy.projects.{jsonlib.dumps(project)}]", "allow = ["]
        lines += [
            f"    {jsonlib.dumps(e['rule'])},  # approved {e['approved']} times"
            for e in found
            if e["project"] == project
        ]
        lines += ["]"]
    show({"suggestions": found}, json, *(lines or [f"Nothing was approved {times} times or more."]))
