"""A new task by buttons: its project, its goal, and then a tap on the agent that is to do it.

Only that last tap queues anything, so no stray message starts paid work.
"""

import os
from dataclasses import asdict, dataclass, replace

from daemon.base import plain
from daemon.base.text import count
from daemon.plugin import AgentRunner, Button, ChatCommand, Invalid, Notice, Press
from sentinels.loop import cards
from sentinels.loop.model import Order
from sentinels.loop.orders import order_for_owner
from sentinels.loop.parts import Loop
from sentinels.loop.phone.adding import Adding, is_list
from sentinels.loop.phone.requests import known_projects, read_task

MOST_PROJECTS = 12


@dataclass(frozen=True, kw_only=True)
class Draft:
    """Each step holds one of its own, so that a button acts only on what its message showed."""

    address: str
    text: str = ""
    project: str = ""


@dataclass
class NewTask:
    loop: Loop
    adding: Adding

    def command(self, command: ChatCommand) -> None:
        self._ask_next(Draft(address=command.address, text=command.arguments.strip()))

    def begin(self, press: Press) -> str:
        self._ask_next(Draft(address=press.address, text=press.text.strip()))
        return ""

    def choose_project(self, press: Press) -> str:
        draft_id, project = press.id.split(":", 1)
        draft = self._take(draft_id)
        self._close(press.notice_key, draft, f"New task in {_folder(project)}")
        self._ask_next(replace(draft, project=project))
        return ""

    def give_goal(self, press: Press) -> str:
        """The buttons of the message that it answers go void. A second reply is a second task."""
        draft_id, project = press.id.split(":", 1)
        self.loop.context.chat.held.take(draft_id)
        self._ask_next(Draft(address=press.address, text=press.text, project=project))
        return ""

    def queue(self, press: Press) -> str:
        draft_id, agent = press.id.split(":", 1)
        draft = self._take(draft_id)
        self.adding.wish(read_task(draft.text, draft.project, agent), press.address)
        self._close(press.notice_key, draft, f"New task in {_folder(draft.project)}, for {agent}")
        return "Queueing it."

    def cancel(self, press: Press) -> str:
        draft = self._take(press.id)
        self._close(press.notice_key, draft, "New task cancelled")
        return "Nothing was queued."

    def _ask_next(self, draft: Draft) -> None:
        projects = [draft.project] if draft.project else self._projects()
        if len(projects) == 1:
            draft = replace(draft, project=projects[0])
        draft_id = self.loop.context.chat.held.put(asdict(draft))
        if not draft.project:
            question = _which_project(draft_id, projects)
        elif not draft.text:
            question = _what_goal(draft_id, draft.project)
        else:
            question = self._summary(draft_id, draft)
        self.loop.journal.messages.answer(question, draft.address)

    def _projects(self) -> list[str]:
        usual = self.loop.context.settings.cwd
        projects = [os.path.realpath(os.path.expanduser(usual))] if usual else []
        projects = list(dict.fromkeys(projects + known_projects(self.loop)))
        if not projects:
            raise Invalid("No project is known yet. Give its path once: /loop add ~/shop GOAL")
        return projects

    def _summary(self, draft_id: str, draft: Draft) -> Notice:
        """Raises Refusal for a request that could not be queued."""
        context = self.loop.context
        runners = context.providers(AgentRunner)
        usual = context.settings.project_of(draft.project)[1].agent or context.settings.agent
        agents = [name for name, runner in runners.items() if not runner.problem()]
        agents.sort(key=lambda name: (name != usual, name))
        if not agents:
            raise Invalid("No agent can take a task. `nightdesk doctor` says why.")
        orders = [
            order_for_owner(context, read_task(draft.text, draft.project, name)) for name in agents
        ]
        order = orders[0]
        what = "each item as a task" if is_list(order.goal) else "this task"
        choices = [
            Button(f"Queue for {name}", "new-queue", f"{draft_id}:{name}") for name in agents
        ]
        return Notice(
            title=f"Queue {what} in {_folder(draft.project)}?",
            block=order.goal,
            block_first=True,
            text="\n".join([*_terms(order), *confinement_lines(orders)]),
            footer="Nothing has started. Reply to this message to word it anew.",
            buttons=(*((choice,) for choice in choices), (_cancel(draft_id),)),
            on_reply=_to_goal(draft_id, draft.project),
        )

    def _take(self, draft_id: str) -> Draft:
        found = self.loop.context.chat.held.take(draft_id)
        if found is None:
            raise Invalid("This was answered already, or is too old. /new begins another task.")
        return Draft(**found)

    def _close(self, key: str, draft: Draft, title: str) -> None:
        notice = Notice(key=key, title=title, block=draft.text)
        self.loop.journal.messages.answer(notice, draft.address)


def _which_project(draft_id: str, projects: list[str]) -> Notice:
    shown = projects[:MOST_PROJECTS]
    names = list(map(_folder, shown))
    choices = [
        Button(name if names.count(name) == 1 else path, "new-project", f"{draft_id}:{path}")
        for name, path in zip(names, shown, strict=True)
    ]
    more = len(projects) - len(shown)
    others = f"one of the {more:,} that are not listed" if more else "another"
    return Notice(
        title="New task: in which project?",
        footer=f"For {others}, write: /loop add PROJECT GOAL",
        buttons=(*((choice,) for choice in choices), (_cancel(draft_id),)),
    )


def _what_goal(draft_id: str, project: str) -> Notice:
    return Notice(
        title=f"What is to be done in {_folder(project)}?",
        text="Reply with the task, or with a list of tasks. Lines such as `check: make test` and "
        "`usd: 5` set its check and its cap. You confirm before anything starts.",
        buttons=((_cancel(draft_id),),),
        on_reply=_to_goal(draft_id, project),
        asks=True,
    )


def _terms(order: Order) -> list[str]:
    check = f"Check: {order.check}" if order.check else "No check: the agent says when it is done."
    cap = "" if order.max_usd is None else f" and {plain.usd(order.max_usd)}"
    limits = f"In a checkout of its own, for up to {count(order.max_turns, 'turn')}{cap}."
    return [check, limits]


def confinement_lines(orders: list[Order]) -> list[str]:
    """It depends on the agent. Where they differ, each gets a line."""
    words = {
        order.agent: cards.confinement_in_words(order.confined, order.unconfined_because)
        for order in orders
    }
    if len(set(words.values())) == 1:
        return [words[orders[0].agent]]
    return [f"{agent} · {each}" for agent, each in words.items()]


def _to_goal(draft_id: str, project: str) -> Button:
    return Button("", "new-goal", f"{draft_id}:{project}")


def _cancel(draft_id: str) -> Button:
    return Button("Cancel", "new-cancel", draft_id)


def _folder(path: str) -> str:
    return os.path.basename(path) or path


def register(loop: Loop, adding: Adding) -> None:
    steps, context = NewTask(loop, adding), loop.context
    context.chat_command("new", "Start a new task", steps.command)
    context.action("new", steps.begin)
    context.action("new-project", steps.choose_project)
    context.action("new-goal", steps.give_goal)
    context.action("new-queue", steps.queue)
    context.action("new-cancel", steps.cancel)
