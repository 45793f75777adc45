"""Headless turns, each in an app server of its own.

`codex exec` silently skips a hook that is not trusted, and its flag against that would trust a
repository's hooks too. The app server lists its hooks, so exactly ours are trusted, for one thread
and in no file; and it names the cause of a failure by a code.
"""

import asyncio
import json
from dataclasses import replace
from typing import Literal

from bridges.agents.codex import app_server, failures, own_rules, skills, transcript, usage
from bridges.agents.codex.app_server import AppServer, Json, ServerError
from bridges.agents.codex.entries import entries, hold_timeout
from bridges.agents.codex.settings import AGENT, VERSION, Settings
from bridges.agents.codex.turn import Turn
from daemon.agents.attaching import is_ours
from daemon.agents.own_rules import adopt_allow_rules
from daemon.agents.runner import Billing
from daemon.plugin import Context, Quota, SessionRef, TurnRequest, TurnResult, excerpt

LOG_IN = "Run `codex login` as the user that nightdesk runs as."
UNGATED = "Codex does not run nightdesk's hooks, so no call could be judged"
# Any other plan, as an enterprise's or a new one, may be billed by use.
_FLAT_RATE_PLANS = ("free", "go", "plus", "pro", "prolite", "promax", "team")
_MODEL_ITEMS = ("reasoning", "agentMessage", "commandExecution", "fileChange", "mcpToolCall")


class Runner:
    takes_commands = True

    def __init__(self, context: Context, turns: dict[str, Turn]) -> None:
        self._context, self._turns = context, turns

    def problem(self) -> str:
        settings: Settings = self._context.settings
        return settings.problem()

    async def turn(self, request: TurnRequest) -> TurnResult:
        settings: Settings = self._context.settings
        program = settings.program() or settings.command
        if problem := self.problem() or await VERSION.problem(program, settings.environment()):
            return TurnResult(handle=request.handle, failure="spawn", error=problem)
        await adopt_allow_rules(self._context, request, settings.folder(), own_rules.READERS)
        turn = self._turns[request.run] = Turn()
        try:
            return await _Drive(self._context, request, turn).run()
        finally:
            del self._turns[request.run]
            turn.close()

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        context, speaker = self._context, SessionRef(agent=AGENT, session=handle, cwd=cwd, run=run)
        who = context.conversations.meet(speaker)
        paths = await asyncio.to_thread(transcript.of_session, context.settings.folder(), handle)
        for path in paths:
            await context.transcripts.catch_up(who, path, usage.TRANSCRIPT)
        if who.turn_started is not None:
            context.reports.turn_ended(speaker, failure="interrupted")


def billing_of(login: Json, provider: str) -> Billing:
    """From the account, and the provider that the thread really has.

    Another provider may want the ChatGPT login and still bill a key of its own.
    """
    account = login.get("account") or {}
    flat_rate = account.get("type") == "chatgpt" and account.get("planType") in _FLAT_RATE_PLANS
    subscribed = login["requiresOpenaiAuth"] and flat_rate
    return "subscription" if subscribed and provider == "openai" else "api"


def _overrides(hooks: dict[str, Json], longest_hold: float) -> list[str]:
    def inline(hook: Json) -> str:
        return ",".join(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in hook.items())

    return [
        "features.hooks=true",
        "features.unified_exec_tty=false",  # no hook sees what is typed into a running program
        "features.unbounded_connection_retries=false",
        f"features.code_mode.default_exec_yield_time_ms={hold_timeout(longest_hold) * 1000}",
        *(f"hooks.{event}=[{{hooks=[{{{inline(hook)}}}]}}]" for event, hook in hooks.items()),
    ]


def _trust(listed: list[Json], wanted: dict[str, Json]) -> Json:
    """Trust for the run's own hooks. The attached ones are switched off; no other is touched."""
    own = [hook for hook in listed if hook["source"] == "sessionFlags"]
    if sorted(hook["eventName"].lower() for hook in own) != sorted(map(str.lower, wanted)):
        raise ServerError(UNGATED)
    attached = [hook for hook in listed if hook["source"] == "user" and is_ours(hook)]
    return {hook["key"]: {"enabled": False} for hook in attached} | {
        hook["key"]: {"enabled": True, "trusted_hash": hook["currentHash"]} for hook in own
    }


