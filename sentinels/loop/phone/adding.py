"""Queues the tasks that come from a chat: by /loop add, or by the button that hands over."""

import asyncio
import re
from typing import TypedDict

from daemon.base.clock import Bell
from daemon.plugin import Button, Invalid, Notice, Press, Refusal
from sentinels.loop import cards, handover, intake
from sentinels.loop.backlog import task_lists
from sentinels.loop.backlog.repeats import repeats
from sentinels.loop.backlog.task_lists_intake import plan_list
from sentinels.loop.model import Run
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.phone import overview
from sentinels.loop.turns import BRIDGE_PATIENCE, BRIDGE_POLL

LISTED_SKIPS = 10

_WISHES = "loop:adding"


class Wish(TypedDict):
    request: str  # as JSON
    address: str
    is_tap: bool  # a second tap hands nothing over again


def is_list(goal: str) -> bool:
    """A sentence with points below it is one task. Points alone, or under a heading, are a list."""
    lines = [line for line in goal.splitlines() if line.strip() and not re.match(r"\s*#+ ", line)]
    if not lines:
        return False
    try:
        # The second line is there so that a first which is ticked does not leave the list empty.
        first = task_lists.read(f"{lines[0].strip()}\n\n- x")
    except Invalid:
        return False
    return all(each.why != "not in a list" for each in first.skipped)


class Adding:
    """Planning a task takes git, which cannot run in the transaction that handles a message.

    So that one stores the wish. A later one queues the tasks, answers and removes the wish, and a
    kill in between neither loses a task nor doubles it.
    """

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._context = loop.context
        self._store = loop.context.store
        self._wished = Bell(loop.context.now)

    def open(self) -> None:
        self._context.action("handover", self._hand_over)
        self._context.spawn(self._grant_in_order())

    def wish(self, request: RunRequest, address: str, *, is_tap: bool = False) -> None:
        wish = Wish(request=request.model_dump_json(), address=address, is_tap=is_tap)
        with self._store.transaction(durable=True):
            self._store.put(_WISHES, [*self._wishes(), wish])
            self._store.after_commit(self._wished.ring)

    def _hand_over(self, press: Press) -> str:
        request = RunRequest.model_validate({"from": press.id, "queue": True})
        self.wish(request, press.address, is_tap=True)
        return "Handing it over."

    def _wishes(self) -> list[Wish]:
        return self._store.get(_WISHES) or []

    async def _grant_in_order(self) -> None:
        if self._wishes():
            await self._await_bridges()
        while True:
            if wishes := self._wishes():
                await self._grant(wishes[0])
            else:
                await self._wished.wait()

    async def _await_bridges(self) -> None:
        """After a restart, an agent's bridge may start a moment later than the loop."""
        for _ in range(round(BRIDGE_PATIENCE / BRIDGE_POLL)):
            await asyncio.sleep(BRIDGE_POLL)
            plugins = self._context.queries.plugins()
            if not any(plugin.mode == "on" and plugin.state == "off" for plugin in plugins):
                return

    async def _grant(self, wish: Wish) -> None:
        request = RunRequest.model_validate_json(wish["request"])
        if wish["is_tap"] and (run := self._handed_over(request.conversation)):
            self._answer(wish, _already(run))
            return
        tasks: list[Run] = []
        try:
            tasks, remarks = await self._plan(request)
            with self._store.transaction(durable=True):
                added = self._loop.backlog.add(tasks)
                self._answer(wish, overview.queued(added, repeats(self._loop.records), remarks))
        except (Refusal, OSError) as error:
            self._answer(wish, Notice(title="Nothing was queued", text=str(error)))
            for task in tasks:
                await handover.discard(self._context, task)
        except Exception:  # else the plug-in would fail at this wish after each of its restarts
            self._answer(wish, Notice(title="Nothing was queued", text="See the daemon's log."))
            raise

    async def _plan(self, request: RunRequest) -> tuple[list[Run], list[str]]:
        if request.conversation is None and is_list(request.goal):
            tasks, skipped = await plan_list(self._loop, request.goal, request, from_chat=True)
            skips = [f"Skipped ({each.why}): {each.text}" for each in skipped[:LISTED_SKIPS]]
            return tasks, cards.first_of(skips, len(skipped))
        task = await intake.plan(self._loop, request, from_chat=True)
        left_alone = ["Your own conversation and its files are left alone."]
        return [task], left_alone if task.handover else []

    def _answer(self, wish: Wish, answer: Notice) -> None:
        with self._store.transaction():
            self._loop.journal.messages.answer(answer, wish["address"])
            self._store.put(_WISHES, self._wishes()[1:] or None)

    def _handed_over(self, conversation: str | None) -> Run | None:
        open_runs = (run for run in self._loop.records.latest() if not run.ended or run.to_review)
        forks = (r for r in open_runs if r.handover and r.handover.conversation == conversation)
        return next(forks, None)


def _already(run: Run) -> Notice:
    assert run.handover
    return Notice(
        title="It is handed over already",
        text=f"Run {run.id}: {run.order.title}",
        footer=f"For a second run, write: /loop add from: {run.handover.conversation}",
        buttons=((Button("Open", "review", run.id),),),
    )
