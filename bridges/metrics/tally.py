"""What each event adds to which metric."""

from collections.abc import Callable

from bridges.metrics.series import Metric
from daemon.plugin import Approval, Event, events

SECONDS = (1, 5, 15, 60, 300, 900, 1800, 3600, 4 * 3600, 8 * 3600)


class Tally:
    """The counters and histograms since the bridge started. It is shown every event."""

    def __init__(self, get_approval: Callable[[str], Approval]) -> None:
        self._get_approval = get_approval
        self.verdicts = Metric(
            "verdicts", "Calls, by the policy's verdict", verdict=("allow", "ask", "deny")
        )
        self.waits = Metric(
            "approval_wait_seconds",
            "Time from asking a person to the end of the approval",
            SECONDS,
            status=("allowed", "denied", "expired", "cancelled"),
        )
        self.runs = Metric(
            "job_runs",
            "Runs of jobs that have ended",
            action=("run", "prompt", "goal"),
            state=("succeeded", "failed", "timed-out"),
        )
        self.run_times = Metric("job_run_seconds", "Length of job runs", SECONDS, action=("run",))
        self.loops = Metric("loop_runs", "Loop runs that have ended", stop_reason=("done",))
        self.turns = Metric("turn_seconds", "Length of agents' turns", SECONDS, outcome=("ok",))
        self.usd = Metric("spend_usd", "Spend at list prices", agent=())
        self.tokens = Metric("tokens", "Tokens used", agent=(), kind=())
        self.crashes = Metric("plugin_failures", "Failures of plug-ins", plugin=())
        self.metrics = [value for value in vars(self).values() if isinstance(value, Metric)]

    def see(self, event: Event) -> None:
        if call := event.of(events.CallStarted):
            self.verdicts.add(call.verdict)
        elif usage := event.of(events.UsageRecorded):
            self._count_usage(usage)
        elif event.is_a(events.ApprovalRequested):
            self._count_request(self._get_approval(event.subject or ""))
        elif event.is_a(events.ApprovalDecided, events.ApprovalExpired, events.ApprovalCancelled):
            self._count_answer(event.after or "", event.read(events.ApprovalSettled))
        elif run := event.of(events.RunEnded):
            self.runs.add(run.action, event.after or "")
            if run.seconds is not None:
                self.run_times.add(run.action, amount=run.seconds)
        elif loop := event.of(events.LoopEnded):
            if event.before != "queued":  # a task that is cancelled there has not run
                self.loops.add(loop.stop_reason)
        elif turn := event.of(events.TurnEnded):
            self.turns.add(turn.failure or "ok", amount=turn.seconds)
        elif event.is_a(events.PluginFailed):
            self.crashes.add(event.source)

    def _count_usage(self, usage: events.UsageRecorded) -> None:
        self.usd.add(usage.agent, amount=usage.usd)
        self.tokens.add(usage.agent, "input", amount=usage.input)
        self.tokens.add(usage.agent, "output", amount=usage.output)
        self.tokens.add(usage.agent, "cache_read", amount=usage.cache_read)
        self.tokens.add(usage.agent, "cache_write", amount=usage.cache_write)

    def _count_request(self, approval: Approval) -> None:
        """Only a script's call: a hook's was counted when it started. A question has no verdict."""
        from_a_script = approval.subject.call is None
        if from_a_script and approval.subject.kind not in ("ask", "host"):
            # A call that only a pause or a ceiling holds up is one that the policy allows.
            self.verdicts.add("allow" if approval.subject.hold else "ask")

    def _count_answer(self, status: str, answer: events.ApprovalSettled) -> None:
        if answer.put_off:
            return  # nobody waited for it, and its call has been counted
        if answer.waited is None:  # a script's call that the policy settled without a person
            self.verdicts.add("allow" if status == "allowed" else "deny")
        else:
            self.waits.add(status, amount=answer.waited)
