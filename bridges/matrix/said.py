"""What the content of a person's message says. Any key may be missing, or hold anything."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from bridges.matrix.api import MEDIA_ADDRESS, Json
from daemon.chats.downloads import CANNOT_LISTEN, IS_NO_FILE, Media
from daemon.plugin import Refusal

TEXTS = ("m.text", "m.emote", "m.notice")
_FILES = ("m.file", "m.image", "m.video", "m.audio")
# Older apps begin a reply with the message that it answers.
_QUOTED = re.compile(r"> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n?")
_COMMAND = re.compile(r"[/!](?P<name>\w+)(?!\S)")


@dataclass(frozen=True)
class Relation:
    thread: str = ""  # the event at the head of its thread
    reply_to: str = ""
    is_edit: bool = False


def relation_of(content: Json) -> Relation:
    relation = content.get("m.relates_to")
    match relation:
        case {"m.in_reply_to": {"event_id": str(reply_to)}}:
            pass
        case _:
            reply_to = ""
    match relation:
        case {"rel_type": "m.replace"}:
            return Relation(is_edit=True)
        case {"rel_type": "m.thread", "event_id": str(head), "is_falling_back": True}:
            return Relation(head)  # the reply is only for apps that know no threads
        case {"rel_type": "m.thread", "event_id": str(head)}:
            return Relation(head, reply_to)
    return Relation(reply_to=reply_to)


def text_of(content: Json, commands: Collection[str]) -> str:
    """Its words, or a file's caption. Apps keep "/" for themselves, so "!" will do too."""
    text = str(content.get("body", ""))
    if content.get("msgtype") not in TEXTS and content.get("filename", text) == text:
        return ""
    if content.get("m.relates_to") and (quoted := _QUOTED.match(text)):
        text = text[quoted.end() :]
    text = text.strip()
    if command := _COMMAND.match(text):
        name = "help" if command["name"].lower() == "start" else command["name"]
        if name.lower() in commands:
            return f"/{name}{text[command.end() :]}"
    return text


def media_of(content: Json) -> Media:
    """For a message that is no text. Raises Refusal unless it is a file."""
    if "org.matrix.msc3245.voice" in content:
        raise Refusal(CANNOT_LISTEN)
    address = str(content.get("url"))
    if content.get("msgtype") not in _FILES or not MEDIA_ADDRESS.fullmatch(address):
        raise Refusal(IS_NO_FILE)
    name = str(content.get("filename") or content.get("body") or "file")
    match content:
        case {"info": {"size": int(size)}}:
            return Media(address, name, size)
    return Media(address, name, 0)
