"""The routes and the chat commands. What answers them is imported at the first use."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from daemon.config.fields import parse_duration
from daemon.plugin import ChatCommand, Context, Invalid, Request, Route
from sentinels.night import morning
from sentinels.night.passages import Passage, as_notices
from sentinels.night.settings import Settings
from sentinels.night.views import Bedtime, Report

if TYPE_CHECKING:
    from sentinels.night.heartbeat import Heartbeat


@dataclass(frozen=True)
class Commands:
    """Answers `bedtime` and `report`, over HTTP and in a chat."""

    context: Context[Settings]
    heartbeat: "Heartbeat | None"

    def register(self) -> None:
        for route in (
            Route(
                "GET",
                "/bedtime",
                self._get_bedtime,
                summary="Can the owner walk away?",
                reply=Bedtime,
            ),
            Route(
                "POST",
                "/bedtime",
                self._post_bedtime,
                summary="The same, and set away and take checkpoints",
                reply=Bedtime,
            ),
            Route(
                "GET",
                "/report",
                self._get_report,
                summary="What happened overnight",
                reply=Report,
                query=("last", "all"),
            ),
        ):
            self.context.route(route)
        self.context.chat_command("bedtime", "Can I walk away? Also sets away", self._chat_bedtime)
        self.context.chat_command("report", "What happened overnight", self._chat_report)

    async def _get_bedtime(self, _: Request) -> Bedtime:
        bedtime, _passages = await self._check(only_look=True)
        return bedtime

    async def _post_bedtime(self, request: Request) -> Bedtime:
        self._set_away(request.principal.by)
        bedtime, _passages = await self._check()
        return bedtime

    def _chat_bedtime(self, command: ChatCommand) -> Awaitable[None]:
        async def answer() -> None:
            _bedtime, passages = await self._check()
            self._answer(command, passages)

        # First, so that it commits with the command and holds even if the checks are cut short.
        self._set_away(command.by)
        return answer()

    async def _get_report(self, request: Request) -> Report:
        query = request.raw.query
        since = await self._since(query.get("last", ""))
        report, _passages = await morning.report(self.context, since, whole="all" in query)
        return report

    async def _chat_report(self, command: ChatCommand) -> None:
        since = await self._since(command.arguments)
        _report, passages = await morning.report(self.context, since)
        self._answer(command, passages)

    def _answer(self, command: ChatCommand, passages: list[Passage]) -> None:
        with self.context.store.transaction():
            for notice in as_notices(passages):
                self.context.notices.answer(self.context.name, notice, command.address)

    def _set_away(self, by: str) -> None:
        self.context.desk.go_to_bed(morning.tonight_ends(self.context), by=by)

    async def _check(self, *, only_look: bool = False) -> tuple[Bedtime, list[Passage]]:
        from sentinels.night.bedtime.check import check

        return await check(self.context, self.heartbeat, only_look=only_look)

    async def _since(self, last: str) -> float:
        now = self.context.now()
        if not last.strip():
            return morning.night_start(now, await morning.went_away(self.context, now))
        try:
            return now - parse_duration(last)
        except ValueError as error:
            raise Invalid(f"how far back: {error}") from None
