"""Opening, migrating and backing up the database never harms what is in it."""

import contextlib
import os
import shutil
import sqlite3

import pytest

from daemon.base.errors import ConfigError
from daemon.store.database import Store


@pytest.mark.parametrize("damage", ["noise", "cut", "foreign", "newer"])
def test_a_database_that_cannot_be_trusted_is_refused_and_left_alone(desk, damage):
    desk.start().stop()
    path = desk.home / "state.db"
    if damage in ("noise", "cut"):
        path.write_bytes(os.urandom(9000) if damage == "noise" else path.read_bytes()[:9000])
    else:
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(
                "DROP TABLE versions" if damage == "foreign" else "UPDATE versions SET version = 99"
            )
    before, said = path.read_bytes(), desk.cli("run", status=2).stderr
    assert ("newer release" if damage == "newer" else "damaged") in said and "Traceback" not in said
    assert path.read_bytes() == before


async def test_an_sqlite_that_is_too_old_is_named_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    store = Store(tmp_path / "state.db")
    with pytest.raises(ConfigError, match=r"needs 3\.35"):
        store.prepare()
    await store.close()


def test_a_backup_taken_while_running_can_take_the_place_of_the_database(desk, tmp_path):
    approval = desk.start().ask("git push")
    desk.cli("backup", tmp_path / "copy.db")
    desk.cli("backup", tmp_path / "copy.db", status=1)
    for _ in range(5):
        desk.ask("ls")
    desk.stop()
    shutil.copy(tmp_path / "copy.db", desk.home / "state.db")
    assert desk.start().decide(approval)["status"] == "allowed"
    desk.wait_event("approval.decided", subject=approval["id"])
    numbers = [event["seq"] for event in desk.events()]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


async def test_a_migration_takes_a_backup_first_and_a_failed_one_changes_nothing(tmp_path):
    store, first = Store(tmp_path / "state.db"), "CREATE TABLE x_a (v); INSERT INTO x_a VALUES (1)"
    store.prepare()
    store.migrate("x", [first])
    with pytest.raises(sqlite3.Error):
        store.migrate("x", [first, "DELETE FROM x_a; nonsense"])
    assert store.value("SELECT v FROM x_a") == 1
    store.migrate("x", [first, "UPDATE x_a SET v = 2"])
    with contextlib.closing(sqlite3.connect(max((tmp_path / "backups").iterdir()))) as copy:
        assert copy.execute("SELECT v FROM x_a").fetchall() == [(1,)]
    with pytest.raises(ConfigError, match="newer"):
        store.migrate("x", [first])
    await store.close()
