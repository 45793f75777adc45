"""/agents: the list of agents in a chat, and the panel of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from daemon.account.model import Account, Standing, Step
from daemon.account.service import Accounts
from daemon.base import plain
from daemon.base.clock import Clock
from daemon.base.text import count, shorten
from daemon.checkpoints.messages.errand import Scope
from daemon.config.model import Live
from daemon.conversations.model import Conversation
from daemon.conversations.registry import LIVE_FOR, Conversations
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.remote.model import NEW_TASK, SOURCE, DrivenRun
from daemon.remote.service import Remote

PAGE = 8
TURNS = 3  # in which the last steps and the last reply are looked for
STEPS = 6
LONGEST_STEP = 100
LONGEST_REPLY = 1500

_MARKS = {"succeeded": "✓", "failed": "✗", "refused": "✗", "blocked": "✗", "unknown": "?"}


@dataclass(kw_only=True)
class Panels:
    accounts: Accounts
    conversations: Conversations
    remote: Remote
    chat: Chat
    notices: Notices
    live: Live
    clock: Clock

    def add_to_chat(self) -> None:
        summary = "Your agents: steps, reply, diff, write, stop"
        self.chat.add_command(SOURCE, "agents", summary, self._command)
        actions = {
            "agents": self._page,
            "agent": self._open,
            "refresh": self._refresh,
            "reply": self._whole_reply,
            "write": self._ask_for_words,
            "halt": self._stop,
        }
        for name, handler in actions.items():
            self.chat.add_action(SOURCE, name, handler)

    def _command(self, command: ChatCommand) -> Notice:
        return self._listing(0)

    def _page(self, press: Press) -> str:
        return self._show(self._listing(int(press.id)), press)

    def _open(self, press: Press) -> str:
        return self._show(self._panel(press.id), press)

    def _refresh(self, press: Press) -> str:
        self._show(replace(self._panel(press.id), key=press.notice_key), press)
        return "Up to date."

    def _stop(self, press: Press) -> str:
        said = self.remote.stop(press.id, press.by).message
        self._refresh(press)
        return said

    def _whole_reply(self, press: Press) -> str:
        who = self.conversations.get(press.id)
        reply = _last_reply(self.accounts.account(who, TURNS, 0))
        return self._show(
            _with_reply(Notice(title=who.name, conversation=who.id), who, reply), press
        )

    def _ask_for_words(self, press: Press) -> str:
        who = self.conversations.get(press.id)
        question = Notice(
            title=f"Write to {who.name}",
            text=f"Send your message now. {self.remote.outlook(who)}",
            buttons=((Button("Back to the agent", "agent", who.id),),),
            asks=True,
            conversation=who.id,
        )
        return self._show(question, press)

    def _show(self, notice: Notice, press: Press) -> str:
        self.notices.answer(SOURCE, notice, press.address)
        return ""

    def _listing(self, page: int) -> Notice:
        """The live ones, then those that have ended within a day."""
        live = {who.id: who for who in self.remote.live()}
        recent = self.conversations.seen_since(self.clock() - LIVE_FOR)
        everyone = [*live.values(), *(who for who in recent if who.turn and who.id not in live)]
        first = page * PAGE
        shown = list(enumerate(everyone[first : first + PAGE], first + 1))
        lines = [
            f"{number}. {who.name}\n{_state(self.accounts.standing(who), self.remote.run_of(who))}"
            for number, who in shown
        ]
        rows = [(Button(f"{number}. {who.name}", "agent", who.id),) for number, who in shown]
        if (more := len(everyone) - first - PAGE) > 0:
            rows.append((Button(f"{more:,} more", "agents", str(page + 1)),))
        title = count(len(live), "live agent") if live else "No agent is running"
        if ended := len(everyone) - len(live):
            title += f", and {ended:,} ended within a day"
        return Notice(
            title=title,
            text="\n\n".join(lines),
            buttons=(*rows, self._new_task()),
        )

    def _panel(self, conversation: str) -> Notice:
        who = self.conversations.get(conversation)
        account, run = self.accounts.account(who, TURNS, STEPS), self.remote.run_of(who)
        reply = _last_reply(account)
        now = datetime.fromtimestamp(self.clock(), self.live.core.zone)
        rows = (
            _main_buttons(account.conversation, run),
            _further_buttons(account.conversation, run, is_cut=len(reply) > LONGEST_REPLY),
            (Button("All agents", "agents", "0"), *self._new_task()),
        )
        panel = Notice(
            title=who.name,
            text="\n\n".join(filter(None, [_facts(account, run), _steps(account)])),
            footer=f"As of {now:%H:%M:%S}. Reply to this message to write to it.",
            buttons=tuple(tuple(replace(b, stands_alone=True) for b in row) for row in rows),
            conversation=who.id,
        )
        return _with_reply(panel, who, shorten(reply, LONGEST_REPLY))

    def _new_task(self) -> tuple[Button, ...]:
        return (NEW_TASK,) if self.chat.offers(NEW_TASK) else ()


def _state(standing: Standing, run: DrivenRun | None) -> str:
    """Between a run's turns its conversation has ended, which says nothing of the run."""
    if run is None:
        return standing.words
    return f"{standing.words} · run: {run.doing}" if standing.live else f"Run: {run.doing}"


def _facts(account: Account, run: DrivenRun | None) -> str:
    standing = account.conversation
    cost = f"{'about ' if standing.estimated else ''}{plain.usd(standing.usd)}"
    lines = [_state(standing, run), f"{count(standing.turn, 'turn')} · {cost} so far"]
    if standing.task not in standing.name:
        lines.append(f"Task: {standing.task}")
    if account.queued:
        lines.append(f"It has yet to read {count(len(account.queued), 'message')} of yours.")
    return "\n".join(lines)


def _steps(account: Account) -> str:
    steps: Sequence[Step] = [step for turn in account.turns for step in turn.calls][-STEPS:]
    return "\n".join(["Last steps:", *map(_step_line, steps)]) if steps else ""


def _step_line(step: Step) -> str:
    """Behind the bar, a chat shows it as code."""
    line = f"│ {_MARKS.get(step.outcome, '…')} {_on_one_line(step.summary or step.tool)}"
    return line if step.outcome == "succeeded" else f"{line} ({_on_one_line(step.result)})"


def _on_one_line(text: str) -> str:
    return shorten(" ".join(text.split()), LONGEST_STEP)


def _last_reply(account: Account) -> str:
    return next((turn.reply for turn in reversed(account.turns) if turn.reply), "")


def _with_reply(notice: Notice, who: Conversation, reply: str) -> Notice:
    if not reply:
        return notice
    text = f"{notice.text}\n\n{who.agent} last said:".strip()
    return replace(notice, text=text, block=reply, language="markdown", quoted=True)


def _main_buttons(standing: Standing, run: DrivenRun | None) -> tuple[Button, ...]:
    diff = run.diff if run else Scope(conversation=standing.id).button("Diff", "diff")
    buttons = (
        Button("Refresh", "refresh", standing.id),
        diff,
        Button("Write", "write", standing.id),
    )
    can_stop = not run.is_over if run else standing.live
    return (*buttons, Button("Stop", "halt", standing.id)) if can_stop else buttons


def _further_buttons(
    standing: Standing, run: DrivenRun | None, *, is_cut: bool
) -> tuple[Button, ...]:
    buttons = [run.card] if run else []
    if standing.approvals:
        buttons.append(Button("Show its card", "show", standing.approvals[0], "approvals"))
    if is_cut:
        buttons.append(Button("Whole reply", "reply", standing.id))
    return tuple(buttons)
