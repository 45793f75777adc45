"""A headless turn of Claude Code, in a process of its own."""

import asyncio

from bridges.agents.claude_code import commands, launch, own_rules, usage
from bridges.agents.claude_code.meter import Meter
from bridges.agents.claude_code.outcome import Outcome, asks_model, greeting_of
from bridges.agents.claude_code.settings import PROGRAM, Settings
from daemon.agents.fields import Json
from daemon.agents.headless.process import AgentProcess
from daemon.plugin import Conversation, FiredHook, HeadlessTurn, KitContext, TurnRequest, TurnResult

UNGATED = (
    "Claude Code did not run nightdesk's hooks, so the turn was stopped. Look for "
    '"disableAllHooks" or "allowManagedHooksOnly" in its managed settings.'
)
_INITIALIZE = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS

    def __init__(self, context: KitContext[Settings], request: TurnRequest) -> None:
        super().__init__(context, request)
        self._meter = Meter(context)
        self._outcome = Outcome()

    async def run(self) -> TurnResult:
        folder = self.settings.folder()
        self.request = await asyncio.to_thread(commands.resolved, self.request, folder)
        arguments = launch.arguments(self.hook_terms, self.settings, self.request)
        async with self.start(arguments, ignored=b'"content_block_') as claude:
            # The prompt waits for the answer, which says who pays and which commands exist.
            claude.send(_INITIALIZE)
            async for row in claude.rows():
                await self._see(row)
                if asks_model(row) and not self.gated:
                    return TurnResult(failure="spawn", error=UNGATED)
                if (greeting := greeting_of(row)) is not None:
                    self._send_prompt(claude, greeting)
            status = await claude.wait()
        return self._outcome.conclude(status, claude.error_output)

    async def hear(self, hook: FiredHook) -> None:
        self.gated = True
        self.session = self.session or hook.ref.session
        await self._meter.hear(hook)

    async def count_the_rest(self) -> None:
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
            if outcome.billing != billing or greeting_of(row) is not None:
                self.billed(outcome.billing)
            if outcome.handle and not self.who:
                self._meter.who = self.opened(outcome.handle)
            await self._meter.see(row)
        except (LookupError, TypeError, ValueError, AttributeError):
            self.context.log.warning("a row of output was skipped", type=row.get("type"))
