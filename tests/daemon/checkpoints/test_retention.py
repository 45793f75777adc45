"""How long checkpoints are kept, and how much room they may take."""

import asyncio
import os
import shutil

import pytest

from daemon.base.errors import Refusal
from daemon.checkpoints.undo import Terms
from tests.checkouts import make_project
from tests.in_process import Bench

DAY = 86400


class Days(Bench):
    """Each turn writes the notes anew."""

    def __init__(self, folder):
        super().__init__(folder)
        self.notes = make_project(folder / "shop") / "NOTES.md"

    async def turn(self, content, *, then_days):
        reports = self.core.reports
        async with reports.checkpoints_awaited():
            reports.prompt(self.ref, "Write.", typed=False)
        self.notes.write_bytes(content)
        async with reports.checkpoints_awaited():
            self.who = reports.turn_ended(self.ref)
        self.now += then_days * DAY
        await self.core.retention.sweep()

    async def undo(self, turn):
        return await self.core.undo.conversation(self.who, Terms(by="cli"), turn=turn)

    def stored(self):
        return sum(path.stat().st_size for path in self.home.checkpoints.glob("*/archive.db"))


def with_days(test):
    def run(tmp_path):
        async def main():
            days = Days(tmp_path)
            try:
                await test(days)
            finally:
                await days.core.scanner.close()
                await days.core.store.close()

        asyncio.run(main())

    return run


@with_days
async def test_old_turns_go_and_later_ones_stay_whole(days):
    await days.turn(b"first", then_days=10)
    await days.turn(b"second", then_days=5)
    with pytest.raises(Refusal, match="no longer kept"):
        await days.undo(1)
    assert (await days.undo(None)).first_turn == 2
    assert days.notes.read_bytes() == b"first"


@with_days
async def test_the_archive_of_an_unused_checkout_goes(days):
    await days.turn(b"first", then_days=13)
    assert days.stored()
    days.now += 2 * DAY
    await days.core.retention.sweep()
    assert os.listdir(days.home.checkpoints) == []


@with_days
async def test_room_is_made_by_giving_up_the_oldest(days):
    days.configure(checkpoints={"max_size": "10MiB", "max_file_size": "2MiB"})
    for _ in range(14):
        before = days.notes.read_bytes()
        await days.turn(os.urandom(2**20), then_days=0.5)
        assert days.stored() < 10 * 2**20
    await days.undo(14)
    assert days.notes.read_bytes() == before


@with_days
async def test_a_full_store_keeps_the_last_day_and_can_still_undo(days):
    days.configure(checkpoints={"max_size": "10MiB", "max_file_size": "2MiB"})
    for _ in range(12):
        await days.turn(os.urandom(2**20), then_days=0.01)
    assert days.stored() < 10 * 2**20
    assert days.titles() == ["No checkpoint can be taken of shop"]
    await days.core.undo.back_to(
        (await days.core.scanner.records.newest_first(None, 99))[-1].id, Terms(by="cli")
    )
    assert days.notes.read_bytes() == b"my notes\n"


@with_days
async def test_an_archive_that_was_removed_is_not_taken_for_no_changes(days):
    await days.turn(b"first", then_days=0.01)
    shutil.rmtree(days.home.checkpoints)
    with pytest.raises(Refusal, match="no longer kept"):
        await days.undo(1)
    await days.turn(b"second", then_days=0.01)
    await days.undo(2)
    assert days.notes.read_bytes() == b"first"
