"""Where words from a chat go. Wherever that is in doubt, they wait and the owner is asked."""

from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, card_key
from daemon.base.attachments import are_in, caption_of
from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.masking import excerpt
from daemon.base.tasks import TaskSet
from daemon.base.text import span
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.gate.desk import STALE_COMMAND
from daemon.notices.board import Notices
from daemon.notices.chat import Chat, no_such_command
from daemon.notices.model import Button, ChatCommand, Notice, Press, Words
from daemon.remote.lookalikes import lookalike, yes_or_no
from daemon.remote.model import NEW_TASK, SOURCE
from daemon.remote.service import Remote
from daemon.remote.turn_ends import TURN_KEY
from daemon.store.database import Store

MOST_AGENTS = 12
SHOWN = 500  # characters of the words, in the question about them

Way = Literal["agent", "notice", "continue", "new", "command", "discard"]


@dataclass(frozen=True)
class Choice:
    """One thing that can be done with the words."""

    label: str
    way: Way
    target: str = ""  # a conversation's id, a notice's, or a command's name


@dataclass(frozen=True)
class Doubt:
    """Why the words are not passed on unasked."""

    title: str
    text: str = ""
    command: str = ""  # that may have been meant


@dataclass(kw_only=True)
class Intake:
    store: Store
    chat: Chat
    notices: Notices
    conversations: Conversations
    approvals: Approvals
    remote: Remote
    clock: Clock
    tasks: TaskSet = field(default_factory=TaskSet)

    def add_to_chat(self) -> None:
        self.chat.on_words = self.take
        self.chat.add_action(SOURCE, "words", self._chosen)

    def take(self, words: Words) -> None:
        replied_to = self.notices.get(words.reply_to or 0)
        card = self._open_card(replied_to)
        aimed = self._aimed_at(words, replied_to, card)
        choices = [aimed] if aimed else self._candidates(words)
        doubt = self._doubt_about_words(words, replied_to, card) or self._doubt_about_way(
            words, choices, is_aimed=bool(aimed)
        )
        if not doubt and (question := self._question_of(choices[0])):
            doubt, choices = Doubt("That agent waits for an answer"), [question, *choices]
        if doubt:
            may_be_a_task = not (aimed or doubt.command or words.text.startswith("/"))
            self._ask(words, doubt, choices, may_be_a_task=may_be_a_task)
        else:
            self._carry_out(words, choices[0].way, choices[0].target)

    # Where they may go

    def _open_card(self, notice: Notice | None) -> Approval | None:
        cards = self.approvals.pending() if notice and notice.priority == "approval" else []
        return next((card for card in cards if notice and card_key(card.id) == notice.key), None)

    def _aimed_at(
        self, words: Words, notice: Notice | None, card: Approval | None
    ) -> Choice | None:
        """What the message that they answer, or their topic, says."""
        if notice and notice.on_reply:
            label = "Deny with these words" if card and not card.answers else "Send it anyway"
            return Choice(label, "notice", str(words.reply_to))
        conversation = (notice and notice.conversation) or words.conversation
        if not conversation:
            return None
        choice = self._for(self.conversations.get(conversation))
        return replace(choice, label="Send it anyway") if choice.way == "agent" else choice

    def _candidates(self, words: Words) -> list[Choice]:
        choices = [self._for(who) for who in self.remote.live()[:MOST_AGENTS]]
        question = self.notices.get(words.unanswered or 0)
        if question and question.on_reply:
            label = f"Answer: {question.title}" if question.title.endswith("?") else question.title
            choices.insert(0, Choice(label, "notice", str(words.unanswered)))
        elif question and question.conversation:
            choices.insert(0, self._for(self.conversations.get(question.conversation)))
        return list(dict.fromkeys(choices))

    def _question_of(self, choice: Choice) -> Choice | None:
        """An agent that has asked on a card reads no message until that is answered."""
        cards = self.remote.cards_that_hold(choice.target) if choice.way == "agent" else []
        asked = [self.notices.find(card_key(card.id)) for card in cards if card.answers]
        return Choice("Answer its question with this", "notice", str(asked[0])) if asked else None

    def _for(self, who: Conversation) -> Choice:
        run = self.remote.run_of(who)
        if run and run.is_over:
            return Choice(f"Continue the run {who.name}", "continue", who.id)
        return Choice(f"Send to {who.name}", "agent", who.id)

    # Whether to ask

    def _doubt_about_words(
        self, words: Words, replied_to: Notice | None, card: Approval | None
    ) -> Doubt | None:
        text = caption_of(words.text)
        answer = yes_or_no(text)
        if card and answer is not None and (card.answers or not answer):
            return self._doubt_about_age(words)  # it answers its question, or denies its call
        if answer is not None and self._may_mean_a_card(words, replied_to, card):
            return Doubt("Nothing was decided", "A card is decided with its buttons.", "pending")
        if answer is not None and self._may_mean_a_button(words, replied_to):
            return Doubt("Nothing was done", "If that answers the message above, tap its button.")
        like = lookalike(text, self.chat.commands())
        is_a_reason = card and not card.answers and len(text.split()) > 2
        if like is None or (is_a_reason and not like.meant):
            return self._doubt_about_age(words)
        is_unknown = like.has_slash and like.typed and like.typed not in self.chat.commands()
        hint = no_such_command(like.typed) if is_unknown else ""
        return Doubt("That looks like a command", hint, like.meant)

    def _doubt_about_age(self, words: Words) -> Doubt | None:
        age = self.clock() - words.sent
        if age > STALE_COMMAND:
            return Doubt(f"You wrote this {span(age)} ago", "It has only now reached nightdesk.")
        return None

    def _may_mean_a_card(
        self, words: Words, replied_to: Notice | None, card: Approval | None
    ) -> bool:
        if card or (replied_to and replied_to.key.startswith(TURN_KEY)):
            return bool(card)
        about = (replied_to and replied_to.conversation) or words.conversation
        return any(not about or each.conversation == about for each in self.approvals.pending())

    def _may_mean_a_button(self, words: Words, replied_to: Notice | None) -> bool:
        """The message above is one such as "Undo this?", and not an agent's question."""
        above = replied_to or self.notices.get(words.above or 0)
        if above is None or above.asks or above.key.startswith(TURN_KEY):
            return False
        # A reply such as "ok" to the review of a run would continue that run.
        return bool(
            above.buttons and (above.priority == "reply" or (replied_to and above.on_reply))
        )

    def _doubt_about_way(
        self, words: Words, choices: list[Choice], *, is_aimed: bool
    ) -> Doubt | None:
        if not choices:
            hint = "To reach an agent that has ended, reply to a message about it."
            return Doubt("No agent is running", hint)
        if len(choices) > 1:
            is_cut = len(self.remote.live()) > MOST_AGENTS
            hint = f"Only {MOST_AGENTS} are offered. To reach another, reply to a message about it."
            return Doubt("Which agent is this for?", hint if is_cut else "")
        if choices[0].way == "continue":
            return Doubt("That run has ended", "To continue it starts paid work.")
        if is_aimed or (words.reply_to is None and choices[0].way == "agent"):
            return None
        return Doubt("Where is this to go?")

    # Asking, and the answer

    def _ask(
        self, words: Words, doubt: Doubt, choices: list[Choice], *, may_be_a_task: bool
    ) -> None:
        if doubt.command:
            label = "Show what waits" if doubt.command == "pending" else f"Run /{doubt.command}"
            choices = [Choice(label, "command", doubt.command), *choices]
        if may_be_a_task and self.chat.offers(NEW_TASK):
            choices = [*choices, Choice(NEW_TASK.label, "new")]
        rows: list[tuple[Button, ...]] = []
        if choices:
            held = self.chat.held.put(asdict(words))
            rows = [
                (Button(each.label, "words", f"{held}:{each.way}:{each.target}"),)
                for each in (*choices, Choice("Discard", "discard"))
            ]
        question = Notice(
            title=doubt.title,
            text=f"{doubt.text} Your words have gone to no agent:".strip(),
            block=_shown(words),
            buttons=tuple(rows),
        )
        self.notices.answer(SOURCE, question, words.address)

    def _chosen(self, press: Press) -> str:
        held, way, target = press.id.split(":", 2)
        with self.store.savepoint():  # words that are refused can still go elsewhere
            fields = self.chat.held.take(held)
            if fields is None:
                return "That has been answered already, or is too old."
            words = replace(Words(**fields), by=press.by, sent=self.clock())
            outcome = self._carry_out(words, way, target)
            settled = Notice(key=press.notice_key, title=outcome, block=_shown(words))
            self.notices.answer(SOURCE, settled, words.address)
        return outcome

    def _carry_out(self, words: Words, way: str, target: str) -> str:
        """Gives what was done, in a word or two. Raises Refusal."""
        if way == "discard":
            return "Discarded"
        if way == "command":
            self._run_command(target, words)
            return f"Taken as /{target}"
        if way == "new":
            self.chat.pass_words(NEW_TASK, words)
            return "Taken as a new task"
        if way == "notice":
            self.chat.answer_notice(int(target), words)
        elif way == "agent":
            self.remote.write(target, words.text, words.by)
        elif run := self.remote.run_of(self.conversations.get(target)):
            self.chat.pass_words(run.go_on, words)
        else:
            raise Refusal("That run cannot be continued now: its driver is off.")
        self._close_questions(words)
        return "Passed on"

    def _close_questions(self, words: Words) -> None:
        """So that later words are not taken for their answer."""
        for notice_id in (words.reply_to, words.unanswered):
            question = self.notices.get(notice_id or 0)
            if question and question.asks:
                self.notices.close(question.key)

    def _run_command(self, name: str, words: Words) -> None:
        """Without arguments, as the button says."""
        about = self.chat.conversation_of(words.reply_to) or words.conversation
        command = ChatCommand(arguments="", by=words.by, sent=words.sent, conversation=about)
        if rest := self.chat.command(name, command, words.address):
            self.store.after_commit(lambda: self.tasks.start(rest))


def _shown(words: Words) -> str:
    caption = excerpt(caption_of(words.text), SHOWN)
    return f"{caption}\n[with what you attached]".strip() if are_in(words.text) else caption
