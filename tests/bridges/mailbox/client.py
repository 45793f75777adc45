"""A mailbox client, and an attached conversation made of Claude Code's hook payloads."""

import json
import sqlite3
import uuid

from tests.harness import until


class Mailbox:
    def __init__(self, desk, token="agent"):
        self.desk = desk
        self.token = token

    def http(self, route, /, **body):
        body = {key.removesuffix("_"): value for key, value in body.items()}
        return self.desk.http("POST", f"/mailbox/{route}", body, token=self.token)

    def post(self, route, /, **body):
        status, reply = self.http(route, **body)
        assert status == (201 if route == "send" else 200), reply
        return reply

    def try_send(self, sender, to, body="text", **more):
        mail = {"from": sender, "to": to, "type": "note", "subject": "news", "body": body}
        return self.http("send", **mail | more)

    def send(self, *arguments, **more):
        status, message = self.try_send(*arguments, **more)
        assert status == 201, message
        return message

    def bodies(self, route, /, **body):
        reply = self.post(route, **body)
        assert reply["count"] == len(reply["data"])
        return [message["body"] for message in reply["data"]]

    def unread(self, name):
        return self.post("unread-count", forAgentId=name)["count"]

    def agents(self, which=""):
        return self.desk.get(f"/mailbox/agents{which}", token=self.token)["data"]

    def listen(self, last=None, query=""):
        headers = {} if last is None else {"Last-Event-ID": str(last)}
        link = self.desk.connect("GET", f"/mailbox/events{query}", None, self.token, headers)
        return Stream(link)


class Stream:
    def __init__(self, link):
        self.link = link
        self.response = link.getresponse()
        assert self.response.headers.get_content_type() == "text/event-stream"
        assert self.block() == [": connected"]

    def block(self):
        return list(iter(lambda: self.response.readline().decode().rstrip("\n"), ""))

    def next(self):
        """The next event's id and payload."""
        while (lines := self.block()) == [": keepalive"]:
            pass
        number, data = lines
        return int(number.removeprefix("id: ")), json.loads(data.removeprefix("data: "))


class Attached:
    def __init__(self, desk, token="agent", session=None):
        self.desk = desk
        self.token = token
        self.session = session or str(uuid.uuid4())
        before = len(desk.events("conversation.started"))
        self.hook("SessionStart", source="startup")
        self.id = until(lambda: desk.events("conversation.started")[before:])[0]["subject"]

    def hook(self, event, **payload):
        payload |= {"hook_event_name": event, "session_id": self.session}
        payload |= {"cwd": str(self.desk.project), "permission_mode": "default"}
        return self.desk.post("/hooks/claude-code", payload, token=self.token)

    def hears(self):
        """What its next hook adds to its context."""
        reply = self.hook("UserPromptSubmit", prompt="carry on")
        return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


def named_token(desk, name, local=False):
    return desk.post("/tokens", {"name": name, "local": local})["token"]


def edit(desk, sql, *values):
    """Let time pass for stored rows."""
    with sqlite3.connect(desk.home / "state.db") as database:
        database.execute(sql, values)
    database.close()
