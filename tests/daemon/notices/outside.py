"""Two channels from outside, installed as real plug-ins, and the owner's side of each."""

import json
from pathlib import Path

from tests.harness import until

WAIT = 30

# The least that a channel can be: it empties its outbox and provides `health`.
PAGER = """
from pathlib import Path
from daemon.plugin import Channel, ChannelHealth

class Pager:
    def health(self):
        return ChannelHealth(reachable=True)

async def setup(context):
    outbox = context.outbox()

    async def send():
        while True:
            delivery = await outbox.next()
            with Path(__file__).with_name("pages").open("a") as pages:
                print(delivery.notice.text, delivery.notice.block, file=pages)
            outbox.done(delivery)

    context.provide(Channel, "pager", Pager())
    context.spawn(send())
"""


def install(desk, name, source):
    """Returns the package's folder."""
    site = desk.user_home / "site"
    package = site / f"nightdesk_{name}"
    record = site / f"nightdesk_{name}-1.dist-info"
    package.mkdir(parents=True)
    record.mkdir()
    (package / "__init__.py").write_text(source)
    (package / "plugin.toml").write_text('kind = "bridge"')
    (record / "METADATA").write_text(f"Name: nightdesk-{name}\nVersion: 1")
    (record / "entry_points.txt").write_text(f"[nightdesk.plugins]\n{name} = {package.name}")
    desk.env["PYTHONPATH"] = str(site)
    desk.configure(flags={name: "on"})
    return package


def install_pager(desk):
    """Returns the file that its pages go to."""
    pages = install(desk, "pager", PAGER) / "pages"
    pages.touch()
    return pages


class Folder:
    """Installs folder_chat.py, with ann as its one user."""

    def __init__(self, desk):
        self.path = desk.user_home / "notes"
        self.path.mkdir()
        self.written = 0
        install(desk, "folder", Path(__file__).with_name("folder_chat.py").read_text())
        desk.configure(folder={"path": str(self.path), "users": ["ann"]})

    def write(self, user="ann", **update):
        draft = self.path / "draft"
        draft.write_text(json.dumps({"user": user, **update}))
        draft.replace(self.path / f"in-{self.written}.json")
        self.written += 1

    def command(self, name, arguments=""):
        self.write(command=name, arguments=arguments)

    def messages(self, text):
        return [
            json.loads(content) | {"id": int(file.stem.removeprefix("out-"))}
            for file in self.path.glob("out-*.json")
            if text in (content := file.read_text())
        ]

    def shown(self, text):
        return until(lambda: self.messages(text), WAIT, f"{text!r} in the folder")[0]


def token_of(message, label):
    return next(b["token"] for row in message["buttons"] for b in row if b["label"] == label)
