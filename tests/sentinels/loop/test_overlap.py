"""A task is compared with the other work before it starts."""

import asyncio
import contextlib
import sqlite3
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from daemon.base.comparing import Likeness
from daemon.store.database import Store
from sentinels.loop.backlog import overlap
from sentinels.loop.model import Handover, Order, Run
from sentinels.loop.records import Records
from tests.harness import until
from tests.sentinels.loop.stage import repository
from tests.sentinels.sessions import Session

UPLOADS = "Retry multipart uploads with exponential backoff"
INVOICES = "Paginate the invoice listing in @billing/invoices.py"
WORK = {"run": "echo $$ > new", "reply": "MARKER"}


def overlaps(run):
    return [warning["text"] for warning in run["warnings"] if warning["kind"] == "overlap"]


@pytest.mark.needs("bwrap", "git")
def test_a_task_hears_of_live_and_finished_work_and_the_owner_once(desk, stage):
    repository(desk.project)
    desk.configure(flags={"overlap": "shadow"}, overlap={"cadence": 0.3}).start()
    stage.script(WORK)
    finished = stage.wait(stage.add(INVOICES))["runId"]
    twin = stage.wait(stage.add(INVOICES))
    desk.wait_event("overlap.nudged", shadow=True)
    assert not overlaps(twin) and "Other work" not in stage.heard()[-1]["prompt"]

    desk.reconfigure(flags={"overlap": "on"})
    desk.wait_event("plugin.started", subject="overlap", mode="on")
    heir = stage.wait(stage.add(INVOICES, after=twin["runId"]))
    (text,) = overlaps(heir)
    assert finished in text and "invoice" in text.partition("In common")[2]
    told = stage.heard()[-1]["prompt"].partition("Other work")[2]
    assert f"nightdesk/{finished}" in told and " @billing" not in told

    desk.cli("pause")
    muted = stage.add(INVOICES, after=heir["runId"])
    pair = "+".join(sorted((muted, finished)))
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db, db:
        db.execute("INSERT INTO overlap_mutes VALUES (?)", (pair,))
    desk.cli("resume")
    assert not overlaps(stage.wait(muted))
    desk.wait_event("overlap.suppressed", subject=pair, reason="muted")

    owners = Session(desk, "a").prompt(UPLOADS)
    desk.wait_event("activity.changed", focus=UPLOADS)
    stage.script({"run": "sleep 200"})
    task = stage.add(UPLOADS)
    until(stage.heard, 60)
    assert "claude-code" in stage.heard()[0]["prompt"].partition("Other work")[2]
    assert len(overlaps(stage.run(task))) == 1
    desk.wait_event("overlap.suppressed", reason="cooldown", shadow=False)
    nudges = [notice["title"] for notice in desk.notices() if "same work" in notice["title"]]
    assert len(nudges) == 2 and sum(task in title for title in nudges) == 1
    assert not owners.shell("ls").heard


@pytest.fixture
def scene(tmp_path):
    """A stored task that was handed over, and a way to have it compared."""
    store = Store(tmp_path / "state.db")
    store.prepare()
    context = SimpleNamespace(store=store, log=Mock(), now=lambda: 1)
    context.migrate = lambda *scripts: store.migrate("plugin-loop", scripts)
    records = Records(context)
    order = Order(goal=UPLOADS, agent="puppet", profile="edit", cwd="/shop", max_turns=1)
    run = Run(id="task", order=order, project="/shop", workdir="/shop", marker="M", started=1)
    run = replace(run, handover=Handover(conversation="c1", session="s", commit="0"))
    records.add(run)

    async def compare(how):
        context.providers = lambda _: {"overlap": SimpleNamespace(compare=how)}
        await overlap.compare(context, records, run)
        return records.get(run.id)

    yield compare
    asyncio.run(store.close())


def test_comparing_again_after_a_crash_tells_the_agent_once(scene):
    async def find(run, project, others, exempt):
        assert {"task", "c1"} <= set(exempt) and not others
        return [Likeness(other="c2", description="shop (c2): uploads", evidence="In common: x")]

    asyncio.run(scene(find))
    run = asyncio.run(scene(find))
    assert len(run.owed) == len(run.all_warnings) == 1


def test_a_comparer_that_fails_or_hangs_keeps_no_task_back(scene, monkeypatch):
    monkeypatch.setattr(overlap, "PATIENCE", 0.01)

    async def fail(*_):
        raise ZeroDivisionError

    for how in (fail, lambda *_: asyncio.Event().wait()):
        run = asyncio.run(scene(how))
        assert not (run.owed or run.all_warnings)
