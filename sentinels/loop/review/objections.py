"""What earns a run that would be done one more turn. Each review gets one in the life of a run."""

from dataclasses import dataclass

from daemon.agents.supervision.supervisor import Supervisor
from daemon.base.questions import asks_a_question
from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.review import reader, weakening
from sentinels.loop.settings import Settings

_NOBODY_ANSWERS = (
    "Your reply ended with a question, and nobody is here to answer it. If the task is not "
    "finished, decide for yourself, say what you chose, and finish it. If it is, change nothing."
)


@dataclass(frozen=True)
class Objection:
    source: str
    words: str  # for the agent


async def first(
    context: Context[Settings], records: Records, run: Run, supervisor: Supervisor
) -> Objection | None:
    """The second reader also reads where no turn can follow, and then objects to nothing."""
    may_go_on = run.turns < run.last_turn and run.handle and not supervisor.ceiling()
    is_untold = may_go_on and "tests" not in run.objected
    if is_untold and (words := await weakening.objection(context, run)):
        return Objection("tests", words)
    if may_go_on and "question" not in run.objected and _has_only_asked(run, records):
        return Objection("question", _NOBODY_ANSWERS)
    if "reader" not in run.objected:
        words = await reader.objection(context, records, run, supervisor)
        return Objection("reader", words) if words else None
    return None


def _has_only_asked(run: Run, records: Records) -> bool:
    """A check that passed all along would take "Shall I go on?" for the end of the task."""
    if not (run.order.queued and run.first_check and run.first_check.passed):
        return False
    return asks_a_question(records.turns(run.id, last=1)[0].reply)
