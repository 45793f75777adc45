"""Has a held call's stakes looked up for its card, and again before an Allow lets it run."""

from dataclasses import dataclass, field, replace

from daemon.approvals.model import Approval, Subject
from daemon.base.calls import Call
from daemon.checkpoints.scanner import Scanner
from daemon.checkpoints.trail import Cover
from daemon.gate.model import GateRequest, StillWaiting
from daemon.policy.model import Asker
from daemon.policy.service import Policy
from daemon.stakes.model import Findings, Seal, Setting
from daemon.stakes.service import files_have_changed, find


class NeedsLook(Exception):
    """The call's card cannot be made until its stakes are known. Raised inside a transaction."""


class NeedsSecondLook(Exception):
    """This Allow cannot be used until its card is known to be still true. Likewise."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval


@dataclass(frozen=True)
class Looking:
    policy: Policy
    scanner: Scanner
    _tried: set[str] = field(default_factory=set)  # the approvals whose second look is to be redone

    async def at(self, call: Call, asker: Asker, cover: Cover | None) -> Findings:
        """`cover` is the call's checkpoint, if one was tried."""
        has_checkpoint = cover is not None and not cover.failure
        setting = self.setting(asker, has_checkpoint=has_checkpoint, was_tried=cover is not None)
        return await find(call, setting)

    async def has_changed(self, request: GateRequest, asker: Asker, approval: Approval) -> bool:
        """Whether the call would now do something that its card did not say.

        A busy machine must not cost the owner's tap. Where the look does not get through in what
        is left of this poll, it raises StillWaiting, and has most of the next poll for itself.
        """
        seal = Seal.parse(approval.subject.seal)
        setting = self.setting(asker, has_checkpoint=seal.has_checkpoint)
        is_last_try = approval.id in self._tried or not request.id
        self._tried.discard(approval.id)
        setting = replace(setting, skipped=seal.unchecked)
        findings = await find(request.call, setting, at_length=is_last_try)
        if findings.seal.unchecked and not is_last_try:
            self._tried.add(approval.id)
            raise StillWaiting
        return findings.go_beyond(seal)

    def setting(self, asker: Asker, *, has_checkpoint: bool, was_tried: bool = False) -> Setting:
        why = "no checkpoint could be taken" if was_tried else "no checkpoint is taken before it"
        return Setting(
            scope=self.policy.scope(asker),
            host=asker.host,
            checkpoint=self.scanner.place(asker.project) if has_checkpoint else None,
            why_no_checkpoint=self.scanner.why_not_covered(asker.project, asker.host) or why,
        )


def with_findings(subject: Subject, findings: Findings) -> Subject:
    return replace(subject, stakes=findings.paragraphs, seal=findings.seal.dump())


def is_outdated(approval: Approval) -> bool:
    """For a script or a job, which does not come back through the gate with its Allow."""
    subject = approval.subject
    is_checked_now = subject.call is None and bool(subject.seal)
    return is_checked_now and files_have_changed(Seal.parse(subject.seal))
