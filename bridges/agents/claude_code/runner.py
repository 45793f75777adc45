"""A headless turn of Claude Code, in a process of its own.

What only a confined turn needs is imported when there is one, since most daemons never have any.
"""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from bridges.agents.claude_code import commands, launch, own_rules, usage
from bridges.agents.claude_code.meter import Meter
from bridges.agents.claude_code.outcome import LOG_IN, Outcome, asks_model, greeting_of
from bridges.agents.claude_code.settings import PROGRAM, Settings
from daemon.agents.fields import Json
from daemon.agents.headless.process import AgentProcess
from daemon.execution.cell import Cell
from daemon.plugin import (
    Conversation,
    FiredHook,
    HeadlessTurn,
    Histories,
    KitContext,
    TurnRequest,
    TurnResult,
)

if TYPE_CHECKING:
    from daemon.agents.confined.model_door import ModelDoor

_IGNORED = b'"content_block_'
_INITIALIZE = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS
    own_hosts = (
        *("api.anthropic.com", "statsig.anthropic.com", "mcp-proxy.anthropic.com"),
        *("platform.claude.com", "downloads.claude.ai", "http-intake.logs.us5.datadoghq.com"),
    )
    why_ungated = 'Look for "disableAllHooks" or "allowManagedHooksOnly" in its managed settings.'

    def __init__(self, context: KitContext[Settings], request: TurnRequest) -> None:
        super().__init__(context, request)
        # In a cell the output and the transcripts are the run's word, so the door counts instead.
        self._meter = None if request.cell else Meter(context)
        self._door: ModelDoor | None = None
        self._outcome = Outcome()

    @classmethod
    def confinement_problem(cls, settings: Settings) -> str:
        from bridges.agents.claude_code.confined import owner

        return owner.confinement_problem(settings)

    @classmethod
    def histories(cls, context: KitContext[Settings]) -> Histories:
        from bridges.agents.claude_code.histories import Transcripts

        return Transcripts(context.settings)

    async def run(self) -> TurnResult:
        folder = self.settings.folder()
        command = self.request.command
        self.request = await asyncio.to_thread(commands.resolved, self.request, folder)
        if cell := self.request.cell:
            expanded = None if self.request.command else command
            skill = await asyncio.to_thread(commands.skill_folder, expanded, folder)
            return await self._run_confined(cell, skill)
        arguments = launch.arguments(self.hook_terms, self.settings, self.request)
        async with self.start(arguments, ignored=_IGNORED) as claude:
            await self._converse(claude, claude.rows())
            status = await claude.wait()
        return self._outcome.conclude(status, claude.error_output)

    async def _run_confined(self, cell: Cell, skill: Path | None) -> TurnResult:
        from bridges.agents.claude_code.confined import stay
        from bridges.agents.claude_code.confined.answer import Answer

        if not (given := await stay.prepare(self, cell, skill)):
            return TurnResult(failure="login", error=f"Claude Code is not logged in. {LOG_IN}")
        self._door = given.door
        answer = Answer()
        async with self.start(given.arguments, given.env, _IGNORED, given.opening) as claude:
            await self._converse(claude, answer.rows(claude))
            status = None if answer.is_final else await claude.wait()
        return self._outcome.conclude(status, claude.error_output)

    async def _converse(self, claude: AgentProcess, rows: AsyncIterator[Json]) -> None:
        # The prompt waits for the answer, which says who pays and which commands exist.
        claude.send(_INITIALIZE)
        async for row in rows:
            await self._see(row)
            if (greeting := greeting_of(row)) is not None:
                self._send_prompt(claude, greeting)

    def shows_work(self, row: Json) -> bool:
        return asks_model(row)

    async def hear(self, hook: FiredHook) -> None:
        self.session = self.session or hook.ref.session
        if self._meter:
            await self._meter.hear(hook)
        elif self._door and hook.event == "PreToolUse":
            await self._door.counted(hook.text("tool_use_id"))

    async def count_the_rest(self) -> None:
        if self._meter:
            for row in self.unread_rows():
                await self._see(row)
            await self._meter.close()

    @classmethod
    async def read_transcripts(cls, context: KitContext[Settings], who: Conversation) -> None:
        for path in usage.find_transcripts(context.settings.folder(), who.session):
            await usage.read_session(context, who, path)

    def _send_prompt(self, claude: AgentProcess, greeting: Json) -> None:
        texts = [self.request.prompt]
        if command := self.request.command:
            commands.check_known(command, greeting.get("commands") or [])
            # Only the last block is read as a command, so nothing else becomes its arguments.
            texts.append(command.line)
        content = [{"type": "text", "text": text} for text in texts]
        claude.send({"type": "user", "message": {"role": "user", "content": content}})
        claude.close_input()

    async def _see(self, row: Json) -> None:
        outcome = self._outcome
        try:
            billing = outcome.billing
            outcome.see(row)
            if self._meter and (outcome.billing != billing or greeting_of(row) is not None):
                self.billed(outcome.billing)
            if outcome.handle and not self.who:
                self.opened(outcome.handle)
            if self._meter:
                self._meter.who = self.who
                await self._meter.see(row)
        except (LookupError, TypeError, ValueError, AttributeError):
            self.context.log.warning("a row of output was skipped", type=row.get("type"))