class _Drive:
    """One turn, from the start of the process to the last token counted."""

    def __init__(self, context: Context, request: TurnRequest, turn: Turn) -> None:
        self._context, self._request, self._turn = context, request, turn
        self._speaker: SessionRef | None = None
        self._result = TurnResult(handle=request.handle)
        self._quotas: list[Quota] = []

    async def run(self) -> TurnResult:
        interrupted = True
        try:
            await self._in_server()
            interrupted = self._turn.halted.done()
        except (ServerError, OSError, LookupError, TypeError) as error:
            interrupted = False
            cause = str(error) if isinstance(error, ServerError | OSError) else repr(error)
            self._fail("error" if self._speaker else "spawn", cause)
        finally:
            await self._wind_up(interrupted)
        return replace(self._result, denied=tuple(self._turn.denied))

    async def _in_server(self) -> None:
        request, settings = self._request, self._context.settings
        hooks = entries(self._context.home, request.longest_hold, strict=True, gate=True)
        overrides = _overrides(hooks, request.longest_hold)
        env = settings.environment() | {"NIGHTDESK_RUN": request.run}
        if key := env.pop("CODEX_API_KEY", ""):  # the app server takes it only as a login
            overrides.append('cli_auth_credentials_store="ephemeral"')
        program = settings.program() or settings.command
        async with app_server.started(program, overrides, cwd=request.cwd, env=env) as server:
            if key:
                await server.call("account/login/start", {"type": "apiKey", "apiKey": key})
            login = await server.call("account/read", {})
            if login["requiresOpenaiAuth"] and not login.get("account"):
                return self._fail("login", "Codex is not logged in.")
            prompt = await skills.turn_input(server, request)
            trust = _trust(await server.hooks(request.cwd), hooks)
            thread = await self._open_thread(server, trust, login)
            work = asyncio.create_task(self._converse(server, thread, prompt))
            try:
                await asyncio.wait((work, self._turn.halted), return_when=asyncio.FIRST_COMPLETED)
                if work.done():
                    work.result()
                    await server.finish()
            finally:
                work.cancel()
                await self._turn.stop()

    async def _open_thread(self, server: AppServer, trust: Json, login: Json) -> str:
        request = self._request
        params: Json = {
            "model": request.model,
            "sandbox": "workspace-write",
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "config": {"hooks.state": trust},
        }
        if request.handle:
            params |= {"threadId": request.handle, "excludeTurns": True, "cwd": request.cwd}
        # A new thread takes the process's directory. Were that named here, Codex would mark the
        # project as trusted in the owner's config.toml.
        reply = await server.call("thread/resume" if request.handle else "thread/start", params)
        thread: str = reply["thread"]["id"]
        self._speaker = SessionRef(agent=AGENT, session=thread, cwd=request.cwd, run=request.run)
        billing = billing_of(login, reply["modelProvider"])
        self._result = replace(self._result, handle=thread, billing=billing)
        request.on_billing(billing)
        self._turn.transcripts.add(reply["thread"].get("path") or "")
        request.on_conversation(self._context.reports.started(self._speaker))
        return thread

    async def _converse(self, server: AppServer, thread: str, prompt: list[Json]) -> None:
        await server.call("turn/start", {"threadId": thread, "input": prompt})
        while True:
            method, params = await server.notification()
            item, main = params.get("item", {}), params.get("threadId") == thread
            if item.get("type") in _MODEL_ITEMS and not self._turn.gated:
                raise ServerError(UNGATED)
            if method == "account/rateLimits/updated":
                self._quotas = list(usage.quotas(params["rateLimits"])) or self._quotas
                for quota in self._quotas:
                    self._context.budget.record_quota(AGENT, quota)
            elif method == "item/completed" and main and item["type"] == "agentMessage":
                self._result = replace(self._result, reply=item["text"])
            elif method == "turn/completed" and main:
                return self._conclude(params["turn"])

    def _conclude(self, turn: Json) -> None:
        if turn["status"] != "completed":
            error = turn.get("error") or {"message": f"the turn was {turn['status']}"}
            self._fail(failures.classify(error.get("codexErrorInfo")), error["message"])
        elif not self._turn.gated:
            self._fail("error", "a hook blocked the prompt, so the model was never asked")

    def _fail(self, failure: failures.Failure | Literal["spawn"], error: str) -> None:
        self._result = replace(
            self._result,
            failure=failure,
            error=excerpt(error, 1000) + (f" {LOG_IN}" if failure == "login" else ""),
            resets_at=usage.reset_time(self._quotas) if failure == "rate-limit" else None,
        )

    async def _wind_up(self, interrupted: bool) -> None:
        if self._speaker is None:
            return
        if self._turn.halted.done():
            self._fail("error", self._turn.halted.result())
        result = self._result
        failure: Literal["rate-limit", "login", "error", "interrupted"] | None = None
        if interrupted:
            failure = "interrupted"
        elif result.failure:
            failure = result.failure if result.failure in ("rate-limit", "login") else "error"
        who = self._context.reports.turn_ended(
            self._speaker, result.error or result.reply, failure=failure, resets_at=result.resets_at
        )
        for path in sorted(self._turn.transcripts):
            await self._context.transcripts.catch_up(who, path, usage.TRANSCRIPT)
