"""`nightdesk jobs`."""

import itertools
import os
import shlex
import time
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from cyclopts import App

from daemon.base.client import Client, segment
from daemon.base.errors import Invalid, NotFound
from daemon.base.text import span
from daemon.cli.arguments import setting
from daemon.cli.output import local_time, say, show, table
from daemon.config.fields import check_zone
from daemon.config.local import Local
from daemon.jobs.spec import coming_moment
from daemon.jobs.triggers.schedule import Cron, cron_fields, cron_in_words

app = App(name="jobs", help="List, add and steer jobs.")


def _path(name: str) -> str:
    return f"/jobs/{segment(name)}"


def _took(run: dict[str, Any]) -> str:
    return "" if run.get("seconds") is None else span(run["seconds"])


def _next_run(job: dict[str, Any]) -> str:
    if job["error"]:
        return "disabled"
    return "paused" if job["paused"] else local_time(job["next"])


def _settings(texts: list[str]) -> dict[str, object]:
    """The keys of a job, from the words after each --set."""
    table: dict[str, Any] = {}
    variables = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise Invalid(f"--set takes KEY=VALUE, not {text!r}")
        if key.startswith("env."):  # as typed: 3.10 is not the number 3.1
            variables[key.removeprefix("env.")] = value
        else:
            table[key] = setting(text)[1]
    if variables and isinstance(env := table.setdefault("env", {}), dict):
        env |= variables
    return table


@app.default
@app.command(name="list")
def list_(*, json: bool = False) -> None:
    """List the jobs, with next run, last result and duration."""
    reply = Client.owner().get("/jobs")
    rows = []
    for job in reply["jobs"]:
        last = job["last"] or {}
        result = "running" if job["running"] else last.get("state")
        rows.append((job["name"], job["trigger"], _next_run(job), result, _took(last)))
    lines = table(("job", "trigger", "next run", "last result", "took"), rows)
    errors = [job["error"] for job in reply["jobs"] if job["error"]]
    show(reply, json, *(lines if rows else ["No jobs. See `nightdesk jobs add --help`."]), *errors)


@app.command
def add(
    name: str,
    /,
    *,
    cron: str | None = None,
    every: str | None = None,
    at: str | None = None,
    watch: list[str] | None = None,
    run: str | None = None,
    notify: str | None = None,
    prompt: str | None = None,
    goal: str | None = None,
    cwd: str = ".",
    set: list[str] | None = None,
    json: bool = False,
) -> None:
    """Add a job with one trigger and one action. It is kept in the database.

    Args:
        at: Once: `now`, the next `23:00` in the job's zone, or a date and time.
        set: Any other key of a [jobs.NAME] table, such as timeout=10m or env.CI=1.
    """
    given = {"cron": cron, "every": every, "at": at, "watch": watch}
    given |= {"run": run, "notify": notify, "prompt": prompt, "goal": goal}
    body: dict[str, object] = {key: value for key, value in given.items() if value is not None}
    body |= {"cwd": os.path.abspath(os.path.expanduser(cwd)), **_settings(set or [])}
    job = Client.owner().post("/jobs", body | {"name": name})
    upcoming = f"; next {local_time(job['next'])}" if job["next"] else ""
    if "at" in body and job["next"]:  # so that a time that fell on tomorrow stands out
        wait = datetime.fromisoformat(job["next"]).timestamp() - time.time()
        upcoming = f", in {span(round(wait))}" if wait > 1 else ", which is now"
    show(job, json, f"{name}: {job['trigger']}{upcoming}")


@app.command
def remove(name: str, /, *, json: bool = False) -> None:
    """Remove a job that was added. The config's jobs are removed in the config."""
    show(Client.owner().delete(_path(name)), json, f"{name} is removed.")


@app.command
def pause(name: str, /, *, json: bool = False) -> None:
    """Keep a job from firing."""
    show(Client.owner().post(f"{_path(name)}/pause"), json, f"{name} is paused.")


@app.command
def resume(name: str, /, *, json: bool = False) -> None:
    """Let a paused job fire again."""
    show(Client.owner().post(f"{_path(name)}/resume"), json, f"{name} is active.")


