"""`nightdesk policy`."""

import functools
import json as jsonlib
import os
import sqlite3
import sys
from collections import Counter
from dataclasses import asdict, dataclass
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
from daemon.events.kinds import ApprovalDecided
from daemon.events.model import Event, select_events
from daemon.policy.granted import APPLICABLE
from daemon.policy.model import Asker, Verdict
from daemon.policy.review import overreach
from daemon.policy.service import Policy
from daemon.store.database import Parameters, open_read_only

app = App(name="policy", help="Explain verdicts, and list, suggest or remove rules.")

# For `check --stdin`: by tool, the key of a line that says what the call acts on.
_FIELDS = {"shell": "command", "read": "path", "write": "path", "fetch": "url"}


def _query(home: Home, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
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

    def judge(call: Call) -> Verdict:
        project = find_project(call.cwd)
        asker = Asker(project=project, profile=profile, in_cell=profile == "confined")
        return policy.judge(call, asker)

    if command is not None:
        verdict = judge(Call(kind="shell", command=command, cwd=os.path.abspath(cwd)))
        rules = [f"This rule would allow it: {rule}" for rule in verdict.rules]
        show(
            _as_json(verdict),
            json,
            f"{verdict.verdict}: {verdict.reason}",
            *_when_held(verdict),
            *_with_a_checkpoint(verdict),
            *(["It is outward: it reaches other people."] if verdict.outward else []),
            *rules,
        )
        return 0 if verdict.verdict == "allow" else 1
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            verdict = judge(_call(jsonlib.loads(line), cwd))
            reply: dict[str, object] = {"verdict": verdict.verdict, "reason": verdict.reason}
            if verdict.outward:
                reply["outward"] = True
            if verdict.if_held:
                reply["if_held"] = verdict.if_held.verdict
        except (ValueError, RecursionError) as error:
            reply = {"verdict": "ask", "reason": f"this line cannot be read: {error}"}
        print(jsonlib.dumps(reply), flush=True)
    return 0


def _as_json(verdict: Verdict) -> dict[str, object]:
    shown = ("verdict", "reason", "firm", "risky", "opaque", "harmless", "paths", "rules")
    if_held = verdict.if_held.verdict if verdict.if_held else None
    fields = {name: getattr(verdict, name) for name in shown}
    return {**fields, "outward": verdict.outward, "if_held": if_held}


def _with_a_checkpoint(verdict: Verdict) -> list[str]:
    if verdict.if_held is None:
        return []
    if verdict.if_held.verdict == "allow":
        return ["In a conversation it is allowed, once a checkpoint holds all that it destroys."]
    return [f"Even with a checkpoint it is asked about: {verdict.if_held.reason}"]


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
    field = _FIELDS.get(tool)
    cwd = line.get("cwd", default_cwd)
    if not isinstance(cwd, str) or (field and not isinstance(line.get(field), str)):
        raise ValueError(f"expected text for cwd and {field or 'tool'}")
    call = functools.partial(Call, tool=tool, cwd=os.path.abspath(cwd))
    match tool:
        case "shell":
            return call(kind="shell", command=line["command"])
        case "read" | "write":
            return call(kind=tool, paths=(line["path"],))
        case "fetch":
            return call(kind="fetch", url=line["url"])
    return call(kind="other")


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
    approved = _approved_and_never_denied(local.home, moment(since))
    granted = {(row["target"], row["rule"]) for row in _query(local.home, "SELECT * FROM rules")}
    policy = Policy(Live(local.config()), lambda *_: (), local.home, ())
    found = []
    for (project, rule), count in approved.most_common():
        configured = [known.text for known in policy.scope(Asker(project=project)).allow.rules]
        is_new = rule not in configured and (project, rule) not in granted
        if count >= times and project and is_new and not overreach(rule):
            found.append(_Suggestion(project, rule, count))
    lines = _as_toml(found) or [f"Nothing was approved {times} times or more."]
    show({"suggestions": [asdict(suggestion) for suggestion in found]}, json, *lines)


@dataclass(frozen=True)
class _Suggestion:
    project: str
    rule: str
    approved: int


def _approved_and_never_denied(home: Home, since: float) -> Counter[tuple[str, str]]:
    """By project and rule, how often a person allowed a call that the rule would cover."""
    approved: Counter[tuple[str, str]] = Counter()
    denied: set[tuple[str, str]] = set()
    for row in _query(home, *select_events(names=[ApprovalDecided], since=since)):
        event = Event.from_row(row)
        decided = event.read(ApprovalDecided)
        keys = [(decided.project, rule) for rule in decided.rules]
        if event.after == "denied":
            denied.update(keys)
        elif decided.by != "policy":
            approved.update(keys)
    return Counter({key: count for key, count in approved.items() if key not in denied})


def _as_toml(suggestions: list[_Suggestion]) -> list[str]:
    lines = []
    for project in dict.fromkeys(suggestion.project for suggestion in suggestions):
        lines += [f"[policy.projects.{jsonlib.dumps(project)}]", "allow = ["]
        lines += [
            f"    {jsonlib.dumps(suggestion.rule)},  # approved {suggestion.approved} times"
            for suggestion in suggestions
            if suggestion.project == project
        ]
        lines.append("]")
    return lines
