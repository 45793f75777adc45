"""Keeps what is said of finished runs true, as branches move."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from daemon.plugin import Context, Refusal, excerpt
from sentinels.loop import checkout
from sentinels.loop.backlog.waits import earlier_of
from sentinels.loop.journal import Journal
from sentinels.loop.landing import by_hand
from sentinels.loop.model import Run, RunWarning
from sentinels.loop.offers import BASE_CONFLICT
from sentinels.loop.records import Records
from sentinels.loop.review import builds_on, conflicts, edits, runs_later, weakening
from sentinels.loop.review.builds_on import BUILDS_ON
from sentinels.loop.review.merges import Merges
from sentinels.loop.review.wording import UNEXAMINED, warning
from sentinels.loop.settings import Settings

REFRESH_EVERY = 60.0

_CHANGES = "changes"  # the source of the findings that hold until the run is continued
_OTHERS = "run-conflicts"
_MOVING = (BASE_CONFLICT, _OTHERS, BUILDS_ON)  # the sources that depend on other branches


@dataclass(frozen=True)
class _Standing:
    """How a project's runs stand to its branches, by their ids."""

    merges: Merges
    given: object = None  # the runs and the commits for which it holds
    with_base: Mapping[str, RunWarning] = field(default_factory=dict)
    with_others: Mapping[str, Sequence[RunWarning]] = field(default_factory=dict)
    carried: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Finished:
    def __init__(self, context: Context[Settings], records: Records, journal: Journal) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._one_at_a_time = asyncio.Lock()
        self._standings: dict[str, _Standing] = {}  # by project
        self._ending: set[str] = set()  # examined, and about to end
        self._compared: set[str] = set()  # the runs that may have findings from _MOVING

    def open(self) -> None:
        self._compared |= {run.id for run in self._records.latest() if run.findings}
        self._context.every(REFRESH_EVERY, self.refresh)

    async def examine(self, run: Run) -> None:
        """Store the warnings of a run that is about to end."""
        found = await asyncio.to_thread(_of_changes, run, self._context.sandbox.protected)
        self._records.note_findings(run.id, _CHANGES, found)
        if run.branch or run.id in self._compared:
            async with self._one_at_a_time:
                self._ending.add(run.id)
                await self._compare()

    async def refresh(self) -> None:
        """Look at the branches again. It is quick where none has moved."""
        async with self._one_at_a_time:
            await by_hand.notice(self._context, self._records, self._journal)
            await self._compare()

    async def _compare(self) -> None:
        looked_at: list[Run] = []
        standings: dict[str, _Standing] = {}
        # Again if a run was continued or landed while git was at work.
        while _states(runs := self._finished()) != _states(looked_at):
            standings = await asyncio.to_thread(self._look, runs)
            looked_at = runs
        for run in runs:
            standing, earlier = standings[run.project], earlier_of(run, self._records.find)
            with_base = standing.with_base.get(run.id)
            found = {
                BASE_CONFLICT: [with_base] if with_base else [],
                _OTHERS: standing.with_others.get(run.id, ()),
                BUILDS_ON: builds_on.warnings(run, earlier, standing.carried.get(run.id, ())),
            }
            self._note(run, found)
        compared = {run.id for run in runs}
        for run_id in filter(self._records.knows, self._compared - compared):
            self._note(self._records.get(run_id), dict.fromkeys(_MOVING, ()))
        self._compared = compared

    def _finished(self) -> list[Run]:
        """Those with a branch, oldest first. Two that end at once see each other."""
        examined = map(self._records.get, filter(self._records.knows, sorted(self._ending)))
        ending = [run for run in examined if run.ending and run.status != "ended"]
        self._ending = {run.id for run in ending}
        return [run for run in (*self._records.open(), *ending) if run.has_branch]

    def _look(self, runs: Sequence[Run]) -> dict[str, _Standing]:
        """By project. It blocks."""
        projects = defaultdict(list)
        for run in runs:
            projects[run.project].append(run)
        self._standings = {
            name: _standing(name, own, self._standings.get(name)) for name, own in projects.items()
        }
        return self._standings

    def _note(self, run: Run, found: Mapping[str, Sequence[RunWarning]]) -> None:
        news = {key: new for key, new in found.items() if tuple(new) != run.findings.get(key, ())}
        if not news:
            return
        with self._context.store.transaction():
            for source, warnings in news.items():
                run = self._records.note_findings(run.id, source, warnings)
            if run.status == "ended":
                self._journal.messages.changed(run)


def _states(runs: Sequence[Run]) -> set[tuple[str, str]]:
    return {(run.id, run.tip) for run in runs}


def _standing(project: str, runs: Sequence[Run], last: _Standing | None) -> _Standing:
    merges = Merges(project, last.merges if last else None)
    try:
        refs = checkout.refs(project, "refs/heads")
        tips = {name.removeprefix("refs/heads/"): commit for name, commit in refs.items()}
        present = [run for run in runs if run.branch in tips]
        given = ([(run.id, run.baseline) for run in present], tips)
        if last and last.given == given:
            return last
        return _Standing(
            merges,
            given,
            conflicts.with_base(present, tips, merges),
            conflicts.with_others(present, tips, merges),
            {run.id: builds_on.carried(run, tips, merges) for run in present},
        )
    except (Refusal, OSError) as error:
        failed = {run.id: [_failed("Conflicts", error)] for run in runs}
        return _Standing(merges, with_others=failed)


def _of_changes(run: Run, protected: Sequence[str]) -> list[RunWarning]:
    """It blocks."""
    try:
        whole = edits.of_run(run)
        later = runs_later.warnings(whole, protected) if whole else []
        return [*weakening.warnings(run, whole), *later]
    except (Refusal, OSError) as error:
        return [_failed("Changes to tests, and to what runs later,", error)]


def _failed(what: str, error: Exception) -> RunWarning:
    return warning(UNEXAMINED, (), f"{what} could not be looked for: {excerpt(str(error), 200)}")
