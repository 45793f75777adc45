"""GET /web/failures: the runs that failed and left nothing to review."""

from pydantic import Field

from daemon.base.clock import iso
from daemon.events.words import told
from daemon.plugin import Context, Model, Request, Route, events

MOST_EVENTS = 1000


class Failure(Model):
    run: str
    at: str
    what: str
    thing: str


class Failures(Model):
    failures: list[Failure] = Field(description="Of the last day, the newest first")


def register(context: Context) -> None:
    async def get(_: Request) -> Failures:
        kinds = (events.LoopEnded, events.LoopContinued, events.LoopLanded)
        selection = context.queries.events.select(*kinds, since=context.now() - 86400)
        latest = {event.subject: event for event in await selection.newest(MOST_EVENTS)}
        failures = []
        for run, event in sorted(latest.items(), key=lambda item: -item[1].seq):
            ended = event.of(events.LoopEnded)
            # A job tells of its own runs, and a run with a branch is up for review.
            if not run or not ended or ended.job or ended.branch:
                continue
            if ended.stop_reason not in ("done", "cancelled"):
                words = told(event)
                failures.append(
                    Failure(run=run, at=iso(event.ts), what=words.what, thing=words.thing)
                )
        return Failures(failures=failures)

    summary = "Failed runs with no branch"
    context.route(Route("GET", "/web/failures", get, summary=summary, reply=Failures))
