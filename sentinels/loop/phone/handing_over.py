"""The button that hands a conversation over to the queue."""

from daemon.plugin import Button, Notice, Press, Refusal
from sentinels.loop import intake
from sentinels.loop.model import Run
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.phone import overview

_WANTED = "loop:handovers"


class HandingOver:
    """That takes git, so the tap is stored first, and stays until its answer is posted."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._context = loop.context
        self._store = loop.context.store

    def open(self) -> None:
        self._context.action("handover", self._tapped)
        for conversation in self._wanted():
            self._context.spawn(self._see_through(conversation))

    def _wanted(self) -> dict[str, str]:
        """By conversation, the chat in which it was tapped."""
        return self._store.get(_WANTED) or {}

    def _tapped(self, press: Press) -> str:
        wanted = self._wanted()
        if press.id not in wanted:
            with self._store.transaction(durable=True):
                self._store.put(_WANTED, wanted | {press.id: press.address})
                self._store.after_commit(lambda: self._context.spawn(self._see_through(press.id)))
        return "Handing it over."

    async def _see_through(self, conversation: str) -> None:
        try:
            answer = await self._queue(conversation)
        except (Refusal, OSError) as error:
            answer = Notice(title="It was not handed over", text=str(error))
        with self._store.transaction():
            wanted = self._wanted()
            self._loop.journal.messages.answer(answer, wanted.pop(conversation))
            self._store.put(_WANTED, wanted or None)

    async def _queue(self, conversation: str) -> Notice:
        if run := self._handed_over(conversation):
            return Notice(
                title="It is handed over already",
                text=f"Run {run.id}: {run.order.title}",
                footer=f"For a second run, write: /loop add from: {conversation}",
                buttons=((Button("Open", "review", run.id),),),
            )
        request = RunRequest.model_validate({"goal": "", "from": conversation, "queue": True})
        task = await intake.submit(self._loop, request, from_chat=True)
        return overview.queued([task], ["Your own conversation and its files are left alone."])

    def _handed_over(self, conversation: str) -> Run | None:
        """By an earlier tap, or by this one before a kill."""
        open_runs = (run for run in self._loop.records.latest() if not run.ended or run.to_review)
        forks = (r for r in open_runs if r.handover and r.handover.conversation == conversation)
        return next(forks, None)
