"""The routes and the chat commands. What answers them is imported at the first use."""

from collections.abc import Awaitable

from daemon.config.fields import parse_duration
from daemon.plugin import ChatCommand, Context, Invalid, Notice, Request, Route
from sentinels.night import morning
from sentinels.night.views import Bedtime, Report, as_notice


def register(context: Context) -> None:
    async def check(_: object = None) -> Bedtime:
        from sentinels.night.bedtime.check import check

        return await check(context)

    async def post_bedtime(request: Request) -> Bedtime:
        context.desk.go_to_bed(morning.tonight_ends(context), by=request.principal.by)
        return await check()

    def chat_bedtime(command: ChatCommand) -> Awaitable[Notice]:
        async def answer() -> Notice:
            return as_notice((await check()).summary)

        # First, so that it commits with the command and holds even if the checks are cut short.
        context.desk.go_to_bed(morning.tonight_ends(context), by=command.by)
        return answer()

    async def get_report(request: Request) -> Report:
        query = request.raw.query
        return await morning.report(context, since(query.get("last", "")), whole="all" in query)

    async def chat_report(command: ChatCommand) -> Notice:
        return as_notice((await morning.report(context, since(command.arguments))).summary)

    def since(last: str) -> float:
        now = context.now()
        if not last.strip():
            return morning.night_start(now, morning.went_away(context, now))
        try:
            return now - parse_duration(last)
        except ValueError as error:
            raise Invalid(f"how far back: {error}") from None

    for route in (
        Route("GET", "/bedtime", check, summary="Can the owner walk away?", reply=Bedtime),
        Route("POST", "/bedtime", post_bedtime, summary="The same, and set away", reply=Bedtime),
        Route(
            "GET", "/report", get_report, summary="What happened overnight", reply=Report,
            query=("last", "all"),
        ),
    ):  # fmt: skip
        context.route(route)
    context.chat_command("bedtime", "Can I walk away? Also sets away", chat_bedtime)
    context.chat_command("report", "What happened overnight", chat_report)
