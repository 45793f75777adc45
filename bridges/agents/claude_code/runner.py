"""Runs headless turns, one process each."""

import asyncio
import contextlib
import json
from asyncio.subprocess import PIPE, Process
from dataclasses import replace
from typing import Literal

from bridges.agents.claude_code import commands, launch, own_rules
from bridges.agents.claude_code.calls import Json
from bridges.agents.claude_code.meter import Meter
from bridges.agents.claude_code.settings import NAME, VERSION, Settings
from bridges.agents.claude_code.stream import Outcome, asks_model, greeting_of
from bridges.agents.claude_code.usage import find_transcripts, read_session
from daemon.agents.own_rules import adopt_allow_rules
from daemon.execution.process import spawn
from daemon.plugin import ConfigError, Context, SessionRef, TurnRequest, TurnResult

STDERR_KEPT = 2**15  # far more than is shown, so that a secret at the cut is masked whole
UNGATED = (
    "Claude Code did not run nightdesk's hooks, so the turn was stopped. Look for "
    '"disableAllHooks" or "allowManagedHooksOnly" in its managed settings.'
)
_INITIALIZE = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
_REPORTED_AS: dict[str, Literal["rate-limit", "login", "error"]] = {
    "rate-limit": "rate-limit",
    "login": "login",
}


class Runner:
    takes_commands = True

    def __init__(self, context: Context, meters: dict[str, Meter]) -> None:
        self._context, self._meters = context, meters

    def problem(self) -> str:
        settings: Settings = self._context.settings
        if settings.program():
            return ""
        return (
            f"{settings.command} is not on the daemon's PATH; install Claude Code, or give its "
            f"full path as `command` under [agents.{NAME}]"
        )

    async def turn(self, request: TurnRequest) -> TurnResult:
        settings: Settings = self._context.settings
        if (program := settings.program()) is None:
            return TurnResult(handle=request.handle, failure="spawn", error=self.problem())
        env = launch.environment(settings)
        if too_old := await VERSION.problem(program, env):
            return TurnResult(handle=request.handle, failure="spawn", error=too_old)
        await adopt_allow_rules(self._context, request, settings.run_folder(), own_rules.READERS)
        try:
            request = await asyncio.to_thread(commands.resolved, request, settings.run_folder())
            turn = _Turn(self._context, request)
            self._meters[request.run] = turn.meter
            argv = [program, *launch.arguments(self._context.home, settings, request)]
            result = await turn.run(argv, env | {"NIGHTDESK_RUN": request.run})
        except (ConfigError, OSError) as error:
            result = TurnResult(failure="spawn", error=f"Claude Code cannot be started: {error}")
        finally:
            self._meters.pop(request.run, None)
        return replace(result, handle=result.handle or request.handle)

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        speaker = SessionRef(agent=NAME, session=handle, cwd=cwd, run=run)
        who = self._context.conversations.meet(speaker)
        for path in find_transcripts(self._context.settings.run_folder(), handle):
            await read_session(self._context, who, path)
        if who.turn_started:
            self._context.reports.turn_ended(speaker, failure="interrupted")


class _Turn:
    def __init__(self, context: Context, request: TurnRequest) -> None:
        self._context, self._request = context, request
        self.meter, self._outcome = Meter(context), Outcome()
        self._rows: asyncio.Queue[Json | None] = asyncio.Queue()
        self._stderr = b""

    async def run(self, argv: list[str], env: dict[str, str]) -> TurnResult:
        result: TurnResult | None = None
        pipes: asyncio.Future[object] | None = None
        try:
            async with spawn(argv, cwd=self._request.cwd, env=env, stdin=PIPE) as child:
                # Tasks of their own, so that what is printed while the process is ended counts too.
                pipes = asyncio.ensure_future(self._serve_pipes(child))
                # The prompt waits for the answer, which says who pays and which commands exist.
                _send(child, _INITIALIZE)
                while (row := await self._rows.get()) is not None:
                    await self._see(row)
                    if problem := self._respond(child, row):
                        result = TurnResult(failure="spawn", error=problem)
                        return result
                status = await child.wait()
            result = self._outcome.conclude(status, self._stderr.decode(errors="replace"))
            return result
        finally:
            await asyncio.shield(self._wind_up(pipes, result))

    def _respond(self, child: Process, row: Json) -> str:
        """Send the prompt once Claude Code has introduced itself. Returns why the turn must end."""
        if asks_model(row) and not self.meter.session:
            return UNGATED
        if (greeting := greeting_of(row)) is None:
            return ""
        command = self._request.command
        if command and (problem := commands.problem(command, greeting.get("commands") or [])):
            return problem
        # Only the last block is read as a command, so nothing else becomes its arguments.
        texts = [self._request.prompt, *([command.line] if command else [])]
        content = [{"type": "text", "text": text} for text in texts]
        _send(child, {"type": "user", "message": {"role": "user", "content": content}}, last=True)
        return ""

    async def _wind_up(
        self, pipes: asyncio.Future[object] | None, result: TurnResult | None
    ) -> None:
        try:
            if pipes:
                await pipes
            while not self._rows.empty():
                if row := self._rows.get_nowait():
                    await self._see(row)
            await self.meter.close()
        finally:
            if speaker := self._speaker():
                self._report_end(speaker, result)

    def _report_end(self, speaker: SessionRef, result: TurnResult | None) -> None:
        reports = self._context.reports
        if result is None:
            reports.turn_ended(speaker, failure="interrupted")
        elif result.failure:
            failure = _REPORTED_AS.get(result.failure, "error")
            reports.turn_ended(speaker, result.error, failure=failure, resets_at=result.resets_at)
        else:
            reports.turn_ended(speaker, result.reply)

    def _speaker(self) -> SessionRef | None:
        if session := self._outcome.handle or self.meter.session:
            request = self._request
            return SessionRef(agent=NAME, session=session, cwd=request.cwd, run=request.run)
        return None

    async def _see(self, row: Json) -> None:
        try:
            billing = self._outcome.billing
            self._outcome.see(row)
            if self._outcome.billing != billing or greeting_of(row) is not None:
                self._request.on_billing(self._outcome.billing)
            if self._outcome.handle and not self.meter.who and (speaker := self._speaker()):
                self.meter.who = self._context.reports.started(speaker)
                self._request.on_conversation(self.meter.who)
            await self.meter.see(row)
        except (LookupError, TypeError, ValueError, AttributeError):
            self._context.log.warning("a row of output was skipped", type=row.get("type"))

    async def _serve_pipes(self, child: Process) -> object:
        return await asyncio.gather(self._read_rows(child), self._read_errors(child))

    async def _read_rows(self, child: Process) -> None:
        assert child.stdout
        try:
            while not child.stdout.at_eof():
                with contextlib.suppress(ValueError, RecursionError):  # too long, or not JSON
                    line = await child.stdout.readline()
                    if b'"content_block_' not in line[:64] and isinstance(
                        row := json.loads(line), dict
                    ):
                        self._rows.put_nowait(row)
        finally:
            self._rows.put_nowait(None)

    async def _read_errors(self, child: Process) -> None:
        while child.stderr and (chunk := await child.stderr.read(2**16)):
            self._stderr = (self._stderr + chunk)[-STDERR_KEPT:]


def _send(child: Process, message: Json, *, last: bool = False) -> None:
    assert child.stdin
    child.stdin.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
    if last:
        child.stdin.close()
