"""What the daemon has a worker do with an archive. Each raises Refusal, with the cause."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.base.errors import Refusal
from daemon.checkpoints.archive.terms import BackTo, Needed, Place, Scanned, Whose
from daemon.checkpoints.model import Changes, Edit, Undone

# The daemon imports this module only to name its functions. So each imports what it needs itself.
if TYPE_CHECKING:
    from daemon.checkpoints.archive.database import Archive


def scan(place: Place, moment: int, since: int, needed: tuple[Needed, ...]) -> Scanned:
    from daemon.checkpoints.archive.holding import first_unheld
    from daemon.checkpoints.archive.scan import Scan

    with _opened(place) as archive:
        scanned = Scan(place, archive, moment=moment, since=since).run()
        lacking, why = first_unheld(place.checkout, archive, needed)
        return replace(scanned, unheld=why, lacking=lacking)


def changes(place: Place, whose: Whose, with_diff: bool) -> Changes:
    from daemon.checkpoints.archive.summary import summarise

    with _opened(place) as archive:
        return summarise(place.checkout, archive, whose, with_diff=with_diff)


def edits(place: Place, whose: Whose) -> tuple[Edit, ...]:
    from daemon.checkpoints.archive.lookups import edits_of

    with _opened(place) as archive:
        return edits_of(place.checkout, archive, whose)


def left_out(place: Place) -> dict[str, list[str]]:
    from daemon.checkpoints.archive.lookups import left_out_by_cause

    with _opened(place) as archive:
        return left_out_by_cause(archive)


def why_unheld(place: Place, needed: tuple[Needed, ...]) -> str:
    from daemon.checkpoints.archive import holding

    with _opened(place) as archive:
        return holding.why_unheld(place.checkout, archive, needed)


def undo(place: Place, what: Whose | BackTo, dry_run: bool, expected: str) -> Undone:
    from daemon.checkpoints.archive.reverting import revert

    with _opened(place) as archive:
        return revert(place, archive, what, dry_run=dry_run, expected=expected)


def forget_before(place: Place, moment: int) -> None:
    with _opened(place) as archive:
        archive.forget_before(moment)


def remove(place: Place) -> None:
    shutil.rmtree(place.folder, ignore_errors=True)


def size_of_all(folder: str) -> int:
    from daemon.checkpoints.archive import database

    return database.size_of_all(folder)


@contextlib.contextmanager
def _opened(place: Place) -> Iterator["Archive"]:
    from daemon.checkpoints.archive.database import open_archive

    try:
        with open_archive(place.folder) as archive:
            yield archive
    except OSError as error:
        raise Refusal(f"{error.filename or place.checkout}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise Refusal(f"git gave no answer in {place.checkout}") from None
