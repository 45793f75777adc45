"""What each event adds to which metric."""

from collections.abc import Callable

from bridges.metrics.series import Metric
from daemon.plugin import Approval, Event

SECONDS = (1, 5, 15, 60, 300, 900, 1800, 3600, 4 * 3600, 8 * 3600)
_TOKENS = {
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
}


class Tally:
    def __init__(self, approval: Callable[[str], Approval]) -> None:
        self._approval = approval
        self.verdicts = Metric(
            "verdicts", "Calls, by the policy's verdict", verdict=("allow", "ask", "deny")
        )
        self.waits = Metric(
            "approval_wait_seconds", "Time from asking a person to the end of the approval",
            SECONDS, status=("allowed", "denied", "expired", "cancelled"),
        )  # fmt: skip
        self.runs = Metric(
            "job_runs", "Runs of jobs that have ended",
            action=("run", "prompt", "goal"), state=("succeeded", "failed", "timed-out"),
        )  # fmt: skip
        self.run_times = Metric("job_run_seconds", "Length of job runs", SECONDS, action=("run",))
        self.loops = Metric("loop_runs", "Loop runs that have ended", stop_reason=("done",))
        self.turns = Metric("turn_seconds", "Length of agents' turns", SECONDS, outcome=("ok",))
        self.usd = Metric("spend_usd", "Spend at list prices", agent=())
        self.tokens = Metric("tokens", "Tokens used", agent=(), kind=())
        self.crashes = Metric("plugin_failures", "Failures of plug-ins", plugin=())
        self.metrics = [value for value in vars(self).values() if isinstance(value, Metric)]

    def see(self, event: Event) -> None:
        detail, after = event.detail, event.after or ""
        match event.event:
            case "call.started":
                self.verdicts.add(detail["verdict"])
            case "usage.recorded":
                self.usd.add(detail["agent"], amount=detail["usd"])
                for key, kind in _TOKENS.items():
                    self.tokens.add(detail["agent"], kind, amount=detail[key])
            case "approval.requested":
                self._script_asked(self._approval(event.subject or ""))
            case "approval.decided" if event.before is None:  # a script's call that needed nobody
                self.verdicts.add("allow" if after == "allowed" else "deny")
            case "approval.decided" | "approval.expired" | "approval.cancelled":
                self.waits.add(after, amount=detail["waited"])
            case "run.ended":
                self.runs.add(detail["action"], after)
                if detail["seconds"] is not None:
                    self.run_times.add(detail["action"], amount=detail["seconds"])
            case "loop.ended":
                self.loops.add(detail["stopReason"])
            case "turn.ended":
                self.turns.add(detail["failure"] or "ok", amount=detail["seconds"])
            case "plugin.failed":
                self.crashes.add(event.source)

    def _script_asked(self, approval: Approval) -> None:
        """A hook's call has been counted when it started, and a question has no verdict."""
        if approval.delivery == "none" and approval.subject.kind != "ask":
            self.verdicts.add("allow" if approval.subject.hold else "ask")
