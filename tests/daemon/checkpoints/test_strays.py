"""The look for agents that have gone, beside agents that end their turns in good order."""

import asyncio
from dataclasses import replace

import pytest

from tests.checkouts import make_project, shell


@pytest.mark.parametrize("ends", ["just before the look", "during the scan for another"])
async def test_a_turn_whose_end_was_reported_is_no_stray(bench, tmp_path, ends):
    project = make_project(tmp_path / "shop")
    core = bench.core
    core.reports.prompt(replace(bench.ref, session="silent"), "", typed=False)
    await core.scanner.tasks.wait()
    bench.now += 2 * 3600
    who = core.reports.prompt(bench.ref, "", typed=False)
    await core.scanner.tasks.wait()
    bench.now += 1
    shell(project, "echo more >> NOTES.md")

    look = asyncio.create_task(core.strays.end_them(who.project))
    while ends == "during the scan for another" and not core.scanner.lock(who.project).locked():
        await asyncio.sleep(0)
    core.reports.turn_ended(bench.ref)
    await look
    await core.scanner.tasks.wait()
    spans = await core.scanner.spans.around(who, 1)
    assert [span.doubtful for span in spans if span.conversation == who.id] == [False]
    changes = await core.review.changes(who)
    assert [file.path for file in changes.files] == ["NOTES.md"]
