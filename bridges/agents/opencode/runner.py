"""A headless turn of OpenCode, by `opencode run`. Its ACP server would also listen on a port.

What only a confined turn needs is imported when there is one, since most daemons never have any.
"""

import asyncio
from typing import TYPE_CHECKING

from bridges.agents.opencode import commands, launch, own_rules, usage
from bridges.agents.opencode.outcome import Stream
from bridges.agents.opencode.owner import Owner
from bridges.agents.opencode.settings import PROGRAM, Settings
from daemon.agents.fields import Json
from daemon.agents.headless.proof import UngatedError
from daemon.execution.doors import CLOSED
from daemon.plugin import Conversation, FiredHook, HeadlessTurn, Histories, KitContext, TurnResult

if TYPE_CHECKING:
    from daemon.agents.confined.model_door import ModelDoor


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS
    why_ungated = "Look for `--pure` in its `command`, and at its managed config."
    rules: own_rules.Rules = ()
    door: "ModelDoor | None" = None

    @classmethod
    def confinement_problem(cls, settings: Settings) -> str:
        from bridges.agents.opencode import accounts

        return accounts.confinement_problem(settings)

    @classmethod
    def histories(cls, context: KitContext[Settings]) -> Histories:
        from bridges.agents.opencode.histories import Sessions

        return Sessions(context.settings)

    @classmethod
    async def read_transcripts(cls, context: KitContext[Settings], who: Conversation) -> None:
        path = context.settings.data_folder() / "nightdesk" / f"{who.session}.jsonl"
        await context.transcripts.catch_up(who, str(path), usage.TRANSCRIPT)
        await context.budget.record(who, usage.untold(context.transcripts.memo(str(path))))

    def shows_work(self, row: Json) -> bool:
        return row.get("type") != "error"

    async def hear(self, hook: FiredHook) -> None:
        if not self.who:
            self.opened(hook.ref.session)
        if self.door and hook.event == "PreToolUse":
            await self.door.counted(hook.text("tool_use_id"))

    async def run(self) -> TurnResult:
        request, opening = self.request, CLOSED
        owner = await asyncio.to_thread(Owner, self.settings)
        prompt = await asyncio.to_thread(commands.prompt_for, request, owner)
        model = request.model or owner.model
        self.rules = own_rules.rules_in(owner.config)
        self.billed("api")  # it does not tell whether a login's plan has a flat rate
        if request.cell:
            from bridges.agents.opencode import cell

            env, opening, self.door = await asyncio.to_thread(cell.prepare, self, owner, model)
        else:
            env = await asyncio.to_thread(launch.environment, owner, self.hook_terms, request.cwd)
        stream = Stream()
        async with self.start(launch.arguments(request, model), env, opening=opening) as opencode:
            opencode.write(prompt.encode(errors="replace"))
            opencode.close_input()
            async for row in opencode.rows():
                if result := stream.see(row, self.context.now()):
                    return result
            await opencode.wait()
        if launch.NO_AGENT in opencode.error_output:
            raise UngatedError
        return stream.conclude(opencode.error_output, began=bool(self.who))
