"""Each chat as its owner uses it, behind the same few methods."""

from dataclasses import dataclass

from tests.harness import until

WAIT = 30


class Driver:
    def shown(self, text, button=""):
        """The bot's latest such message, once there is one."""

        def find():
            return [m for m in self.messages(text) if not button or button in m.labels]

        return until(find, WAIT, f"{text!r} with the button {button!r}")[-1]

    def card(self, approval):
        return self.shown(approval["id"], "Deny")

    def closed(self, card, outcome):
        def find():
            return [m for m in self.messages(outcome) if m.id == card.id and not m.labels]

        return until(find, WAIT, f"a card to be closed with {outcome!r}")[0]

    def in_state(self, desk, state):
        def look():
            section = desk.get("/status").get(self.name, {})
            return section.get("state") == state and section

        return until(look, WAIT, f"{self.name} to be {state}")

    def drained(self, desk):
        until(lambda: not desk.get("/status")[self.name]["queued"], WAIT, "an empty outbox")


@dataclass
class Seen:
    id: int
    text: str
    labels: list
    silent: bool
    thread: int | None


class Telegram(Driver):
    name = "telegram"
    by = "telegram:1001"

    def __init__(self, phone):
        self.phone = phone
        self.token = phone.token.partition(":")[2]

    def set_up(self, desk, threads=False):
        return desk.use_telegram(self.phone).configure(telegram={"topics": threads})

    def messages(self, text=""):
        own = (m for m in self.phone.messages() if m.from_bot and text in m.text)
        return [Seen(m.message_id, m.text, m.labels, m.silent, m.thread_id) for m in own]

    def files(self):
        contents = {m.message_id: m.file.content for m in self.phone.messages() if m.file}
        return [(m, contents[m.id]) for m in self.messages() if m.id in contents]

    def tap(self, message, label, who=1001):
        self.phone.tap(label, user_id=who, message_id=message.id, stale=True)

    def say(self, text, reply_to=None, thread=None, who=1001):
        self.phone.send_text(text, who, reply_to=reply_to and reply_to.id, thread_id=thread)

    def send_file(self, name, data, caption="", reply_to=None):
        self.phone.send_file(name, data, caption, reply_to=reply_to and reply_to.id)

    def thread_of(self, status):
        return status.thread

    def stranger(self):
        return 666, "666"

    def outage(self, on):
        self.phone.set_outage(on)

    def limit_next_send(self, seconds):
        self.phone.fail_next("429", method="sendMessage", seconds=seconds)

    def refuse_next_sends(self, count):
        self.phone.refuse_next("sendMessage", "Bad Request: ENTITIES_TOO_LONG", count=count)

    def sends(self):
        return [(call.at, call.status) for call in self.phone.calls("sendMessage")]


class Matrix(Driver):
    name = "matrix"
    _SEND = "/send/m.room.message/"

    def __init__(self, phone):
        self.phone = phone
        self.by = f"matrix:{phone.owner.id}"
        self.token = phone.bot.token
        self.messages = phone.messages
        self.files = phone.files
        self.tap = phone.tap
        self.say = phone.say
        self.send_file = phone.send_file

    def set_up(self, desk, threads=True):
        return desk.configure(
            matrix=self.phone.settings() | ({} if threads else {"threads": False})
        )

    def thread_of(self, status):
        return status.id

    def stranger(self):
        guest = self.phone.guest()
        return guest, guest.id

    def outage(self, on):
        self.phone.gateway.is_down = on

    def limit_next_send(self, seconds):
        self.phone.gateway.fail_next("429", self._SEND, seconds=seconds)

    def refuse_next_sends(self, count):
        self.phone.gateway.fail_next("400", self._SEND, count)

    def sends(self):
        return [(at, status) for at, path, status in self.phone.gateway.calls if self._SEND in path]


def settled(desk, approval):
    return desk.get(f"/approvals/{approval['id']}?wait={WAIT}")


def ask_questions(desk, *questions):
    """Each is its text, its options, and whether several may be picked. Gives the open hook."""
    asked = [
        {
            "question": text,
            "header": "",
            "options": [{"label": label, "description": ""} for label in options],
            "multiSelect": multiple,
        }
        for text, options, multiple in questions
    ]
    payload = {
        "hook_event_name": "PermissionRequest",
        "session_id": "s1",
        "cwd": str(desk.project),
        "tool_name": "AskUserQuestion",
        "tool_input": {"questions": asked},
    }
    return desk.connect("POST", "/hooks/claude-code", payload, token="agent")
