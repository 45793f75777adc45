"""A chat made of files: notices are written to out-ID.json, and in-N.json are read in turn."""

import asyncio
import json
from dataclasses import asdict
from pathlib import Path

from daemon.plugin import ChannelHealth, ChatChannel, ChatCommand, OwnerChat, Table


class Settings(Table):
    path: Path
    users: tuple[str, ...] = ()


class FolderChat(ChatChannel):
    def __init__(self, context):
        self.context = context
        self.folder = context.settings.path

    def health(self):
        if self.folder.is_dir():
            return ChannelHealth(reachable=True)
        return ChannelHealth(reachable=False, detail=f"{self.folder} is missing; create it")

    def owner_chat(self):
        return OwnerChat(id=self.folder.name) if self.context.settings.users else None

    async def send_notices(self, outbox):
        while True:
            delivery = await outbox.next()
            message = self.folder / f"out-{delivery.id}.json"
            try:
                if delivery.fresh or message.exists():
                    message.write_text(json.dumps(asdict(delivery.notice)))
            except OSError:
                await asyncio.sleep(1)  # it stays queued
            else:
                outbox.done(delivery)

    async def listen(self):
        store = self.context.store
        while True:
            position = store.get("folder:position") or 0
            file = self.folder / f"in-{position}.json"
            if not file.exists():
                await asyncio.sleep(0.1)
                continue
            with store.transaction(durable=True):
                store.put("folder:position", position + 1)
                slow_command = self.act(json.loads(file.read_text()))
            if slow_command:
                self.context.spawn(slow_command)

    def act(self, update):
        if update["user"] not in self.context.settings.users:
            return None
        chat = self.context.chat
        by = f"folder:{update['user']}"
        address = f"folder:{self.folder.name}"
        self.context.outbox().heard()
        match update:
            case {"press": token}:
                chat.press(token, by)
            case {"reply_to": notice_id, "text": text}:
                chat.reply(notice_id, text, by, address)
            case {"command": name, "arguments": arguments}:
                command = ChatCommand(arguments=arguments, by=by, sent=self.context.now())
                return chat.command(name, command, address)
        return None


async def setup(context):
    FolderChat(context).start(context)
