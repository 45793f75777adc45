"""A headless turn of Gemini CLI, in print mode with yolo, because under ACP no tool hook fires.

What only a confined turn needs is imported when there is one, since most daemons never have any.
"""

import asyncio
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bridges.agents.gemini_cli import cell_files, commands, launch, own_rules, usage
from bridges.agents.gemini_cli.calls import SUBAGENT_TOOL
from bridges.agents.gemini_cli.outcome import BAD_INPUT, CRASHED, Stream, outcome
from bridges.agents.gemini_cli.settings import PROGRAM, Settings
from daemon.agents.fields import Json
from daemon.base.home import write_file
from daemon.base.text import new_id
from daemon.execution.cell import Cell
from daemon.execution.doors import CLOSED, Opening
from daemon.plugin import (
    ConfigError,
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

LONGEST_PROMPT = 8 * 2**20  # bytes; Gemini CLI would cut the rest off
# `--resume` also takes "latest" or a number, which may be anybody's conversation.
_HANDLE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS
    own_hosts = ("www.googleapis.com", "play.googleapis.com")  # whose login it is; statistics
    proving_events = ("SessionStart",)
    why_ungated = "Its system settings may switch hooks off."

    def __init__(self, context: KitContext[Settings], request: TurnRequest) -> None:
        super().__init__(context, request)
        self._stream = Stream()
        self._replies = usage.Replies()
        self._door: ModelDoor | None = None

    @classmethod
    def confinement_problem(cls, settings: Settings) -> str:
        from bridges.agents.gemini_cli import model_api

        return model_api.confinement_problem(settings)

    @classmethod
    def histories(cls, context: KitContext[Settings]) -> Histories:
        from bridges.agents.gemini_cli.histories import Chats

        return Chats(context.settings, context.home)

    async def run(self) -> TurnResult:
        request = self.request
        text = await asyncio.to_thread(commands.prompt_for, request, self.settings.folder())
        prompt = launch.as_plain_text(text).encode(errors="replace")
        if request.handle is not None and not _HANDLE.fullmatch(request.handle):
            return TurnResult(failure="error", error=f"{request.handle!r} is no session id")
        if len(prompt) > LONGEST_PROMPT:
            return TurnResult(failure="error", error="the prompt is over the limit of 8 MiB")
        self.session = request.handle or ""
        self.billed(launch.billing_of(self.settings))
        result = await self._attempt(prompt)
        if await self._restore_history():
            result = await self._attempt(prompt)
        # The stream lacks the denials of subagents, and the gate those of Gemini CLI's own policy.
        return replace(result, denied=tuple(dict.fromkeys(self.denied + self._stream.denied)))

    def shows_work(self, row: Json) -> bool:
        """Its first hook comes before this row, and its first request after."""
        return row.get("type") == "init"

    async def hear(self, hook: FiredHook) -> None:
        """A reply is in the file before its calls are made, so each waits for it to be counted."""
        if hook.event == "SessionStart":
            return
        if self._door:
            if hook.event == "BeforeTool":
                await self._door.counted(hook.call.tool)
            return
        nothing_new = hook.event == "AfterTool" and hook.call.tool != SUBAGENT_TOOL
        if not nothing_new and (who := hook.known_conversation()):
            await self.context.transcripts.catch_up_all(who, hook.transcript, self._replies.format)

    async def count_the_rest(self) -> None:
        if self.request.cell or not (who := self.context.conversations.find(self.ref)):
            return
        for path in launch.session_files(self.context.home, self.session):
            await self.context.transcripts.catch_up_all(who, str(path), self._replies.format)
        if self._stream.result:
            stats = self._stream.result.get("stats", {})
            key = f"{self.session}:{new_id()}"
            rest = usage.unrecorded(key, stats, self._replies.by_key.values())
            try:
                await self.context.budget.record(who, list(rest))
            except (LookupError, TypeError, AttributeError):
                self.context.log.warning("a turn's totals are not understood", run=self.request.run)

    @classmethod
    async def read_transcripts(cls, context: KitContext[Settings], who: Conversation) -> None:
        for path in launch.session_files(context.home, who.session):
            await context.transcripts.catch_up_all(who, str(path), usage.TRANSCRIPT)

    async def _attempt(self, prompt: bytes) -> TurnResult:
        if cell := self.request.cell:
            return await self._attempt_confined(prompt, cell)
        cwd = self.request.cwd
        env = await asyncio.to_thread(launch.prepare, self.hook_terms, self.settings, cwd)
        stderr = await self._converse(prompt, env, CLOSED)
        return outcome(self._stream, stderr, self.context.now())

    async def _attempt_confined(self, prompt: bytes, cell: Cell) -> TurnResult:
        from bridges.agents.gemini_cli import cell_home, model_api
        from daemon.agents.confined.model_door import ModelDoor

        cwd, settings = self.request.cwd, self.settings
        if problem := self.confinement_problem(settings):  # they have changed since the run began
            raise ConfigError(problem)
        env = await asyncio.to_thread(cell_home.environment, cell, settings, cwd)
        home = await asyncio.to_thread(cell_home.furnish, cell, self.hook_terms, settings)
        api = await asyncio.to_thread(model_api.api_for, settings)
        self._door = ModelDoor(self, api)
        stderr = await self._converse(prompt, {**env, **api.variables}, home | self._door.opening)
        # Its exit status does not tell of a request that failed while it was signing in.
        unexplained = self._door.login_failed or not self._stream.session
        if self._stream.status == CRASHED and unexplained and api.latest_status >= 400:
            self._stream.status = api.latest_status % 256
        return outcome(self._stream, stderr, self.context.now())

    async def _converse(self, prompt: bytes, env: dict[str, str], opening: Opening) -> str:
        """Returns its error output."""
        arguments = launch.arguments(self.request, self.attachments)
        async with self.start(arguments, env, opening=opening) as gemini:
            gemini.write(prompt)
            gemini.close_input()
            async for row in gemini.rows():
                self._stream.see(row)
                if row.get("type") == "init" and not self.who:
                    self.opened(self._stream.session)
            self._stream.status = await gemini.wait()
        return gemini.error_output

    async def _restore_history(self) -> bool:
        """True if a session that could not be resumed has been mended.

        Gemini CLI strikes out a turn that was cut short. After a first one, nothing is left to
        resume, and the task is gone with it.
        """
        if self._stream.status != BAD_INPUT or self._stream.session or not self.request.handle:
            return False
        if cell := self.request.cell:
            return await asyncio.to_thread(cell_files.unstrike, cell, self.session)
        files = launch.session_files(self.context.home, self.session)
        restored = [await asyncio.to_thread(_unstrike, file) for file in files]
        if self.context.conversations.find(self.ref):
            await self.recover(self.context, self.ref)
        return any(restored)


def _unstrike(session_file: Path) -> bool:
    rows = session_file.read_bytes().splitlines(keepends=True)
    kept = [row for row in rows if not row.startswith(b'{"$rewindTo":')]
    if kept != rows:
        write_file(session_file, b"".join(kept))
    return kept != rows
