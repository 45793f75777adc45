"""The owner's Matrix app: it folds a room's events into what a person would see."""

import threading
from dataclasses import dataclass, field

from tests.matrix.gateway import Gateway


@dataclass
class Message:
    id: str
    content: dict  # after any edit
    first: dict  # as it was sent
    keys: list = field(default_factory=list)  # the bot's own reactions
    taps: dict = field(default_factory=dict)  # the owner's, by key

    @property
    def text(self):
        return self.content["body"]

    @property
    def silent(self):
        return self.first["msgtype"] == "m.notice"

    @property
    def thread(self):
        return self.first.get("m.relates_to", {}).get("event_id")

    @property
    def buttons(self):
        """By label, each key that is in the legend and can be tapped."""
        legend = dict(line.partition(" ")[::2] for line in self.text.split("\n"))
        return {legend[key]: key for key in self.keys if key in legend}

    @property
    def labels(self):
        return list(self.buttons)


class MatrixPhone:
    """The bot has made the room, as it does in `init`. The daemon goes through `gateway`."""

    def __init__(self, synapse):
        self.synapse = synapse
        self.owner = synapse.register("owner")
        self.bot = synapse.register("bot")
        self.gateway = Gateway(synapse.port)
        self._lock = threading.Lock()
        self.enter(self.bot.create_room(self.owner))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.gateway.close()

    def enter(self, room):
        self.owner.join(room)
        self.room = room
        self._events = {}
        self._position = {}

    def settings(self):
        where = {"homeserver": self.gateway.url, "room": self.room}
        return where | {"token": self.bot.token, "users": [self.owner.id]}

    def guest(self):
        """Someone else who is in the room."""
        guest = self.synapse.register("guest")
        self.bot.request("POST", f"rooms/{self.room}/invite", {"user_id": guest.id})
        guest.join(self.room)
        return guest

    def events(self):
        """All that have not been removed, the oldest first."""
        with self._lock:
            while True:
                path = f"rooms/{self.room}/messages"
                page = self.owner.request("GET", path, dir="f", limit=500, **self._position)
                for event in page["chunk"]:
                    self._events.pop(event["content"].get("redacts", event.get("redacts")), None)
                    self._events[event["event_id"]] = event
                if not page["chunk"]:
                    return [event for event in self._events.values() if event["content"]]
                self._position = {"from": page["end"]}

    def messages(self, text=""):
        """The bot's."""
        shown = {}
        for event in self.events():
            content, is_bots = event["content"], event["sender"] == self.bot.id
            relation = content.get("m.relates_to")
            relation = relation if isinstance(relation, dict) else {}
            target = shown.get(relation.get("event_id"))
            if event["type"] == "m.reaction" and target and is_bots:
                target.keys.append(relation["key"])
            elif event["type"] == "m.reaction" and target and event["sender"] == self.owner.id:
                target.taps[relation["key"]] = event["event_id"]
            elif event["type"] != "m.room.message" or not is_bots:
                continue
            elif relation.get("rel_type") != "m.replace":
                shown[event["event_id"]] = Message(event["event_id"], content, content)
            elif target:
                target.content = content["m.new_content"]
        return [message for message in shown.values() if text in message.text]

    def now(self, message):
        return next(each for each in self.messages() if each.id == message.id)

    def tap(self, message, label, who=None):
        """On the message as it was when it was looked at, as on a phone that lags."""
        return (who or self.owner).react(self.room, message.id, message.buttons[label])

    def say(self, text, reply_to=None, thread=None, who=None, **content):
        relation = {"m.in_reply_to": {"event_id": reply_to.id}} if reply_to else {}
        if thread:
            fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": thread}}
            relation = {"rel_type": "m.thread", "event_id": thread, **(relation or fallback)}
        related = {"m.relates_to": relation} if relation else {}
        message = {"msgtype": "m.text", "body": text, **related, **content}
        return (who or self.owner).send(self.room, message)

    def send_file(self, name, data, caption="", **options):
        address = self.owner.request("POST", "/_matrix/media/v3/upload", data)["content_uri"]
        file = {"msgtype": "m.file", "filename": name, "url": address, "info": {"size": len(data)}}
        return self.say(caption or name, **file | options)

    def files(self):
        def fetched(address):
            path = f"/_matrix/client/v1/media/download/{address.removeprefix('mxc://')}"
            return self.owner.request("GET", path)

        return [(m, fetched(m.content["url"])) for m in self.messages() if "url" in m.content]

    def buzzes(self):
        """The bot's events for which the server's own push rules alert the owner."""
        alerts = self.owner.request("GET", "notifications", limit=100)["notifications"]
        events = (alert["event"] for alert in reversed(alerts))
        return [event["event_id"] for event in events if event["type"] == "m.room.message"]
