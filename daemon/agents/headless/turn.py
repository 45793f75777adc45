"""One headless turn of any agent: its start, its process and its end. A bridge adds the middle."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from daemon.agents.attach.entries import HookTerms
from daemon.agents.calls import one_line
from daemon.agents.confined.lodging import lodging, without_proxies
from daemon.agents.context import KitContext
from daemon.agents.headless.own_rules import Readers, adopt_allow_rules
from daemon.agents.headless.process import AgentProcess, Row, start_process
from daemon.agents.headless.proof import Proof, UngatedError
from daemon.agents.histories import Histories
from daemon.agents.hooks.fired_hook import FiredHook
from daemon.agents.program import AgentSettings, Program
from daemon.agents.runner import Billing, TurnRequest, TurnResult
from daemon.base import attachments
from daemon.base.calls import Call
from daemon.base.errors import ConfigError
from daemon.base.masking import excerpt
from daemon.base.tasks import despite_cancellation
from daemon.budget.transcripts import TranscriptFormat
from daemon.conversations.model import Conversation, SessionRef
from daemon.execution.bubblewrap import Launch
from daemon.execution.doors import CLOSED, GATE_PORT, Opening
from daemon.execution.mounts import Overlay
from daemon.gate.model import Ruling
from daemon.gate.reports import Failure

S = TypeVar("S", bound=AgentSettings)


class HeadlessTurn(ABC, Generic[S]):
    """A turn that the daemon starts. A bridge's subclass talks to the agent, in `run`.

    Before that, the program is found and vetted. After it, however it ends, the rest of the usage
    is counted and the end of the turn is reported. Meanwhile its hooks are brought to `hear`,
    and it is stopped if it goes to work without them.
    """

    program: ClassVar[Program]
    takes_commands: ClassVar[bool] = False  # it runs `request.command`
    rule_readers: ClassVar[Readers] = {}  # for the owner's allow rules, in `settings.folder()`
    own_hosts: ClassVar[Sequence[str]] = ()  # its program calls them unasked, and can do without
    proving_events: ClassVar[Sequence[str]] = ()  # the hooks that prove its gate; by default any
    why_ungated: ClassVar[str] = ""  # a sentence on where the owner should look, if none fires

    def __init__(self, context: KitContext[S], request: TurnRequest) -> None:
        self.context = context
        self.request = request
        self.settings = context.settings
        hooks_home = request.cell.hook_home if request.cell else context.home
        self.hook_terms = HookTerms(
            home=hooks_home, longest_hold=request.longest_hold, strict=True, gate=True
        )
        # The files that the owner sends to the run. It exists while `run` does its work.
        self.attachments = attachments.folder(context.home, attachments.holder(request.run))
        self.session = ""  # the agent's own id for the conversation, once it is known
        self.who: Conversation | None = None  # set by `opened`
        self.reply = ""  # what is reported of a turn that is cut short
        self.denied: list[str] = []  # the calls that the gate has refused
        self.proof = Proof(self.proving_events)
        self.stopping = False  # further calls are refused without being judged
        self.transcripts: dict[str, TranscriptFormat] = {}  # those that its hooks have counted
        self._process: AgentProcess | None = None
        self._billing: Billing = "unknown"
        self._halt_reason = ""
        self._deadline: asyncio.Timeout | None = None

    @abstractmethod
    async def run(self) -> TurnResult:
        """Drive the agent. The handle, the billing and the gate's denials are filled in later.

        A ConfigError or an OSError becomes the turn's failure.
        """

    @classmethod
    def confinement_problem(cls, settings: S) -> str:
        """Why the agent, as it is set up, cannot run in a cell; empty if it can."""
        return f"the bridge {cls.program.name} cannot confine its agent"

    @classmethod
    def histories(cls, context: KitContext[S]) -> Histories | None:
        """What forks the owner's conversations, if the agent's can be forked."""
        return None

    def shows_work(self, row: Row) -> bool:
        """Whether its hooks must have fired before the program prints this."""
        return True

    async def hear(self, hook: FiredHook) -> None:
        """Each hook of this turn comes here once, and waits for this before it is handled."""
        return

    async def count_the_rest(self) -> None:
        """Record the usage that is not yet in the ledger. The process has gone by now.

        In a cell all of it was counted at the model's door, and the transcripts are the run's word.
        """
        if self.request.cell:
            return
        if who := self.context.conversations.find(self.ref):
            for path, form in list(self.transcripts.items()):
                await self.context.transcripts.catch_up_all(who, path, form)
            await self.read_transcripts(self.context, who)

    @classmethod
    async def read_transcripts(cls, context: KitContext[S], who: Conversation) -> None:
        """Record all the usage in the files of a run's session. It is also used after a crash."""
        return

    @classmethod
    async def recover(cls, context: KitContext[S], ref: SessionRef) -> None:
        """Close a turn whose end nobody saw."""
        who = context.conversations.meet(ref)
        if not ref.confined:
            await cls.read_transcripts(context, who)
        if who.turn_started is not None:
            context.reports.turn_ended(ref, failure="interrupted")

    @property
    def ref(self) -> SessionRef:
        request = self.request
        return SessionRef(
            agent=self.program.name,
            session=self.session,
            cwd=request.cwd,
            run=request.run,
            confined=bool(request.cell),
        )

    @contextlib.asynccontextmanager
    async def start(
        self,
        arguments: Sequence[str],
        env: Mapping[str, str] | None = None,
        ignored: bytes = b"",
        opening: Opening = CLOSED,
    ) -> AsyncIterator[AgentProcess]:
        """Run the program for the length of the block. `env` replaces its usual environment.

        In a cell it gets the gate, the network, its agent home, its attachments and `opening`.
        Every program in there can read `env`, and can print what looks like the agent's output.
        """
        if env is None:
            env = self.program.environment(self.settings)
        env = {**env, "NIGHTDESK_RUN": self.request.run}
        async with (
            self._launch(arguments, env, opening) as launch,
            start_process(
                launch.argv,
                cwd="/" if self.request.cell else self.request.cwd,
                env=launch.env,
                ignored=ignored,
                pass_fds=launch.pass_fds,
            ) as process,
            self.proof.awaited(),
        ):
            process.check = self._require_proof
            self._process = process
            yield process

    def _require_proof(self, row: Row) -> None:
        if not self.proof.given and self.shows_work(row):
            raise UngatedError

    def _launch(
        self, arguments: Sequence[str], env: Mapping[str, str], opening: Opening
    ) -> contextlib.AbstractAsyncContextManager[Launch]:
        request = self.request
        if not request.cell:
            return contextlib.nullcontext(Launch([self._path(), *arguments], env))
        program = Path(self._path()).resolve()
        own = Opening(
            doors={GATE_PORT: self.context.gate_door(request.run)},
            overlays=[Overlay(self.attachments, self.attachments)],
        )
        opening = lodging(request.cell, program) | own | request.network(self.own_hosts) | opening
        argv = [str(program), *arguments]
        return request.cell.launch(argv, request.cwd, without_proxies(env), opening)

    def unread_rows(self) -> Iterable[Row]:
        """What the program printed after `run` stopped listening, as while it was being ended."""
        return self._process.unread_rows() if self._process else ()

    def opened(self, session: str) -> Conversation:
        """The agent has named its conversation."""
        self.session = session
        self.who = self.context.reports.started(self.ref)
        self.request.on_conversation(self.who)
        return self.who

    def billed(self, billing: Billing) -> None:
        """Say who pays, before the first request to the model and whenever that changes."""
        self._billing = billing
        self.request.on_billing(billing)

    @contextlib.asynccontextmanager
    async def until_halted(self) -> AsyncIterator[None]:
        """For an agent that no hook can stop: the block is left when the gate ends the turn."""
        try:
            async with asyncio.timeout(None) as self._deadline:
                yield
        except TimeoutError:
            if not self._halt_reason:
                raise
        finally:
            self._deadline = None
            self.stopping = True

    def call_denied(self, call: Call, ruling: Ruling) -> None:
        self.denied.append(one_line(call))
        if ruling.halt and self._deadline and not self.stopping:
            self.stopping = True
            self._halt_reason = ruling.reason
            self._deadline.reschedule(asyncio.get_running_loop().time())

    def request_refused(self, ruling: Ruling) -> None:
        """The agent cannot go on without the model, so this is why its turn ends."""
        self._halt_reason = self._halt_reason or ruling.reason

    async def take(self) -> TurnResult:
        """The whole turn, as `AgentRunner.turn` promises it."""
        if obstacle := await self._obstacle():
            return TurnResult(handle=self.request.handle, failure="spawn", error=obstacle)
        if self.rule_readers:
            folder = self.settings.folder()
            await adopt_allow_rules(self.context, self.request, folder, self.rule_readers)
        result: TurnResult | None = None
        try:
            result = await self._run_to_a_result()
        finally:
            await despite_cancellation(self._end(result))
        return replace(
            result,
            handle=self.session or self.request.handle,
            billing=self._billing,
            denied=result.denied or tuple(self.denied),
        )

    def _path(self) -> str:
        return self.program.find(self.settings) or self.settings.command

    async def _obstacle(self) -> str:
        if missing := self.program.problem(self.settings):
            return missing
        env = self.program.environment(self.settings)
        return await self.program.version.problem(self._path(), env)

    async def _run_to_a_result(self) -> TurnResult:
        home, whose = self.context.home, attachments.holder(self.request.run)
        try:
            with attachments.open_folder(home, whose):
                prompt = attachments.deliver(home, self.request.prompt, whose)
                self.request = replace(self.request, prompt=prompt)
                result = await self.run()
        except UngatedError:
            return self._ungated()
        except (ConfigError, OSError) as error:
            cause = excerpt(str(error), 1000)
            if self.who:
                return TurnResult(failure="error", error=cause)
            if isinstance(error, OSError):
                cause = f"{self.program.product} cannot be started: {cause}"
            return TurnResult(failure="spawn", error=cause)
        if self._halt_reason:
            return TurnResult(reply=self.reply, failure="error", error=self._halt_reason)
        return result if result.failure or self.proof.given else self._ungated()

    def _ungated(self) -> TurnResult:
        cause = f"{self.program.product} did not run nightdesk's hooks, so the turn was stopped."
        return TurnResult(failure="spawn", error=f"{cause} {self.why_ungated}".rstrip())

    async def _end(self, result: TurnResult | None) -> None:
        """With no result, the turn was cancelled."""
        try:
            await self.count_the_rest()
        finally:
            if self.context.conversations.find(self.ref):
                async with self.context.reports.checkpoints_awaited():
                    self._report_end(result)

    def _report_end(self, result: TurnResult | None) -> None:
        reports = self.context.reports
        if result is None or self._halt_reason:
            reports.turn_ended(self.ref, self._halt_reason or self.reply, failure="interrupted")
        else:
            words = result.error or result.reply
            failure = reported_failure(result.failure)
            reports.turn_ended(self.ref, words, failure=failure, resets_at=result.resets_at)


def reported_failure(failure: str | None) -> Failure | None:
    """A result's failure, in the fewer kinds that the event of a turn's end knows."""
    match failure:
        case None:
            return None
        case "rate-limit":
            return "rate-limit"
        case "login":
            return "login"
    return "error"
