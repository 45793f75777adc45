"""Flags as the owner sees and flips them, with the record by which a sentinel is judged."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.topic import Topic
from daemon.base.clock import Clock, iso
from daemon.base.home import Home
from daemon.base.text import new_id
from daemon.base.wire import Model
from daemon.config.edit import set_flag
from daemon.config.load import load
from daemon.config.manifest import Manifest
from daemon.config.model import Live, Mode
from daemon.events.kinds import FlagSet, Nudged, Voted
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.runtime.host import Host, Slot, State
from daemon.runtime.reload import Reloader

WEEK = 7 * 86400


class Flag(Model):
    mode: Mode
    state: State
    kind: str
    summary: str
    error: str | None
    last_tick: str | None


class JudgedFlag(Flag):
    """The counts are of the last week."""

    spoke: int
    would_have_spoken: int
    useful: int
    not_useful: int


class FlagList(Model):
    flags: dict[str, JudgedFlag]


class FlagChange(Model):
    mode: Mode


@dataclass(frozen=True, kw_only=True)
class FlagsTopic(Topic):
    """Setting a flag edits config.toml. The host follows at the next reload."""

    host: Host
    home: Home
    manifests: Mapping[str, Manifest]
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
                reply=Flag,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("plugins", "flags", "Show and flip feature flags", self._command)
        chat.add_action("plugins", "flag", self._tap_flag)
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
            )
            for name, flag in self._flags().items()
        }
        return FlagList(flags=flags)

    async def _post(self, request: Request) -> Flag:
        name = request.params["name"]
        change = await request.body(FlagChange)
        self._set(name, change.mode, request.principal.by)
        await self.reloader.reload()
        return _flag(self.host.slots[name])

    def _set(self, name: str, mode: str, by: str) -> None:
        # Written to a config that is missing just now, the flag would become the only setting.
        self.reloader.check_files()
        set_flag(self.home, self.manifests, name, mode)
        self.events.emit("plugins", FlagSet(by=by), name, self.live.current.modes[name], mode)

    def _command(self, _: ChatCommand) -> Notice:
        return self._panel(new_id(16), self.live.current.modes)

    def _tap_flag(self, press: Press) -> str:
        name, _, mode = press.id.partition("=")
        self._set(name, mode, press.by)
        # A tap cannot wait for the reload, so the panel shows what the files say now.
        modes = load(self.home, self.manifests).modes
        self.notices.post("plugins", self._panel(press.notice_key, modes))
        return f"{name} is {modes[name]}."

    def _panel(self, key: str, modes: Mapping[str, Mode]) -> Notice:
        lines = []
        rows = []
        for name, slot in self.host.slots.items():
            failure = f", failed: {slot.error}" if slot.error else ""
            lines.append(f"{name}: {modes[name]}{failure}")
            # Switching a channel off from within it would leave no way to switch it on again.
            if not slot.is_channel:
                rows.append(_buttons(slot.manifest, modes[name]))
        return Notice(
            key=key, title="Flags", text="\n".join(lines), buttons=tuple(rows), priority="reply"
        )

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
