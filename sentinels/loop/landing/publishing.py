"""Pushes a run's branch, and opens a draft pull request for it."""

import asyncio
import shlex
import shutil
from dataclasses import dataclass, replace

from daemon.base.masking import mask
from daemon.plugin import Refusal
from daemon.stakes.commits import HEADS
from sentinels.loop.checkout import resolve
from sentinels.loop.landing import pull_requests, tidying
from sentinels.loop.landing.model import Attempt, Outcome
from sentinels.loop.landing.pull_requests import Target
from sentinels.loop.model import Run
from sentinels.loop.outward.environment import owners_environment
from sentinels.loop.outward.execution import Ending, carry_out
from sentinels.loop.outward.model import Errand, Transfer, Upstream
from sentinels.loop.outward.owner import GitSettings

SHOWN_OUTPUT = 600


async def publish(attempt: Attempt) -> Outcome:
    """Once the push is made the run is published, whatever gh does."""
    run = attempt.run
    target, push = await asyncio.to_thread(_plan, run)
    publisher = _Publisher(attempt, target, push)
    if attempt.progress.get("pushed") != push.head:
        await publisher.push()
        attempt.note(pushed=push.head)
    words, address = await publisher.request()
    also = ", with the uncommitted work that you handed over" if run.handover else ""
    note = f"Pushed {run.branch} to {target.remote}{also}. {words}"
    changes = await tidying.before_recording(attempt, replace(run, landed="published"))
    note = f"{note}\n{changes['remains']}".strip()
    return Outcome("published", note, {**changes, "pull_request": address})


def _plan(run: Run) -> tuple[Target, Errand]:
    """Raises Refusal. It blocks."""
    assert run.branch
    ref = HEADS + run.branch
    tip = resolve(run.project, ref)
    if not tip:
        raise Refusal(f"The branch {run.branch} is gone.")
    if run.baseline and tip == run.baseline.commit:
        raise Refusal(f"The branch {run.branch} has no commits of its own to publish.")
    settings = GitSettings.read(run.project)
    target = destination(run, settings)
    return target, Errand(
        project=run.project,
        checkout=run.worktree or run.workdir,
        script=shlex.join(("git", "push", "--", target.remote, f"{ref}:{ref}")),
        head=tip,
        branch=run.branch,
        upstream=Upstream(target.remote, run.branch),
        refs={ref: tip},
        held=(),
        remotes={target.remote: ""},
        default_remote=target.remote,
        transfers=(Transfer(remote=target.remote, target=run.branch, source=tip),),
        leases={},
        topics=(),
        acts_on_pushed=False,
        folder=".",
        files=(),
    )


def destination(run: Run, settings: GitSettings) -> Target:
    """The branch goes where a push of its base would. Raises Refusal. It blocks."""
    assert run.branch
    base, remotes = run.base or "", settings.remotes
    if not remotes:
        message = f"{run.project} has no remote to publish to. Add one with `git remote add`."
        raise Refusal(message, code="NO_REMOTE")
    # A base that follows a local branch has "." for its remote.
    wanted = (settings.default_remote(base), settings.default_remote(""))
    remote = next((name for name in wanted if name in remotes), None)
    if not remote:
        choice = f"Choose one of {', '.join(remotes)} with `git config remote.pushDefault`."
        raise Refusal(f"It is not clear which remote to publish to. {choice}", code="NO_REMOTE")
    if settings.is_on(f"remote.{remote}.mirror"):
        raise Refusal(f"{remote} is a mirror, so one branch cannot be pushed to it.")
    followed = settings.values.get(f"branch.{base}.remote", "")
    return Target(
        remote=remote,
        url=settings.urls(remote)[0],
        base_remote=followed if followed in remotes else remote,
        base=_name_on_remote(base, settings) if followed in remotes else base,
        branch=run.branch,
    )


def _name_on_remote(base: str, settings: GitSettings) -> str:
    return settings.values.get(f"branch.{base}.merge", base).removeprefix(HEADS)


@dataclass(frozen=True)
class _Publisher:
    """Runs git and gh as a call that was put off is run: with none of the run's files."""

    attempt: Attempt
    target: Target
    errand: Errand

    async def push(self) -> None:
        ending, output = await self._run(self.errand)
        if ending != "succeeded":
            how = "failed" if ending == "failed" else "was cut off, and may or may not have arrived"
            message = f"The push to {self.target.remote} {how}: {_tail(output)}"
            raise Refusal(message, code="PUSH_FAILED")

    async def request(self) -> tuple[str, str | None]:
        """What came of the pull request, in a sentence, and its address."""
        run = self.attempt.run
        known = run.pull_request
        may_be_open = known or "asked" in self.attempt.progress
        if not shutil.which("gh", path=owners_environment()["PATH"]):
            return _updated(known) if known else ("There is no gh to open a pull request.", None)
        if may_be_open or run.landed:
            ending, output = await self._gh(pull_requests.search(self.target))
            found = pull_requests.found(output) if ending == "succeeded" else None
            if found:
                return _updated(found[0]) if known else _opened(found[0])
            if found is None and known:
                return _updated(known)
            if found is None and may_be_open:
                doubt = (
                    f"gh was cut off, and cannot say if it opened a pull request: {_tail(output)}"
                )
                return doubt, None
        return await self._create()

    async def _create(self) -> tuple[str, str | None]:
        run = self.attempt.run
        last = next(iter(self.attempt.records.turns(run.id, last=1)), None)
        self.attempt.note(asked="yes")
        ending, output = await self._gh(pull_requests.creation(self.target, run, last))
        if address := pull_requests.address(output, succeeded=ending == "succeeded"):
            return _opened(address) if ending == "succeeded" else _updated(address)
        if ending == "succeeded":
            return f"gh named no pull request: {_tail(output)}", None
        if pull_requests.is_for_another_forge(output):
            return "No pull request was opened, since gh knows no GitHub host there.", None
        how = "opened no pull request" if ending == "failed" else "may have opened no pull request"
        return f"gh failed, and {how}. Publish again to retry. It said: {_tail(output)}", None

    async def _gh(self, script: str) -> tuple[Ending, str]:
        return await self._run(replace(self.errand, script=script, transfers=()))

    async def _run(self, errand: Errand) -> tuple[Ending, str]:
        folder = self.attempt.context.home.workspace / "outward" / f"publish-{self.attempt.run.id}"
        return await carry_out(errand, folder, (), lambda: True)


def _opened(address: str) -> tuple[str, str]:
    return f"The draft pull request is {address}", address


def _updated(address: str) -> tuple[str, str]:
    return f"Its pull request is {address}", address


def _tail(output: str) -> str:
    return mask(output)[-SHOWN_OUTPUT:].strip()
