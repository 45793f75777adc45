"""`nightdesk policy`."""

import functools
import json as jsonlib
import os
import sqlite3
import sys
from typing import Any

from cyclopts import App

from daemon.base.calls import Call
from daemon.base.client import Client, segment
from daemon.base.errors import Invalid
from daemon.base.home import Home
from daemon.cli.arguments import moment
from daemon.cli.output import local_time, show, table
from daemon.config.local import Local
from daemon.config.manifest import protected_paths
from daemon.config.model import Live, Profile
from daemon.conversations.model import find_project
from daemon.policy import listing
from daemon.policy.granted import APPLICABLE
from daemon.policy.listing import ListedRule
from daemon.policy.model import Verdict
from daemon.policy.service import Policy
from daemon.policy.suggestions import (
    ALLOWED_AND_NEVER_DENIED,
    LOOKBACK_DAYS,
    TIMES,
    Suggestion,
    suggestions,
)
from daemon.policy.trials import Trial, as_lines, asker_in, explain
from daemon.store.database import Parameters, open_read_only

app = App(name="policy", help="Explain verdicts, and list, suggest or remove rules.")

# For `check --stdin`: by tool, the key of a line that says what the call acts on.
_FIELDS = {"shell": "command", "read": "path", "write": "path", "fetch": "url"}


def _query(home: Home, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
    if not home.database.exists():
        return []
    with open_read_only(home.database) as db:
        return db.execute(sql, parameters).fetchall()


def _policy(local: Local) -> Policy:
    @functools.cache
    def granted(host: str, project: str, conversation: str | None) -> tuple[str, ...]:
        where = {"host": host, "project": project, "conversation": conversation}
        return tuple(row[0] for row in _query(local.home, APPLICABLE, where))

    return Policy(Live(local.config()), granted, local.home, protected_paths(local.manifests))


def _listed(local: Local) -> list[ListedRule]:
    from_cards = listing.from_cards(functools.partial(_query, local.home))
    return [*listing.configured(local.config().core.policy), *from_cards]


@app.command
def check(
    command: str | None = None,
    /,
    *,
    stdin: bool = False,
    profile: Profile | None = None,
    cwd: str = ".",
    conversation: str = "",
    json: bool = False,
) -> int:
    """Say what the policy makes of a command. It runs nothing and needs no daemon.

    Args:
        stdin: Read one JSON call a line, and print one verdict a line.
        profile: Judge under this profile in place of the config's.
        conversation: Judge it in this conversation, with its own rules. That needs the daemon.
    """
    if stdin == (command is not None) or (stdin and conversation):
        raise Invalid("give one command in quotes, or --stdin")
    if command is None:
        _check_lines(_policy(Local()), profile, cwd)
        return 0
    if conversation:
        order = {"command": command, "conversation": conversation, "profile": profile}
        reply = Client.owner().post("/rules/check", order)
        trial = Trial.model_validate(reply)
    else:
        local = Local()
        policy = _policy(local)
        call = Call(kind="shell", command=command, cwd=os.path.abspath(cwd))
        asker = asker_in(call.cwd, profile)
        verdict = policy.judge(call, asker)
        trial = explain(verdict, asker, policy, _listed(local))
        reply = trial.model_dump(by_alias=True) | _as_json(verdict)
    show(reply, json, f"{trial.verdict}: {trial.reason}", *as_lines(trial))
    return 0 if trial.verdict == "allow" else 1


def _check_lines(policy: Policy, profile: Profile | None, cwd: str) -> None:
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            call = _call(jsonlib.loads(line), cwd)
            verdict = policy.judge(call, asker_in(call.cwd, profile))
            reply: dict[str, object] = {"verdict": verdict.verdict, "reason": verdict.reason}
            if verdict.outward:
                reply["outward"] = True
            if verdict.if_held:
                reply["if_held"] = verdict.if_held.verdict
        except (ValueError, RecursionError) as error:
            reply = {"verdict": "ask", "reason": f"this line cannot be read: {error}"}
        print(jsonlib.dumps(reply), flush=True)


def _as_json(verdict: Verdict) -> dict[str, object]:
    shown = ("verdict", "reason", "firm", "risky", "opaque", "harmless", "paths", "rules")
    if_held = verdict.if_held.verdict if verdict.if_held else None
    fields = {name: getattr(verdict, name) for name in shown}
    return {**fields, "outward": verdict.outward, "if_held": if_held}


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
    listed = _listed(Local())
    rows = [
        (rule.id, rule.verdict, rule.rule, rule.where, rule.origin, local_time(rule.created))
        for rule in listed
    ]
    lines = table(("id", "verdict", "rule", "where", "origin", "added"), rows)
    reply = {"rules": [rule.model_dump() | {"target": _target(rule)} for rule in listed]}
    show(reply, json, *(lines if listed else ["No rules."]))


def _target(rule: ListedRule) -> str:
    """In this command's JSON, it holds the scope too."""
    if rule.id == listing.CONFIG:
        return rule.target or rule.scope
    return f"{rule.scope} {rule.target}"


@app.command
def remove(id: str, /, *, json: bool = False) -> None:
    """Remove a rule that was added from a card. The config's rules are removed in the config."""
    reply = Client.owner().delete(f"/rules/{segment(id)}")
    show(reply, json, reply["message"])


@app.command
def suggest(*, since: str = f"{LOOKBACK_DAYS}d", times: int = TIMES, json: bool = False) -> None:
    """Propose rules for what you approved again and again, and never denied.

    Args:
        times: How often it must have been approved.
    """
    local = Local()
    rows = _query(local.home, ALLOWED_AND_NEVER_DENIED, (moment(since), times))
    found = suggestions(rows, _policy(local))
    lines = _as_toml(found) or [f"Nothing was approved {times} times or more."]
    show({"suggestions": [suggestion.model_dump() for suggestion in found]}, json, *lines)


@app.command
def accept(rule: str, /, *, cwd: str = ".", host: str = "", json: bool = False) -> None:
    """Make a rule of one that `policy suggest` proposes for this project.

    Args:
        cwd: The project.
        host: The machine that the project is on, if it is another.
    """
    project = cwd if host else find_project(os.path.abspath(cwd))
    reply = Client.owner().post("/rules", {"rule": rule, "project": project, "host": host})
    show(reply, json, reply["message"])


def _as_toml(found: list[Suggestion]) -> list[str]:
    by_key: dict[str, list[Suggestion]] = {}
    for each in found:
        by_key.setdefault(listing.config_key(each.project, each.host), []).append(each)
    lines = []
    for key, group in by_key.items():
        lines += [f"[policy.projects.{jsonlib.dumps(key)}]", "allow = ["]
        lines += [f"    {jsonlib.dumps(s.rule)},  # approved {s.approved} times" for s in group]
        lines.append("]")
    return lines
