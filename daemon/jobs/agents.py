"""Jobs that agents schedule for themselves: few, slow, short-lived, and with no grants."""

import os
import re
from collections import deque
from collections.abc import Sequence

from daemon.base.calls import within
from daemon.base.clock import Clock
from daemon.base.errors import Forbidden, Invalid, NotFound, Refusal
from daemon.config.fields import read_table
from daemon.conversations.model import Conversation
from daemon.jobs.model import JobView, agents_own_name
from daemon.jobs.service import Jobs
from daemon.jobs.spec import JobSpec

LIFETIME = 24 * 3600
MOST_WATCHES = 32
MOST_IN_ALL = 200
MOST_ADDED_AN_HOUR = 300
FASTEST = {"message": 1.0, "run": 60.0}  # the least `every`, by action


class AgentJobs:
    """One conversation's view of the jobs: only its own, under the names that it gave them."""

    limit = 5  # timed jobs for each conversation

    def __init__(self, jobs: Jobs, clock: Clock) -> None:
        self._jobs = jobs
        self._clock = clock
        self._added: deque[float] = deque(maxlen=MOST_ADDED_AN_HOUR)

    def of(self, conversation: Conversation) -> list[JobView]:
        names = (name for name in self._jobs.names() if name.startswith(f"{conversation.id}~"))
        return [_as_theirs(self._jobs.view(name)) for name in names]

    def add(
        self,
        conversation: Conversation,
        *,
        name: str,
        every: float | None = None,
        cron: str | None = None,
        watch: Sequence[str] = (),
        events: Sequence[str] = (),
        message: str | None = None,
        run: str | None = None,
        enabled: bool = True,
    ) -> JobView:
        if not re.fullmatch(r"\w[\w .:-]{0,63}", name):
            raise Invalid("a name is up to 64 letters, digits, spaces and . _ : -")
        if (run or watch) and (conversation.host or not conversation.project):
            raise Forbidden("commands and watches need a project on the daemon's own machine")
        if run and watch:
            raise Forbidden("a watch can only send a message")
        for path in watch:
            if not within(
                os.path.realpath(os.path.join(conversation.project, path)), conversation.project
            ):
                raise Forbidden(f"{path} lies outside the project")
        self._check_room(conversation, name, watch=bool(watch))
        table = {
            "every": every and max(float(every), FASTEST["run" if run else "message"]),
            "cron": cron,
            "watch": list(watch),
            "events": list(events),
            "debounce": 0.5,
            "message": message,
            "run": run,
            "cwd": "" if conversation.host else conversation.project,
            "timeout": 600,
        }
        spec = read_table(JobSpec, {key: value for key, value in table.items() if value}, name)
        now = self._clock()
        view = self._jobs.add(
            f"{conversation.id}~{name}",
            "agent",
            spec,
            conversation=conversation.id,
            expires=now + LIFETIME,
            paused=not enabled,
        )
        self._added.append(now)
        return _as_theirs(view)

    def _check_room(self, conversation: Conversation, name: str, *, watch: bool) -> None:
        own = self.of(conversation)
        most = MOST_WATCHES if watch else self.limit
        if any(view.name == name for view in own):
            raise Refusal(f"there is already a job named {name!r}")
        if sum(bool(view.watch) == watch for view in own) >= most:
            raise Refusal(f"a conversation may have {most} of these; cancel one first")
        if sum("~" in other for other in self._jobs.names()) >= MOST_IN_ALL:
            raise Refusal(f"agents may have {MOST_IN_ALL} jobs in all")
        if len(self._added) == MOST_ADDED_AN_HOUR and self._clock() - self._added[0] < 3600:
            raise Refusal(
                f"agents may add {MOST_ADDED_AN_HOUR} jobs an hour", status=429, code="RATE_LIMITED"
            )

    def remove(self, conversation: Conversation, name: str) -> None:
        if all(view.name != name for view in self.of(conversation)):
            raise NotFound(f"this conversation has no job named {name!r}")
        self._jobs.remove(f"{conversation.id}~{name}", f"agent:{conversation.id}")


def _as_theirs(view: JobView) -> JobView:
    return view.model_copy(update={"name": agents_own_name(view.name)})
