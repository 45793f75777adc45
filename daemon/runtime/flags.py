"""Flags as the owner sees and flips them, with the record by which a sentinel is judged."""

from collections import Counter

from daemon.api.routing import Request, Route
from daemon.base.clock import iso
from daemon.base.text import new_id
from daemon.base.wire import Model
from daemon.config.edit import set_flag
from daemon.config.load import load
from daemon.config.model import Mode
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.runtime.host import Host, State
from daemon.runtime.wiring import Core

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


class Flags:
    def __init__(self, core: Core, host: Host) -> None:
        self._core, self._host = core, host
        core.status.add("flags", self._section, self._lines)
        core.server.add(Route("GET", "/flags", self._get, summary="Every flag", reply=FlagList))
        core.server.add(
            Route("POST", "/flags/{name}", self._post, "owner", "Set a flag", FlagChange, Flag)
        )
        core.chat.add_command("plugins", "flags", "Show and flip feature flags", self._command)
        core.chat.add_action("plugins", "flag", self._toggle)
        core.chat.add_action("plugins", "useful", lambda press: self._vote(press, True))
        core.chat.add_action("plugins", "not-useful", lambda press: self._vote(press, False))

    def _flags(self) -> dict[str, Flag]:
        return {
            name: Flag(
                mode=slot.mode,
                state=slot.state,
                kind=slot.manifest.kind,
                summary=slot.manifest.summary,
                error=slot.error or None,
                last_tick=iso(tick) if (tick := slot.context and slot.context.last_tick) else None,
            )
            for name, slot in self._host.slots.items()
        }

    def _section(self) -> dict[str, object]:
        return {name: flag.model_dump(by_alias=True) for name, flag in self._flags().items()}

    def _lines(self) -> list[str]:
        return [
            f"{name} failed: {flag.error}" for name, flag in self._flags().items() if flag.error
        ]

    async def _get(self, _: Request) -> FlagList:
        names = [f"{name}.{what}" for name in self._host.slots for what in ("nudged", "voted")]
        spoke: Counter[tuple[str, bool]] = Counter()
        votes: dict[tuple[str, str | None], bool] = {}  # the last vote on a notice counts
        async for event in self._core.events.history(since=self._core.clock() - WEEK, names=names):
            if event.event.endswith(".voted"):
                votes[event.source, event.subject] = event.detail["useful"]
            else:
                spoke[event.source, event.shadow] += 1
        voted = Counter((source, useful) for (source, _), useful in votes.items())
        return FlagList(
            flags={
                name: JudgedFlag(
                    **dict(flag),
                    spoke=spoke[name, False],
                    would_have_spoken=spoke[name, True],
                    useful=voted[name, True],
                    not_useful=voted[name, False],
                )
                for name, flag in self._flags().items()
            }
        )

    async def _post(self, request: Request) -> Flag:
        name = request.params["name"]
        self._set(name, (await request.body(FlagChange)).mode, request.principal.by)
        await self._core.reloader.reload()
        return self._flags()[name]

    def _set(self, name: str, mode: str, by: str) -> None:
        core = self._core
        core.reloader.check_files()  # or the flag would become the only setting
        set_flag(core.home, core.manifests, name, mode)
        core.events.emit("plugins", "flag.set", name, core.live.current.modes[name], mode, by=by)

    def _command(self, _: ChatCommand) -> Notice:
        return self._panel(new_id(16), self._core.live.current.modes)

    def _toggle(self, press: Press) -> str:
        name, _, mode = press.id.partition("=")
        self._set(name, mode, press.by)
        modes = load(self._core.home, self._core.manifests).modes
        self._core.notices.post("plugins", self._panel(press.notice_key, modes))
        return f"{name} is {modes[name]}."

    def _panel(self, key: str, modes: dict[str, Mode]) -> Notice:
        lines, rows = [], []
        for name, flag in self._flags().items():
            lines.append(
                f"{name}: {modes[name]}" + (f", failed: {flag.error}" if flag.error else "")
            )
            choices = ("off", "shadow", "on") if flag.kind == "sentinel" else ("off", "on")
            # Switching a channel off from within it would leave no way to switch it on again.
            if not ((context := self._host.slots[name].context) and context.is_channel):
                others = (mode for mode in choices if mode != modes[name])
                rows.append(tuple(Button(f"{name} → {m}", "flag", f"{name}={m}") for m in others))
        return Notice(
            key=key, title="Flags", text="\n".join(lines), buttons=tuple(rows), priority="reply"
        )

    def _vote(self, press: Press, useful: bool) -> str:
        name = press.id
        self._core.events.emit(name, f"{name}.voted", press.notice_key, useful=useful, by=press.by)
        return "Noted: useful." if useful else "Noted: not useful."