@app.command
def run(name: str, /, *, dry_run: bool = False, wait: bool = False, json: bool = False) -> int:
    """Run a job now.

    Args:
        dry_run: Show the command, environment and grants, and run nothing.
        wait: Wait for the end, show the output, and exit 1 unless it succeeded.
    """
    client = Client.owner()
    if dry_run:
        plan = client.get(f"{_path(name)}/preview")
        show(plan, json, *_describe(plan))
        return 0
    started = client.post(f"{_path(name)}/run")
    while wait and not started["ended"]:
        time.sleep(0.2)
        started = client.get(f"/job-runs/{started['id']}")
    if wait and not json and (output := client.get(f"/job-runs/{started['id']}/log")["text"]):
        say(output.rstrip("\n"))
    show(started, json, f"Run {started['id']}: {started['state']}. {started['reason']}".strip())
    return 1 if started["ended"] and started["state"] != "succeeded" else 0


def _describe(plan: dict[str, Any]) -> list[str]:
    lines = [f"{plan['action']}: {plan['text']}", f"cwd: {plan['cwd']}"]
    hosts = ", ".join(plan["hosts"])
    if not plan["command"]:
        return [*lines, f"hosts: {hosts}"] if hosts else lines
    lines += [f"command: {shlex.join(plan['command'])}", "environment:"]
    lines += [f"  {name}={value}" for name, value in plan["env"].items()]
    limited = f"only {hosts}" if hosts else "no"
    lines.append(f"network: {'yes' if plan['network'] else limited}")
    if not plan["sandbox"]:
        return [*lines, "sandbox: none"]
    for grant in ("read", "write", "denied"):
        if plan[grant]:
            lines.append(f"{grant}: {', '.join(plan[grant])}")
    return [*lines, f"sandbox: {shlex.join(['bwrap', *plan['sandbox']])}"]


@app.command
def history(name: str, /, *, limit: int = 20, json: bool = False) -> None:
    """List a job's runs, newest first."""
    reply = Client.owner().get(f"{_path(name)}/runs?limit={limit}")
    rows = []
    for run in reply["runs"]:
        when = local_time(run["started"] or run["due"] or run["ended"])
        rows.append((run["id"], when, run["trigger"], run["state"], _took(run), run["reason"]))
    show(reply, json, *table(("run", "when", "trigger", "state", "took", "reason"), rows))


@app.command
def logs(name: str, run: str | None = None, /, *, json: bool = False) -> None:
    """Show the output of a job's latest run, or of the given one."""
    client = Client.owner()
    runs = (r["id"] for r in client.get(f"{_path(name)}/runs")["runs"] if r["started"])
    if not (run := run or next(runs, None)):
        raise NotFound(f"{name} has not run yet")
    reply = client.get(f"/job-runs/{segment(run)}/log")
    show(reply, json, reply["text"].rstrip("\n"))


@app.command(name="next")
def next_(
    expression: str,
    /,
    *,
    tz: str | None = None,
    after: str | None = None,
    count: int = 5,
    json: bool = False,
) -> None:
    """Say a cron expression in words, and list its next times. It needs no daemon.

    Args:
        tz: A zone such as Europe/Berlin. The default is the config's.
        after: An ISO time, or the next `23:00`. The default is `now`.
    """
    try:
        zone = ZoneInfo(check_zone(tz)) if tz else Local().config().core.zone
        after = after or "now"
        start = coming_moment(after, zone, time.time()) or datetime.fromisoformat(after)
        start = start if start.tzinfo else start.replace(tzinfo=zone)
        if not 0 <= count <= 10_000:
            raise ValueError("--count must be between 0 and 10,000")
        moments = itertools.islice(
            Cron(cron_fields(expression), zone).after(start.timestamp()), count
        )
        times = [datetime.fromtimestamp(moment, zone).isoformat() for moment in moments]
    except (ValueError, OverflowError) as error:
        raise Invalid(str(error)) from None
    show(times, json, f"{cron_in_words(expression)} ({zone})", *times)
