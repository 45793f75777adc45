"""A headless turn of Codex, in an app server of its own.

What only a confined turn needs is imported when there is one, since most daemons never have any.
"""

import asyncio
import time

from bridges.agents.codex import commands, launch, outcome, own_rules, transcript, usage
from bridges.agents.codex.meter import Meter
from bridges.agents.codex.settings import PROGRAM, Settings
from daemon.agents.fields import Json, nested
from daemon.agents.headless.json_rpc import RpcClient, RpcError
from daemon.agents.hooks.in_flight import RequestsInFlight
from daemon.base.errors import ConfigError, Unreachable
from daemon.execution.cell import Cell
from daemon.plugin import (
    Conversation,
    FiredHook,
    HeadlessTurn,
    Histories,
    KitContext,
    Quota,
    TurnRequest,
    TurnResult,
)

_MODEL_ITEMS = ("reasoning", "agentMessage", "commandExecution", "fileChange", "mcpToolCall")
# Unlike full access, this leaves web searches to the vendor's cache.
_CELL = {"type": "externalSandbox", "networkAccess": "enabled"}


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS
    own_hosts = ("ab.chatgpt.com", "chatgpt.com", "auth.openai.com")
    proving_events = ("PreModelRequest",)

    def __init__(self, context: KitContext[Settings], request: TurnRequest) -> None:
        super().__init__(context, request)
        self._meter = Meter(context)
        self._requests = RequestsInFlight()
        self._transcripts: set[str] = set()
        self._quotas: list[Quota] = []

    @classmethod
    def confinement_problem(cls, settings: Settings) -> str:
        from bridges.agents.codex.confined import owner_config
        from bridges.agents.codex.confined.api import ResponsesApi

        try:
            return owner_config.managed_problem() or ResponsesApi(settings, time.time).problem()
        except (ConfigError, AttributeError):  # the latter for a table that is none
            return ""  # no reason to do without a cell: the turn fails, and names the cause

    @classmethod
    def histories(cls, context: KitContext[Settings]) -> Histories:
        from bridges.agents.codex.histories import Rollouts

        return Rollouts(context.settings)

    async def run(self) -> TurnResult:
        cell = self.request.cell
        try:
            return await (self._run_confined(cell) if cell else self._run_unconfined())
        except (RpcError, LookupError, TypeError, AttributeError) as error:
            cause = str(error) if isinstance(error, RpcError) else repr(error)
            return outcome.failed("error" if self.who else "spawn", cause, self.reply)

    def shows_work(self, row: Json) -> bool:
        return nested(row, "params", "item", "type") in _MODEL_ITEMS

    async def hear(self, hook: FiredHook) -> None:
        match hook.event:
            case "PreModelRequest":
                await self._requests.begin(hook.ref.actor, hold=self.stopping)
            case "PostModelRequest":
                if not self.request.cell:  # there the door has counted it
                    await self._meter.record(hook.conversation(), hook)
                    self._transcripts.add(hook.transcript)
                self._requests.end(hook.ref.actor)
            case "PreToolUse":  # Codex starts a reply's calls before it reports the reply's tokens
                await self._requests.wait_for(hook.ref.actor)
            case "SubagentStop" if not self.request.cell:
                await self._read(hook.conversation(), hook.text("agent_transcript_path"))

    async def count_the_rest(self) -> None:
        self._requests.close()
        if self.who:
            for path in sorted(self._transcripts):
                await self._read(self.who, path)

    @classmethod
    async def read_transcripts(cls, context: KitContext[Settings], who: Conversation) -> None:
        folder = context.settings.folder()
        for path in await asyncio.to_thread(transcript.of_session, folder, who.session):
            await context.transcripts.catch_up(who, path, usage.TRANSCRIPT)

    async def _read(self, who: Conversation, path: str) -> None:
        await self.context.transcripts.catch_up(who, path, usage.TRANSCRIPT)

    async def _run_unconfined(self) -> TurnResult:
        env = PROGRAM.environment(self.settings)
        key = env.pop("CODEX_API_KEY", "")  # the app server takes it only as a login
        async with self.start(launch.arguments(self.hook_terms, with_key=bool(key)), env) as codex:
            server = await launch.connect(codex)
            if key:
                await server.call("account/login/start", {"type": "apiKey", "apiKey": key})
            login = await server.call("account/read", {})
            if login["requiresOpenaiAuth"] and not login.get("account"):
                return outcome.failed("login", outcome.NOT_LOGGED_IN)
            prompt = await commands.turn_input(server, self.request, [])
            sandbox = {"sandbox": "workspace-write"}
            opened = await launch.open_thread(server, self.request, self.hook_terms, sandbox)
            self.billed(outcome.billing_of(login, opened["modelProvider"]))
            self._transcripts.add(opened["thread"].get("path") or "")
            return self._conclude(await self._converse(server, opened, {"input": prompt}))

    async def _run_confined(self, cell: Cell) -> TurnResult:
        from bridges.agents.codex.confined.api import ResponsesApi
        from bridges.agents.codex.confined.home import Home
        from daemon.agents.confined.login_file import LoggedOut
        from daemon.agents.confined.model_door import ModelDoor

        api = await asyncio.to_thread(ResponsesApi, self.settings, self.context.now)
        if problem := await asyncio.to_thread(api.problem):
            raise ConfigError(f"Codex can no longer be confined: {problem}")
        try:
            self.billed(await api.sign_in())
        except LoggedOut as refusal:
            return outcome.failed("login", str(refusal))
        except Unreachable as refusal:
            return outcome.failed("transient", str(refusal))
        home = Home(cell, self.settings, api)
        furnished = await asyncio.to_thread(home.lay_out, self.request.command, self.context.now())
        opening = furnished | ModelDoor(self, api).opening
        arguments = launch.arguments(self.hook_terms, with_key=False)
        async with self.start(arguments, home.environment(), opening=opening) as codex:
            server = await launch.connect(codex)
            prompt = await commands.turn_input(server, self.request, home.project_skills)
            thread = {"sandbox": "danger-full-access", "modelProvider": api.provider.id_in_a_cell}
            opened = await launch.open_thread(server, self.request, self.hook_terms, thread)
            start = {"input": prompt, "sandboxPolicy": _CELL}
            turn = await self._converse(server, opened, start)
        self._quotas = api.known_quotas
        result = self._conclude(turn)
        if result.failure == "login":  # Codex's own words would be about its placeholder
            cause = api.logged_out or "The model's server has rejected Codex's login."
            return outcome.failed("login", cause, self.reply)
        return result

    async def _converse(self, server: RpcClient, opened: Json, start: Json) -> Json:
        """Run the turn with these parameters, and return it as it has ended."""
        self.opened(opened["thread"]["id"])
        turn: Json = {"status": "interrupted"}
        try:
            async with self.until_halted():
                await server.call("turn/start", {"threadId": self.session, **start})
                turn = await self._follow(server)
                await server.finish()
        finally:
            await self._requests.wait_for_all()
        return turn

    async def _follow(self, server: RpcClient) -> Json:
        """Take in the server's notifications, and return the turn once it has ended."""
        while True:
            method, params = await server.notification()
            item = params.get("item", {})
            is_main = params.get("threadId") == self.session
            if method == "account/rateLimits/updated" and not self.request.cell:
                self._quotas = list(usage.quotas(params["rateLimits"])) or self._quotas
                for quota in self._quotas:
                    self.context.budget.record_quota(PROGRAM.name, quota)
            elif method == "item/completed" and is_main and item["type"] == "agentMessage":
                self.reply = item["text"]
            elif method == "turn/completed" and is_main:
                return dict(params["turn"])

    def _conclude(self, turn: Json) -> TurnResult:
        if turn["status"] != "completed":
            error = turn.get("error") or {"message": f"the turn was {turn['status']}"}
            failure = outcome.classify(error.get("codexErrorInfo"))
            return outcome.failed(failure, error["message"], self.reply, self._quotas)
        if not self.proof.given:
            cause = "a hook blocked the prompt, so the model was never asked"
            return outcome.failed("error", cause, self.reply)
        return TurnResult(reply=self.reply)
