"""A headless turn of Codex, in an app server of its own."""

import asyncio

from bridges.agents.codex import commands, launch, outcome, own_rules, transcript, usage
from bridges.agents.codex.meter import Meter
from bridges.agents.codex.settings import PROGRAM, Settings
from daemon.agents.fields import Json
from daemon.agents.headless.json_rpc import RpcClient, RpcError
from daemon.agents.hooks.in_flight import RequestsInFlight
from daemon.plugin import (
    Conversation,
    FiredHook,
    HeadlessTurn,
    KitContext,
    Quota,
    TurnRequest,
    TurnResult,
)

_MODEL_ITEMS = ("reasoning", "agentMessage", "commandExecution", "fileChange", "mcpToolCall")


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM
    takes_commands = True
    rule_readers = own_rules.READERS

    def __init__(self, context: KitContext[Settings], request: TurnRequest) -> None:
        super().__init__(context, request)
        self._meter = Meter(context)
        self._requests = RequestsInFlight()
        self._transcripts: set[str] = set()
        self._quotas: list[Quota] = []

    async def run(self) -> TurnResult:
        env = PROGRAM.environment(self.settings)
        key = env.pop("CODEX_API_KEY", "")  # the app server takes it only as a login
        arguments = launch.arguments(self.hook_terms, with_key=bool(key))
        try:
            async with self.start(arguments, env) as codex:
                return await self._drive(await launch.connect(codex), key)
        except (RpcError, LookupError, TypeError) as error:
            cause = str(error) if isinstance(error, RpcError) else repr(error)
            return outcome.failed("error" if self.who else "spawn", cause, self.reply)

    async def hear(self, hook: FiredHook) -> None:
        match hook.event:
            case "PreModelRequest":
                self.gated = True
                await self._requests.begin(hook.ref.actor, hold=self.stopping)
            case "PostModelRequest":
                await self._meter.record(hook.conversation(), hook)
                self._transcripts.add(hook.transcript)
                self._requests.end(hook.ref.actor)
            case "PreToolUse":  # Codex starts a reply's calls before it reports the reply's tokens
                await self._requests.wait_for(hook.ref.actor)
            case "SubagentStop":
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

    async def _drive(self, server: RpcClient, key: str) -> TurnResult:
        if key:
            await server.call("account/login/start", {"type": "apiKey", "apiKey": key})
        login = await server.call("account/read", {})
        if login["requiresOpenaiAuth"] and not login.get("account"):
            return outcome.failed("login", "Codex is not logged in.")
        prompt = await commands.turn_input(server, self.request)
        opened = await launch.open_thread(server, self.request, self.hook_terms)
        self.billed(outcome.billing_of(login, opened["modelProvider"]))
        self._transcripts.add(opened["thread"].get("path") or "")
        self.opened(opened["thread"]["id"])
        result = TurnResult()
        try:
            async with self.until_halted():
                await server.call("turn/start", {"threadId": self.session, "input": prompt})
                result = self._conclude(await self._follow(server))
                await server.finish()
        finally:
            await self._requests.wait_for_all()
        return result

    async def _follow(self, server: RpcClient) -> Json:
        """Take in the server's notifications, and return the turn once it has ended."""
        while True:
            method, params = await server.notification()
            item = params.get("item", {})
            is_main = params.get("threadId") == self.session
            if item.get("type") in _MODEL_ITEMS and not self.gated:
                raise RpcError(launch.UNGATED)
            if method == "account/rateLimits/updated":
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
        if not self.gated:
            cause = "a hook blocked the prompt, so the model was never asked"
            return outcome.failed("error", cause, self.reply)
        return TurnResult(reply=self.reply)
