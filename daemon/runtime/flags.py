"""Flags as the owner sees and flips them, with the record by which a sentinel is judged."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.topic import Topic
from daemon.base.clock import Clock, iso
from daemon.base.errors import Invalid, NotFound, Refusal
from daemon.base.text import did_you_mean, fingerprint
from daemon.base.wire import Model
from daemon.config.edit import flag_in_words
from daemon.config.load import load
from daemon.config.manifest import Manifest
from daemon.config.model import Live, Mode
from daemon.events.kinds import Nudged, Voted
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.runtime import findings_record
from daemon.runtime.findings_record import Record, Said
from daemon.runtime.flag_switch import FlagSwitch
from daemon.runtime.host import Host, Slot, State
from daemon.runtime.reload import Reloader
from daemon.store.database import Store

WEEK = 7 * 86400
PAGE = 20
LONGEST_PAGE = 200
PAGE_IN_CHAT = 5


class Flag(Model):
    mode: Mode
    state: State
    kind: str
    summary: str
    error: str | None
    last_tick: str | None


class JudgedFlag(Flag):
    """The counts are of the last week, except for `findings`, which is of all on record."""

    spoke: int
    would_have_spoken: int
    useful: int
    not_useful: int
    findings: int


class FlagList(Model):
    flags: dict[str, JudgedFlag]


class FlagChange(Model):
    mode: Mode
    ask: bool = False  # if it would end work, refuse with the code ASK_FIRST and the question


class ChangedFlag(Flag):
    message: str


@dataclass(frozen=True, kw_only=True)
class FlagsTopic(Topic):
    host: Host
    switch: FlagSwitch
    store: Store
    reloader: Reloader
    events: Events
    notices: Notices
    live: Live
    clock: Clock

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/flags", self._get, access="owner", summary="Every flag", reply=FlagList),
            Route(
                "POST",
                "/flags/{name}",
                self._post,
                access="owner",
                summary="Set a flag",
                body=FlagChange,
                reply=ChangedFlag,
            ),
            Route(
                "GET",
                "/flags/{name}/record",
                self._get_record,
                access="owner",
                summary="What a sentinel said, or would have said",
                query=("before", "limit"),
                reply=Record,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("plugins", "flags", "Show and flip feature flags", self._command)
        chat.add_action("plugins", "flag", self._tap_flag)
        chat.add_action("plugins", "keep", self._tap_keep)
        chat.add_action("plugins", "record", self._tap_record)
        chat.add_action("plugins", "useful", partial(self._vote, useful=True))
        chat.add_action("plugins", "not-useful", partial(self._vote, useful=False))

    def add_to_status(self, status: Status) -> None:
        status.add("flags", self._section, self._lines)

    def _flags(self) -> dict[str, Flag]:
        return {name: _flag(slot) for name, slot in self.host.slots.items()}

    def _section(self) -> dict[str, object]:
        return {name: flag.model_dump(by_alias=True) for name, flag in self._flags().items()}

    def _lines(self) -> list[str]:
        return [
            f"{name} failed: {flag.error}" for name, flag in self._flags().items() if flag.error
        ]

    async def _get(self, _: Request) -> FlagList:
        names = [kind.name_at(name) for name in self.host.slots for kind in (Nudged, Voted)]
        spoke: Counter[str] = Counter()
        in_shadow: Counter[str] = Counter()
        votes: dict[tuple[str, str | None], bool] = {}  # the last vote on a notice counts
        async for event in self.events.history(since=self.clock() - WEEK, names=names):
            if vote := event.of(Voted):
                votes[event.source, event.subject] = vote.useful
            elif event.shadow:
                in_shadow[event.source] += 1
            else:
                spoke[event.source] += 1
        useful = Counter(name for (name, _), was_useful in votes.items() if was_useful)
        not_useful = Counter(name for (name, _), was_useful in votes.items() if not was_useful)
        flags = {
            name: JudgedFlag(
                **dict(flag),
                spoke=spoke[name],
                would_have_spoken=in_shadow[name],
                useful=useful[name],
                not_useful=not_useful[name],
                findings=findings_record.size(self.store, name),
            )
            for name, flag in self._flags().items()
        }
        return FlagList(flags=flags)

    async def _post(self, request: Request) -> ChangedFlag:
        name = request.params["name"]
        change = await request.body(FlagChange)
        if change.ask and (question := self.switch.question(name, change.mode)):
            raise Refusal(question, code="ASK_FIRST")
        self.switch.set(name, change.mode, request.principal.by)
        await self.reloader.reload()
        flag = _flag(self.host.slots[name])
        failure = f", but it failed: {flag.error}" if flag.error else "."
        return ChangedFlag(**dict(flag), message=flag_in_words(name, flag.mode) + failure)

    async def _get_record(self, request: Request) -> Record:
        before = int(request.number("before", 0, 2**53))
        limit = max(int(request.number("limit", PAGE, LONGEST_PAGE)), 1)
        return self._record(request.params["name"], before, limit)

    def _record(self, name: str, before: int, limit: int) -> Record:
        if name not in self.host.slots:
            raise NotFound(f"unknown flag {name!r}{did_you_mean(name, self.host.slots)}")
        return findings_record.page(self.store, name, before=before, limit=limit)

    # In a chat

    def _command(self, command: ChatCommand) -> Notice:
        if name := command.arguments.strip():
            return self._record_notice(name, 0)
        return self._panel("", self.live.current.modes)

    def _tap_flag(self, press: Press) -> str:
        """The button under a question carries its mark, and so agrees to no other loss."""
        name, mode, *agreed = press.id.split("=")
        try:
            question = self.switch.question(name, mode)
        except Invalid as cause:
            # The answer to a tap is cut short, and gone in a moment.
            self.notices.answer("plugins", Notice(title="", text=str(cause)), press.address)
            raise
        if question and agreed != [fingerprint(question)]:
            yes = Button(f"Yes, {name} → {mode}", "flag", f"{name}={mode}={fingerprint(question)}")
            buttons = ((yes, Button("No, leave it", "keep")),)
            asking = Notice(key=press.notice_key, title="Flags", text=question, buttons=buttons)
            self.notices.answer("plugins", asking, press.address)
            return "Nothing is changed yet. Read the question."
        self.switch.set(name, mode, press.by)
        # A tap cannot wait for the reload, so the panel shows what the files say now.
        modes = load(self.switch.home, self.switch.manifests).modes
        self.notices.post("plugins", self._panel(press.notice_key, modes))
        return f"{flag_in_words(name, modes[name])}."

    def _tap_keep(self, press: Press) -> str:
        self.notices.post("plugins", self._panel(press.notice_key, self.live.current.modes))
        return "Nothing was changed."

    def _panel(self, key: str, modes: Mapping[str, Mode]) -> Notice:
        lines = []
        rows = []
        for name, slot in self.host.slots.items():
            failure = f", failed: {slot.error}" if slot.error else ""
            lines.append(f"{name}: {modes[name]}{failure}")
            # Switching a channel off from within it would leave no way to switch it on again.
            if not slot.is_channel:
                rows.append(_buttons(slot.manifest, modes[name]))
            if found := findings_record.size(self.store, name):
                rows.append((Button(f"What {name} found ({found:,})", "record", f"{name}=0"),))
        return Notice(
            key=key, title="Flags", text="\n".join(lines), buttons=tuple(rows), priority="reply"
        )

    def _tap_record(self, press: Press) -> str:
        name, before = press.id.split("=")
        self.notices.answer("plugins", self._record_notice(name, int(before)), press.address)
        return ""

    def _record_notice(self, name: str, before: int) -> Notice:
        record = self._record(name, before, PAGE_IN_CHAT)
        older = (
            (Button("Older", "record", f"{name}={record.said[-1].seq}"),) if record.older else ()
        )
        return Notice(
            title=f"What {name} found",
            text="\n\n".join(map(self._entry, record.said)),
            footer=record.summary,
            buttons=(older,),
        )

    def _entry(self, said: Said) -> str:
        at = datetime.fromisoformat(said.at).astimezone(self.live.core.zone)
        heading = " · ".join(filter(None, (f"{at:%a %d %b %H:%M}", said.name)))
        return "\n".join([heading, *(f"{words.lead}: {words.text}" for words in said.words)])

    def _vote(self, press: Press, *, useful: bool) -> str:
        sentinel = press.id
        self.events.emit(sentinel, Voted(useful=useful, by=press.by), press.notice_key)
        return "Noted: useful." if useful else "Noted: not useful."


def _flag(slot: Slot) -> Flag:
    last_tick = slot.context.last_tick if slot.context else None
    return Flag(
        mode=slot.mode,
        state=slot.state,
        kind=slot.manifest.kind,
        summary=slot.manifest.summary,
        error=slot.error or None,
        last_tick=iso(last_tick) if last_tick else None,
    )


def _buttons(manifest: Manifest, current: Mode) -> tuple[Button, ...]:
    name = manifest.name
    modes = ("off", "shadow", "on") if manifest.kind == "sentinel" else ("off", "on")
    return tuple(
        Button(f"{name} → {mode}", "flag", f"{name}={mode}") for mode in modes if mode != current
    )
