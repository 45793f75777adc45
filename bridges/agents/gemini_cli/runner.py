"""A headless turn of Gemini CLI, in print mode with yolo, because under ACP no tool hook fires."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

from bridges.agents.gemini_cli import commands, launch, own_rules, usage
from bridges.agents.gemini_cli.calls import SUBAGENT_TOOL
from bridges.agents.gemini_cli.outcome import BAD_INPUT, Stream, outcome
from bridges.agents.gemini_cli.settings import PROGRAM, Settings
from daemon.base.home import write_file
from daemon.base.text import new_id
from daemon.plugin import Conversation, FiredHook, HeadlessTurn, KitContext, TurnRequest, TurnResult

LONGEST_PROMPT = 8 * 2**20  # bytes; Gemini CLI would cut the rest off
UNGATED = (
    "Gemini CLI started without nightdesk's gate, and was stopped. Its system settings may "
    "switch hooks off."
)
# `--resume` also takes "latest" or a number, which may be anybody's conversation.
_HANDLE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS

    def __init__(self, context: KitContext[Settings], request: TurnRequest) -> None:
        super().__init__(context, request)
        self._stream = Stream()
        self._replies = usage.Replies()

    async def run(self) -> TurnResult:
        request = self.request
        text = await asyncio.to_thread(commands.prompt_for, request, self.settings.folder())
        prompt = launch.as_plain_text(text).encode(errors="replace")
        if request.handle is not None and not _HANDLE.fullmatch(request.handle):
            return TurnResult(failure="error", error=f"{request.handle!r} is no session id")
        if len(prompt) > LONGEST_PROMPT:
            return TurnResult(failure="error", error="the prompt is over the limit of 8 MiB")
        self.session = request.handle or ""
        env = await asyncio.to_thread(launch.prepare, self.hook_terms, self.settings, request.cwd)
        self.billed(launch.billing_of(self.settings))
        result = await self._converse(prompt, env)
        if await self._restore_history():
            result = await self._converse(prompt, env)
        # The stream lacks the denials of subagents, and the gate those of Gemini CLI's own policy.
        return replace(result, denied=tuple(dict.fromkeys(self.denied + self._stream.denied)))

    async def hear(self, hook: FiredHook) -> None:
        """A reply is in the file before its calls are made, so each waits for it to be counted."""
        if hook.event == "SessionStart":
            self.gated = True
            return
        nothing_new = hook.event == "AfterTool" and hook.call.tool != SUBAGENT_TOOL
        if not nothing_new and (who := hook.known_conversation()):
            await self.context.transcripts.catch_up_all(who, hook.transcript, self._replies.format)

    async def count_the_rest(self) -> None:
        if not (who := self.context.conversations.find(self.ref)):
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

    async def _converse(self, prompt: bytes, env: dict[str, str]) -> TurnResult:
        async with self.start(launch.arguments(self.request), env) as gemini:
            gemini.write(prompt)
            gemini.close_input()
            async for row in gemini.rows():
                self._stream.see(row)
                if row.get("type") == "init":
                    # Its first hook comes before this row, and its first request after.
                    if not self.gated:
                        return TurnResult(failure="spawn", error=UNGATED)
                    self.opened(self._stream.session)
            self._stream.status = await gemini.wait()
        return outcome(self._stream, gemini.error_output, self.context.now())

    async def _restore_history(self) -> bool:
        """True if a session that could not be resumed has been mended.

        Gemini CLI strikes out a turn that was cut short. After a first one, nothing is left to
        resume, and the task is gone with it.
        """
        if self._stream.status != BAD_INPUT or self._stream.session or not self.request.handle:
            return False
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
